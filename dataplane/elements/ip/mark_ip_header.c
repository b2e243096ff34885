#include "engine/kernel.h"
#include "net/headers.h"

struct mark_ip_header {
    uint16_t offset;
};

enum { MARK_IP_HEADER_TOO_SHORT };

KERNEL mark_ip_header_kernel(const struct mark_ip_header *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_at(p, self->offset, sizeof *ip);
    if (!ip)
        return DROP(MARK_IP_HEADER_TOO_SHORT);
    packet_mark_network(p, ip, MIN(ip_header_length(ip), p->length - self->offset));
    return 0;
}

KERNEL_ELEMENT(mark_ip_header, "MarkIPHeader",
    .help = "Marks an IPv4 header, checking only that the packet holds its first 20 bytes.",
    ARGS(ARG(mark_ip_header, offset, "OFFSET", arg_unsigned, POSITIONAL, "0", "Where the header starts.")),
    REASONS("too short"), FIXED(mark_ip_header),
    PROFILE(.reads = FIELD_IP_OTHER, .writes = FIELD_ANNOTATIONS, .drops = true));
