#include "splitbox/action.h"

#include "flow/translate.h"

enum { OPTION_END = 0, OPTION_NOTHING = 1, OPTION_LOOSE_ROUTE = 131, OPTION_STRICT_ROUTE = 137 };

static void substitute(void *into, const uint8_t *value, const uint8_t *mask, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)into)[i] = (((uint8_t *)into)[i] & ~mask[i]) | (value[i] & mask[i]);
}

/* RFC 791: a route's pointer passes its length once it is used up. */
static bool has_source_route(const uint8_t *ip, uint32_t end)
{
    for (uint32_t at = sizeof(struct ip_header); at + 2 < end && ip[at] != OPTION_END;) {
        if (ip[at] == OPTION_LOOSE_ROUTE || ip[at] == OPTION_STRICT_ROUTE)
            return ip[at + 2] <= ip[at + 1];
        at += ip[at] == OPTION_NOTHING ? 1 : MAX(ip[at + 1], 2);
    }
    return false;
}

/* RFC 8200, section 4.4: the fourth byte counts the segments that are left. */
static bool has_segments_left(const uint8_t *ip, uint32_t end)
{
    uint8_t kind = ((const struct ip6_header *)ip)->next;
    for (uint32_t at = sizeof(struct ip6_header); at < end;) {
        if (kind == PROTO_ROUTING)
            return ip[at + 3];
        uint32_t length = kind == PROTO_FRAGMENT ? 8 : 8 + 8 * ip[at + 1];
        kind = ip[at];
        at += length;
    }
    return false;
}

void action_rewrite(const struct action *action, const struct packet *p)
{
    struct flow_key from;
    struct flow_layout layout = flow_key_parse(p->network, MAX(packet_left(p, p->network), 0), &from);
    if (layout.kind == FLOW_MALFORMED)
        return;
    const struct rewritable *value = &action->value, *mask = &action->mask;
    struct flow_key to = from;
    bool six = from.version == 6;
    size_t length = six ? sizeof value->src6 : sizeof value->src;
    substitute(&to.source, six ? value->src6 : value->src, six ? mask->src6 : mask->src, length);
    substitute(&to.destination, six ? value->dst6 : value->dst, six ? mask->dst6 : mask->dst, length);
    /* SCTP's checksum cannot be updated in place. */
    if (layout.kind == FLOW_PORTS && !from.echo && from.protocol != IPPROTO_SCTP) {
        substitute(&to.source_port, value->ports, mask->ports, 2);
        substitute(&to.destination_port, value->ports + 2, mask->ports + 2, 2);
    }
    /* On a source route, the transport checksum covers the last hop, and not the header's destination. A packet that
     * counts as a later fragment has only its IP header changed. */
    if (unlikely(six ? has_segments_left(p->network, layout.transport)
                     : has_source_route(p->network, layout.transport))) {
        struct flow_key routed = from;
        routed.destination = to.destination;
        flow_rewrite_packet(p->network, (struct flow_layout){FLOW_FRAGMENT}, &from, &routed);
        from = routed;
    }
    flow_rewrite_packet(p->network, layout, &from, &to);
}
