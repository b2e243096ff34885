/* Switches that give each output a set share of the traffic. */
#include "engine/element.h"
#include "flow/key.h"

enum { SHARES_MAX = 64, WEIGHT_MAX = 1000000 };

struct weighted {
    unsigned listed;
    uint32_t total;
    uint32_t ends[SHARES_MAX];  /* the sum of the weights up to and with each output's */
    double strides[SHARES_MAX]; /* the inverse of each weight */
};

/* Each output's packets so far, divided by its weight. */
struct batch_switch_local {
    double passes[SHARES_MAX];
};

static bool add_weight(struct element *element, const char *text, GError **error)
{
    struct weighted *self = element->state;
    guint64 weight = 0;
    if (self->listed == SHARES_MAX)
        return fail(error, "it takes at most %d weights", SHARES_MAX);
    if (!g_ascii_string_to_unsigned(text, 10, 1, WEIGHT_MAX, &weight, NULL))
        return fail(error, "a weight is a whole number from 1 to %d, not '%s'", WEIGHT_MAX, text);
    self->ends[self->listed] = self->total += weight;
    self->strides[self->listed++] = 1.0 / (double)weight;
    return true;
}

static bool check_weights(struct element *element, GError **error)
{
    const struct weighted *self = element->state;
    return self->listed == element->outputs || fail(error, "each of its %u outputs needs one weight", element->outputs);
}

static void deal_batch(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct weighted *self = element->state;
    struct batch_switch_local *local = element_local(element);
    unsigned behind = 0;
    for (unsigned output = 1; output < self->listed; output++)
        if (local->passes[output] < local->passes[behind])
            behind = output;
    local->passes[behind] += count * self->strides[behind];
    element_push(element, behind, mbufs, count);
}

ELEMENT_NAMED(batch_switch, weighted, "BatchSwitch",
    .help = "Deals out whole batches, so that each output gets its share of the packets as if from a queue of its own. "
            "It does not keep a flow on one output.",
    .ports = "1/1-", .processing = "h/h", .sharing = PARALLEL,
    .item = add_weight, .item_help = "WEIGHT: for each output, from 1 to 1000000.",
    LOCAL(batch_switch_local), PROFILE(.drops = true, .keeps = true), .configure = check_weights, .push = deal_batch);

/* The same for both directions of a flow, and on every host. */
static uint32_t hash_flow(const struct packet *p)
{
    struct flow_words words;
    ptrdiff_t available = packet_left(p, p->network);
    if (unlikely(!flow_words_parse(p->network, available, &words))) {
        struct flow_key key = {0};
        if (available > 0)
            flow_key_parse(p->network, available, &key);
        uint64_t source = key.source.halves[0] ^ key.source.halves[1];
        uint64_t destination = key.destination.halves[0] ^ key.destination.halves[1];
        words.addresses = (uint32_t)(source ^ source >> 32) | (destination ^ destination >> 32) << 32;
        words.rest = key.source_port | (uint32_t)key.destination_port << 16;
    }
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t from = words.addresses << 32 | (uint16_t)words.rest;
    uint64_t to = (words.addresses & ~(uint64_t)UINT32_MAX) | (uint16_t)(words.rest >> 16);
    return (flow_mix(from, golden) + flow_mix(to, golden)) * golden >> 32;
}

static void deal_flows(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct weighted *self = element->state;
    uint32_t places[BATCH_MAX];
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        places[i] = (uint64_t)hash_flow(&p) * self->total >> 32;
    }
    /* A pass for each output needs no branch, and the hash would make any branch unpredictable. */
    for (unsigned output = 0, start = 0; output < self->listed; start = self->ends[output++]) {
        struct rte_mbuf *chosen[BATCH_MAX];
        unsigned taken = 0, weight = self->ends[output] - start;
        for (unsigned i = 0; i < count; i++) {
            chosen[taken] = mbufs[i];
            taken += places[i] - start < weight;
        }
        element_push(element, output, chosen, taken);
    }
}

ELEMENT_NAMED(flow_switch, weighted, "WeightedFlowSwitch",
    .help = "Gives each output its share of the flows, by a hash of the addresses and ports. Both directions of a flow "
            "take the same output, but later fragments have no ports and may take another. It needs the IP header marked.",
    .ports = "1/1-", .processing = "h/h", .sharing = PARALLEL,
    .item = add_weight, .item_help = "WEIGHT: for each output, from 1 to 1000000.",
    PROFILE(.reads = FIELD_TUPLE, .drops = true), .configure = check_weights, .push = deal_flows);
