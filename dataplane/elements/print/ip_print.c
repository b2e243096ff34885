#include "elements/icmp/names.h"
#include "elements/print/printer.h"

struct ip_print {
    struct printer printer;
    enum contents contents, payload;
    int32_t most;
    bool id, ttl, tos, length, aggregate, paint, vlan, swap;
};

/* What follows an IP header, as far as the packet holds it. */
struct segment {
    const struct ip_header *ip;
    const uint8_t *data;
    ptrdiff_t length;
};

static void describe_ends(GString *line, struct segment segment, bool ports)
{
    char address[ADDRESS_TEXT];
    for (int end = 0; end < 2; end++) {
        g_string_append(line, format_ip(end ? segment.ip->dst : segment.ip->src, address));
        if (ports)
            g_string_append_printf(line, ".%u", be16(load16(segment.data + 2 * end)));
        g_string_append(line, end ? ": " : " > ");
    }
}

static bool describe_tcp(GString *line, struct segment segment, uint32_t packet_length)
{
    static const struct {
        uint8_t flag;
        char letter;
    } flags[] = {{TCP_SYN, 'S'}, {TCP_FIN, 'F'}, {TCP_RST, 'R'}, {TCP_PSH, 'P'}};
    const struct tcp_header *tcp = (const void *)segment.data;
    if (segment.length < (ptrdiff_t)offsetof(struct tcp_header, checksum))
        return false;
    size_t before = line->len;
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (tcp->flags & flags[i].flag)
            g_string_append_c(line, flags[i].letter);
    int span = be16(segment.ip->length) - ip_header_length(segment.ip) - tcp_header_length(tcp) +
               !!(tcp->flags & TCP_SYN) + !!(tcp->flags & TCP_FIN);
    g_string_append_printf(line, "%s %u:%u(%d,%u,%u)", line->len == before ? "." : "", be32(tcp->sequence),
                           be32(tcp->sequence) + span, span, packet_length, be16(segment.ip->length));
    if (tcp->flags & TCP_ACK)
        g_string_append_printf(line, " ack %u", be32(tcp->acknowledgement));
    g_string_append_printf(line, " win %u", be16(tcp->window));
    return true;
}

static void append_named(GString *line, const char *name, const char *kind, unsigned number)
{
    if (name)
        g_string_append_printf(line, " %s", name);
    else
        g_string_append_printf(line, " %s%u", kind, number);
}

static const char *protocol_name(uint8_t protocol)
{
    return protocol == PROTO_TCP ? "tcp" : protocol == PROTO_UDP ? "udp" : protocol == PROTO_ICMP ? "icmp" : NULL;
}

static bool describe_unreachable(GString *line, struct segment segment)
{
    const struct icmp_header *icmp = (const void *)segment.data;
    const struct ip_header *quoted = (const void *)(icmp + 1);
    ptrdiff_t left = segment.length - sizeof *icmp;
    bool whole = left >= (ptrdiff_t)sizeof *quoted;
    char address[ADDRESS_TEXT];
    g_string_append_printf(line, "icmp %s%sunreachable", whole ? format_ip(quoted->dst, address) : "",
                           whole ? " " : "");
    append_named(line, icmp_code_name(icmp->type, icmp->code), "code ", icmp->code);
    if (whole && (icmp->code == ICMP_CODE_PROTOCOL || icmp->code == ICMP_CODE_PORT))
        append_named(line, protocol_name(quoted->protocol), icmp->code == ICMP_CODE_PORT ? "protocol " : "",
                     quoted->protocol);
    if (whole && icmp->code == ICMP_CODE_PORT && (whole = left >= ip_header_length(quoted) + 4))
        g_string_append_printf(line, "/%u", be16(load16((const uint8_t *)quoted + ip_header_length(quoted) + 2)));
    if (whole && icmp->code == ICMP_CODE_NEED_FRAGMENTS && icmp->sequence)
        g_string_append_printf(line, " (mtu %u)", be16(icmp->sequence));
    if (!whole)
        g_string_append_c(line, ' ');
    return whole;
}

static bool describe_icmp(GString *line, struct segment segment, bool swap)
{
    const struct icmp_header *icmp = (const void *)segment.data;
    if (segment.length < (ptrdiff_t)sizeof *icmp)
        return false;
    if (icmp->type == ICMP_TYPE_UNREACHABLE)
        return describe_unreachable(line, segment);
    append_named(g_string_append(line, "icmp"), icmp_type_name(icmp->type), "type ", icmp->type);
    if (icmp->type == ICMP_TYPE_ECHO || icmp->type == ICMP_TYPE_ECHO_REPLY)
        g_string_append_printf(line, " (%u, %u)", swap ? be16(icmp->id) : icmp->id,
                               swap ? be16(icmp->sequence) : icmp->sequence);
    else if (icmp->code || icmp_code_name(icmp->type, icmp->code))
        append_named(line, icmp_code_name(icmp->type, icmp->code), "code ", icmp->code);
    return true;
}

/* Returns the length of the header that stands before the payload. */
static unsigned describe_transport(const struct ip_print *self, GString *line, struct segment segment,
                                   uint32_t packet_length)
{
    uint8_t protocol = segment.ip->protocol;
    const char *name = protocol_name(protocol);
    bool first = ip_is_first_fragment(segment.ip), whole = true;
    describe_ends(line, segment, first && segment.length >= 4 && (protocol == PROTO_TCP || protocol == PROTO_UDP));
    if (!name)
        g_string_append_printf(line, "ip-proto-%u", protocol);
    else if (!first)
        g_string_append(line, name);
    else if (protocol == PROTO_TCP)
        whole = describe_tcp(line, segment, packet_length);
    else if (protocol == PROTO_ICMP)
        whole = describe_icmp(line, segment, self->swap);
    else if ((whole = segment.length >= (ptrdiff_t)sizeof(struct udp_header)))
        g_string_append_printf(line, "udp %u", be16(((const struct udp_header *)segment.data)->length));
    if (!whole)
        g_string_append_printf(line, "truncated-%s", name);
    if (!first || !whole)
        return 0;
    return protocol == PROTO_TCP   ? tcp_header_length((const void *)segment.data)
           : protocol == PROTO_UDP ? sizeof(struct udp_header)
                                   : 0;
}

static void describe_annotations(const struct ip_print *self, const struct packet *p, GString *line)
{
    if (self->aggregate)
        g_string_append_printf(line, "#%u", (unsigned)packet_anno(p, ANNO_AGGREGATE, 4));
    if (self->vlan)
        g_string_append_printf(line, " VLAN:%u", be16(packet_anno(p, ANNO_VLAN_TCI, 2)));
    if (self->paint)
        g_string_append_printf(line, "%s%u", self->aggregate ? "." : "paint ", packet_anno_byte(p, ANNO_PAINT));
    if (self->aggregate || self->vlan || self->paint)
        g_string_append(line, ": ");
    if (self->printer.ether)
        append_ether_pair(line, p);
}

static void describe(struct element *element, const struct packet *p, GString *line)
{
    const struct ip_print *self = element->state;
    const struct ip_header *ip = packet_network(p, sizeof *ip);
    describe_annotations(self, p, line);
    if (!ip) {
        g_string_append(line, p->network ? "truncated-ip" : "no IP header is marked");
        return;
    }
    if (self->id)
        g_string_append_printf(line, "id %u ", be16(ip->id));
    if (self->ttl)
        g_string_append_printf(line, "ttl %u ", ip->ttl);
    if (self->tos)
        g_string_append_printf(line, "tos %u ", ip->tos);
    if (self->length)
        g_string_append_printf(line, "length %u ", be16(ip->length));
    int carried = be16(ip->length) - (int)ip_header_length(ip);
    const uint8_t *transport = p->network + ip_header_length(ip);
    unsigned header = describe_transport(
        self, line, (struct segment){ip, transport, MIN(packet_left(p, transport), carried)}, p->length);
    if (ip_is_fragment(ip))
        g_string_append_printf(line, " (frag %u:%d@%u%s)", be16(ip->id), carried,
                               (be16(ip->fragment) & IP_OFFSET_MASK) * 8,
                               ip->fragment & be16(IP_MORE_FRAGMENTS) ? "+" : "");
    const uint8_t *from = self->payload ? transport + header : p->data;
    ptrdiff_t left = MAX(packet_left(p, from), 0);
    append_contents(line, from, self->most < 0 ? left : MIN(left, self->most),
                    self->payload ? self->payload : self->contents, true);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    printer_push(element, mbufs, count, describe);
}

#define SHOW(field, keyword, what) ARG(ip_print, field, keyword, arg_bool, KEYWORD, "false", "Prints the " what ".")

ELEMENT(ip_print, "IPPrint", .help = "Prints IP packets, much as tcpdump does.",
        ARGS(PRINTER_LABEL_ARG(ip_print),
             ARG(ip_print, contents, "CONTENTS", arg_contents, KEYWORD, "NONE", "Prints the whole packet."),
             ARG(ip_print, payload, "PAYLOAD", arg_contents, KEYWORD, "NONE", "Or else only its payload."),
             ARG(ip_print, most, "MAXLENGTH", arg_signed, KEYWORD, "1500", "Bytes of those; negative for all."),
             SHOW(id, "ID", "identification"), SHOW(ttl, "TTL", "time to live"), SHOW(tos, "TOS", "type of service"),
             SHOW(length, "LENGTH", "total length"), SHOW(aggregate, "AGGREGATE", "aggregate annotation"),
             SHOW(paint, "PAINT", "paint"), SHOW(vlan, "VLAN", "VLAN annotation"),
             ARG(ip_print, swap, "SWAP", arg_bool, KEYWORD, "true", "Reads an echo's numbers in network order."),
             PRINTER_ETHER_ARG(ip_print), PRINTER_ARGS(ip_print, "true")),
        .push = push, PRINTER_CLASS);
