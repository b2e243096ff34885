/* The Internet checksum (RFC 1071). It does not depend on byte order, so fields go in as they lie on the wire. */
#pragma once

#include "net/headers.h"

INLINE uint64_t checksum_add_words(uint64_t sum, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length / 4; i++)
        sum += load32(bytes + i * 4);
    return sum;
}

/* Adds bytes to a running sum. Only the last piece may have an odd length. */
INLINE uint64_t checksum_add(uint64_t sum, const void *data, size_t length)
{
    /* Whole blocks first, so that a short packet does not pay for entering and leaving a vector loop. */
    enum { BLOCK = 64 };
    const uint8_t *bytes = data;
    sum = checksum_add_words(sum, bytes, length & -BLOCK);
    bytes += length & -BLOCK;
#pragma GCC unroll 4
    for (size_t piece = BLOCK / 2; piece >= 4; piece /= 2) {
        if (length & piece) {
            sum = checksum_add_words(sum, bytes, piece);
            bytes += piece;
        }
    }
    if (length & 2)
        sum += load16(bytes);
    return length & 1 ? sum + bytes[length & 2] : sum;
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
    return checksum_finish((uint64_t)(uint16_t)~checksum + ~old + new);
}

/* For UDP, where zero means that there is none (RFC 768). */
INLINE uint16_t checksum_finish_udp(uint64_t sum)
{
    return checksum_finish(sum) ?: UINT16_MAX;
}

/* The sum of the bytes without the checksum field that lies among them. Zeroing the field instead would stall the wider
 * load that reads it back. */
INLINE uint64_t checksum_add_around(uint64_t sum, const void *data, size_t length, size_t field)
{
    return checksum_add(sum, data, length) - ((uint32_t)load16((const uint8_t *)data + field) << field % 4 * 8);
}

INLINE void ip_set_checksum(struct ip_header *ip)
{
    size_t field = offsetof(struct ip_header, checksum), length = ip_header_length(ip);
    ip->checksum = checksum_finish(likely(length <= sizeof *ip) ? checksum_add_around(0, ip, sizeof *ip, field)
                                                                : checksum_add_around(0, ip, length, field));
}

/* Writes a header without options, and gives it its checksum. The words are made and summed in registers, since reading
 * back bytes that were just stored one by one stalls the CPU. */
INLINE void ip_write_header(void *to, struct ip_header ip)
{
    uint32_t first = IP_PLAIN | ip.tos << 8 | (uint32_t)ip.length << 16, second = ip.id | (uint32_t)ip.fragment << 16;
    uint32_t third = ip.ttl | ip.protocol << 8;
    third |= (uint32_t)checksum_finish((uint64_t)first + second + third + ip.src + ip.dst) << 16;
    memcpy(to, &(uint64_t){first | (uint64_t)second << 32}, sizeof(uint64_t));
    memcpy((uint8_t *)to + offsetof(struct ip_header, ttl), &third, sizeof third);
    memcpy((uint8_t *)to + offsetof(struct ip_header, src), &(uint64_t){ip.src | (uint64_t)ip.dst << 32},
           sizeof(uint64_t));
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
