#include "elements/ip6/icmp6.h"

#include "elements/answer.h"
#include "flow/key.h"

enum { ICMP6_PARAMETER_PROBLEM = 4, ICMP6_UNKNOWN_OPTION = 2, ICMP6_REDIRECT = 137 };

/* What RFC 4861 asks of the addresses, in sections 7.1.1 and 7.1.2. */
static bool addresses_fit(const struct nd_frame *frame, bool has_option)
{
    static const uint8_t solicited_node[13] = {0xff, 2, [11] = 1, 0xff};
    if (frame->target.bytes[0] == 0xff)
        return false;
    if (frame->type == ICMP6_ADVERTISEMENT)
        return frame->ip6.dst.bytes[0] != 0xff || !(frame->flags & ND_SOLICITED);
    return !ip6_is_unspecified(&frame->ip6.src) ||
           (!has_option && !memcmp(frame->ip6.dst.bytes, solicited_node, sizeof solicited_node));
}

const struct nd_frame *nd_parse(struct packet p, uint8_t type, uint8_t wanted, struct ether_address *ether)
{
    struct nd_frame *frame = packet_at(&p, 0, offsetof(struct nd_frame, option));
    if (!frame || frame->eth.type != be16(ETHER_IP6) || *(uint8_t *)&frame->ip6 >> 4 != 6 ||
        frame->ip6.next != PROTO_ICMP6 || frame->type != type || frame->code || frame->ip6.hop_limit != ND_HOP_LIMIT)
        return NULL;
    packet_mark_network(&p, &frame->ip6, sizeof frame->ip6);
    struct transport_segment segment = transport_segment(&p, PROTO_ICMP6);
    size_t at = offsetof(struct nd_frame, option) - offsetof(struct nd_frame, type);
    if (!segment.data || segment.length < at || transport_segment_checksum(segment))
        return NULL;
    *ether = frame->eth.src;
    bool has_option = false;
    for (; at + 8 <= segment.length; at += 8UL * segment.data[at + 1]) {
        if (!segment.data[at + 1])
            return NULL;
        if (segment.data[at] == wanted) {
            memcpy(ether, segment.data + at + 2, sizeof *ether);
            has_option = true;
        }
    }
    return addresses_fit(frame, has_option) ? frame : NULL;
}

struct rte_mbuf *nd_packet(struct nd_frame frame)
{
    frame.eth.type = be16(ETHER_IP6);
    uint32_t length = sizeof frame - offsetof(struct nd_frame, type);
    frame.ip6 = ip6_header_of(PROTO_ICMP6, ND_HOP_LIMIT, length, frame.ip6.src, frame.ip6.dst);
    frame.option_units = 1;
    frame.ether = frame.eth.src;
    frame.checksum =
        checksum_finish(checksum_add(ip6_pseudo_sum(&frame.ip6, PROTO_ICMP6, length), &frame.type, length));
    return frame_new(&frame, sizeof frame, sizeof frame.ip6);
}

enum { IP6_LEAST_MTU = 1280 };

struct icmp6_error {
    struct ip6_address src;
    uint8_t type, code;
    uint32_t mtu;
};

/* Extension headers may come before the message. */
static bool is_error_or_redirect(const struct packet *p)
{
    struct flow_key key;
    struct flow_layout layout = flow_key_parse(p->network, packet_left(p, p->network), &key);
    if (key.protocol != PROTO_ICMP6 || layout.kind == FLOW_FRAGMENT || layout.transport >= layout.length)
        return false;
    return p->network[layout.transport] < ICMP6_FIRST_INFORMATION || p->network[layout.transport] == ICMP6_REDIRECT;
}

/* RFC 4443, section 2.4 (e). Of the two errors that may answer a group, an unknown option's depends on the option,
 * which is for the element before this one to judge. */
static bool may_answer(const struct icmp6_error *self, const struct packet *p, const struct ip6_header *ip6)
{
    bool for_groups =
        self->type == ICMP6_TOO_BIG || (self->type == ICMP6_PARAMETER_PROBLEM && self->code == ICMP6_UNKNOWN_OPTION);
    bool to_group = ip6->dst.bytes[0] == 0xff || p->kind == FOR_BROADCAST || p->kind == FOR_MULTICAST;
    return !is_error_or_redirect(p) && (!to_group || for_groups) && ip6->src.bytes[0] != 0xff &&
           !ip6_is_unspecified(&ip6->src);
}

static struct rte_mbuf *make_error(struct element *element, const struct packet *cause)
{
    const struct icmp6_error *self = element->state;
    const struct ip6_header *quoted = packet_network(cause, sizeof *quoted);
    if (!quoted || !may_answer(self, cause, quoted))
        return NULL;
    struct WIRE {
        struct ip6_header ip6;
        uint8_t type, code;
        uint16_t checksum;
        uint32_t detail;
    } head = {.type = self->type, .code = self->code};
    uint32_t length = MIN(sizeof head + packet_left(cause, cause->network), IP6_LEAST_MTU);
    head.ip6 = ip6_header_of(PROTO_ICMP6, UINT8_MAX, length - sizeof head.ip6, self->src, quoted->src);
    head.detail = be32(self->type == ICMP6_TOO_BIG ? self->mtu : 0);
    struct rte_mbuf *mbuf = packet_new(NULL, length);
    if (!mbuf)
        return NULL;
    struct packet p = packet_open(mbuf);
    memcpy(mempcpy(p.data, &head, sizeof head), quoted, length - sizeof head);
    packet_mark_network(&p, p.data, sizeof head.ip6);
    packet_set_dst_ip6(&p, &head.ip6.dst);
    transport_set_checksum(&p, PROTO_ICMP6);
    return packet_close(&p);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    element_answer(element, mbufs, count, make_error);
}

ELEMENT(icmp6_error, "ICMP6Error", .help = "Replaces each packet by an ICMPv6 error about it, unless RFC 4443 forbids one. The limit on their rate, which it also asks for, is left to the configuration.",
        ARGS(ARG(icmp6_error, src, "ADDR", arg_ip6, REQUIRED | WRITABLE, NULL, "The error's source."),
             ARG(icmp6_error, type, "TYPE", arg_unsigned, REQUIRED, NULL, "1 unreachable, 2 too big, 3 time exceeded, 4 parameter problem.", .min = 1, .max = 4),
             ARG(icmp6_error, code, "CODE", arg_unsigned, POSITIONAL, "0", "The code."),
             ARG(icmp6_error, mtu, "MTU", arg_unsigned, KEYWORD, "1500", "The next link's, for type 2.")),
        REASONS("answered", "no error allowed"), .sharing = PARALLEL, .push = push);
