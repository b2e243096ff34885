#include "traffic/flows.h"

#include <math.h>
#include <sys/mman.h>

#include "traffic/random.h"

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

static uint8_t *put_big_endian(uint8_t *place, uint128 value, unsigned bytes)
{
    for (unsigned i = bytes; i-- > 0; value >>= 8)
        place[i] = (uint8_t)value;
    return place + bytes;
}

/* UDP reserves 0 for "no checksum" (RFC 768), and to TCP the two zeros are equal. */
static uint16_t transport_checksum(uint32_t sum, bool tcp)
{
    uint16_t checksum = ~checksum_fold32(sum);
    return checksum || tcp ? checksum : UINT16_MAX;
}

INLINE uint16_t put_tuple(uint8_t *wire, const struct tuple *tuple, bool reverse, unsigned bytes)
{
    uint8_t *next = put_big_endian(wire, tuple->fields[reverse ? DESTINATION_ADDRESS : SOURCE_ADDRESS], bytes);
    next = put_big_endian(next, tuple->fields[reverse ? SOURCE_ADDRESS : DESTINATION_ADDRESS], bytes);
    next = put_big_endian(next, tuple->fields[reverse ? DESTINATION_PORT : SOURCE_PORT], 2);
    next = put_big_endian(next, tuple->fields[reverse ? SOURCE_PORT : DESTINATION_PORT], 2);
    return checksum_fold(checksum_add(0, wire, next - wire));
}

static void start_flow(struct flow_set *set, uint32_t index)
{
    struct tuple tuple = tuple_numbered(set->space, set->next_number);
    set->next_number += set->number_step;
    uint32_t sum = set->shapes->transport_sum;
    if (set->spec->ipv6) {
        struct flow6 *flow = (struct flow6 *)set->table + index;
        flow->transport_checksum = transport_checksum(sum + put_tuple(flow->tuple, &tuple, set->reverse, 16), false);
    } else {
        struct flow4 *flow = (struct flow4 *)set->table + index;
        flow->transport_checksum = transport_checksum(sum + put_tuple(flow->tuple, &tuple, set->reverse, 4), false);
        flow->ip_checksum = checksum_finish(checksum_add(set->shapes->ip_sum, flow->tuple, 8));
    }
    if (set->is_tcp)
        set->is_tcp[index] = tuple.tcp;
    if (set->tcp_sequence)
        set->tcp_sequence[index] = 1;
}

/* Geometric, since a fixed gap would keep replacing the same few flows. */
static uint64_t packets_until_churn(struct flow_set *set)
{
    if (set->spec->churn == 0)
        return UINT64_MAX;
    return 1 + (uint64_t)fmin(log(draw_unit(&set->random)) / log1p(-set->spec->churn), (double)UNLIMITED);
}

static size_t entry_bytes(const struct flow_set *set)
{
    return set->spec->ipv6 ? sizeof(struct flow6) : sizeof(struct flow4);
}

void flow_set_init(struct flow_set *set, const struct traffic_spec *spec, const struct tuple_space *space,
                   const struct shapes *shapes, bool reverse, unsigned first, unsigned step, unsigned end)
{
    unsigned count = (end - first + step - 1) / step;
    *set = (struct flow_set){spec, space, shapes, reverse, .next_number = first, .number_step = step};
    for (unsigned i = 0; i < spec->lengths->len; i++)
        set->longest = MAX(set->longest, g_array_index(spec->lengths, unsigned, i));
    set->plain = !spec->ipv6 && !shapes->by_protocol[true] && shapes->count == 1 && set->longest <= SHAPE_ALIGNMENT &&
                 spec->churn == 0;

    set->table_bytes = RTE_ALIGN_CEIL(count * entry_bytes(set), RTE_PGSIZE_2M);
    set->table = g_aligned_alloc(1, set->table_bytes, RTE_PGSIZE_2M);
    madvise(set->table, set->table_bytes, MADV_HUGEPAGE);
    set->is_tcp = spec->rules ? g_new(uint8_t, count) : NULL;
    set->tcp_sequence = shapes->by_protocol[true] ? g_new(uint32_t, count) : NULL;
    for (unsigned i = 0; i < count; i++)
        start_flow(set, i);

    /* Both directions get one seed, so that replies keep pace with their flows through churn. */
    set->random = scramble(spec->seed) + first;
    flow_order_init(&set->order, spec, count, draw(&set->random));
    set->until_churn = packets_until_churn(set);
}

void flow_set_clear(struct flow_set *set)
{
    g_aligned_free(set->table);
    g_free(set->is_tcp);
    g_free(set->tcp_sequence);
    flow_order_clear(&set->order);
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

/* Any frame. Checksums are updated as in RFC 1624 equation 3. Returns its length. */
INLINE unsigned write_frame(struct flow_set *set, uint8_t *frame, uint32_t index, bool ipv6, uint16_t mark,
                            uint32_t sequence)
{
    if (unlikely(--set->until_churn == 0)) {
        start_flow(set, index);
        set->until_churn = packets_until_churn(set);
    }
    bool tcp = set->is_tcp ? set->is_tcp[index] : set->tcp_sequence != NULL;
    struct shape shape = set->shapes->by_protocol[tcp][set->next_shape];
    set->next_shape = set->next_shape + 1 == set->shapes->count ? 0 : set->next_shape + 1;
    if (shape.copied <= SHAPE_ALIGNMENT)
        memcpy(frame, shape.bytes, SHAPE_ALIGNMENT);
    else
        memcpy(frame, shape.bytes, shape.copied);

    uint32_t sum = shape.transport_change;
    if (ipv6) {
        const struct flow6 *flow = (struct flow6 *)set->table + index;
        memcpy(frame + IP6_ADDRESS_OFFSET, flow->tuple, sizeof flow->tuple);
        sum += (uint16_t)~flow->transport_checksum;
    } else {
        const struct flow4 *flow = (struct flow4 *)set->table + index;
        put16(frame + IP_CHECKSUM_OFFSET, ~checksum_fold32((uint16_t)~flow->ip_checksum + shape.ip_change));
        memcpy(frame + IP_CHECKSUM_OFFSET + sizeof flow->ip_checksum, flow->tuple, sizeof flow->tuple);
        sum += (uint16_t)~flow->transport_checksum;
    }
    if (mark)
        sum += write_tag(frame, shape.length, mark, sequence);

    uint8_t *transport = frame + transport_offset(ipv6);
    if (tcp) {
        /* A device that reassembles would skip segments that all had one number as retransmissions. */
        uint32_t number = be32(set->tcp_sequence[index]);
        set->tcp_sequence[index] += shape.length - header_bytes(ipv6, true);
        put32(transport + TCP_SEQUENCE, number);
        put16(transport + TCP_CHECKSUM, transport_checksum(sum + checksum_fold32(number), true));
    } else if (ipv6 || shape.copied == shape.length || shape.length <= SHAPE_ALIGNMENT) {
        put16(transport + UDP_CHECKSUM, transport_checksum(sum, false));
    }
    return shape.length;
}

INLINE uint64_t fill_any(struct flow_set *set, struct rte_mbuf **mbufs, const uint32_t *picks, unsigned count,
                         mbuf_reset reset, bool ipv6, uint16_t mark, uint32_t sequence)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned length = write_frame(set, raw_frame(mbufs[i]), picks[i], ipv6, mark, sequence + i);
        reset_mbuf(mbufs[i], reset, length);
        bytes += length;
    }
    return bytes;
}

static COLD uint64_t fill_chained(struct flow_set *set, struct rte_mbuf **mbufs, const uint32_t *picks, unsigned count,
                                  mbuf_reset reset, uint16_t mark, uint32_t sequence)
{
    uint8_t frame[MAX_FRAME] = {0};
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned length = write_frame(set, frame, picks[i], set->spec->ipv6, mark, sequence + i);
        set->truncated += !copy_frame(mbufs[i], reset, frame, length);
        bytes += length;
    }
    return bytes;
}

static __rte_noinline uint64_t fill_picked(struct flow_set *set, struct rte_mbuf **mbufs, unsigned count,
                                           mbuf_reset reset, uint16_t mark, uint32_t sequence)
{
    uint64_t bytes = 0;
    for (unsigned burst; count > 0; count -= burst, mbufs += burst, sequence += burst) {
        uint32_t picks[ORDER_BURST];
        burst = MIN(count, ORDER_BURST);
        flow_order_next(&set->order, picks, burst, set->table, entry_bytes(set));
        if (unlikely(MAX(set->longest, SHAPE_ALIGNMENT) > raw_room(mbufs[0]))) {
            bytes += fill_chained(set, mbufs, picks, burst, reset, mark, sequence);
        } else if (set->plain) {
            fill_plain(set, mbufs, picks, 0, burst, reset, mark, sequence);
            bytes += burst * set->longest;
        } else if (set->spec->ipv6) {
            bytes += fill_any(set, mbufs, picks, burst, reset, true, mark, sequence);
        } else {
            bytes += fill_any(set, mbufs, picks, burst, reset, false, mark, sequence);
        }
    }
    return bytes;
}

uint64_t flow_set_fill(struct flow_set *set, struct rte_mbuf **mbufs, unsigned count, uint16_t port, uint16_t mark,
                       uint32_t sequence)
{
    uint32_t first;
    if (!set->plain || raw_room(mbufs[0]) < SHAPE_ALIGNMENT || !flow_order_next_run(&set->order, count, &first))
        return fill_picked(set, mbufs, count, mbuf_reset_for(port), mark, sequence);
    fill_plain(set, mbufs, NULL, first, count, mbuf_reset_for(port), mark, sequence);
    return count * set->longest;
}
