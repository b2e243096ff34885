/* Decides where passes start, and which kernels each one holds. */
#include "engine/internal.h"
#include "fusion/fusion.h"

/* These bound the compiler's time. Kernels past them run unfused. */
enum { MEMBERS_MAX = 48, ALL_MEMBERS_MAX = 400 };
/* A path that ends in Discard is taken for a rare one, however long it is. */
enum { DELIVERY_SCORE = 1000 };

struct planner {
    bool *fusable, *queued; /* by element */
    GQueue heads;
};

static bool is_fusable(const struct element *element)
{
    if (!element->class->kernel || element->private->pulled)
        return false;
    g_autofree char *source = kernel_source(element->class);
    return source != NULL;
}

static bool may_follow(const struct planner *planner, const struct element *element)
{
    return planner->fusable[element->index] && !needs_prepare(element) && !element->private->serial &&
           !element->private->loops;
}

static int member_index(const struct pass *pass, const struct element *element)
{
    unsigned index;
    return g_ptr_array_find(pass->members, element, &index) ? (int)index : -1;
}

int pass_follow(const struct pass *pass, const struct element *element, unsigned port)
{
    int index = member_index(pass, element->output[port].element);
    return index > 0 ? index : -1;
}

static void enqueue(struct planner *planner, struct element *element)
{
    if (!planner->queued[element->index])
        g_queue_push_tail(&planner->heads, element);
    planner->queued[element->index] = true;
}

static void gather(struct planner *planner, struct pass *pass, struct element *element)
{
    g_ptr_array_add(pass->members, element);
    for (unsigned port = 0; port < element->outputs; port++) {
        struct element *next = element->output[port].element;
        if (member_index(pass, next) >= 0)
            continue;
        if (may_follow(planner, next) && pass->members->len < MEMBERS_MAX)
            gather(planner, pass, next);
        else
            enqueue(planner, next);
    }
}

/* Chooses each member's main output: the one with the longest path to a delivery. */
static unsigned score(struct pass *pass, unsigned member, unsigned *scores)
{
    const struct element *element = pass->members->pdata[member];
    if (scores[member])
        return scores[member];
    unsigned best = 0;
    for (unsigned port = 0; port < element->outputs; port++) {
        int next = pass_follow(pass, element, port);
        bool discards = element->output[port].element->class == class_find("Discard");
        unsigned value = next >= 0 ? score(pass, next, scores) : discards ? 0 : DELIVERY_SCORE;
        /* By Click's convention, output 1 of an agnostic element is for errors. */
        bool for_errors = port == 1 && g_str_has_suffix(class_processing(element->class), "/ah");
        if (value > best && !for_errors) {
            best = value;
            g_array_index(pass->main_output, unsigned, member) = port;
        }
    }
    return scores[member] = best + 1;
}

static struct pass *plan_pass(struct planner *planner, struct element *head)
{
    struct pass *pass = g_new(struct pass, 1);
    *pass = (struct pass){g_ptr_array_new(), g_array_new(false, true, sizeof(unsigned))};
    gather(planner, pass, head);
    g_array_set_size(pass->main_output, pass->members->len);
    score(pass, 0, (unsigned[MEMBERS_MAX]){0});

    for (int member = 0; member >= 0;) {
        const struct element *element = pass->members->pdata[member];
        pass->usual_member = member;
        pass->usual_port = g_array_index(pass->main_output, unsigned, member);
        member = element->outputs ? pass_follow(pass, element, pass->usual_port) : -1;
    }
    return pass;
}

static void free_pass(void *data)
{
    struct pass *pass = data;
    g_ptr_array_unref(pass->members);
    g_array_unref(pass->main_output);
    g_free(pass);
}

/* Goes breadth first from the tasks, so that the main paths are fused before the budget runs out. */
GPtrArray *plan_passes(const struct router *router)
{
    g_autofree bool *fusable = g_new(bool, router->count), *queued = g_new0(bool, router->count);
    struct planner planner = {fusable, queued, G_QUEUE_INIT};
    for (unsigned i = 0; i < router->count; i++)
        fusable[i] = is_fusable(router->elements[i]);
    for (unsigned i = 0; i < router->tasks->len; i++)
        enqueue(&planner, ((struct task *)router->tasks->pdata[i])->element);

    GPtrArray *passes = g_ptr_array_new_with_free_func(free_pass);
    unsigned members = 0;
    for (struct element *element; members < ALL_MEMBERS_MAX && (element = g_queue_pop_head(&planner.heads));) {
        if (fusable[element->index]) {
            struct pass *pass = plan_pass(&planner, element);
            members += pass->members->len;
            g_ptr_array_add(passes, pass);
            continue;
        }
        for (unsigned port = 0; port < element->outputs; port++)
            if (!element->output[port].pull)
                enqueue(&planner, element->output[port].element);
    }
    g_queue_clear(&planner.heads);
    return passes;
}
