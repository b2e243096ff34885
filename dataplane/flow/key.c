#include "flow/key.h"

#include <arpa/inet.h>
#include <glib.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

enum { IP4_HEADER = 20, IP6_HEADER = 40, IPPROTO_SHIM6 = 140 };

static uint32_t read16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

/* Each returns FLOW_PORTS if a transport header follows. */
static struct flow_layout parse_ip4(const uint8_t *ip, uint32_t available, struct flow_key *key)
{
    struct flow_layout layout = {FLOW_PORTS, (ip[0] & 15) * 4, MIN(read16(ip + 2), available)};
    if (layout.transport < IP4_HEADER || layout.transport > layout.length)
        return (struct flow_layout){FLOW_MALFORMED};
    memcpy(&key->source.ip, ip + 12, 4);
    memcpy(&key->destination.ip, ip + 16, 4);
    key->protocol = ip[9];
    layout.fragmented = read16(ip + 6) & 0x3fff;
    layout.fragment_id = read16(ip + 4);
    if (read16(ip + 6) & 0x1fff)
        layout.kind = FLOW_FRAGMENT;
    return layout;
}

static bool is_extension(uint8_t protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING || protocol == IPPROTO_FRAGMENT ||
           protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_SHIM6;
}

static struct flow_layout parse_ip6(const uint8_t *ip, uint32_t available, struct flow_key *key)
{
    struct flow_layout layout = {FLOW_PORTS, IP6_HEADER, MIN(IP6_HEADER + read16(ip + 4), available)};
    memcpy(key->source.bytes, ip + 8, 16);
    memcpy(key->destination.bytes, ip + 24, 16);
    key->protocol = ip[6];
    bool has_fragment_header = false;
    while (layout.kind == FLOW_PORTS && is_extension(key->protocol)) {
        const uint8_t *header = ip + layout.transport;
        /* RFC 7112: the first fragment holds the whole chain of headers. */
        if (layout.transport + 8 > layout.length)
            return (struct flow_layout){FLOW_MALFORMED};
        if (key->protocol == IPPROTO_FRAGMENT) {
            if (has_fragment_header)
                return (struct flow_layout){FLOW_MALFORMED};
            has_fragment_header = true;
            layout.fragmented = read16(header + 2) & 0xfff9;
            layout.fragment_id = read16(header + 4) << 16 | read16(header + 6);
            if (read16(header + 2) & 0xfff8)
                layout.kind = FLOW_FRAGMENT;
            layout.transport += 8;
        } else {
            layout.transport += 8 + 8 * header[1];
        }
        key->protocol = header[0];
    }
    return layout.transport <= layout.length ? layout : (struct flow_layout){FLOW_MALFORMED};
}

static enum flow_packet parse_icmp(const uint8_t *icmp, struct flow_key *key)
{
    bool six = key->version == 6;
    uint8_t type = icmp[0];
    if (type == (six ? ICMP6_ECHO_REQUEST : ICMP_ECHO)) {
        key->echo = FLOW_ECHO_REQUEST;
        memcpy(&key->source_port, icmp + 4, 2);
        return FLOW_PORTS;
    }
    if (type == (six ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY)) {
        key->echo = FLOW_ECHO_REPLY;
        memcpy(&key->destination_port, icmp + 4, 2);
        return FLOW_PORTS;
    }
    bool error = six ? !(type & ICMP6_INFOMSG_MASK)
                     : type == ICMP_DEST_UNREACH || type == ICMP_SOURCE_QUENCH || type == ICMP_REDIRECT ||
                           type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB;
    return error ? FLOW_ICMP_ERROR : FLOW_PORTLESS;
}

/* 0 for a protocol without ports. */
static uint32_t fixed_header_size(uint8_t protocol)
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

static enum flow_packet parse_transport(const uint8_t *header, uint32_t length, bool quoted, struct flow_key *key)
{
    if (key->protocol == (key->version == 6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP))
        return length < 8 ? FLOW_TRUNCATED : parse_icmp(header, key);
    uint32_t needed = fixed_header_size(key->protocol);
    if (needed == 0)
        return FLOW_PORTLESS;
    /* RFC 792 promises only eight bytes of a quoted transport header. */
    if (length < (quoted ? 8 : needed))
        return FLOW_TRUNCATED;
    memcpy(&key->source_port, header, 2);
    memcpy(&key->destination_port, header + 2, 2);
    return FLOW_PORTS;
}

static struct flow_layout parse(const uint8_t *ip, uint32_t available, bool quoted, struct flow_key *key)
{
    struct flow_layout layout = {FLOW_MALFORMED};
    *key = (struct flow_key){.source.halves = {0}, .destination.halves = {0}};
    key->version = available >= IP4_HEADER ? ip[0] >> 4 : 0;
    if (key->version == 4)
        layout = parse_ip4(ip, available, key);
    else if (key->version == 6 && available >= IP6_HEADER)
        layout = parse_ip6(ip, available, key);

    if (layout.kind == FLOW_MALFORMED)
        memset(key, 0, sizeof *key);
    else if (layout.kind == FLOW_PORTS)
        layout.kind = parse_transport(ip + layout.transport, layout.length - layout.transport, quoted, key);
    return layout;
}

struct flow_layout flow_key_parse(const uint8_t *ip, uint32_t available, struct flow_key *key)
{
    return parse(ip, available, false, key);
}

struct flow_layout flow_key_quoted(const uint8_t *ip, struct flow_layout error, struct flow_key *key)
{
    uint32_t start = error.transport + FLOW_QUOTE;
    bool same_version = start < error.length && ip[start] >> 4 == ip[0] >> 4;
    return parse(ip + start, same_version ? error.length - start : 0, true, key);
}

char *flow_address_format(const union flow_address *address, unsigned version, char buffer[INET6_ADDRSTRLEN])
{
    inet_ntop(version == 6 ? AF_INET6 : AF_INET, address->bytes, buffer, INET6_ADDRSTRLEN);
    return buffer;
}

uint64_t flow_key_hash(const struct flow_key *key, uint64_t seed)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15ULL;
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = seed + golden_ratio;
    memcpy(words, key, sizeof words);
    for (unsigned i = 0; i < G_N_ELEMENTS(words); i++)
        hash = flow_mix(hash ^ words[i], golden_ratio);
    return flow_mix(hash, golden_ratio);
}
