/* Which bytes of a packet hold which field of a profile, and how two versions of a packet are combined. */
#pragma once

#include "engine/packet.h"
#include "engine/profile.h"

enum part {
    PART_LINK,
    PART_IP_START,
    PART_IP_LENGTH,
    PART_IP_FRAGMENT,
    PART_TTL,
    PART_PROTOCOL,
    PART_IP_CHECKSUM,
    PART_SOURCE,
    PART_DESTINATION,
    PART_IP_OPTIONS,
    PART_SOURCE_PORT,
    PART_DESTINATION_PORT,
    PART_TRANSPORT_START,
    PART_TRANSPORT_CHECKSUM,
    PART_TRANSPORT_REST,
    PART_PAYLOAD,
    PARTS,
};

struct span {
    uint8_t *bytes;
    uint32_t length; /* zero if the packet has no such part */
    unsigned fields; /* several where the bytes serve any of them, as a checksum or a quoted header does */
};

struct anatomy {
    struct span parts[PARTS];
    uint8_t *network; /* NULL if the packet is not IP */
    uint8_t protocol;
};

/* It reads only headers. */
void anatomy_parse(struct anatomy *anatomy, const struct packet *p);

/* For a version whose headers lie as they do in the one that was parsed, `distance` bytes further on in memory. */
void anatomy_shift(struct anatomy *anatomy, const struct anatomy *parsed, ptrdiff_t distance);

/* Where the headers of TCP or UDP end. For any other packet that is its end, since it may quote headers. */
uint8_t *anatomy_headers_end(const struct packet *p);

/* Carries what `other` changed in those fields of `original` over to `merged`, and repairs its checksums by the same
 * amount, so that a wrong one stays wrong. `merged` may have gained or lost bytes; `other` may not have. Where both
 * changed a field differently, `merged` keeps its own, and the field is in the result. */
unsigned anatomy_combine(const struct anatomy *merged, const struct anatomy *other, const struct anatomy *original,
                         unsigned fields);
