/* An IP packet, taken apart for inspection. */
#pragma once

#include "flow/key.h"
#include "net/headers.h"

struct datagram {
    const struct flow_key *key;
    const uint8_t *ip;
    const uint8_t *transport;     /* NULL unless a whole TCP, UDP or ICMP header is there */
    const struct tcp_header *tcp; /* the same, for TCP alone */
    const uint8_t *payload;
    uint32_t length;
    uint16_t ports[2]; /* source and destination, in host order */
    bool reply;        /* it travels against its flow's first packet */
};

/* Returns false if the transport header is cut short, and then takes what there is of it for payload. */
INLINE bool datagram_open(struct datagram *datagram, const uint8_t *ip, const struct flow_key *key,
                          struct flow_layout layout, bool reply)
{
    const uint8_t *transport = ip + layout.transport;
    uint32_t left = layout.length - layout.transport, header = sizeof(struct udp_header);
    *datagram = (struct datagram){.key = key, .ip = ip, .payload = transport, .length = left, .reply = reply};
    bool tcp = key->protocol == PROTO_TCP, icmp = key->protocol == PROTO_ICMP || key->protocol == PROTO_ICMP6;
    if (layout.kind == FLOW_FRAGMENT || !(tcp || icmp || key->protocol == PROTO_UDP))
        return true;
    if (layout.kind == FLOW_TRUNCATED)
        return false;
    if (tcp)
        header = tcp_header_length((const struct tcp_header *)transport);
    if (header > left || (tcp && header < sizeof(struct tcp_header)))
        return false;
    datagram->transport = transport;
    datagram->tcp = tcp ? (const struct tcp_header *)transport : NULL;
    datagram->payload += header;
    datagram->length -= header;
    datagram->ports[0] = icmp ? 0 : be16(key->source_port);
    datagram->ports[1] = icmp ? 0 : be16(key->destination_port);
    return true;
}
