#include "engine/kernel.h"
#include "net/checksum.h"

struct dec_ip_ttl {
    bool multicast;
    bool active;
};

enum { DEC_IP_TTL_EXPIRED, DEC_IP_TTL_NO_HEADER };

KERNEL dec_ip_ttl_kernel(const struct dec_ip_ttl *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_network(p, sizeof *ip);
    if (unlikely(!self->active))
        return 0;
    if (!ip)
        return DROP(DEC_IP_TTL_NO_HEADER);
    if (!self->multicast && ip_is_multicast(ip->dst))
        return 0;
    if (unlikely(ip->ttl <= 1))
        return REJECT(DEC_IP_TTL_EXPIRED);

    /* RFC 1624, for a word that falls by 0x0100. The carry comes around, and 0xffff becomes zero. */
    uint32_t sum = ip->checksum + be16(0x0100);
    ip->checksum = sum + (sum >= 0xffff);
    ip->ttl--;
    return 0;
}

KERNEL_ELEMENT(dec_ip_ttl, "DecIPTTL",
               .help = "Decrements the TTL and updates the checksum. An expired packet goes to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(dec_ip_ttl, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, packets pass unchanged."),
                    ARG(dec_ip_ttl, multicast, "MULTICAST", arg_bool, KEYWORD, "true",
                        "If false, multicast packets pass unchanged.")),
               REASONS("TTL expired", "no IP header"), FIXED_UNTIL(dec_ip_ttl, active),
               PROFILE(.reads = FIELD_TTL | FIELD_DST_IP, .writes = FIELD_TTL, .drops = true));
