/* The flows of one stream. */
#pragma once

#include "engine/mbufs.h"
#include "traffic/order.h"
#include "traffic/shapes.h"
#include "traffic/tuples.h"

/* A flow is stored as its bytes on the wire, so that ten million take 160 MB and one is written with one store. */
struct flow4 {
    uint16_t ip_checksum;
    uint8_t tuple[12];
    uint16_t transport_checksum;
};

struct flow6 {
    uint8_t tuple[36];
    uint16_t transport_checksum;
};

INLINE size_t entry_bytes(bool ipv6)
{
    return ipv6 ? sizeof(struct flow6) : sizeof(struct flow4);
}

/* UDP reserves 0 for "no checksum" (RFC 768), and to TCP the two zeros are equal. */
INLINE uint16_t transport_checksum(uint32_t sum, bool tcp)
{
    uint16_t checksum = ~checksum_fold32(sum);
    return checksum || tcp ? checksum : UINT16_MAX;
}

struct flow_set {
    const struct traffic_spec *spec;
    const struct tuple_space *space;
    const struct shapes *shapes;
    bool reverse;
    bool plain; /* one small UDP shape over IPv4: the case that needs the most speed */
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

/* Gives new flows to the share of these packets that the churn asks for. */
void flow_set_churn(struct flow_set *set, const uint32_t *picks, unsigned count);

/* Fills raw mbufs with frames tagged from `sequence` on, or untagged if `mark` is 0. Returns their bytes. */
uint64_t flow_set_fill(struct flow_set *set, struct rte_mbuf **mbufs, unsigned count, uint16_t port, uint16_t mark,
                       uint32_t sequence);
