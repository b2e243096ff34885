#include "engine/kernel.h"
#include "net/checksum.h"

struct fix_ip_src {
    uint32_t address;
};

KERNEL fix_ip_src_kernel(const struct fix_ip_src *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_network(p, sizeof *ip);
    if (likely(!packet_anno_byte(p, ANNO_FIX_IP_SRC)) || !ip)
        return 0;
    packet_set_anno_byte(p, ANNO_FIX_IP_SRC, 0);
    ip->checksum = checksum_replace(ip->checksum, ip->src, self->address);
    ip->src = self->address;
    return 0;
}

KERNEL_ELEMENT(fix_ip_src, "FixIPSrc",
    .help = "Sets the source address of packets that ask for it, as those from ICMPError do.",
    ARGS(ARG(fix_ip_src, address, "IPADDR", arg_ip, REQUIRED, NULL, "The outgoing interface's address.")),
    FIXED(fix_ip_src), PROFILE(.reads = FIELD_ANNOTATIONS | FIELD_SRC_IP, .writes = FIELD_ANNOTATIONS | FIELD_SRC_IP));
