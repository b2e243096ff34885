/* The body of flow_key_parse(), for the few callers that run it on every packet and so want it inline. */
#pragma once

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "flow/key.h"
#include "net/headers.h"

/* Each returns FLOW_PORTS if a transport header follows. */
INLINE struct flow_layout flow_parse_ip4(const struct ip_header *ip, uint32_t available)
{
    struct flow_layout layout = {ip_is_first_fragment(ip) ? FLOW_PORTS : FLOW_FRAGMENT, ip_header_length(ip),
                                 MIN(be16(ip->length), available), be16(ip->id), ip_is_fragment(ip)};
    bool fits = layout.transport >= sizeof *ip && layout.transport <= layout.length;
    return fits ? layout : (struct flow_layout){FLOW_MALFORMED};
}

INLINE bool flow_is_extension(uint8_t protocol)
{
    enum { SHIM6 = 140 };
    return protocol == PROTO_HOP_BY_HOP || protocol == PROTO_ROUTING || protocol == PROTO_FRAGMENT ||
           protocol == PROTO_DESTINATION_OPTIONS || protocol == SHIM6;
}

INLINE struct flow_layout flow_parse_ip6(const struct ip6_header *ip6, uint32_t available, uint8_t *protocol)
{
    struct flow_layout layout = {FLOW_PORTS, sizeof *ip6, MIN(sizeof *ip6 + be16(ip6->payload_length), available)};
    bool has_fragment_header = false;
    *protocol = ip6->next;
    if (likely(layout.transport + flow_plain_header(*protocol) <= layout.length))
        return layout;
    while (layout.kind == FLOW_PORTS && flow_is_extension(*protocol)) {
        const uint8_t *header = (const uint8_t *)ip6 + layout.transport;
        /* RFC 7112: the first fragment holds the whole chain of headers. */
        if (layout.transport + 8 > layout.length)
            return (struct flow_layout){FLOW_MALFORMED};
        if (*protocol == PROTO_FRAGMENT) {
            if (has_fragment_header)
                return (struct flow_layout){FLOW_MALFORMED};
            has_fragment_header = true;
            layout.fragmented = be16(load16(header + 2)) & 0xfff9;
            layout.fragment_id = be32(load32(header + 4));
            if (be16(load16(header + 2)) & 0xfff8)
                layout.kind = FLOW_FRAGMENT;
            layout.transport += 8;
        } else {
            layout.transport += 8 + 8 * header[1];
        }
        *protocol = header[0];
    }
    return layout.transport <= layout.length ? layout : (struct flow_layout){FLOW_MALFORMED};
}

/* These add what they find to `rest`: see flow_rest(). */
INLINE enum flow_packet flow_parse_icmp(const struct icmp_header *icmp, bool six, uint64_t *rest)
{
    uint8_t type = icmp->type;
    if (type == (six ? ICMP6_ECHO_REQUEST : ICMP_ECHO)) {
        *rest |= flow_rest(icmp->id, 0, 0, FLOW_ECHO_REQUEST);
        return FLOW_PORTS;
    }
    if (type == (six ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY)) {
        *rest |= flow_rest((uint32_t)icmp->id << 16, 0, 0, FLOW_ECHO_REPLY);
        return FLOW_PORTS;
    }
    bool error = six ? !(type & ICMP6_INFOMSG_MASK)
                     : type == ICMP_DEST_UNREACH || type == ICMP_SOURCE_QUENCH || type == ICMP_REDIRECT ||
                           type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB;
    return error ? FLOW_ICMP_ERROR : FLOW_PORTLESS;
}

/* 0 for a protocol without ports. */
INLINE uint32_t flow_fixed_header(uint8_t protocol)
{
    switch (protocol) {
    case IPPROTO_TCP:
        return 20;
    case IPPROTO_SCTP:
    case IPPROTO_DCCP:
        return 12;
    case IPPROTO_UDP:
    case IPPROTO_UDPLITE:
        return 8;
    default:
        return 0;
    }
}

INLINE enum flow_packet flow_parse_transport(const uint8_t *header, uint32_t length, uint8_t protocol, bool six,
                                             bool quoted, uint64_t *rest)
{
    if (unlikely(length < flow_plain_header(protocol))) {
        if (protocol == (six ? PROTO_ICMP6 : PROTO_ICMP))
            return length < 8 ? FLOW_TRUNCATED : flow_parse_icmp((const struct icmp_header *)header, six, rest);
        uint32_t needed = flow_fixed_header(protocol);
        if (needed == 0)
            return FLOW_PORTLESS;
        /* RFC 792 promises only eight bytes of a quoted transport header. */
        if (length < (quoted ? 8 : needed))
            return FLOW_TRUNCATED;
    }
    *rest |= load32(header);
    return FLOW_PORTS;
}

INLINE struct flow_layout flow_parse(const uint8_t *ip, uint32_t available, bool quoted, struct flow_key *key)
{
    struct flow_layout layout = {FLOW_MALFORMED};
    uint8_t version = available >= sizeof(struct ip_header) ? ip[0] >> 4 : 0, protocol = 0;
    if (version == 4) {
        const struct ip_header *header = (const struct ip_header *)ip;
        layout = flow_parse_ip4(header, available);
        protocol = header->protocol;
        flow_address_set_ip(&key->source, header->src);
        flow_address_set_ip(&key->destination, header->dst);
    } else if (version == 6 && available >= sizeof(struct ip6_header)) {
        layout = flow_parse_ip6((const struct ip6_header *)ip, available, &protocol);
        memcpy(key, ip + offsetof(struct ip6_header, src), 2 * sizeof key->source);
    }
    if (unlikely(layout.kind == FLOW_MALFORMED)) {
        memset(key, 0, sizeof *key);
        return layout;
    }
    uint64_t rest = flow_rest(0, protocol, version, 0);
    if (layout.kind == FLOW_PORTS)
        layout.kind = flow_parse_transport(ip + layout.transport, layout.length - layout.transport, protocol,
                                           version == 6, quoted, &rest);
    flow_key_set_rest(key, rest);
    return layout;
}
