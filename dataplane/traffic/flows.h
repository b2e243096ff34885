/* Makes the frames of a set of flows: a shape, with a flow's fields and a tag written over it. */
#pragma once

#include "traffic/mbufs.h"
#include "traffic/order.h"
#include "traffic/shapes.h"
#include "traffic/tuples.h"

struct flow_set {
    const struct traffic_spec *spec;
    const struct tuple_space *space;
    const struct shapes *shapes;
    bool reverse;
    bool plain; /* one small UDP shape over IPv4 and no churn: the case that needs the most speed */
    unsigned longest;

    void *table;
    size_t table_bytes;
    uint8_t *is_tcp;        /* for each flow, if protocols are mixed */
    uint32_t *tcp_sequence; /* for each flow, if any is TCP */
    uint64_t next_number, number_step;
    uint64_t until_churn, random;
    unsigned next_shape;
    uint64_t truncated; /* jumbo frames for which the pool had too few buffers */
    struct flow_order order;
};

/* Takes the flows numbered first, first + step... below `end`, of which there must be at least one. */
void flow_set_init(struct flow_set *set, const struct traffic_spec *spec, const struct tuple_space *space,
                   const struct shapes *shapes, bool reverse, unsigned first, unsigned step, unsigned end);
void flow_set_clear(struct flow_set *set);

/* Fills raw mbufs with frames tagged from `sequence` on, or untagged if `mark` is 0. Returns their bytes. */
uint64_t flow_set_fill(struct flow_set *set, struct rte_mbuf **mbufs, unsigned count, uint16_t port, uint16_t mark,
                       uint32_t sequence);
