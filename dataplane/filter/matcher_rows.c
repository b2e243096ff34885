/* Lays the conditions of a term out in the lanes of the key. */
#include <string.h>

#include "filter/matcher_build.h"

struct layout {
    struct matcher *matcher;
    GPtrArray *rows;
    uint32_t rule;
    const struct condition *end;
    struct lane_test lanes[MOST_LANES];
    const char *problem;
};

static int fixed_lane(struct filter_field field)
{
    if (field.layer == FILTER_FACT)
        return field.offset <= FACT_FRAGMENT           ? LANE_FACTS
               : field.offset == FACT_TRANSPORT_LENGTH ? LANE_TRANSPORT_LENGTH
                                                       : -1;
    if (field.bits != 16 || field.offset % 2)
        return -1;
    if (field.layer == FILTER_IP && field.offset >= 12 && field.offset < 20)
        return LANE_SOURCE_HIGH - (field.offset - 12) / 2;
    return field.layer == FILTER_TRANSPORT && field.offset < 4 ? LANE_SOURCE_PORT - field.offset / 2 : -1;
}

/* A lane holds one test, so a second test of the same field gets a second copy of it. The facts share a lane: exact
 * bits above a range keep it a range. */
static int free_lane(struct layout *layout, struct filter_field field, uint16_t mask)
{
    struct matcher *matcher = layout->matcher;
    int lane = fixed_lane(field);
    uint16_t needed = lane != LANE_FACTS ? UINT16_MAX : field.offset == FACT_PROTOCOL ? UINT8_MAX : mask;
    if (lane >= 0 && !(layout->lanes[lane].mask & needed))
        return lane;
    for (lane = BLOCK_LANES; lane < (int)matcher->lanes; lane++)
        if (same_field(matcher->source[lane], field) && !layout->lanes[lane].mask)
            return lane;
    if (lane == MOST_LANES) {
        layout->problem = "the rules read too many different fields";
        return -1;
    }
    matcher->source[matcher->lanes++] = field;
    return lane;
}

static void add_row(struct layout *layout)
{
    unsigned count = layout->matcher->lanes;
    struct row *row = g_malloc(sizeof *row + count * sizeof *row->lanes);
    *row = (struct row){layout->rule, count};
    memcpy(row->lanes, layout->lanes, count * sizeof *row->lanes);
    g_ptr_array_add(layout->rows, row);
    if (layout->rows->len > 2 * MOST_TERMS)
        layout->problem = "the rules have too many alternatives";
}

static void place_conditions(struct layout *layout, const struct condition *next);

/* Places `count` conditions of at most 16 bits, and goes on with the term at `next`. */
static void place_parts(struct layout *layout, const struct condition *parts, unsigned count,
                        const struct condition *next)
{
    if (!count) {
        place_conditions(layout, next);
        return;
    }
    struct condition part = *parts;
    if (!condition_tighten(&part))
        return;
    if (part.low == 0 && part.high == part.mask) {
        place_parts(layout, parts + 1, count - 1, next);
        return;
    }
    unsigned scale = part.field.bits == 1 ? fact_bit(part.field.offset) : 1;
    int lane = free_lane(layout, part.field, part.mask * scale);
    if (lane < 0)
        return;
    struct lane_test before = layout->lanes[lane];
    layout->lanes[lane] = (struct lane_test){before.mask | part.mask * scale, before.low | part.low * scale,
                                             before.high | part.high * scale};
    place_parts(layout, parts + 1, count - 1, next);
    layout->lanes[lane] = before;
}

static void place_halves(struct layout *layout, const struct condition *whole, uint32_t low, uint32_t high)
{
    struct filter_field field = whole->field;
    unsigned upper_bytes = field.bits / 8 - 2;
    struct condition halves[] = {
        {header_field(field.layer, field.offset, upper_bytes), whole->mask >> 16, low >> 16, high >> 16},
        {header_field(field.layer, field.offset + upper_bytes, 2), (uint16_t)whole->mask, (uint16_t)low,
         (uint16_t)high},
    };
    place_parts(layout, halves, 2, whole + 1);
}

/* A range over two lanes is up to three rows: a ragged start, whole values of the upper lane, and a ragged end. */
static void place_wide(struct layout *layout, const struct condition *whole)
{
    uint32_t low = whole->low, high = whole->high;
    if (low >> 16 != high >> 16 && (uint16_t)low) {
        place_halves(layout, whole, low, low | UINT16_MAX);
        low = (low | UINT16_MAX) + 1;
    }
    if (low >> 16 != high >> 16 && (uint16_t)high != (uint16_t)whole->mask) {
        place_halves(layout, whole, high >> 16 << 16, high);
        high = (high >> 16 << 16) - 1;
    }
    place_halves(layout, whole, low, high);
}

static void place_conditions(struct layout *layout, const struct condition *next)
{
    if (layout->problem)
        return;
    if (next == layout->end)
        add_row(layout);
    else if (next->field.bits <= 16)
        place_parts(layout, next, 1, next + 1);
    else
        place_wide(layout, next);
}

bool matcher_add_rows(struct matcher *matcher, GPtrArray *rows, const struct term *term, uint32_t rule, GError **error)
{
    struct layout layout = {matcher, rows, rule, term->conditions + term->count};
    place_conditions(&layout, term->conditions);
    return !layout.problem || fail(error, "%s; split them over two filters", layout.problem);
}
