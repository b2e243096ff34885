#include "engine/kernel.h"

struct strip {
    uint16_t length;
};

KERNEL strip_kernel(const struct strip *self, const struct step *step, struct packet *p)
{
    packet_strip(p, self->length);
    return 0;
}

KERNEL_ELEMENT(strip, "Strip",
    .help = "Removes bytes from the front of a packet.",
    ARGS(ARG(strip, length, "LENGTH", arg_unsigned, REQUIRED, NULL, "How many.")),
    FIXED(strip), PROFILE(.resizes = true));
