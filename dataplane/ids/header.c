/* The tests of a rule that look at a packet's headers. */
#include "ids/session.h"

static bool is_icmp(const struct datagram *datagram)
{
    return datagram->key->protocol == (datagram->key->version == 4 ? PROTO_ICMP : PROTO_ICMP6);
}

/* Returns -1 if the packet has no such field. */
static int64_t field_value(const struct datagram *datagram, enum header_field field)
{
    const struct icmp_header *icmp = is_icmp(datagram) ? (const struct icmp_header *)datagram->transport : NULL;
    const struct tcp_header *tcp = datagram->tcp;
    switch (field) {
    case HEADER_DSIZE:
        return datagram->length;
    case HEADER_TTL:
        return datagram->ip[datagram->key->version == 4 ? offsetof(struct ip_header, ttl)
                                                        : offsetof(struct ip6_header, hop_limit)];
    case HEADER_IP_PROTO:
        return datagram->key->protocol;
    case HEADER_ITYPE:
        return icmp ? icmp->type : -1;
    case HEADER_ICODE:
        return icmp ? icmp->code : -1;
    case HEADER_ICMP_ID:
        return datagram->key->echo && icmp ? be16(icmp->id) : -1;
    case HEADER_ICMP_SEQ:
        return datagram->key->echo && icmp ? be16(icmp->sequence) : -1;
    case HEADER_SEQ:
        return tcp ? (int64_t)be32(tcp->sequence) : -1;
    case HEADER_ACK:
        return tcp ? (int64_t)be32(tcp->acknowledgement) : -1;
    case HEADER_WINDOW:
        return tcp ? be16(tcp->window) : -1;
    }
    return -1;
}

static bool flags_match(const struct rule *rule, const struct tcp_header *tcp)
{
    uint8_t flags = tcp->flags & ~rule->ignored_flags, common = flags & rule->flags;
    switch (rule->flags_mode) {
    case '+':
        return common == rule->flags;
    case '*':
        return common;
    case '!':
        return !common;
    default:
        return flags == rule->flags;
    }
}

/* `source` is the end of the packet, 0 or 1, that stands on the left of the rule's arrow. */
static bool ends_match(const struct rule *rule, const struct datagram *datagram, bool source)
{
    /* As in Snort, the ports of an ip or icmp rule do not apply to packets that have none. */
    bool has_ports = datagram->transport && !is_icmp(datagram);
    return (!has_ports || (ranges_contain(rule->ports[1], datagram->ports[!source]) &&
                           ranges_contain(rule->ports[0], datagram->ports[source]))) &&
           ranges_contain(rule->addresses[0], address_of(datagram, source)) &&
           ranges_contain(rule->addresses[1], address_of(datagram, !source));
}

bool header_matches(const struct rule *rule, const struct datagram *datagram, uint8_t flow)
{
    if (rule->flow & ~flow)
        return false;
    unsigned protocol = is_icmp(datagram) ? PROTO_ICMP : datagram->key->protocol;
    if (rule->protocol != ANY_PROTOCOL && (rule->protocol != protocol || !datagram->transport))
        return false;
    if (rule->flags_mode && !(datagram->tcp && flags_match(rule, datagram->tcp)))
        return false;
    for (unsigned i = 0; i < rule->fields->len; i++) {
        const struct field_test *test = &g_array_index(rule->fields, struct field_test, i);
        int64_t value = field_value(datagram, test->field);
        if (value < 0 || !interval_holds(test->interval, value))
            return false;
    }
    if (rule->same_ip && address_of(datagram, 0) != address_of(datagram, 1))
        return false;
    return ends_match(rule, datagram, 0) || (rule->both_ways && ends_match(rule, datagram, 1));
}
