#include "traffic/flows.h"

#include <math.h>
#include <sys/mman.h>

#include "traffic/random.h"

static uint8_t *put_big_endian(uint8_t *place, uint128 value, unsigned bytes)
{
    for (unsigned i = bytes; i-- > 0; value >>= 8)
        place[i] = (uint8_t)value;
    return place + bytes;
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

void flow_set_init(struct flow_set *set, const struct traffic_spec *spec, const struct tuple_space *space,
                   const struct shapes *shapes, bool reverse, unsigned first, unsigned step, unsigned end)
{
    unsigned count = (end - first + step - 1) / step;
    *set = (struct flow_set){spec, space, shapes, reverse, .next_number = first, .number_step = step};
    for (unsigned i = 0; i < spec->lengths->len; i++)
        set->longest = MAX(set->longest, g_array_index(spec->lengths, unsigned, i));
    /* Rules that are all UDP take the fast path too. */
    bool any_tcp = false;
    for (unsigned i = 0; i < space->rules->len; i++)
        any_tcp |= g_array_index(space->rules, struct tuple_rule, i).tcp;
    set->plain = !spec->ipv6 && !any_tcp && shapes->count == 1 && set->longest <= SHAPE_ALIGNMENT;

    set->table_bytes = RTE_ALIGN_CEIL(count * entry_bytes(spec->ipv6), RTE_PGSIZE_2M);
    set->table = g_aligned_alloc(1, set->table_bytes, RTE_PGSIZE_2M);
    madvise(set->table, set->table_bytes, MADV_HUGEPAGE);
    set->is_tcp = spec->rules ? g_new(uint8_t, count) : NULL;
    set->tcp_sequence = any_tcp ? g_new(uint32_t, count) : NULL;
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

void flow_set_churn(struct flow_set *set, const uint32_t *picks, unsigned count)
{
    for (; set->until_churn <= count; set->until_churn += packets_until_churn(set))
        start_flow(set, picks[set->until_churn - 1]);
    set->until_churn -= count;
}
