#include "elements/answer.h"
#include "elements/icmp/names.h"
#include "elements/transport/segment.h"

enum { ERROR_TTL = 200, ROUTE_MAX = 40 };

struct icmp_error {
    uint32_t src;
    char *type_text, *code_text;
    uint8_t type, code;
    GArray *bad;
    uint16_t longest, next_mtu;
    bool fix_src;
};

struct icmp_error_local {
    uint16_t id;
};

static bool is_host(const struct icmp_error *self, uint32_t address)
{
    uint8_t first = be32(address) >> 24;
    for (unsigned i = 0; self->bad && i < self->bad->len; i++)
        if (g_array_index(self->bad, uint32_t, i) == address)
            return false;
    return first < 224;
}

/* RFC 1812, section 4.3.2.7. */
static bool may_answer(const struct icmp_error *self, const struct packet *p, const struct ip_header *ip)
{
    unsigned header = ip_header_length(ip);
    uint8_t first = be32(ip->src) >> 24;
    if (header < sizeof *ip || packet_left(p, p->network) < header || !ip_is_first_fragment(ip))
        return false;
    if (ip->protocol == PROTO_ICMP && (packet_left(p, p->network) == header || icmp_type_is_error(p->network[header])))
        return false;
    return p->kind != FOR_BROADCAST && p->kind != FOR_MULTICAST && is_host(self, ip->dst) && is_host(self, ip->src) &&
           first && first != 127;
}

/* The part of a source route that the packet has travelled, backwards. Returns the length of that option. */
static unsigned reverse_route(const uint8_t *route, uint8_t out[ROUTE_MAX])
{
    unsigned hops = route && route[2] >= 4 ? (MIN(route[2] - 1, route[1]) - 3) / 4 : 0;
    hops = MIN(hops, ROUTE_MAX / 4 - 1);
    if (!hops)
        return 0;
    memcpy(out, (uint8_t[]){1, route[0], 3 + 4 * hops, 4}, 4);
    for (unsigned i = 0; i < ROUTE_MAX / 4 - 1 && i < hops; i++)
        memcpy(out + 4 + 4 * i, route + 3 + 4 * (hops - 1 - i), 4);
    return 4 + 4 * hops;
}

static struct rte_mbuf *make_error(struct element *element, const struct packet *cause)
{
    const struct icmp_error *self = element->state;
    const struct ip_header *quoted = packet_network(cause, sizeof *quoted);
    if (!quoted || !may_answer(self, cause, quoted) || (self->type == ICMP_TYPE_REDIRECT && ip_source_route(quoted)))
        return NULL;
    uint8_t route[ROUTE_MAX];
    unsigned header = sizeof *quoted + reverse_route(ip_source_route(quoted), route),
             before = header + sizeof(struct icmp_header);
    uint32_t length = MIN(before + packet_left(cause, cause->network), self->longest);
    struct rte_mbuf *mbuf = packet_new(NULL, length);
    if (!mbuf)
        return NULL;

    struct packet p = packet_open(mbuf);
    struct ip_header *ip = (void *)p.data;
    uint16_t id = ((struct icmp_error_local *)element_local(element))->id++;
    *ip = (struct ip_header){0x40 | header / 4, 0, be16(length), be16(id),   0, ERROR_TTL,
                             PROTO_ICMP,        0, self->src,    quoted->src};
    memcpy(ip + 1, route, header - sizeof *ip);
    ip_set_checksum(ip);
    packet_mark_network(&p, ip, header);
    struct icmp_header *icmp = (void *)p.transport;
    *icmp = (struct icmp_header){self->type, self->code};
    if (self->type == ICMP_TYPE_PARAMETER_PROBLEM && !self->code)
        p.transport[4] = packet_anno_byte(cause, ANNO_ICMP_POINTER);
    else if (self->type == ICMP_TYPE_REDIRECT)
        memcpy(p.transport + 4, &cause->dst_ip, sizeof cause->dst_ip);
    else if (self->type == ICMP_TYPE_UNREACHABLE && self->code == ICMP_CODE_NEED_FRAGMENTS)
        icmp->sequence = be16(self->next_mtu);
    memcpy(p.data + before, quoted, length - before);
    transport_set_checksum(&p, PROTO_ICMP);
    p.dst_ip = ip->dst;
    packet_set_anno_byte(&p, ANNO_FIX_IP_SRC, self->fix_src);
    packet_notes(&p)->timestamp = time_recent();
    return packet_close(&p);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    element_answer(element, mbufs, count, make_error);
}

static bool configure(struct element *element, GError **error)
{
    struct icmp_error *self = element->state;
    return parse_icmp_type(self->type_text, &self->type, error) &&
           parse_icmp_code(self->code_text, self->type, &self->code, error) &&
           (icmp_type_is_error(self->type) || fail(error, "ICMP type '%s' is not an error", self->type_text));
}

ELEMENT(icmp_error, "ICMPError",
        .help = "Replaces each packet by an ICMP error about it, unless RFC 1812 forbids one. A redirect names the "
                "destination annotation as the gateway.",
        ARGS(ARG(icmp_error, src, "SRC", arg_ip, REQUIRED | WRITABLE, NULL, "The error's source."),
             ARG(icmp_error, type_text, "TYPE", arg_text, REQUIRED, NULL,
                 "unreachable, sourcequench, redirect, timeexceeded, parameterproblem, or a number."),
             ARG(icmp_error, code_text, "CODE", arg_text, POSITIONAL, "0", "A name such as host or needfrag, or a number."),
             ARG(icmp_error, bad, "BADADDRS", arg_ip_list, POSITIONAL, NULL, "Packets to or from these get no error."),
             ARG(icmp_error, longest, "MTU", arg_unsigned, WRITABLE, "576", "The longest error.", .min = 68),
             ARG(icmp_error, next_mtu, "PMTU", arg_unsigned, WRITABLE, "0", "The next link's MTU, for needfrag."),
             ARG(icmp_error, fix_src, "SET_FIX_ANNO", arg_bool, KEYWORD, "true", "Asks FixIPSrc to replace the source.")),
        REASONS("answered", "no error allowed"), LOCAL(icmp_error_local), .sharing = PARALLEL, .configure = configure, .push = push);
