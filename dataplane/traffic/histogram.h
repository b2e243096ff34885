/* The buckets of an HdrHistogram of nanoseconds, with three significant digits, up to 18 minutes. */
#pragma once

#include "engine/base.h"

enum { HISTOGRAM_HALF_BITS = 10, HISTOGRAM_VALUE_BITS = 40 };
enum { HISTOGRAM_BUCKETS = (HISTOGRAM_VALUE_BITS - HISTOGRAM_HALF_BITS + 1) << HISTOGRAM_HALF_BITS };

INLINE unsigned histogram_bucket(uint64_t value)
{
    value = MIN(value, (UINT64_C(1) << HISTOGRAM_VALUE_BITS) - 1);
    unsigned shift = 63 - HISTOGRAM_HALF_BITS - __builtin_clzll(value | 1 << HISTOGRAM_HALF_BITS);
    return (shift << HISTOGRAM_HALF_BITS) + (value >> shift);
}

INLINE uint64_t histogram_lowest(unsigned bucket)
{
    unsigned shift = MAX(bucket >> HISTOGRAM_HALF_BITS, 1) - 1;
    return (uint64_t)(bucket - (shift << HISTOGRAM_HALF_BITS)) << shift;
}
