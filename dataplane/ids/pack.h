/* State as bytes, for flows that move. Numbers are little-endian, seven bits to a byte. */
#pragma once

#include "engine/base.h"

static inline void pack_number(GByteArray *out, uint64_t number)
{
    do {
        uint8_t byte = (number & 0x7f) | (number > 0x7f) << 7;
        g_byte_array_append(out, &byte, 1);
    } while (number >>= 7);
}

static inline void pack_bytes(GByteArray *out, const void *bytes, size_t length)
{
    pack_number(out, length);
    g_byte_array_append(out, bytes, length);
}

/* After the first bad value, all read as zero or empty, so only `failed` needs a check, at the end. */
struct unpacker {
    const uint8_t *next, *end;
    bool failed;
};

static inline uint64_t unpack_number(struct unpacker *in, uint64_t maximum)
{
    uint64_t number = 0;
    for (unsigned shift = 0; !in->failed && in->next < in->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*in->next & 0x7f) << shift;
        if (*in->next++ & 0x80)
            continue;
        if (number <= maximum)
            return number;
        break;
    }
    in->failed = true;
    return 0;
}

static inline const uint8_t *unpack_bytes(struct unpacker *in, size_t maximum, size_t *length)
{
    *length = unpack_number(in, maximum);
    in->failed |= *length > (size_t)(in->end - in->next);
    *length = in->failed ? 0 : *length;
    in->next += *length;
    return in->next - *length;
}

/* Positions in a stream stay far below this, so that their sums and differences cannot overflow. */
#define MAX_POSITION (UINT64_C(1) << 60)
