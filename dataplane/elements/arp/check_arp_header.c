#include "elements/arp/arp.h"
#include "engine/kernel.h"

struct check_arp {
    uint16_t offset;
};

KERNEL check_arp_kernel(const struct check_arp *self, const struct step *step, struct packet *p)
{
    struct arp_header *arp = packet_at(p, self->offset, sizeof *arp);
    if (!arp || !arp_is_for_ip(arp))
        return REJECT(arp != NULL);
    packet_mark_network(p, arp, sizeof *arp);
    return 0;
}

KERNEL_ELEMENT(check_arp, "CheckARPHeader",
               .help = "Checks and marks an ARP header for IP over Ethernet. Others go to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(check_arp, offset, "OFFSET", arg_unsigned, POSITIONAL, "0", "Where the header starts.")),
               REASONS("tiny packet", "not for IP over Ethernet"), FIXED(check_arp));
