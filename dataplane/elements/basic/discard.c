#include "engine/element.h"

struct discard {
    bool active;
    unsigned burst;
};

struct discard_local {
    uint64_t count;
};

enum { DISCARDED };

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    ((struct discard_local *)element_local(element))->count += count;
    element_drop(element, DISCARDED, mbufs, count);
}

static bool run(struct task *task)
{
    const struct discard *self = task->element->state;
    struct rte_mbuf *mbufs[BATCH_MAX];
    unsigned count = self->active ? element_pull(task->element, 0, mbufs, self->burst) : 0;
    push(task->element, 0, mbufs, count);
    return count;
}

static bool configure(struct element *element, GError **error)
{
    if (element->input[0].pull)
        task_new(element, run, ANY_THREAD);
    return true;
}

ELEMENT(discard, "Discard",
    .help = "Drops every packet.",
    .ports = "1/0", .sharing = PARALLEL, .terminal = true,
    ARGS(ARG(discard, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, a pull input is left alone."),
         ARG(discard, burst, "BURST", arg_unsigned, KEYWORD, "1", "Packets to pull at once.", .min = 1, .max = BATCH_MAX)),
    HANDLERS(COUNTER("count", discard_local, count, "Packets dropped."), RESET("reset_counts")),
    REASONS("discarded"), LOCAL(discard_local), .configure = configure, .push = push);
