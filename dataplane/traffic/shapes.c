#include "traffic/shapes.h"

#include "traffic/random.h"

/* One payload over and over would let a device that scans it predict every branch. */
enum { RANDOM_SHAPES = 16, MOST_SHAPES = 4096 };

static unsigned count_shapes(const struct traffic_spec *spec)
{
    unsigned lengths = spec->lengths->len, payload = 0;
    for (unsigned i = 0; i < lengths; i++)
        payload += g_array_index(spec->lengths, unsigned, i) - header_bytes(spec->ipv6, spec->tcp) - TAG_BYTES;
    if (spec->content && payload > 0)
        return lengths * CLAMP((spec->content->len + payload - 1) / payload, 1, MOST_SHAPES / lengths);
    if (spec->payload == PAYLOAD_RANDOM && payload > SHAPE_ALIGNMENT)
        return lengths * ((RANDOM_SHAPES + lengths - 1) / lengths);
    return lengths;
}

static void write_headers(const struct shape *shape, const struct traffic_spec *spec, bool reverse, bool tcp)
{
    struct eth_header *ether = (void *)shape->bytes;
    *ether = (struct eth_header){spec->destination_mac[reverse], spec->source_mac[reverse],
                                 be16(spec->ipv6 ? ETHER_IP6 : ETHER_IP)};

    uint8_t protocol = tcp ? PROTO_TCP : PROTO_UDP;
    uint16_t segment = be16(shape->length - transport_offset(spec->ipv6));
    void *network = ether + 1, *transport = shape->bytes + transport_offset(spec->ipv6);
    if (spec->ipv6)
        *(struct ip6_header *)network = (struct ip6_header){be32(6U << 28), segment, protocol, spec->ttl};
    else
        *(struct ip_header *)network = (struct ip_header){IP_PLAIN, .length = be16(shape->length - IP_OFFSET),
                                                          .ttl = spec->ttl, .protocol = protocol};
    if (tcp)
        *(struct tcp_header *)transport =
            (struct tcp_header){.acknowledgement = be32(1), .offset = 5 << 4, .flags = TCP_ACK, .window = UINT16_MAX};
    else
        *(struct udp_header *)transport = (struct udp_header){.length = segment};
}

/* `cursor` is the place in the content, or the random state. */
static void write_payload(const struct shape *shape, const struct traffic_spec *spec, bool tcp, uint64_t *cursor)
{
    for (unsigned i = header_bytes(spec->ipv6, tcp); i + TAG_BYTES < shape->length; i++) {
        if (spec->content)
            shape->bytes[i] = spec->content->str[(*cursor)++ % spec->content->len];
        else if (spec->payload == PAYLOAD_RANDOM)
            shape->bytes[i] = draw(cursor);
    }
}

static void sum_shape(struct shapes *shapes, struct shape *shape, bool ipv6, bool tcp, bool first)
{
    unsigned offset = transport_offset(ipv6), segment = shape->length - offset;
    uint16_t ip = checksum_fold(checksum_add(0, shape->bytes + IP_OFFSET, offset - IP_OFFSET));
    uint16_t transport = checksum_fold(
        checksum_add(ip_pseudo_sum(0, 0, tcp ? PROTO_TCP : PROTO_UDP, segment), shape->bytes + offset, segment));
    if (first) {
        shapes->ip_sum = ip;
        shapes->transport_sum = transport;
    }
    shape->ip_change = checksum_fold32(ip + (uint16_t)~shapes->ip_sum);
    shape->transport_change = checksum_fold32(transport + (uint16_t)~shapes->transport_sum);
}

void shapes_init(struct shapes *shapes, const struct traffic_spec *spec, bool reverse)
{
    *shapes = (struct shapes){.count = count_shapes(spec)};
    bool first = true;
    for (unsigned tcp = 0; tcp < 2; tcp++) {
        if (tcp != spec->tcp && !spec->rules)
            continue;
        shapes->by_protocol[tcp] = g_new(struct shape, shapes->count);
        uint64_t cursor = spec->content ? 0 : spec->seed;
        for (unsigned i = 0; i < shapes->count; i++, first = false) {
            struct shape *shape = &shapes->by_protocol[tcp][i];
            shape->length = g_array_index(spec->lengths, unsigned, i % spec->lengths->len);
            shape->copied = spec->payload == PAYLOAD_UNTOUCHED && shape->length > SHAPE_ALIGNMENT
                                ? header_bytes(spec->ipv6, tcp)
                                : shape->length;
            shape->bytes = g_aligned_alloc0(shape->length / SHAPE_ALIGNMENT + 1, SHAPE_ALIGNMENT, SHAPE_ALIGNMENT);
            write_headers(shape, spec, reverse, tcp);
            write_payload(shape, spec, tcp, &cursor);
            sum_shape(shapes, shape, spec->ipv6, tcp, first);
        }
    }
}

void shapes_clear(struct shapes *shapes)
{
    for (unsigned tcp = 0; tcp < 2; tcp++) {
        for (unsigned i = 0; shapes->by_protocol[tcp] && i < shapes->count; i++)
            g_aligned_free(shapes->by_protocol[tcp][i].bytes);
        g_free(shapes->by_protocol[tcp]);
    }
}
