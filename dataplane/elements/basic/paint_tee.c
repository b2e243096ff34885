#include "engine/kernel.h"

struct paint_tee {
    uint8_t anno;
    uint8_t color;
};

KERNEL paint_tee_kernel(const struct paint_tee *self, const struct step *step, struct packet *p)
{
    return unlikely(packet_anno_byte(p, self->anno) == self->color) ? SLOW : 0;
}

static void paint_tee_copy(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    element_push_copies(element, 1, &mbuf, 1);
    element_push(element, 0, &mbuf, 1);
}

KERNEL_ELEMENT(paint_tee, "PaintTee",
    .help = "Passes every packet, and sends a copy to output 1 if it has the given paint.",
    .ports = "1/2", .processing = "a/ah",
    ARGS(ARG(paint_tee, color, "COLOR", arg_unsigned, REQUIRED | WRITABLE, NULL, "The paint to look for."),
         ARG(paint_tee, anno, "ANNO", arg_anno, POSITIONAL, "PAINT", "The annotation byte.")),
    FIXED_UNTIL(paint_tee, color), .slow = paint_tee_copy);
