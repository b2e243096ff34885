/* The Internet checksum (RFC 1071). It does not depend on byte order, so fields go in as they lie on the wire. */
#pragma once

#include "net/headers.h"

/* Adds bytes to a running sum. Only the last piece may have an odd length. */
INLINE uint64_t checksum_add(uint64_t sum, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    for (size_t i = 0; i < length / 4; i++)
        sum += load32(bytes + i * 4);
    if (length & 2)
        sum += load16(bytes + (length & ~(size_t)3));
    return length & 1 ? sum + bytes[length - 1] : sum;
}

INLINE uint16_t checksum_fold32(uint32_t sum)
{
    return (sum + (sum << 16 | sum >> 16)) >> 16;
}

INLINE uint16_t checksum_fold(uint64_t sum)
{
    return checksum_fold32((sum + (sum << 32 | sum >> 32)) >> 32);
}

/* The value for the checksum field; zero if the summed bytes included a right one. */
INLINE uint16_t checksum_finish(uint64_t sum)
{
    return ~checksum_fold(sum);
}

INLINE uint16_t checksum_of(const void *data, size_t length)
{
    return checksum_finish(checksum_add(0, data, length));
}

/* The checksum after a field of 16 or 32 bits has changed (RFC 1624, equation 3). */
INLINE uint16_t checksum_replace(uint16_t checksum, uint32_t old, uint32_t new)
{
    return checksum_finish((uint64_t)(uint16_t)~checksum + (uint32_t)~old + new);
}

INLINE void ip_set_checksum(struct ip_header *ip)
{
    ip->checksum = 0;
    ip->checksum = checksum_of(ip, ip_header_length(ip));
}

/* The sums that a transport checksum starts from. `length` is in host order. */
INLINE uint64_t ip_pseudo_sum(uint32_t src, uint32_t dst, uint8_t protocol, uint16_t length)
{
    return (uint64_t)src + dst + be16(protocol) + be16(length);
}

INLINE uint64_t ip6_pseudo_sum(const struct ip6_header *ip6, uint8_t protocol, uint32_t length)
{
    return checksum_add((uint64_t)be16(protocol) + be32(length), &ip6->src, 2 * sizeof ip6->src);
}
