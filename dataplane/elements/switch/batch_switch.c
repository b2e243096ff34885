#include "engine/element.h"

enum { SHARES_MAX = 64, WEIGHT_MAX = 1000000 };

struct batch_switch {
    unsigned listed;
    double strides[SHARES_MAX];
};

/* Each output's packets so far, divided by its weight. */
struct batch_switch_local {
    double passes[SHARES_MAX];
};

static bool add_weight(struct element *element, const char *text, GError **error)
{
    struct batch_switch *self = element->state;
    guint64 weight = 0;
    if (self->listed == SHARES_MAX)
        return fail(error, "it takes at most %d weights", SHARES_MAX);
    if (!g_ascii_string_to_unsigned(text, 10, 1, WEIGHT_MAX, &weight, NULL))
        return fail(error, "a weight is a whole number from 1 to %d, not '%s'", WEIGHT_MAX, text);
    self->strides[self->listed++] = 1.0 / (double)weight;
    return true;
}

static bool check_weights(struct element *element, GError **error)
{
    const struct batch_switch *self = element->state;
    return self->listed == element->outputs || fail(error, "each of its %u outputs needs one weight", element->outputs);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct batch_switch *self = element->state;
    struct batch_switch_local *local = element_local(element);
    unsigned behind = 0;
    for (unsigned output = 1; output < self->listed; output++)
        if (local->passes[output] < local->passes[behind])
            behind = output;
    local->passes[behind] += count * self->strides[behind];
    element_push(element, behind, mbufs, count);
}

ELEMENT(batch_switch, "BatchSwitch",
    .help = "Deals out whole batches, so that each output gets its share of the packets as if from a queue of its own. "
            "It does not keep a flow on one output.",
    .ports = "1/1-", .processing = "h/h", .sharing = PARALLEL,
    .item = add_weight, .item_help = "WEIGHT: for each output, from 1 to 1000000.",
    LOCAL(batch_switch_local), PROFILE(.drops = true, .keeps = true), .configure = check_weights, .push = push);
