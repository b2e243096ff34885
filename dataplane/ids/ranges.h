/* The sets of addresses and ports in a rule's header. */
#pragma once

#include <string.h>

#include "lang/value.h"

/* A port or an address, as a number. IPv4 addresses are mapped into ::ffff:0:0/96. */
typedef unsigned __int128 point;

struct range {
    point first, last;
};

enum range_kind { RANGE_ADDRESSES, RANGE_PORTS };

/* Reads `any`, a value, $NAME, !SET or [SET,...]. Returns sorted, disjoint struct ranges, or NULL. */
GArray *ranges_parse(const char *text, enum range_kind kind, GHashTable *variables, GError **error);

static inline bool ranges_contain(const GArray *set, point value)
{
    const struct range *ranges = (const struct range *)set->data;
    unsigned low = 0, high = set->len;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (value < ranges[middle].first)
            high = middle;
        else if (value > ranges[middle].last)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

static inline point point_of_ip(uint32_t address)
{
    return (point)0xffff << 32 | GUINT32_FROM_BE(address);
}

static inline point point_of_ip6(const void *address)
{
    uint64_t halves[2];
    memcpy(halves, address, sizeof halves);
    return (point)GUINT64_FROM_BE(halves[0]) << 64 | GUINT64_FROM_BE(halves[1]);
}
