/* Kernels that change fields of the IP header, or the address annotation. */
#include "engine/kernel.h"
#include "net/checksum.h"

struct set_ip_address {
    uint8_t anno;
    uint32_t address;
};

KERNEL set_ip_address_kernel(const struct set_ip_address *self, const struct step *step, struct packet *p)
{
    packet_set_anno(p, self->anno, 4, self->address);
    return 0;
}

KERNEL_ELEMENT(set_ip_address, "SetIPAddress", .help = "Sets the destination address annotation.",
               ARGS(ARG(set_ip_address, address, "ADDR", arg_ip, REQUIRED | WRITABLE, NULL, "The address."),
                    ARG(set_ip_address, anno, "ANNO", arg_anno, POSITIONAL, "DST_IP", "The annotation.", .width = 4)),
               FIXED_UNTIL(set_ip_address, address), PROFILE(.writes = FIELD_ANNOTATIONS));

struct store_ip {
    uint32_t address, offset;
    bool stated, in_header;
    char *first, *second;
};

INLINE void store_ip_fix_transport(struct packet *p, const struct ip_header *ip, uint32_t old, uint32_t new)
{
    struct tcp_header *tcp =
        ip->protocol == PROTO_TCP ? packet_transport(p, offsetof(struct tcp_header, urgent)) : NULL;
    struct udp_header *udp = ip->protocol == PROTO_UDP ? packet_transport(p, sizeof *udp) : NULL;
    if (tcp)
        tcp->checksum = checksum_replace(tcp->checksum, old, new);
    if (udp && udp->checksum)
        udp->checksum = checksum_replace(udp->checksum, old, new) ?: UINT16_MAX;
}

KERNEL store_ip_kernel(const struct store_ip *self, const struct step *step, struct packet *p)
{
    uint32_t address = self->stated ? self->address : p->dst_ip;
    struct ip_header *ip = self->in_header ? packet_network(p, sizeof *ip) : NULL;
    uint8_t *place = ip                ? (uint8_t *)ip + self->offset
                     : self->in_header ? NULL
                                       : packet_at(p, self->offset, sizeof address);
    if (!self->stated && !address)
        return 0;
    if (!place)
        return REJECT(0);
    uint32_t old = load32(place);
    memcpy(place, &address, sizeof address);
    if (ip)
        ip->checksum = checksum_replace(ip->checksum, old, address);
    if (ip && ip_is_first_fragment(ip))
        store_ip_fix_transport(p, ip, old, address);
    return 0;
}

static bool store_ip_configure(struct element *element, GError **error)
{
    struct store_ip *self = element->state;
    const char *place = self->second ? self->second : self->first;
    if (!place)
        return fail(error, "OFFSET is required");
    self->stated = self->first && self->second;
    uint64_t offset = !g_ascii_strcasecmp(place, "src")   ? offsetof(struct ip_header, src)
                      : !g_ascii_strcasecmp(place, "dst") ? offsetof(struct ip_header, dst)
                                                          : 0;
    self->in_header = offset;
    if (!offset && !parse_unsigned(place, UINT16_MAX, &offset, error))
        return false;
    self->offset = offset;
    return !self->stated || parse_ip(self->first, element_scope(element), &self->address, error);
}

KERNEL_ELEMENT(store_ip, "StoreIPAddress",
               .help = "Writes an address into the packet. A packet that is too short goes to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(store_ip, first, "ADDR", arg_text, POSITIONAL, NULL,
                        "The address. If it is left out, the destination annotation, unless that is zero."),
                    ARG(store_ip, second, "OFFSET", arg_text, POSITIONAL, NULL,
                        "A number, or `src` or `dst`, which also update the checksums.")),
               REASONS("tiny packet"), .configure = store_ip_configure, FIXED_UNTIL(store_ip, first));

struct set_tos {
    uint8_t mask, shift;
    bool needs_ecn, force;
    uint8_t value;
};

enum { SET_TOS_NO_HEADER, SET_TOS_NOT_CAPABLE };

KERNEL set_tos_kernel(const struct set_tos *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_network(p, sizeof *ip);
    if (!ip)
        return DROP(SET_TOS_NO_HEADER);
    if (self->needs_ecn && !(ip->tos & 3))
        return DROP(SET_TOS_NOT_CAPABLE);
    uint16_t old = load16(ip), new = (old & ~(self->mask << 8)) | (self->value << self->shift & self->mask) << 8;
    memcpy(ip, &new, sizeof new);
    ip->checksum = checksum_replace(ip->checksum, old, new);
    return 0;
}

static bool set_tos_configure(struct element *element, GError **error)
{
    struct set_tos *self = element->state;
    self->shift = strcmp(element->class->name, "SetIPDSCP") ? 0 : 2;
    self->mask = self->shift ? 0xfc : 3;
    if (!strcmp(element->class->name, "MarkIPCE")) {
        self->value = 3;
        self->needs_ecn = !self->force;
    }
    return true;
}

#define SET_TOS_CLASS                                                                                        \
    REASONS("no IP header", "not ECN-capable"), .configure = set_tos_configure, FIXED_UNTIL(set_tos, value), \
        PROFILE(.reads = FIELD_IP_OTHER, .writes = FIELD_IP_OTHER, .drops = true)

KERNEL_ELEMENT(set_tos, "SetIPDSCP", .help = "Sets the differentiated services code point, and updates the checksum.",
               ARGS(ARG(set_tos, value, "DSCP", arg_unsigned, REQUIRED | WRITABLE, NULL, "The code point.", .max = 63)),
               SET_TOS_CLASS);

KERNEL_VARIANT(set_ip_ecn, set_tos, "SetIPECN", .help = "Sets the ECN bits, and updates the checksum.",
               ARGS(ARG(set_tos, value, "ECN", arg_choice, REQUIRED | WRITABLE, NULL, "The bits.",
                        .choices = NAMES("no", "ect1", "ect2", "ce", "0", "1", "2", "3"))),
               SET_TOS_CLASS);

KERNEL_VARIANT(mark_ip_ce, set_tos, "MarkIPCE", .help = "Marks congestion in ECN-capable packets, and drops the others.",
               ARGS(ARG(set_tos, force, "FORCE", arg_bool, POSITIONAL, "false", "Marks the others too.")), SET_TOS_CLASS);

struct set_ip_checksum {
    char unused;
};

KERNEL set_ip_checksum_kernel(const struct set_ip_checksum *self, const struct step *step, struct packet *p)
{
    uint8_t *start = p->network ? p->network : p->data;
    struct ip_header *ip = (void *)start;
    ptrdiff_t left = packet_left(p, start);
    if (left < (ptrdiff_t)sizeof *ip || ip_header_length(ip) < sizeof *ip || left < ip_header_length(ip))
        return DROP(0);
    ip_set_checksum(ip);
    return 0;
}

KERNEL_ELEMENT(set_ip_checksum, "SetIPChecksum", .help = "Computes the IP header's checksum.", REASONS("bad IP header"),
               FIXED(set_ip_checksum), PROFILE(.reads = FIELD_IP, .writes = FIELD_IP_OTHER, .drops = true));

struct ip_mirror {
    bool anno;
};

KERNEL ip_mirror_kernel(const struct ip_mirror *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_network(p, sizeof *ip);
    if (!ip)
        return DROP(0);
    uint32_t src = ip->src;
    ip->src = ip->dst;
    ip->dst = src;
    p->dst_ip = self->anno ? src : p->dst_ip;
    bool has_ports = (ip->protocol == PROTO_TCP || ip->protocol == PROTO_UDP) && ip_is_first_fragment(ip);
    struct tcp_header *tcp = has_ports ? packet_transport(p, sizeof(struct udp_header)) : NULL;
    if (!tcp)
        return 0;
    uint16_t port = tcp->src_port;
    tcp->src_port = tcp->dst_port;
    tcp->dst_port = port;
    if (ip->protocol == PROTO_TCP && packet_transport(p, offsetof(struct tcp_header, offset))) {
        uint32_t sequence = tcp->sequence;
        tcp->sequence = tcp->acknowledgement;
        tcp->acknowledgement = sequence;
    }
    return 0;
}

KERNEL_ELEMENT(ip_mirror, "IPMirror", .help = "Swaps the addresses, the ports, and TCP's sequence and acknowledgement numbers.",
               ARGS(ARG(ip_mirror, anno, "DST_ANNO", arg_bool, POSITIONAL, "true", "Sets the destination annotation too.")),
               REASONS("no IP header"), FIXED(ip_mirror));
