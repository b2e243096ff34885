#include "parallel/stage.h"

struct split {
    unsigned window;
    uint64_t timeout;
    struct stage *stage;
};

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    stage_admit(((struct split *)element->state)->stage, mbufs, count);
}

static bool configure(struct element *element, GError **error)
{
    struct split *self = element->state;
    struct stage *stage = self->stage = stage_new(element, self->window, self->timeout);
    stage->slots = stage_map(element->router, stage->window * sizeof *stage->slots);
    return true;
}

static bool link_up(struct element *element, GError **error)
{
    struct stage *stage = ((struct split *)element->state)->stage;
    struct element *merge = NULL;
    for (unsigned port = 0; port < element->outputs; port++) {
        struct element *runtime = element->output[port].element;
        if (runtime->class != class_find("NFPRuntime"))
            return fail(error, "output %u must go to an NFPRuntime, not to %s", port, runtime->name);
        if (!branch_join(runtime->state, stage, &merge, error))
            return false;
    }
    if (stage->separate)
        stage->staging = stage_map(element->router, (size_t)stage->window * BUFFER_STRIDE);
    return merge && merge_join(merge, stage, error);
}

static uint64_t held(const struct element *element)
{
    return stage_held(((const struct split *)element->state)->stage);
}

static void finish(struct element *element)
{
    stage_finish(((struct split *)element->state)->stage);
}

static bool read_count(struct call *call)
{
    return reply(call, "%" G_GUINT64_FORMAT, cursor_read(((struct split *)call->state)->stage->head));
}

static bool read_length(struct call *call)
{
    return reply(call, "%" G_GUINT64_FORMAT, held(call->element));
}

ELEMENT(split, "NFPSplit",
    .help = "Gives each packet to several functions at once. Output N goes through an NFPRuntime and a function to input "
            "N of an NFPMerge, in the order of the chain. `weir chain compile` writes such graphs, and checks that they "
            "do what the chain does.",
    .ports = "1/1-", .processing = "h/h", .sharing = PARALLEL, .phase = STAGE_PHASE - 1,
    ARGS(STAGE_ARGS(split)),
    HANDLERS(READ("count", read_count, "Packets taken, which is the next packet's ID."),
             READ("length", read_length, "Packets under way.")),
    REASONS(STAGE_REASONS),
    .configure = configure, .link = link_up, .push = push, .held = held, .finish = finish);
