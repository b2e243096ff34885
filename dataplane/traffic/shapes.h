/* Frames built ahead of time, complete except for their flow and tag. */
#pragma once

#include "net/checksum.h"
#include "traffic/spec.h"

/* A tag ends the frame, where no NAT, router or tunnel changes or moves it. It holds 32 bits of sequence number, and
 * then a 16-bit mark that names the trial and the stream. Six bytes are what TCP leaves of a 64-byte frame. */
enum { TAG_BYTES = 6 };

enum { IP_OFFSET = 14, SHAPE_ALIGNMENT = 64 };

struct shape {
    uint8_t *bytes; /* readable up to a multiple of SHAPE_ALIGNMENT */
    uint16_t length, copied;
    /* One's complement sums, less those of the first shape, for which flows store finished checksums. */
    uint16_t ip_change, transport_change;
};

struct shapes {
    struct shape *by_protocol[2]; /* UDP and TCP; NULL if no flow uses it */
    unsigned count;
    uint16_t ip_sum, transport_sum; /* of the first shape */
};

static inline unsigned transport_offset(bool ipv6)
{
    return IP_OFFSET + (ipv6 ? 40 : 20);
}

static inline unsigned header_bytes(bool ipv6, bool tcp)
{
    return transport_offset(ipv6) + (tcp ? 20 : 8);
}

void shapes_init(struct shapes *shapes, const struct traffic_spec *spec, bool reverse);
void shapes_clear(struct shapes *shapes);
