#include "elements/icmp/names.h"
#include "engine/kernel.h"
#include "net/checksum.h"

struct ping_responder {
    char unused;
};

KERNEL ping_responder_kernel(const struct ping_responder *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_network(p, sizeof *ip);
    struct icmp_header *icmp = packet_transport(p, sizeof *icmp);
    if (!ip || !icmp || ip->protocol != PROTO_ICMP || ip_is_fragment(ip) || icmp->type != ICMP_TYPE_ECHO)
        return REJECT(0);
    p->dst_ip = ip->src;
    ip->src = ip->dst;
    ip->dst = p->dst_ip;
    uint16_t old = load16(&ip->ttl);
    ip->ttl = UINT8_MAX;
    ip->checksum = checksum_replace(ip->checksum, old, old | UINT8_MAX);
    old = load16(icmp);
    icmp->type = ICMP_TYPE_ECHO_REPLY;
    icmp->code = 0;
    /* A reply of nothing but zeros has the checksum 0xffff, which stands for zero elsewhere too. */
    icmp->checksum = checksum_replace(icmp->checksum, old, 0) ?: UINT16_MAX;
    packet_set_anno_byte(p, ANNO_PAINT, 0);
    packet_notes(p)->timestamp = time_recent();
    return 0;
}

KERNEL_ELEMENT(ping_responder, "ICMPPingResponder",
               .help = "Turns echo requests into replies. Other packets go to output 1, if there is one.", .ports = "1/1-2",
               .processing = "a/ah", REASONS("not an echo request"), FIXED(ping_responder));
