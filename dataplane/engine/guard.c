/* What stands between a push and an element's code where it is needed: the lock, a limit on recursion, the splitting
 * of batches under --no-batch, the counting of cycles, and tracing. Other elements are entered directly. */
#include "engine/internal.h"

static thread_local const char *stack_top;
/* Spent in the elements that the one being measured has called. */
static thread_local uint64_t nested_cycles;

void guard_enter_thread(void)
{
    stack_top = __builtin_frame_address(0);
}

static bool stack_is_deep(void)
{
    return stack_top - (const char *)__builtin_frame_address(0) > STACK_BYTES / 2;
}

struct visit {
    uint64_t start, outer_nested;
};

static struct visit enter(const struct element *element)
{
    if (element->private->serial)
        serial_lock();
    if (!options.cycles)
        return (struct visit){0};
    struct visit visit = {cycles_now(), nested_cycles};
    nested_cycles = 0;
    return visit;
}

/* A poll that found nothing is no element's cost. */
static void leave(const struct element *element, struct visit visit, bool worked, unsigned packets)
{
    if (options.cycles) {
        struct tally *tally = &element->private->tallies[this_worker->index];
        uint64_t spent = cycles_now() - visit.start;
        tally->cycles += worked ? spent - nested_cycles : 0;
        tally->packets += packets;
        nested_cycles = visit.outer_nested + spent;
    }
    if (element->private->serial)
        serial_unlock();
}

static void guarded_push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    if (unlikely(stack_is_deep())) {
        element_drop(element, ENDLESS_LOOP, mbufs, count);
        return;
    }
    struct visit visit = enter(element);
    unsigned size = options.batch && !trace_wanted() ? count : 1;
    for (unsigned i = 0; i < count; i += size)
        (options.trace ? trace_push : element->private->body)(element, port, mbufs + i, size);
    leave(element, visit, true, count);
}

unsigned guard_pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    if (unlikely(stack_is_deep()))
        return 0;
    struct visit visit = enter(element);
    unsigned count = pull_from(element, port, mbufs, options.batch ? most : MIN(most, 1));
    leave(element, visit, count, element->class->push ? 0 : count);
    return count;
}

bool guard_run_task(struct task *task)
{
    struct visit visit = enter(task->element);
    bool worked = task->run(task);
    leave(task->element, visit, worked, 0);
    return worked;
}

enum { UNSEEN, ON_PATH, DONE };
/* The stack is checked at least this often along a chain of kernels. */
enum { UNCHECKED_MAX = 256 };

static void search(struct element *element, uint8_t *marks, unsigned depth)
{
    marks[element->index] = ON_PATH;
    element->private->loops |= depth % UNCHECKED_MAX == 0;
    for (unsigned port = 0; port < element->outputs; port++) {
        struct element *next = element->output[port].element;
        if (element->output[port].pull || !next->class->kernel)
            continue;
        next->private->loops |= marks[next->index] == ON_PATH;
        if (marks[next->index] == UNSEEN)
            search(next, marks, depth + 1);
    }
    marks[element->index] = DONE;
}

/* A cycle through any other element is caught there, which leaves the kernels on it free to be fused. */
void router_find_loops(struct router *router)
{
    g_autofree uint8_t *marks = g_new0(uint8_t, router->count);
    for (unsigned i = 0; i < router->count; i++)
        if (router->elements[i]->class->kernel && marks[i] == UNSEEN)
            search(router->elements[i], marks, 1);
}

void router_guard(struct router *router)
{
    for (unsigned i = 0; i < router->count; i++) {
        struct element *element = router->elements[i];
        bool may_loop = element->class->kernel ? element->private->loops : element->outputs > 0;
        bool guarded = may_loop || element->private->serial || options.cycles || options.trace || !options.batch;
        element->entry = guarded ? guarded_push : element->private->body;
    }
}
