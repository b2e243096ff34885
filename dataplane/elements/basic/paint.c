#include "engine/kernel.h"

struct paint {
    uint8_t anno;
    uint8_t color;
};

KERNEL paint_kernel(const struct paint *self, const struct step *step, struct packet *p)
{
    packet_set_anno_byte(p, self->anno, self->color);
    return 0;
}

KERNEL_ELEMENT(paint, "Paint",
    .help = "Sets a packet's paint annotation.",
    ARGS(ARG(paint, color, "COLOR", arg_unsigned, REQUIRED | WRITABLE, NULL, "The value."),
         ARG(paint, anno, "ANNO", arg_anno, POSITIONAL, "PAINT", "The annotation byte.")),
    FIXED_UNTIL(paint, color), PROFILE(.writes = FIELD_ANNOTATIONS));
