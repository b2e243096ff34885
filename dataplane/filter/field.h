/* What a filter rule can look at. */
#pragma once

#include <stdint.h>

enum filter_layer { FILTER_FACT, FILTER_LINK, FILTER_IP, FILTER_TRANSPORT };

/* What parsing tells about a packet. The lengths say which of a layer's bytes exist. */
enum filter_fact {
    FACT_PROTOCOL, /* after IPv6 extension headers */
    FACT_IPV4,
    FACT_IPV6,
    FACT_FRAGMENT,
    FACT_TRANSPORT_LENGTH, /* 0 in all fragments but the first */
    FACT_IP_LENGTH,
    FACT_LINK_LENGTH,
};

/* A fact, or 1 to 4 bytes of a header read as a big-endian number. */
struct filter_field {
    uint8_t layer;
    uint8_t bits;
    uint16_t offset; /* in bytes, or an enum filter_fact */
};

/* Holds if low <= (field & mask) <= high. */
struct condition {
    struct filter_field field;
    uint32_t mask, low, high;
};

static inline struct filter_field header_field(enum filter_layer layer, unsigned offset, unsigned bytes)
{
    return (struct filter_field){layer, 8 * bytes, offset};
}

static inline struct filter_field fact_field(enum filter_fact fact)
{
    return (struct filter_field){FILTER_FACT, fact == FACT_PROTOCOL ? 8 : fact <= FACT_FRAGMENT ? 1 : 16, fact};
}

static inline bool same_field(struct filter_field a, struct filter_field b)
{
    return a.layer == b.layer && a.bits == b.bits && a.offset == b.offset;
}

static inline uint32_t field_maximum(struct filter_field field)
{
    return UINT32_MAX >> (32 - field.bits);
}
