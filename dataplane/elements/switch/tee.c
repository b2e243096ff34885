/* Elements that copy packets, and Idle, which has none. */
#include "elements/switch/flood.h"

enum { IDLED };

struct tee {
    unsigned outputs;
};

void element_flood(struct element *element, unsigned except, struct rte_mbuf **mbufs, unsigned count)
{
    unsigned last = element->outputs - 1 - (except == element->outputs - 1);
    for (unsigned output = 0; output < last && last < element->outputs; output++)
        if (output != except)
            element_push_copies(element, output, mbufs, count);
    element_push(element, last, mbufs, count);
}

static void push_to_all(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    element_flood(element, UINT_MAX, mbufs, count);
}

static bool check_outputs(struct element *element, GError **error)
{
    const struct tee *self = element->state;
    return !self->outputs || self->outputs == element->outputs ||
           fail(error, "N is %u, but %u outputs are connected", self->outputs, element->outputs);
}

#define TEE_CLASS                                                                                       \
    .ports = "1/1-",                                                                                    \
    ARGS(ARG(tee, outputs, "N", arg_unsigned, POSITIONAL, NULL, "The number of outputs, as a check.")), \
    .sharing = PARALLEL, .configure = check_outputs

ELEMENT(tee, "Tee", .aliases = NAMES("Duplicate"), .help = "Sends a copy of each packet to every output, from the first on.",
        .processing = "h/h", .push = push_to_all, TEE_CLASS);

static unsigned pull_and_copy(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    unsigned count = element_pull(element, 0, mbufs, most);
    for (unsigned output = 1; count && output < element->outputs; output++)
        element_push_copies(element, output, mbufs, count);
    return count;
}

ELEMENT_NAMED(pull_tee, tee, "PullTee", .help = "Pushes a copy of each packet that is pulled through it to the other outputs.",
              .processing = "l/lh", .pull = pull_and_copy, TEE_CLASS);

ELEMENT_NAMED(hub, tee, "Hub", .help = "Sends a copy of each packet to every output but the one paired with its input.",
              .ports = "-/=", .processing = "h/h", .sharing = PARALLEL, .push = element_flood);

static void swallow(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    element_drop(element, IDLED, mbufs, count);
}

static unsigned give_nothing(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    return 0;
}

ELEMENT_NAMED(idle, tee, "Idle", .help = "Ties off unused ports. It sends nothing, pulls nothing, and drops what it is pushed.",
              .ports = "-/-", REASONS("discarded"), .sharing = PARALLEL, .terminal = true, .push = swallow,
              .pull = give_nothing);
