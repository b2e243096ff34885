/* Kernels that check or set the checksums of TCP, UDP and ICMP. */
#include "elements/icmp/names.h"
#include "elements/transport/segment.h"
#include "engine/kernel.h"

INLINE uint8_t checksums_protocol_of(const struct element *element)
{
    const char *name = element->class->name;
    return strstr(name, "TCP") ? PROTO_TCP : strstr(name, "UDP") ? PROTO_UDP : PROTO_ICMP;
}

struct check_transport {
    uint8_t protocol;
    bool checksum, verbose, details;
};

struct check_transport_local {
    uint64_t count;
};

enum { CHECK_TRANSPORT_PROTOCOL, CHECK_TRANSPORT_LENGTH, CHECK_TRANSPORT_CHECKSUM };

INLINE int check_transport_fault(const struct check_transport *self, const struct packet *p)
{
    const struct ip_header *ip = packet_network(p, sizeof *ip);
    bool ip6 = ip && ip->version_length >> 4 == 6;
    if (!ip ||
        (ip6 ? p->transport - p->network > (ptrdiff_t)sizeof(struct ip6_header) ? packet_anno_byte(p, ANNO_IP6_NEXT)
                                                                                : ((const struct ip6_header *)ip)->next
             : ip->protocol) != self->protocol)
        return CHECK_TRANSPORT_PROTOCOL;
    struct transport_segment segment = transport_segment(p, self->protocol);
    if (!segment.data)
        return CHECK_TRANSPORT_LENGTH;
    unsigned header = self->protocol == PROTO_TCP         ? tcp_header_length((const void *)segment.data)
                      : self->protocol == PROTO_UDP       ? sizeof(struct udp_header)
                      : icmp_type_is_error(*segment.data) ? 2 * sizeof(struct icmp_header) + sizeof *ip
                                                          : icmp_type_header_length(*segment.data);
    if (header > segment.length || (self->protocol == PROTO_TCP && header < sizeof(struct tcp_header)))
        return CHECK_TRANSPORT_LENGTH;
    bool omitted = self->protocol == PROTO_UDP && !ip6 && !load16(segment.checksum);
    return self->checksum && !omitted && transport_segment_checksum(segment) ? CHECK_TRANSPORT_CHECKSUM : -1;
}

KERNEL check_transport_kernel(const struct check_transport *self, const struct step *step, struct packet *p)
{
    int fault = check_transport_fault(self, p);
    if (likely(fault < 0)) {
        ((struct check_transport_local *)step->local)->count++;
        return 0;
    }
    if (self->verbose)
        element_warn(step->element, "%s", step->element->class->reasons[fault]);
    return REJECT(fault);
}

static bool check_transport_configure(struct element *element, GError **error)
{
    ((struct check_transport *)element->state)->protocol = checksums_protocol_of(element);
    return true;
}

#define CHECK_TRANSPORT_CLASS(what)                                                                                   \
    .help =                                                                                                           \
        "Checks the lengths and checksum of " what ". A bad packet or a fragment goes to output 1, if there is one.", \
    .ports = "1/1-2", .processing = "a/ah",                                                                           \
    ARGS(ARG(check_transport, checksum, "CHECKSUM", arg_bool, KEYWORD, "true",                                        \
             "If false, it checks only the lengths."),                                                                \
         ARG(check_transport, verbose, "VERBOSE", arg_bool, KEYWORD, "false", "Reports each bad packet."),            \
         ARG(check_transport, details, "DETAILS", arg_bool, KEYWORD, "true",                                          \
             "`drop_details` is kept even if this is false.")),                                                       \
    HANDLERS(COUNTER("count", check_transport_local, count, "Good packets.")), LOCAL(check_transport_local),          \
    REASONS("not " what, "bad packet length", "bad " what " checksum"), .configure = check_transport_configure,       \
    FIXED(check_transport), PROFILE(.reads = FIELD_ALL & ~(FIELD_ETHER | FIELD_TTL), .drops = true)

KERNEL_ELEMENT(check_transport, "CheckTCPHeader", CHECK_TRANSPORT_CLASS("TCP"));
KERNEL_VARIANT(check_udp, check_transport, "CheckUDPHeader", CHECK_TRANSPORT_CLASS("UDP"));
KERNEL_VARIANT(check_icmp, check_transport, "CheckICMPHeader", CHECK_TRANSPORT_CLASS("ICMP"));

struct set_checksum {
    uint8_t protocol;
};

KERNEL set_checksum_kernel(const struct set_checksum *self, const struct step *step, struct packet *p)
{
    return transport_set_checksum(p, self->protocol) ? 0 : REJECT(0);
}

static bool set_checksum_configure(struct element *element, GError **error)
{
    ((struct set_checksum *)element->state)->protocol = checksums_protocol_of(element);
    return true;
}

#define SET_CHECKSUM_CLASS(what)                                                                                    \
    .help = "Computes the " what " checksum. A fragment or a cut packet goes to output 1, if there is one.",        \
    .ports = "1/1-2", .processing = "a/ah", REASONS("fragment or bad length"), .configure = set_checksum_configure, \
    FIXED(set_checksum),                                                                                            \
    PROFILE(.reads = FIELD_ALL & ~(FIELD_ETHER | FIELD_TTL), .writes = FIELD_TRANSPORT_OTHER, .drops = true)

KERNEL_ELEMENT(set_checksum, "SetTCPChecksum", SET_CHECKSUM_CLASS("TCP"));
KERNEL_VARIANT(set_udp_checksum, set_checksum, "SetUDPChecksum", SET_CHECKSUM_CLASS("UDP"));
KERNEL_VARIANT(set_icmp_checksum, set_checksum, "SetICMPChecksum", SET_CHECKSUM_CLASS("ICMP"));
