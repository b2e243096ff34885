/* IPv4 encapsulation: alone, with UDP, or with ICMP. */
#include "elements/arg_types.h"
#include "elements/icmp/names.h"
#include "elements/transport/segment.h"
#include "engine/kernel.h"

enum ip_encap_kind { IP_ENCAP_BARE, IP_ENCAP_UDP, IP_ENCAP_ICMP };

struct ip_encap {
    uint8_t kind, protocol, ttl, tos, dscp, ect, icmp_type, icmp_code;
    bool ce, dont_fragment, checksum;
    uint16_t identifier;
    uint16_t src_port, dst_port;
    uint32_t src;
    struct ip_or_anno dst;
    char *type_text, *code_text;
};

struct ip_encap_local {
    uint16_t sent;
};

/* `sum` is the payload's. */
INLINE void ip_encap_write_icmp(const struct ip_encap *self, uint8_t *to, uint32_t length, uint16_t number,
                                uint64_t sum)
{
    uint32_t first = self->icmp_type | self->icmp_code << 8;
    uint32_t second =
        icmp_type_has_sequence(self->icmp_type) ? be16(self->identifier) | (uint32_t)be16(number) << 16 : 0;
    if (length > sizeof(struct icmp_header))
        memset(to, 0, length);
    first |= (uint32_t)checksum_finish(sum + first + second) << 16;
    memcpy(to, &(uint64_t){first | (uint64_t)second << 32}, sizeof(struct icmp_header));
}

KERNEL ip_encap_kernel(const struct ip_encap *self, const struct step *step, struct packet *p)
{
    uint32_t inner = self->kind == IP_ENCAP_UDP    ? sizeof(struct udp_header)
                     : self->kind == IP_ENCAP_ICMP ? icmp_type_header_length(self->icmp_type)
                                                   : 0;
    uint64_t sum = self->checksum ? checksum_add(0, p->data, p->length) : 0;
    struct ip_header *ip = packet_prepend(p, sizeof *ip + inner);
    if (!ip)
        return NO_ROOM;
    /* Threads count from different places, so that their identifications seldom meet. */
    uint16_t number = ((struct ip_encap_local *)step->local)->sent++, id = number + this_worker->index * 0x9e37;
    uint16_t payload = p->length - sizeof *ip;
    p->dst_ip = self->dst.from_anno ? p->dst_ip : self->dst.address;
    ip_write_header(ip, (struct ip_header){IP_PLAIN, self->tos, be16(p->length), be16(id),
                                           be16(self->dont_fragment ? IP_DONT_FRAGMENT : 0), self->ttl, self->protocol,
                                           0, self->src, p->dst_ip});
    packet_mark_network(p, ip, sizeof *ip);
    if (self->kind == IP_ENCAP_UDP)
        udp_write_header(p->transport, self->src_port, self->dst_port, payload,
                         self->checksum ? sum + ip_pseudo_sum(self->src, p->dst_ip, PROTO_UDP, payload) : 0);
    else if (self->kind == IP_ENCAP_ICMP)
        ip_encap_write_icmp(self, p->transport, inner, number, sum);
    return 0;
}

static bool ip_encap_configure(struct element *element, GError **error)
{
    struct ip_encap *self = element->state;
    uint8_t from_parts = self->dscp << 2 | (self->ce ? 3 : self->ect == 2 ? 2 : self->ect & 1);
    if (self->tos && from_parts)
        return fail(error, "TOS excludes DSCP, ECT and CE");
    self->tos |= from_parts;
    return true;
}

static bool ip_encap_configure_udp(struct element *element, GError **error)
{
    struct ip_encap *self = element->state;
    self->kind = IP_ENCAP_UDP;
    self->protocol = PROTO_UDP;
    return true;
}

static bool ip_encap_configure_icmp(struct element *element, GError **error)
{
    struct ip_encap *self = element->state;
    self->kind = IP_ENCAP_ICMP;
    self->protocol = PROTO_ICMP;
    self->checksum = true;
    self->icmp_type = ICMP_TYPE_ECHO;
    return !self->type_text || (parse_icmp_type(self->type_text, &self->icmp_type, error) &&
                                parse_icmp_code(self->code_text, self->icmp_type, &self->icmp_code, error));
}

#define IP_ENCAP_SRC ARG(ip_encap, src, "SRC", arg_ip, REQUIRED | WRITABLE, NULL, "The source address.")
#define IP_ENCAP_DST ARG(ip_encap, dst, "DST", arg_ip_or_anno, REQUIRED | WRITABLE, NULL, "The destination.")
#define IP_ENCAP_TTL(by_default) ARG(ip_encap, ttl, "TTL", arg_unsigned, KEYWORD, by_default, "The time to live.")
#define IP_ENCAP_IDENTIFIER \
    ARG(ip_encap, identifier, "IDENTIFIER", arg_unsigned, KEYWORD, "0", "For the types that have one.")
#define IP_ENCAP_CLASS LOCAL(ip_encap_local), FIXED_UNTIL(ip_encap, src_port)

KERNEL_ELEMENT(ip_encap, "IPEncap", .help = "Puts an IP header before each packet, and sets the destination annotation.",
               ARGS(ARG(ip_encap, protocol, "PROTO", arg_protocol, REQUIRED, NULL, "The protocol."), IP_ENCAP_SRC, IP_ENCAP_DST,
                    IP_ENCAP_TTL("250"), ARG(ip_encap, tos, "TOS", arg_unsigned, KEYWORD, "0", "The type of service."),
                    ARG(ip_encap, dscp, "DSCP", arg_unsigned, KEYWORD, "0", "Or else its first six bits.", .max = 63),
                    ARG(ip_encap, ect, "ECT", arg_choice, KEYWORD, "0", "The ECN-capable code point.",
                        .choices = NAMES("0", "1", "2", "true", "false", "yes", "no")),
                    ARG(ip_encap, ce, "CE", arg_bool, KEYWORD, "false", "Marks congestion."),
                    ARG(ip_encap, dont_fragment, "DF", arg_bool, KEYWORD, "false", "Forbids fragmentation.")),
               .configure = ip_encap_configure, IP_ENCAP_CLASS);

KERNEL_VARIANT(udp_ip_encap, ip_encap, "UDPIPEncap", .help = "Puts IP and UDP headers before each packet.",
               ARGS(IP_ENCAP_SRC, ARG(ip_encap, src_port, "SPORT", arg_udp_port, REQUIRED | WRITABLE, NULL, "The source port."),
                    IP_ENCAP_DST, ARG(ip_encap, dst_port, "DPORT", arg_udp_port, REQUIRED | WRITABLE, NULL, "The destination port."),
                    ARG(ip_encap, checksum, "CHECKSUM", arg_bool, POSITIONAL, "true", "Sets the UDP checksum."), IP_ENCAP_TTL("250")),
               .configure = ip_encap_configure_udp, IP_ENCAP_CLASS);

KERNEL_VARIANT(icmp_ip_encap, ip_encap, "ICMPIPEncap", .help = "Puts IP and ICMP headers before each packet.",
               ARGS(IP_ENCAP_SRC, IP_ENCAP_DST, ARG(ip_encap, type_text, "TYPE", arg_text, REQUIRED, NULL, "A name or a number."),
                    ARG(ip_encap, code_text, "CODE", arg_text, POSITIONAL, "0", "Likewise."), IP_ENCAP_IDENTIFIER, IP_ENCAP_TTL("255")),
               .configure = ip_encap_configure_icmp, IP_ENCAP_CLASS);

KERNEL_VARIANT(icmp_ping_encap, ip_encap, "ICMPPingEncap", .help = "Makes each packet the payload of an echo request.",
               ARGS(IP_ENCAP_SRC, IP_ENCAP_DST, IP_ENCAP_IDENTIFIER, IP_ENCAP_TTL("255")), .configure = ip_encap_configure_icmp,
               IP_ENCAP_CLASS);
