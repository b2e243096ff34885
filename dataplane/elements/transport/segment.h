/* The TCP, UDP or ICMP part of an IPv4 or IPv6 packet whose network header is marked. */
#pragma once

#include "engine/packet.h"
#include "net/checksum.h"
#include "net/ip_options.h"

struct transport_segment {
    uint8_t *data; /* NULL unless the packet holds all of it, unfragmented, with a whole header */
    uint32_t length;
    uint8_t *checksum;
    uint64_t pseudo_sum;
};

/* The loose or strict source route option of a whole header, or NULL. */
INLINE const uint8_t *ip_source_route(const struct ip_header *ip)
{
    enum { LOOSE_ROUTE = 131, STRICT_ROUTE = 137 };
    const uint8_t *header = (const uint8_t *)ip;
    int length;
    for (unsigned at = sizeof *ip; unlikely((length = ip_option_length(header, at, ip_header_length(ip))) > 0);
         at += length)
        if ((header[at] == LOOSE_ROUTE || header[at] == STRICT_ROUTE) && length >= 7)
            return header + at;
    return NULL;
}

/* The checksum covers the last address of a source route that is still being followed. */
INLINE uint32_t ip_final_destination(const struct ip_header *ip)
{
    const uint8_t *route = ip_source_route(ip);
    return route && route[2] < route[1] ? load32(route + route[1] - 4) : ip->dst;
}

INLINE struct transport_segment transport_segment(const struct packet *p, uint8_t protocol)
{
    const struct ip_header *ip = packet_network(p, sizeof *ip);
    if (!ip || packet_left(p, p->transport) < 0)
        return (struct transport_segment){0};
    const struct ip6_header *ip6 = ip->version_length >> 4 == 6 ? packet_network(p, sizeof *ip6) : NULL;
    ptrdiff_t length = (ip6 ? sizeof *ip6 + be16(ip6->payload_length) : be16(ip->length)) - (p->transport - p->network);
    ptrdiff_t least = protocol == PROTO_TCP ? sizeof(struct tcp_header) : sizeof(struct udp_header);
    if (length < least || length > packet_left(p, p->transport) ||
        (!ip6 && (ip_is_fragment(ip) || packet_left(p, p->network) < ip_header_length(ip))))
        return (struct transport_segment){0};
    if (protocol == PROTO_UDP) {
        ptrdiff_t stated = be16(((const struct udp_header *)p->transport)->length);
        if (stated < least || stated > length)
            return (struct transport_segment){0};
        length = stated;
    }
    unsigned offset = protocol == PROTO_TCP   ? offsetof(struct tcp_header, checksum)
                      : protocol == PROTO_UDP ? offsetof(struct udp_header, checksum)
                                              : offsetof(struct icmp_header, checksum);
    uint64_t pseudo_sum = ip6                      ? ip6_pseudo_sum(ip6, protocol, length)
                          : protocol == PROTO_ICMP ? 0
                                                   : ip_pseudo_sum(ip->src, ip_final_destination(ip), protocol, length);
    return (struct transport_segment){p->transport, length, p->transport + offset, pseudo_sum};
}

INLINE uint16_t transport_segment_checksum(struct transport_segment segment)
{
    return checksum_finish(checksum_add(segment.pseudo_sum, segment.data, segment.length));
}

/* False, with nothing changed, for another protocol or if the segment is not all there. */
INLINE bool transport_set_checksum(const struct packet *p, uint8_t protocol)
{
    struct transport_segment segment = transport_segment(p, protocol);
    if (!segment.data ||
        (protocol != PROTO_TCP && protocol != PROTO_UDP && protocol != PROTO_ICMP && protocol != PROTO_ICMP6))
        return false;
    uint64_t sum =
        checksum_add_around(segment.pseudo_sum, segment.data, segment.length, segment.checksum - segment.data);
    memcpy(segment.checksum, &(uint16_t){protocol == PROTO_UDP ? checksum_finish_udp(sum) : checksum_finish(sum)}, 2);
    return true;
}

/* Writes a UDP header, from values in host order. `sum` covers the pseudo-header and the payload, and is zero for no
 * checksum. */
INLINE void udp_write_header(void *to, uint16_t src_port, uint16_t dst_port, uint16_t length, uint64_t sum)
{
    uint32_t ports = be16(src_port) | (uint32_t)be16(dst_port) << 16;
    uint64_t checksum = sum ? checksum_finish_udp(sum + ports + be16(length)) : 0;
    memcpy(to, &(uint64_t){ports | (uint64_t)be16(length) << 32 | checksum << 48}, sizeof(struct udp_header));
}
