#include "traffic/tuples.h"

#include "traffic/random.h"

/* Fields stop carrying the flow's number once they tell this many flows apart. */
#define ENOUGH_TUPLES (UINT64_C(1) << 31)

/* Splits a flow's number into one digit for each of the first `fields` ranges. Returns how many numbers fit. */
static uint64_t choose_radixes(const struct range *ranges, unsigned fields, uint64_t radixes[TUPLE_FIELDS])
{
    uint64_t count = 1;
    for (unsigned i = 0; i < TUPLE_FIELDS; i++) {
        bool needed = i < fields && count < ENOUGH_TUPLES;
        radixes[i] = needed ? (uint64_t)MIN(ranges[i].last - ranges[i].first, ENOUGH_TUPLES - 1) + 1 : 1;
        count *= radixes[i];
    }
    return count;
}

static unsigned numbered_fields(const struct tuple_space *space)
{
    return space->destinations ? DESTINATION_ADDRESS : TUPLE_FIELDS;
}

bool tuple_space_init(struct tuple_space *space, const struct traffic_spec *spec, GError **error)
{
    *space = (struct tuple_space){g_array_new(false, false, sizeof(struct tuple_rule)), NULL, scramble(spec->seed)};
    if (spec->rules)
        return read_tuple_rules(spec->rules, space->rules, error);

    struct tuple_rule rule = {.tcp = spec->tcp};
    memcpy(rule.ranges, spec->ranges, sizeof rule.ranges);
    g_array_append_val(space->rules, rule);
    if (spec->routes) {
        space->destinations = g_array_new(false, false, sizeof(struct range));
        if (!read_destinations(spec->routes, spec->ipv6, space->destinations, error))
            return false;
    }
    uint64_t radixes[TUPLE_FIELDS], count = choose_radixes(rule.ranges, numbered_fields(space), radixes);
    if (count < spec->flows && !spec->capture && !spec->routes)
        return fail(error, "FLOWS is %" G_GUINT64_FORMAT ", but the addresses and ports allow only %" G_GUINT64_FORMAT,
                    spec->flows, count);
    return true;
}

void tuple_space_clear(struct tuple_space *space)
{
    g_clear_pointer(&space->rules, g_array_unref);
    g_clear_pointer(&space->destinations, g_array_unref);
}

/* The member of the range that lies `digit` places after a random one. */
static uint128 rotated(struct range range, uint64_t digit, uint64_t state)
{
    uint128 span = range.last - range.first;
    if (span <= UINT32_MAX) {
        uint64_t size = span + 1, offset = ((draw(&state) >> 32) * size >> 32) + digit;
        return range.first + offset - (size & -(uint64_t)(offset >= size));
    }
    uint128 offset = (uint128)draw(&state) << 64;
    offset += draw(&state) >> 1;
    offset += digit;
    return range.first + (span + 1 == 0 ? offset : offset % (span + 1));
}

struct tuple tuple_numbered(const struct tuple_space *space, uint64_t number)
{
    /* Each round visits every rule once, in an order of its own that no branch predictor can learn. */
    uint64_t rules = space->rules->len, round = number / rules;
    uint64_t key = scramble(space->key + round);
    uint64_t chosen = rules == 1 ? 0 : (shuffled(number % rules, rules, key) + (key >> 32)) % rules;
    struct tuple_rule rule = g_array_index(space->rules, struct tuple_rule, chosen);
    if (space->destinations) {
        uint64_t route = scramble(space->key ^ number) % space->destinations->len;
        rule.ranges[DESTINATION_ADDRESS] = g_array_index(space->destinations, struct range, route);
    }

    uint64_t radixes[TUPLE_FIELDS], count = choose_radixes(rule.ranges, numbered_fields(space), radixes);
    uint64_t digits = shuffled(round % count, count, space->key), state = space->key + chosen;
    struct tuple tuple = {.tcp = rule.tcp};
    for (unsigned i = 0; i < TUPLE_FIELDS; i++) {
        /* A field's rotation depends only on earlier digits, so the first digit that differs shows in the tuple. */
        uint64_t digit = digits % radixes[i];
        digits /= radixes[i];
        tuple.fields[i] = rotated(rule.ranges[i], digit, i < numbered_fields(space) ? state : state ^ number);
        state = scramble(state + digit + 1);
    }
    return tuple;
}
