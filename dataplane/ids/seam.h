/* Tells, for the price of four bit tests, that no literal lies across the seam between two pieces of a stream. Most
 * seams then need no scan of their own. */
#pragma once

#include "engine/base.h"

enum { SEAM_HASH_BITS = 18, SEAM_REACH = 3 };

/* A bit for each run of four bytes in a literal, and for each pair in a shorter one. Starts as zeros. */
struct seam_filter {
    uint8_t bits[(1 << SEAM_HASH_BITS) / 8];
};

/* It ignores letter case. */
static inline uint32_t seam_hash(uint32_t run)
{
    return (run | 0x20202020) * 0x9e3779b1 >> (32 - SEAM_HASH_BITS);
}

static inline void seam_filter_add(struct seam_filter *filter, const uint8_t *literal, size_t length)
{
    size_t width = length > SEAM_REACH ? SEAM_REACH + 1 : 2;
    for (size_t start = 0; start + width <= length; start++) {
        uint32_t run = 0;
        for (size_t i = start; i < start + width; i++)
            run = run << 8 | literal[i];
        filter->bits[seam_hash(run) / 8] |= 1 << seam_hash(run) % 8;
    }
}

static inline bool seam_filter_has(const struct seam_filter *filter, uint32_t run)
{
    return filter->bits[seam_hash(run) / 8] >> seam_hash(run) % 8 & 1;
}

/* `around` is the SEAM_REACH bytes on each side of a seam, as a big-endian number. */
static inline bool seam_may_be_crossed(const struct seam_filter *filter, uint64_t around)
{
    unsigned found = seam_filter_has(filter, (uint16_t)(around >> 16));
    for (int shift = 0; shift < SEAM_REACH; shift++)
        found |= seam_filter_has(filter, around >> 8 * shift);
    return found;
}
