#include "elements/arg_types.h"
#include "elements/transport/segment.h"
#include "engine/kernel.h"

struct ip6_encap {
    bool udp, dst_from_anno;
    uint8_t protocol, hop_limit, traffic_class;
    uint16_t src_port, dst_port;
    struct ip6_address src, dst;
    char *dst_text;
};

KERNEL ip6_encap_kernel(const struct ip6_encap *self, const struct step *step, struct packet *p)
{
    uint32_t udp = self->udp ? sizeof(struct udp_header) : 0, payload = p->length + udp;
    uint64_t sum = self->udp ? checksum_add(0, p->data, p->length) : 0;
    struct ip6_header *ip6 = packet_prepend(p, sizeof *ip6 + udp);
    if (!ip6)
        return NO_ROOM;
    uint64_t first = be32(6U << 28 | self->traffic_class << 20) | (uint64_t)be16(payload) << 32 |
                     (uint64_t)(self->udp ? PROTO_UDP : self->protocol) << 48 | (uint64_t)self->hop_limit << 56;
    memcpy(ip6, &first, sizeof first);
    ip6->src = self->src;
    struct ip6_address dst = self->dst;
    if (self->dst_from_anno)
        packet_dst_ip6(p, &dst);
    else
        packet_set_dst_ip6(p, &self->dst);
    ip6->dst = dst;
    packet_mark_network(p, ip6, sizeof *ip6);
    if (self->udp)
        udp_write_header(
            p->transport, self->src_port, self->dst_port, payload,
            checksum_add(checksum_add(sum + ip_pseudo_sum(0, 0, PROTO_UDP, payload), &self->src, sizeof dst), &dst,
                         sizeof dst));
    return 0;
}

static bool ip6_encap_configure(struct element *element, GError **error)
{
    struct ip6_encap *self = element->state;
    self->udp = !strcmp(element->class->name, "UDPIP6Encap");
    self->dst_from_anno = !strcmp(self->dst_text, "DST_ANNO");
    return self->dst_from_anno || parse_ip6(self->dst_text, element_scope(element), &self->dst, error);
}

#define IP6_ENCAP_SRC ARG(ip6_encap, src, "SRC", arg_ip6, REQUIRED | WRITABLE, NULL, "The source address.")
#define IP6_ENCAP_DST                                                    \
    ARG(ip6_encap, dst_text, "DST", arg_text, REQUIRED | READABLE, NULL, \
        "The destination, or DST_ANNO for the annotation.")
#define IP6_ENCAP_REST                                                                 \
    ARG(ip6_encap, hop_limit, "HLIM", arg_unsigned, KEYWORD, "255", "The hop limit."), \
        ARG(ip6_encap, traffic_class, "CLASS", arg_unsigned, KEYWORD, "0", "The traffic class.")

KERNEL_ELEMENT(ip6_encap, "IP6Encap", .help = "Puts an IPv6 header before each packet.",
               ARGS(ARG(ip6_encap, protocol, "PROTO", arg_protocol, REQUIRED, NULL, "The next header."), IP6_ENCAP_SRC, IP6_ENCAP_DST, IP6_ENCAP_REST),
               .configure = ip6_encap_configure, FIXED_UNTIL(ip6_encap, src_port));

KERNEL_VARIANT(udp_ip6_encap, ip6_encap, "UDPIP6Encap", .help = "Puts IPv6 and UDP headers before each packet.",
               ARGS(IP6_ENCAP_SRC, ARG(ip6_encap, src_port, "SPORT", arg_udp_port, REQUIRED | WRITABLE, NULL, "The source port."),
                    IP6_ENCAP_DST, ARG(ip6_encap, dst_port, "DPORT", arg_udp_port, REQUIRED | WRITABLE, NULL, "The destination port."), IP6_ENCAP_REST),
               .configure = ip6_encap_configure, FIXED_UNTIL(ip6_encap, src_port));
