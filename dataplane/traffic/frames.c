/* Writes frames: a shape, with a flow's fields and a tag over it. */
#include "traffic/flows.h"

enum {
    IP_CHECKSUM_OFFSET = IP_OFFSET + 10,
    IP6_ADDRESS_OFFSET = IP_OFFSET + 8,
    UDP_CHECKSUM = 6,
    TCP_SEQUENCE = 4,
    TCP_CHECKSUM = 16,
};

static void put16(uint8_t *place, uint16_t value)
{
    memcpy(place, &value, sizeof value);
}

static void put32(uint8_t *place, uint32_t value)
{
    memcpy(place, &value, sizeof value);
}

/* Returns what the tag adds to the checksum. */
INLINE uint32_t write_tag(uint8_t *frame, unsigned length, uint16_t mark, uint32_t sequence)
{
    put32(frame + length - TAG_BYTES, sequence);
    put16(frame + length - sizeof mark, mark);
    uint32_t sum = (sequence >> 16) + (sequence & UINT16_MAX) + mark;
    /* At an odd offset its bytes change sides, which in one's complement is a product with 256 (RFC 1071 2.B). */
    return sum << (length & 1) * 8;
}

/* Stores are what limits this loop, so a flow's bytes join the shape's in registers. Without `picks`, the flows are
 * those from `first` on. */
INLINE void fill_plain(const struct flow_set *set, struct rte_mbuf **mbufs, const uint32_t *picks, size_t first,
                       unsigned count, mbuf_reset reset, uint16_t mark, uint32_t sequence)
{
    typedef uint16_t words __attribute__((vector_size(16), aligned(1)));
    const words *table = set->table, *shape = (const words *)set->shapes->by_protocol[false]->bytes, zero = {0};
    words ether = shape[0], ip = shape[1], udp = shape[2], payload = shape[3];
    unsigned length = set->longest;

#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        struct rte_mbuf *mbuf = mbufs[i];
        uint8_t *frame = raw_frame(mbuf);
        words flow = table[picks ? picks[i] : first + i], *line = (words *)frame;
        if (!picks)
            __builtin_prefetch(&table[first + i + ORDER_AHEAD]);
        reset_mbuf(mbuf, reset, length);
        line[0] = ether;
        line[1] = __builtin_shufflevector(ip, flow, 0, 1, 2, 3, 8, 9, 10, 11);
        line[2] = udp | __builtin_shufflevector(flow, zero, 4, 5, 6, 8, 7, 8, 8, 8);
        line[3] = payload;
        if (mark) {
            uint32_t sum = (uint16_t)~flow[7] + write_tag(frame, length, mark, sequence + i);
            put16(frame + transport_offset(false) + UDP_CHECKSUM, transport_checksum(sum, false));
        }
    }
}

/* Short copies are quicker in line, in whole cache lines. Long ones are quicker with libc's wider registers. */
INLINE void copy_shape(uint8_t *frame, const struct shape *shape)
{
    const uint8_t *bytes = shape->bytes;
    unsigned copied = shape->copied;
    if (copied > 2 * SHAPE_ALIGNMENT) {
        memcpy(frame, bytes, RTE_ALIGN_CEIL(copied, SHAPE_ALIGNMENT));
        return;
    }
    memcpy(frame, bytes, SHAPE_ALIGNMENT);
    if (copied > SHAPE_ALIGNMENT)
        memcpy(frame + SHAPE_ALIGNMENT, bytes + SHAPE_ALIGNMENT, SHAPE_ALIGNMENT);
}

/* Any frame. Checksums are updated as in RFC 1624 equation 3. `tcp_sequence` is NULL for UDP. */
INLINE void write_frame(uint8_t *frame, const struct shape *shape, const void *entry, bool ipv6, uint32_t *tcp_sequence,
                        uint16_t mark, uint32_t sequence)
{
    copy_shape(frame, shape);
    uint32_t sum = shape->transport_change;
    if (ipv6) {
        const struct flow6 *flow = entry;
        sum += (uint16_t)~flow->transport_checksum;
        memcpy(frame + IP6_ADDRESS_OFFSET, flow->tuple, sizeof flow->tuple);
    } else {
        const struct flow4 *flow = entry;
        sum += (uint16_t)~flow->transport_checksum;
        put16(frame + IP_CHECKSUM_OFFSET, ~checksum_fold32((uint16_t)~flow->ip_checksum + shape->ip_change));
        memcpy(frame + IP_CHECKSUM_OFFSET + sizeof flow->ip_checksum, flow->tuple, sizeof flow->tuple);
    }
    if (mark)
        sum += write_tag(frame, shape->length, mark, sequence);

    uint8_t *transport = frame + transport_offset(ipv6);
    if (tcp_sequence) {
        /* A device that reassembles would skip segments that all had one number as retransmissions. */
        uint32_t number = be32(*tcp_sequence);
        *tcp_sequence += shape->length - header_bytes(ipv6, true);
        put32(transport + TCP_SEQUENCE, number);
        put16(transport + TCP_CHECKSUM, transport_checksum(sum + checksum_fold32(number), true));
    } else if (ipv6 || shape->copied == shape->length) {
        put16(transport + UDP_CHECKSUM, transport_checksum(sum, false));
    }
}

/* The flags are constants where speed matters. `spare` is where to build frames that may need a chain of mbufs. */
INLINE uint64_t fill_any(struct flow_set *set, struct rte_mbuf **mbufs, const uint32_t *picks, unsigned count,
                         mbuf_reset reset, uint16_t mark, uint32_t sequence, bool ipv6, bool any_tcp, uint8_t *spare)
{
    /* Copies, since the compiler must assume that each store to a frame changes the originals. */
    struct shapes shapes = *set->shapes;
    const char *table = set->table;
    unsigned next_shape = set->next_shape;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        uint32_t flow = picks[i];
        bool tcp = any_tcp && (!set->is_tcp || set->is_tcp[flow]);
        const struct shape *shape = &shapes.by_protocol[tcp][next_shape];
        next_shape = next_shape + 1 == shapes.count ? 0 : next_shape + 1;
        bytes += shape->length;
        write_frame(spare ? spare : raw_frame(mbufs[i]), shape, table + flow * entry_bytes(ipv6), ipv6,
                    tcp ? &set->tcp_sequence[flow] : NULL, mark, sequence + i);
        if (spare)
            set->truncated += !copy_frame(mbufs[i], reset, spare, shape->length);
        else
            reset_mbuf(mbufs[i], reset, shape->length);
    }
    set->next_shape = next_shape;
    return bytes;
}

static COLD uint64_t fill_chained(struct flow_set *set, struct rte_mbuf **mbufs, const uint32_t *picks, unsigned count,
                                  mbuf_reset reset, uint16_t mark, uint32_t sequence)
{
    uint8_t frame[MAX_FRAME + SHAPE_ALIGNMENT] = {0};
    return fill_any(set, mbufs, picks, count, reset, mark, sequence, set->spec->ipv6, set->tcp_sequence, frame);
}

static __rte_noinline uint64_t fill_picked(struct flow_set *set, struct rte_mbuf **mbufs, unsigned count,
                                           mbuf_reset reset, uint16_t mark, uint32_t sequence)
{
    uint64_t bytes = 0;
    for (unsigned burst; count > 0; count -= burst, mbufs += burst, sequence += burst) {
        uint32_t picks[ORDER_BURST];
        burst = MIN(count, ORDER_BURST);
        bool ipv6 = set->spec->ipv6;
        flow_order_next(&set->order, picks, burst, set->table, entry_bytes(ipv6));
        if (set->spec->churn > 0)
            flow_set_churn(set, picks, burst);
        if (unlikely(RTE_ALIGN_CEIL(set->longest, SHAPE_ALIGNMENT) > raw_room(mbufs[0]))) {
            bytes += fill_chained(set, mbufs, picks, burst, reset, mark, sequence);
        } else if (set->plain) {
            fill_plain(set, mbufs, picks, 0, burst, reset, mark, sequence);
            bytes += burst * set->longest;
        } else if (set->tcp_sequence) {
            bytes += fill_any(set, mbufs, picks, burst, reset, mark, sequence, ipv6, true, NULL);
        } else if (ipv6) {
            bytes += fill_any(set, mbufs, picks, burst, reset, mark, sequence, true, false, NULL);
        } else {
            bytes += fill_any(set, mbufs, picks, burst, reset, mark, sequence, false, false, NULL);
        }
    }
    return bytes;
}

uint64_t flow_set_fill(struct flow_set *set, struct rte_mbuf **mbufs, unsigned count, uint16_t port, uint16_t mark,
                       uint32_t sequence)
{
    uint32_t first;
    if (!set->plain || set->spec->churn > 0 || raw_room(mbufs[0]) < SHAPE_ALIGNMENT ||
        !flow_order_next_run(&set->order, count, &first))
        return fill_picked(set, mbufs, count, mbuf_reset_like(mbufs[0], port), mark, sequence);
    fill_plain(set, mbufs, NULL, first, count, mbuf_reset_like(mbufs[0], port), mark, sequence);
    return count * set->longest;
}
