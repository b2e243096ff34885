#include "flow/translate.h"

static uint16_t address_sum(const struct flow_key *key)
{
    return checksum_fold(checksum_add(0, key, 2 * sizeof key->source));
}

static uint16_t address_delta(const struct flow_key *from, const struct flow_key *to)
{
    return checksum_fold32(address_sum(to) + (uint16_t)~address_sum(from));
}

static uint16_t port_delta(const struct flow_key *from, const struct flow_key *to)
{
    return checksum_fold32(to->source_port + to->destination_port + (uint16_t)~from->source_port +
                           (uint16_t)~from->destination_port);
}

struct flow *flow_rival(struct flow_visit *visit, const struct flow_key *to)
{
    struct flow_table *table = visit->function->table;
    struct flow_key reply = flow_key_reverse(to);
    flow_ref ref = flow_find(table, &reply);
    struct flow *holder = flow_at(table, ref);
    return ref && holder != visit->flow && flow_expire(table, holder, visit->now) ? holder : NULL;
}

void *flow_create_translated(struct flow_visit *visit, const struct flow_key *to)
{
    if (!flow_can_start(visit))
        return NULL;
    struct flow_key reply = flow_key_reverse(to);
    flow_ref replies = visit->flow                     ? flow_add_reply_key(visit->function->table, visit->ref, to)
                       : flow_visit_add(visit, &reply) ? visit->ref | 1 << 1
                                                       : 0;
    if (!replies)
        return NULL;
    uint16_t delta = address_delta(&visit->key, to);
    struct flow_translation *translation = visit->state = flow_attach(visit->function, visit->flow);
    *translation = (struct flow_translation){
        .views = {visit->ref & FLOW_VIEW, replies & FLOW_VIEW},
        .ip_delta = delta,
        .transport_delta = checksum_fold32(delta + port_delta(&visit->key, to)),
    };
    return translation;
}

bool flow_translation_fits(const struct flow_translation *translation, const struct flow *flow)
{
    return translation->views[0] / 2 < flow->key_count && translation->views[1] / 2 < flow->key_count;
}

static void store16(uint8_t *place, uint16_t value)
{
    memcpy(place, &value, sizeof value);
}

static void rewrite_addresses(uint8_t *ip, const struct flow_key *to, uint16_t delta)
{
    if (to->version == 6) {
        memcpy(ip + offsetof(struct ip6_header, src), &to->source, 2 * sizeof to->source);
        return;
    }
    struct ip_header *header = (struct ip_header *)ip;
    header->src = to->source.ip;
    header->dst = to->destination.ip;
    header->checksum = flow_adjust_checksum(header->checksum, delta);
}

/* 0 for a protocol whose checksum does not depend on addresses or ports in a way that we can repair. */
static unsigned checksum_offset(uint8_t protocol)
{
    switch (protocol) {
    case IPPROTO_TCP:
        return offsetof(struct tcp_header, checksum);
    case IPPROTO_UDP:
    case IPPROTO_UDPLITE:
    case IPPROTO_DCCP:
        return offsetof(struct udp_header, checksum);
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        return offsetof(struct icmp_header, checksum);
    default:
        return 0;
    }
}

static void adjust_transport(uint8_t *header, uint32_t length, uint8_t protocol, uint16_t delta)
{
    unsigned offset = checksum_offset(protocol);
    bool udp = protocol == IPPROTO_UDP || protocol == IPPROTO_UDPLITE;
    if (!offset || offset + 2 > length || (udp && !load16(header + offset)))
        return;
    uint16_t checksum = flow_adjust_checksum(load16(header + offset), delta);
    store16(header + offset, checksum);
    /* Only a message of nothing but zeros, such as some echo replies, has the checksum 0xffff (RFC 1624, section 3). */
    if (!checksum && (udp || !checksum_add(0, header, length)))
        store16(header + offset, 0xffff);
}

/* The numbers are what the change adds to the words under IPv4's checksum, and under the transport's. */
INLINE void rewrite_by(uint8_t *ip, struct flow_layout layout, const struct flow_key *to, uint16_t of_addresses,
                       uint16_t of_transport)
{
    rewrite_addresses(ip, to, of_addresses);
    if (layout.kind == FLOW_FRAGMENT)
        return;
    uint8_t *header = ip + layout.transport;
    if (to->echo) {
        store16(header + offsetof(struct icmp_header, id), to->source_port | to->destination_port);
    } else if (layout.kind == FLOW_PORTS) {
        store16(header, to->source_port);
        store16(header + 2, to->destination_port);
    }
    adjust_transport(header, layout.length - layout.transport, to->protocol, of_transport);
}

void flow_rewrite_packet(uint8_t *ip, struct flow_layout layout, const struct flow_key *from, const struct flow_key *to)
{
    uint16_t of_addresses = address_delta(from, to);
    rewrite_by(ip, layout, to, of_addresses,
               checksum_fold32(port_delta(from, to) + (to->protocol == IPPROTO_ICMP ? 0 : of_addresses)));
}

void flow_rewrite_error(uint8_t *ip, struct flow_layout layout, const struct flow_key *from, const struct flow_key *to)
{
    struct flow_key outer, quoted, new_quoted = flow_key_reverse(to);
    flow_key_parse(ip, layout.length, &outer);
    struct flow_layout quote_layout = flow_key_quoted(ip, layout, &quoted);
    uint8_t *icmp = ip + layout.transport, *quote = icmp + FLOW_QUOTE;

    uint32_t changing = MIN(quote_layout.length, quote_layout.transport + sizeof(struct tcp_header));
    uint32_t delta = checksum_of(quote, changing);
    flow_rewrite_packet(quote, quote_layout, &quoted, &new_quoted);
    delta += checksum_fold(checksum_add(0, quote, changing));

    /* An error from a router on the way keeps that router's address. */
    struct flow_key new_outer = outer;
    if (flow_address_equal(&outer.source, &from->source))
        new_outer.source = to->source;
    if (flow_address_equal(&outer.destination, &from->destination))
        new_outer.destination = to->destination;
    flow_rewrite_packet(ip, layout, &outer, &new_outer);
    adjust_transport(icmp, layout.length - layout.transport, outer.protocol, checksum_fold32(delta));
}

void flow_translate_other(const struct flow_visit *visit, uint8_t *ip, flow_ref after, uint16_t ip_delta,
                          uint16_t transport_delta)
{
    struct flow_key to = flow_key_of(visit->function->table, after);
    if (visit->layout.kind == FLOW_ICMP_ERROR && visit->function->class->errors)
        flow_rewrite_error(ip, visit->layout, &visit->key, &to);
    else if (to.protocol == IPPROTO_ICMP) /* its checksum does not cover the addresses */
        flow_rewrite_packet(ip, visit->layout, &visit->key, &to);
    else
        rewrite_by(ip, visit->layout, &to, ip_delta, transport_delta);
}
