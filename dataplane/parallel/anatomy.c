#include "parallel/anatomy.h"

#include "flow/key.h"
#include "net/headers.h"

enum {
    ETHERNET_BYTES = 14,
    FIELD_PORTS = FIELD_SRC_PORT | FIELD_DST_PORT,
    FIELD_SEGMENT = FIELD_TUPLE | FIELD_TRANSPORT_OTHER | FIELD_PAYLOAD | FIELD_LENGTH,
};

static void mark(struct anatomy *anatomy, enum part part, uint8_t *header, uint32_t from, uint32_t to, unsigned fields)
{
    anatomy->parts[part] = (struct span){header + from, to - from, fields};
}

INLINE void mark_ip4(struct anatomy *anatomy, uint8_t *ip, uint32_t transport)
{
    mark(anatomy, PART_IP_START, ip, 0, 2, FIELD_IP_OTHER);
    mark(anatomy, PART_IP_LENGTH, ip, 2, 4, FIELD_LENGTH);
    mark(anatomy, PART_IP_FRAGMENT, ip, 4, 8, FIELD_IP_OTHER);
    mark(anatomy, PART_TTL, ip, 8, 9, FIELD_TTL);
    mark(anatomy, PART_PROTOCOL, ip, 9, 10, FIELD_PROTOCOL);
    mark(anatomy, PART_IP_CHECKSUM, ip, 10, 12, FIELD_IP | FIELD_LENGTH);
    mark(anatomy, PART_SOURCE, ip, 12, 16, FIELD_SRC_IP);
    mark(anatomy, PART_DESTINATION, ip, 16, 20, FIELD_DST_IP);
    mark(anatomy, PART_IP_OPTIONS, ip, 20, transport, FIELD_IP_OTHER);
}

INLINE void mark_ip6(struct anatomy *anatomy, uint8_t *ip, uint32_t transport)
{
    mark(anatomy, PART_IP_START, ip, 0, 4, FIELD_IP_OTHER);
    mark(anatomy, PART_IP_LENGTH, ip, 4, 6, FIELD_LENGTH);
    mark(anatomy, PART_PROTOCOL, ip, 6, 7, FIELD_PROTOCOL);
    mark(anatomy, PART_TTL, ip, 7, 8, FIELD_TTL);
    mark(anatomy, PART_SOURCE, ip, 8, 24, FIELD_SRC_IP);
    mark(anatomy, PART_DESTINATION, ip, 24, 40, FIELD_DST_IP);
    mark(anatomy, PART_IP_OPTIONS, ip, 40, transport, FIELD_IP_OTHER);
}

static uint32_t tcp_bytes(const uint8_t *tcp, uint32_t available)
{
    return CLAMP((uint32_t)(tcp[12] >> 4) * 4, sizeof(struct tcp_header), available);
}

/* Returns the header's length. */
static uint32_t mark_transport(struct anatomy *anatomy, uint8_t *header, uint32_t available, enum flow_packet kind)
{
    uint8_t protocol = anatomy->protocol;
    if (kind == FLOW_TRUNCATED)
        return 0;
    if ((protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6) && kind != FLOW_FRAGMENT && available >= 8) {
        /* The type decides whether there is an identifier, which flows take for a port. */
        mark(anatomy, PART_TRANSPORT_START, header, 0, 2, FIELD_TRANSPORT_OTHER | FIELD_PORTS);
        mark(anatomy, PART_TRANSPORT_CHECKSUM, header, 2, 4, FIELD_SEGMENT);
        mark(anatomy, PART_SOURCE_PORT, header, 4, 6, FIELD_TRANSPORT_OTHER | FIELD_PORTS);
        mark(anatomy, PART_TRANSPORT_REST, header, 6, 8, FIELD_TRANSPORT_OTHER);
        return 8;
    }
    if (kind != FLOW_PORTS) {
        /* Parsers fetch the ports before they know that there are none. */
        mark(anatomy, PART_SOURCE_PORT, header, 0, MIN(available, 4), FIELD_PAYLOAD | FIELD_PORTS);
        return MIN(available, 4);
    }
    mark(anatomy, PART_SOURCE_PORT, header, 0, 2, FIELD_SRC_PORT);
    mark(anatomy, PART_DESTINATION_PORT, header, 2, 4, FIELD_DST_PORT);
    if (protocol == IPPROTO_SCTP)
        return 4;
    if (protocol != IPPROTO_TCP) {
        mark(anatomy, PART_TRANSPORT_START, header, 4, 6, FIELD_TRANSPORT_OTHER | FIELD_LENGTH);
        mark(anatomy, PART_TRANSPORT_CHECKSUM, header, 6, 8, FIELD_SEGMENT);
        return 8;
    }
    uint32_t length = tcp_bytes(header, available);
    mark(anatomy, PART_TRANSPORT_START, header, 4, 16, FIELD_TRANSPORT_OTHER);
    mark(anatomy, PART_TRANSPORT_CHECKSUM, header, 16, 18, FIELD_SEGMENT);
    mark(anatomy, PART_TRANSPORT_REST, header, 18, length, FIELD_TRANSPORT_OTHER);
    return length;
}

void anatomy_parse(struct anatomy *anatomy, const struct packet *p)
{
    struct flow_key key;
    ptrdiff_t available = packet_left(p, p->network);
    struct flow_layout layout = {.kind = FLOW_MALFORMED};
    struct flow_words words;
    if (likely(flow_words_parse(p->network, available, &words))) {
        uint32_t length = be16(load16(p->network + 2));
        layout = (struct flow_layout){FLOW_PORTS, FLOW_PLAIN_TRANSPORT, MIN(length, available)};
        key.version = 4;
        key.protocol = words.rest >> 32;
    } else if (available > 0) {
        layout = flow_key_parse(p->network, available, &key);
    }
    *anatomy = (struct anatomy){0};
    if (layout.kind == FLOW_MALFORMED) {
        uint32_t link = available > 0 ? MAX(p->network - p->data, 0) : MIN(p->length, ETHERNET_BYTES);
        mark(anatomy, PART_LINK, p->data, 0, link, FIELD_ETHER);
        mark(anatomy, PART_PAYLOAD, p->data, link, p->length, FIELD_SEGMENT | FIELD_IP);
        return;
    }
    anatomy->network = p->network;
    anatomy->protocol = key.protocol;
    mark(anatomy, PART_LINK, p->data, 0, MAX(p->network - p->data, 0), FIELD_ETHER);
    if (key.version == 4)
        mark_ip4(anatomy, p->network, layout.transport);
    else
        mark_ip6(anatomy, p->network, layout.transport);
    uint8_t *transport = p->network + layout.transport;
    uint32_t segment = layout.length - layout.transport;
    uint32_t header = mark_transport(anatomy, transport, segment, layout.kind);
    bool holds_headers = layout.kind == FLOW_ICMP_ERROR || layout.kind == FLOW_TRUNCATED;
    mark(anatomy, PART_PAYLOAD, transport, header, segment, holds_headers ? FIELD_SEGMENT : FIELD_PAYLOAD);
}

void anatomy_shift(struct anatomy *anatomy, const struct anatomy *parsed, ptrdiff_t distance)
{
    for (enum part part = 0; part < PARTS; part++) {
        anatomy->parts[part] = parsed->parts[part];
        anatomy->parts[part].bytes = (uint8_t *)((uintptr_t)parsed->parts[part].bytes + distance);
    }
    anatomy->network = parsed->network ? parsed->network + distance : NULL;
    anatomy->protocol = parsed->protocol;
}

uint8_t *anatomy_headers_end(const struct packet *p)
{
    ptrdiff_t available = packet_left(p, p->network);
    struct flow_words words;
    uint32_t transport = FLOW_PLAIN_TRANSPORT;
    uint8_t protocol = 0;
    if (likely(flow_words_parse(p->network, available, &words))) {
        protocol = words.rest >> 32;
    } else if (available > 0) {
        struct flow_key key;
        struct flow_layout layout = flow_key_parse(p->network, available, &key);
        transport = layout.transport;
        protocol = layout.kind == FLOW_PORTS ? key.protocol : 0;
    }
    if (protocol == IPPROTO_UDP)
        return p->network + transport + sizeof(struct udp_header);
    if (protocol == IPPROTO_TCP)
        return p->network + transport + tcp_bytes(p->network + transport, available - transport);
    return p->data + p->length;
}
