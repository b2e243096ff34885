/* Changing a flow's addresses and ports, for NATs and load balancers. The new tuple is a key of the flow, so replies
 * find the same record, and the functions before and after the change need no lookup of their own. */
#pragma once

#include <stdckdint.h>

#include "flow/function.h"
#include "net/checksum.h"

/* The first member of such a function's state. */
struct flow_translation {
    uint8_t views[2];                   /* the low bits of the ref, for packets as they come: forward, and replies */
    uint16_t ip_delta, transport_delta; /* what forward packets add to the checksummed words */
};

/* The other flow that would get the replies if this one became `to`, or NULL. For a visit without state. */
struct flow *flow_rival(struct flow_visit *visit, const struct flow_key *to);

/* As flow_create(), for a flow that leaves as `to` and has no rival. */
void *flow_create_translated(struct flow_visit *visit, const struct flow_key *to);

/* For imported state. */
bool flow_translation_fits(const struct flow_translation *translation, const struct flow *flow);

enum flow_side { FLOW_FORWARD, FLOW_BACKWARD, FLOW_NEITHER };

/* FLOW_NEITHER is a tuple that the flow has elsewhere in a chain, as when a packet comes round a second time. */
INLINE enum flow_side flow_side(const struct flow_translation *translation, flow_ref ref)
{
    unsigned view = ref & FLOW_VIEW;
    return view == translation->views[0] ? FLOW_FORWARD : view == translation->views[1] ? FLOW_BACKWARD : FLOW_NEITHER;
}

/* The ref of packets from that side, as they come and as they leave. */
INLINE flow_ref flow_ref_before(const struct flow_translation *translation, flow_ref flow, bool backward)
{
    return (flow & ~FLOW_VIEW) | translation->views[backward];
}

INLINE flow_ref flow_ref_after(const struct flow_translation *translation, flow_ref flow, bool backward)
{
    return flow_ref_before(translation, flow, !backward) ^ FLOW_REVERSED;
}

/* Changes a packet whose key is `from`, and its checksums by the same amount, so that a wrong one stays wrong. */
void flow_rewrite_packet(uint8_t *ip, struct flow_layout layout, const struct flow_key *from,
                         const struct flow_key *to);

/* The same for an ICMP error that travels as `from` does, and so quotes its reverse (RFC 5508, section 4.2). */
void flow_rewrite_error(uint8_t *ip, struct flow_layout layout, const struct flow_key *from, const struct flow_key *to);

void flow_translate_other(const struct flow_visit *visit, uint8_t *ip, flow_ref after, uint16_t ip_delta,
                          uint16_t transport_delta);

/* RFC 1624's equation 4: a subtraction with borrow. */
INLINE uint16_t flow_adjust_checksum(uint16_t checksum, uint16_t delta)
{
    uint16_t difference;
    bool borrow = ckd_sub(&difference, checksum, delta);
    return difference - borrow;
}

/* For TCP or UDP. The place is computed, because a branch on a mix of the two is often mispredicted. */
INLINE void flow_adjust_transport(uint8_t *header, bool tcp, uint16_t delta)
{
    enum { IN_UDP = offsetof(struct udp_header, checksum), IN_TCP = offsetof(struct tcp_header, checksum) };
    uint8_t *field = header + IN_UDP + tcp * (IN_TCP - IN_UDP);
    /* RFC 768: in UDP, zero means that there is no checksum. */
    if (!(load16(field) | tcp))
        return;
    uint16_t checksum = flow_adjust_checksum(load16(field), delta);
    memcpy(field, &(uint16_t){likely(checksum | tcp) ? checksum : UINT16_MAX}, sizeof checksum);
}

/* Rewrites the visit's packet. */
INLINE void flow_translate(struct flow_visit *visit, const struct flow_translation *translation, bool backward,
                           uint8_t *packet)
{
    flow_ref after = flow_ref_after(translation, visit->ref, backward);
    uint16_t ip_delta = translation->ip_delta ^ -backward, transport_delta = translation->transport_delta ^ -backward;
    if (!visit->plain) {
        struct flow_visit copy = *visit;
        flow_translate_other(&copy, packet, after, ip_delta, transport_delta);
        visit->ref = after;
        return;
    }
    /* The other side comes with the reverse of what this one leaves as. */
    unsigned view = translation->views[!backward];
    struct flow_words to = visit->flow->keys[flow_ref_key(view)];
    if (likely(!(view & FLOW_REVERSED)))
        to = flow_words_reverse(to);
    visit->ref = after;

    struct ip_header *ip = (struct ip_header *)packet;
    uint32_t ports = to.rest;
    if (visit->among_udp)
        flow_adjust_transport(packet + sizeof *ip, false, transport_delta);
    else
        flow_adjust_transport(packet + sizeof *ip, visit->protocol == PROTO_TCP, transport_delta);
    /* Last, so that a later element's read of an address needs no load. */
    ip->checksum = flow_adjust_checksum(ip->checksum, ip_delta);
    memcpy(ip + 1, &ports, sizeof ports);
    ip->src = to.addresses;
    ip->dst = to.addresses >> 32;
}
