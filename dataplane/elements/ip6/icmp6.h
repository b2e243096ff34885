/* ICMPv6 (RFC 4443) and neighbour discovery (RFC 4861). */
#pragma once

#include "elements/transport/segment.h"

enum { ICMP6_TOO_BIG = 2, ICMP6_FIRST_INFORMATION = 128, ICMP6_SOLICITATION = 135, ICMP6_ADVERTISEMENT = 136 };
enum { ND_SOURCE_ETHER = 1, ND_TARGET_ETHER = 2, ND_HOP_LIMIT = 255 };
enum { ND_ROUTER = 0x80, ND_SOLICITED = 0x40, ND_OVERRIDE = 0x20 };

/* A solicitation or an advertisement, with its first option. */
struct WIRE nd_frame {
    struct eth_header eth;
    struct ip6_header ip6;
    uint8_t type, code;
    uint16_t checksum;
    uint8_t flags, reserved[3];
    struct ip6_address target;
    uint8_t option, option_units;
    struct ether_address ether;
};

INLINE struct ip6_header ip6_header_of(uint8_t next, uint8_t hop_limit, uint32_t payload, struct ip6_address src,
                                       struct ip6_address dst)
{
    return (struct ip6_header){be32(6U << 28), be16(payload), next, hop_limit, src, dst};
}

INLINE bool ip6_is_unspecified(const struct ip6_address *address)
{
    return !(load64(address->bytes) | load64(address->bytes + 8));
}

/* RFC 2464, section 7. */
INLINE struct ether_address ip6_multicast_ether(const struct ip6_address *group)
{
    return (struct ether_address){{0x33, 0x33, group->bytes[12], group->bytes[13], group->bytes[14], group->bytes[15]}};
}

/* The frame, if it is a valid message of that type. Its option may be missing: *ether is the address in the option
 * `wanted`, or else the frame's source. */
const struct nd_frame *nd_parse(struct packet p, uint8_t type, uint8_t wanted, struct ether_address *ether);

/* Completes the lengths and the checksum. NULL if there is no buffer. */
struct rte_mbuf *nd_packet(struct nd_frame frame);
