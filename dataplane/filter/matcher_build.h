/* The steps that build a matcher. */
#pragma once

#include "filter/matcher.h"
#include "filter/rules.h"

struct lane_test {
    uint16_t mask, low, high;
};

/* A term in the key's lanes. Lanes past `count` are not tested. */
struct row {
    uint32_t rule;
    unsigned count;
    struct lane_test lanes[];
};

static inline struct lane_test row_lane(const struct row *row, unsigned lane)
{
    return lane < row->count ? row->lanes[lane] : (struct lane_test){0};
}

/* Appends the term's rows, and gives the matcher's key the lanes that they need. */
bool matcher_add_rows(struct matcher *matcher, GPtrArray *rows, const struct term *term, uint32_t rule, GError **error);

/* Chooses the probes and fills their sets, from the matcher's groups. */
void matcher_index(struct matcher *matcher);
