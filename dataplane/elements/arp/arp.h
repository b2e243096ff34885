/* ARP frames (RFC 826). */
#pragma once

#include "elements/answer.h"

enum { ARP_REQUEST = 1, ARP_REPLY = 2, ARP_ETHERNET = 1 };

struct WIRE arp_frame {
    struct eth_header eth;
    struct arp_header arp;
};

INLINE bool arp_is_for_ip(const struct arp_header *arp)
{
    return arp->hardware == be16(ARP_ETHERNET) && arp->protocol == be16(ETHER_IP) && arp->hardware_length == 6 &&
           arp->protocol_length == 4;
}

INLINE const struct arp_header *arp_parse(const struct packet *p, uint16_t operation)
{
    const struct arp_frame *frame = packet_at(p, 0, sizeof *frame);
    return frame && frame->eth.type == be16(ETHER_ARP) && arp_is_for_ip(&frame->arp) &&
                   frame->arp.operation == be16(operation)
               ? &frame->arp
               : NULL;
}

/* Completes the fields that are the same in every frame. NULL if there is no buffer. */
static inline struct rte_mbuf *arp_packet(uint16_t operation, struct ether_address to, struct arp_header arp)
{
    struct arp_frame frame = {{to, arp.sender_ether, be16(ETHER_ARP)},
                              {be16(ARP_ETHERNET), be16(ETHER_IP), 6, 4, be16(operation), arp.sender_ether,
                               arp.sender_ip, arp.target_ether, arp.target_ip}};
    return frame_new(&frame, sizeof frame, sizeof frame.arp);
}
