/* Seeded randomness that can be addressed: flow number n is the same in every run, thread and direction. */
#pragma once

#include <stdint.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* The finalizer of SplitMix64. */
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t draw(uint64_t *state)
{
    return scramble(*state += GOLDEN_RATIO);
}

/* In (0, 1], so that its logarithm exists. */
static inline double draw_unit(uint64_t *state)
{
    return (double)((draw(state) >> 11) + 1) * 0x1p-53;
}

/* The place of `index` in a shuffle of 0 to count - 1, without storing the shuffle. Each set bit of `count` stands for
 * a block of that size, and each step below permutes such a block. */
static inline uint64_t shuffled(uint64_t index, uint64_t count, uint64_t key)
{
    unsigned bits = 63 - __builtin_clzll(index ^ count);
    uint64_t mask = (UINT64_C(1) << bits) - 1, place = index;
    for (unsigned round = 0; round < 3; round++) {
        place = (place * GOLDEN_RATIO + (key >> round * 16)) & mask;
        place ^= place >> (bits + 1) / 2;
    }
    return (index & ~mask) | place;
}
