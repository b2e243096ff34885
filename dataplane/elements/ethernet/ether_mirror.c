#include "engine/kernel.h"
#include "net/headers.h"

struct ether_mirror {
};

enum { ETHER_MIRROR_TOO_SHORT };

KERNEL ether_mirror_kernel(const struct ether_mirror *self, const struct step *step, struct packet *p)
{
    typedef uint16_t words __attribute__((vector_size(16), aligned(1)));
    words *wide = packet_at(p, 0, sizeof *wide);
    if (wide) {
        *wide = __builtin_shufflevector(*wide, *wide, 3, 4, 5, 0, 1, 2, 6, 7);
        return 0;
    }
    struct eth_header *eth = packet_at(p, 0, sizeof *eth);
    if (!eth)
        return DROP(ETHER_MIRROR_TOO_SHORT);
    *eth = (struct eth_header){.dst = eth->src, .src = eth->dst, .type = eth->type};
    return 0;
}

KERNEL_ELEMENT(ether_mirror, "EtherMirror",
    .help = "Swaps the Ethernet source and destination.",
    REASONS("too short"), PROFILE(.reads = FIELD_ETHER, .writes = FIELD_ETHER, .drops = true));
