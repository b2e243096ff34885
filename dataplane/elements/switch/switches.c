/* Kernels that pick an output without classifying. */
#include "elements/switch/flood.h"
#include "engine/kernel.h"

struct null {
    char unused;
};

KERNEL null_kernel(const struct null *self, const struct step *step, struct packet *p)
{
    return 0;
}

KERNEL_ELEMENT(null, "Null", .help = "Passes packets unchanged.", PROFILE(.reads = 0));
KERNEL_VARIANT(push_null, null, "PushNull", .help = "A Null that is always push.", .processing = "h/h", PROFILE(.reads = 0));
KERNEL_VARIANT(pull_null, null, "PullNull", .help = "A Null that is always pull.", .processing = "l/l", PROFILE(.reads = 0));

struct set_switch {
    int output;
};

KERNEL set_switch_kernel(const struct set_switch *self, const struct step *step, struct packet *p)
{
    return (unsigned)self->output < step->element->outputs ? self->output : DROP(0);
}

KERNEL_ELEMENT(set_switch, "Switch", .aliases = NAMES("StaticSwitch"),
               .help = "Sends every packet to one output, which a handler can change.", .ports = "1/-", .processing = "h/h",
               ARGS(ARG(set_switch, output, "OUTPUT", arg_signed, POSITIONAL, "0", "The output; negative to drop.")),
               HANDLERS(FIELD("switch", set_switch, output, arg_signed, WRITABLE, "The output.")), REASONS("switched off"),
               PROFILE(.drops = true));

struct round_robin_switch {
    char unused;
};

struct round_robin_switch_local {
    unsigned next;
};

KERNEL round_robin_switch_kernel(const struct round_robin_switch *self, const struct step *step, struct packet *p)
{
    struct round_robin_switch_local *local = step->local;
    unsigned output = local->next;
    local->next = output + 1 < step->element->outputs ? output + 1 : 0;
    return output;
}

KERNEL_ELEMENT(round_robin_switch, "RoundRobinSwitch", .help = "Sends one packet to each output in turn.", .ports = "1/1-",
               .processing = "h/h", LOCAL(round_robin_switch_local), PROFILE(.drops = true, .keeps = true));

struct random_switch {
    char unused;
};

KERNEL random_switch_kernel(const struct random_switch *self, const struct step *step, struct packet *p)
{
    return random_below(step->element->outputs);
}

KERNEL_ELEMENT(random_switch, "RandomSwitch", .help = "Sends each packet to an output picked at random.", .ports = "1/1-",
               .processing = "h/h", PROFILE(.drops = true));

struct hash_switch {
    uint16_t offset, length;
};

KERNEL hash_switch_kernel(const struct hash_switch *self, const struct step *step, struct packet *p)
{
    const uint8_t *bytes = packet_at(p, self->offset, self->length);
    unsigned sum = 0, outputs = step->element->outputs;
    for (unsigned i = 0; bytes && i < self->length; i++)
        sum += bytes[i];
    /* Click folds the sum for these three numbers of outputs, and a packet should take the same one here. */
    return (outputs == 2 || outputs == 4 || outputs == 8 ? sum ^ sum >> 4 : sum) % outputs;
}

KERNEL_ELEMENT(hash_switch, "HashSwitch",
               .help = "Picks an output from the sum of some of the packet's bytes. A packet without them takes output 0.",
               .ports = "1/1-", .processing = "h/h",
               ARGS(ARG(hash_switch, offset, "OFFSET", arg_unsigned, REQUIRED, NULL, "The first byte."),
                    ARG(hash_switch, length, "LENGTH", arg_unsigned, REQUIRED, NULL, "How many.", .min = 1)),
               FIXED(hash_switch), PROFILE(.reads = FIELD_ALL, .drops = true));

struct paint_switch {
    uint8_t anno;
};

KERNEL paint_switch_kernel(const struct paint_switch *self, const struct step *step, struct packet *p)
{
    uint8_t color = packet_anno_byte(p, self->anno);
    return color == UINT8_MAX ? SLOW : color < step->element->outputs ? color : DROP(NO_OUTPUT);
}

static void paint_switch_flood(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    element_flood(element, UINT_MAX, &mbuf, 1);
}

KERNEL_ELEMENT(paint_switch, "PaintSwitch", .help = "Sends each packet to the output that its paint names, or for 255 to all.",
               .ports = "1/-", .processing = "h/h",
               ARGS(ARG(paint_switch, anno, "ANNO", arg_anno, POSITIONAL, "PAINT", "The annotation.", .width = 1)),
               .slow = paint_switch_flood, FIXED(paint_switch), PROFILE(.reads = FIELD_ANNOTATIONS, .drops = true));

struct paint_rr {
    uint8_t anno;
};

KERNEL paint_rr_kernel(const struct paint_rr *self, const struct step *step, struct packet *p)
{
    return packet_anno_byte(p, self->anno) % step->element->outputs;
}

KERNEL_ELEMENT(paint_rr, "PaintRR", .help = "Picks the output from the paint, modulo the number of outputs.", .ports = "1/1-",
               .processing = "h/h",
               ARGS(ARG(paint_rr, anno, "ANNO", arg_anno, POSITIONAL, "PAINT", "The annotation.", .width = 1)),
               FIXED(paint_rr), PROFILE(.reads = FIELD_ANNOTATIONS, .drops = true));
