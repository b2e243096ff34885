/* The words of the filter language. */
#include <netinet/in.h>
#include <string.h>

#include "elements/icmp/names.h"
#include "filter/primitive.h"

#define IP_BITS(offset, bytes, shift, width) {{FILTER_IP, 8 * (bytes), offset}, shift, width}
#define TRANSPORT_BITS(offset, bytes) {{FILTER_TRANSPORT, 8 * (bytes), offset}, 0, 8 * (bytes)}

static const struct {
    const char *name;
    enum subject subject;
    struct header_number bits;
    uint8_t protocol;
} subjects[] = {
    {"host", SUBJECT_HOST},
    {"net", SUBJECT_NET},
    {"proto", SUBJECT_PROTOCOL},
    {"port", SUBJECT_PORT},
    {"opt", SUBJECT_TCP_FLAGS},
    {"frag", SUBJECT_FRAGMENT},
    {"unfrag", SUBJECT_WHOLE},
    {"ect", SUBJECT_ECT, {IP_BITS(1, 1, 0, 2), IP_BITS(0, 2, 4, 2)}},
    {"ce", SUBJECT_CE, {IP_BITS(1, 1, 0, 2), IP_BITS(0, 2, 4, 2)}},
    {"vers", SUBJECT_BITS, {IP_BITS(0, 1, 4, 4), IP_BITS(0, 1, 4, 4)}},
    {"hl", SUBJECT_BITS, {IP_BITS(0, 1, 0, 4)}},
    {"tos", SUBJECT_BITS, {IP_BITS(1, 1, 0, 8), IP_BITS(0, 2, 4, 8)}},
    {"dscp", SUBJECT_BITS, {IP_BITS(1, 1, 2, 6), IP_BITS(0, 2, 6, 6)}},
    {"len", SUBJECT_BITS, {IP_BITS(2, 2, 0, 16)}},
    {"id", SUBJECT_BITS, {IP_BITS(4, 2, 0, 16)}},
    {"ttl", SUBJECT_BITS, {IP_BITS(8, 1, 0, 8), IP_BITS(7, 1, 0, 8)}},
    {"type", SUBJECT_BITS, {TRANSPORT_BITS(0, 1)}, IPPROTO_ICMP},
    {"win", SUBJECT_BITS, {TRANSPORT_BITS(14, 2)}, IPPROTO_TCP},
};

struct named_number {
    const char *name;
    uint8_t number;
};

static const struct named_number tcp_flags[] = {
    {"fin", 0x01}, {"syn", 0x02}, {"rst", 0x04}, {"psh", 0x08}, {"ack", 0x10}, {"urg", 0x20}, {0},
};

bool primitive_tcp_flag(const char *word, uint32_t *flag)
{
    const struct named_number *each = tcp_flags;
    while (each->name && g_ascii_strcasecmp(each->name, word))
        each++;
    *flag = each->number;
    return each->name;
}

bool primitive_subject(const char *word, struct primitive *primitive)
{
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
        if (g_ascii_strcasecmp(subjects[i].name, word))
            continue;
        primitive->subject = subjects[i].subject;
        primitive->bits = subjects[i].bits;
        if (subjects[i].protocol && primitive->protocol == PROTOCOL_UNSAID)
            primitive->protocol = subjects[i].protocol;
        return true;
    }
    return false;
}

bool primitive_protocol(const char *word, int *protocol)
{
    uint8_t number;
    if (!g_ascii_strcasecmp(word, "tcpudp"))
        *protocol = PROTOCOL_TCP_OR_UDP;
    else if (!g_ascii_strcasecmp(word, "transp"))
        *protocol = PROTOCOL_ANY;
    else if (g_ascii_isalpha(*word) && parse_ip_protocol(word, &number, NULL))
        *protocol = number;
    else
        return false;
    return true;
}

static bool scan_ipv4(const char *word, struct scope scope, bool prefer_net, struct ip_prefix *prefix)
{
    /* AddressInfo can give one name both an address and a network. */
    if (prefer_net && !strchr(word, '/') && !g_ascii_isdigit(*word)) {
        g_autofree char *network = g_strconcat(word, ":ipnet", NULL);
        if (parse_ip_prefix(network, scope, prefix, NULL))
            return true;
    }
    return parse_ip_prefix(word, scope, prefix, NULL);
}

bool primitive_address(const char *word, struct scope scope, bool prefer_net, struct address_pattern *address)
{
    enum family wanted = address->family;
    struct ip_prefix ipv4;
    struct ip6_prefix ipv6;
    struct ether_address ether;
    *address = (struct address_pattern){0};
    if (wanted <= FAMILY_IPV4 && scan_ipv4(word, scope, prefer_net, &ipv4)) {
        address->family = FAMILY_IPV4;
        memcpy(address->bytes, &ipv4.address, sizeof ipv4.address);
        memcpy(address->mask, &ipv4.mask, sizeof ipv4.mask);
    } else if (wanted != FAMILY_ETHER && parse_ip6_prefix(word, scope, &ipv6, NULL)) {
        address->family = FAMILY_IPV6;
        memcpy(address->bytes, &ipv6.address, sizeof ipv6.address);
        for (unsigned bit = 0; bit < ipv6.length; bit++)
            address->mask[bit / 8] |= 0x80 >> bit % 8;
    } else if ((!wanted || wanted == FAMILY_ETHER) && parse_ether(word, scope, &ether, NULL)) {
        address->family = FAMILY_ETHER;
        memcpy(address->bytes, &ether, sizeof ether);
        memset(address->mask, 0xff, sizeof ether);
    }
    return address->family;
}

bool primitive_suggest(const char *word, GError **error)
{
    static const char *const others[] = {"src",  "dst",   "ether", "and", "not",  "true",   "false",  "mask",
                                         "icmp", "icmp6", "tcp",   "udp", "igmp", "tcpudp", "transp", "all"};
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(0, NULL, true);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_ptr_array_add(words, (char *)others[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        g_ptr_array_add(words, (char *)subjects[i].name);
    for (const struct named_number *each = tcp_flags; each->name; each++)
        g_ptr_array_add(words, (char *)each->name);
    for (unsigned type = 0; type <= ICMP_TYPE_MASK_REPLY; type++)
        if (icmp_type_name(type))
            g_ptr_array_add(words, (char *)icmp_type_name(type));
    return suggest(error, word, (const char *const *)words->pdata);
}
