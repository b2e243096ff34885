/* Protocol headers, as they lie on the wire. Every field is in network order and may be unaligned. */
#pragma once

#include "engine/base.h"
#include "lang/value.h"

/* Between host and network order, in either direction. */
#define be16(x) ((uint16_t)__builtin_bswap16(x))
#define be32(x) ((uint32_t)__builtin_bswap32(x))
#define be64(x) ((uint64_t)__builtin_bswap64(x))
#define WIRE __attribute__((packed))

enum { ETHER_IP = 0x0800, ETHER_ARP = 0x0806, ETHER_VLAN = 0x8100, ETHER_IP6 = 0x86dd, ETHER_QINQ = 0x88a8 };

enum {
    PROTO_HOP_BY_HOP = 0,
    PROTO_ICMP = 1,
    PROTO_IP = 4,
    PROTO_TCP = 6,
    PROTO_UDP = 17,
    PROTO_IP6 = 41,
    PROTO_ROUTING = 43,
    PROTO_FRAGMENT = 44,
    PROTO_ESP = 50,
    PROTO_AH = 51,
    PROTO_ICMP6 = 58,
    PROTO_NONE = 59,
    PROTO_DESTINATION_OPTIONS = 60,
};

struct WIRE eth_header {
    struct ether_address dst, src;
    uint16_t type;
};

/* Follows a type of ETHER_VLAN or ETHER_QINQ. */
struct WIRE vlan_header {
    uint16_t tci, type;
};

/* RFC 826, for IPv4 over Ethernet. */
struct WIRE arp_header {
    uint16_t hardware, protocol;
    uint8_t hardware_length, protocol_length;
    uint16_t operation;
    struct ether_address sender_ether;
    uint32_t sender_ip;
    struct ether_address target_ether;
    uint32_t target_ip;
};

/* RFC 791 */
struct WIRE ip_header {
    uint8_t version_length, tos;
    uint16_t length, id, fragment;
    uint8_t ttl, protocol;
    uint16_t checksum;
    uint32_t src, dst;
};

enum { IP_DONT_FRAGMENT = 0x4000, IP_MORE_FRAGMENTS = 0x2000, IP_OFFSET_MASK = 0x1fff };
enum { IP_PLAIN = 0x45 }; /* version 4, no options */

INLINE unsigned ip_header_length(const struct ip_header *ip)
{
    return (ip->version_length & 15) * 4;
}

INLINE bool ip_is_fragment(const struct ip_header *ip)
{
    return ip->fragment & be16(IP_MORE_FRAGMENTS | IP_OFFSET_MASK);
}

/* True of a packet that is not a fragment, too. */
INLINE bool ip_is_first_fragment(const struct ip_header *ip)
{
    return !(ip->fragment & be16(IP_OFFSET_MASK));
}

INLINE bool ip_is_multicast(uint32_t address)
{
    return (address & be32(0xf0000000)) == be32(0xe0000000);
}

/* RFC 8200 */
struct WIRE ip6_header {
    uint32_t version_class_flow;
    uint16_t payload_length;
    uint8_t next, hop_limit;
    struct ip6_address src, dst;
};

/* For either version, from the header's first byte; zero for any other. */
INLINE unsigned ip_any_header_length(const uint8_t *header)
{
    return *header >> 4 == 4   ? ip_header_length((const void *)header)
           : *header >> 4 == 6 ? sizeof(struct ip6_header)
                               : 0;
}

/* RFC 768 */
struct WIRE udp_header {
    uint16_t src_port, dst_port, length, checksum;
};

/* RFC 9293 */
struct WIRE tcp_header {
    uint16_t src_port, dst_port;
    uint32_t sequence, acknowledgement;
    uint8_t offset, flags;
    uint16_t window, checksum, urgent;
};

enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PSH = 8, TCP_ACK = 16, TCP_URG = 32, TCP_ECE = 64, TCP_CWR = 128 };

INLINE unsigned tcp_header_length(const struct tcp_header *tcp)
{
    return (tcp->offset >> 4) * 4;
}

/* RFC 792 and RFC 4443. Only an echo's last two fields mean what they say. */
struct WIRE icmp_header {
    uint8_t type, code;
    uint16_t checksum, id, sequence;
};

INLINE uint16_t load16(const void *from)
{
    uint16_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE uint32_t load32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE uint64_t load64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}
