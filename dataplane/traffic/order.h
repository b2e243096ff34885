/* Which flow each packet belongs to. */
#pragma once

#include "traffic/spec.h"

enum { ORDER_BURST = 64, ORDER_AHEAD = 64, TRAIN_QUANTILES = 1024, LONGEST_TRAIN = 128 };

/* Flows of neighbouring rank share one probability, which keeps the alias table of ten million within the L1 cache. */
struct rank_group {
    uint32_t first, size;
    uint32_t threshold, alias;
};

struct flow_order {
    enum distribution distribution;
    uint32_t flows, position;
    bool first_pass;
    uint64_t key, random;

    uint32_t train_flow, train_left;
    uint8_t train_lengths[TRAIN_QUANTILES];

    struct rank_group *groups;
    uint32_t group_count;
    uint32_t ahead[ORDER_AHEAD + ORDER_BURST];
};

void flow_order_init(struct flow_order *order, const struct traffic_spec *spec, uint32_t flows, uint64_t seed);
void flow_order_clear(struct flow_order *order);

/* Picks up to ORDER_BURST flows, and prefetches the entries in `table` of those that come after them. */
void flow_order_next(struct flow_order *order, uint32_t *picks, unsigned count, const void *table, size_t entry_bytes);

/* The quick way, if the next flows are simply those from *first on. */
INLINE bool flow_order_next_run(struct flow_order *order, unsigned count, uint32_t *first)
{
    if (order->distribution != DISTRIBUTION_UNIFORM || order->first_pass || order->position + count >= order->flows)
        return false;
    *first = order->position;
    order->position += count;
    return true;
}
