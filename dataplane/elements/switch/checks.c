/* Kernels that pass some packets, and send the others to output 1 or drop them. */
#include "engine/kernel.h"

struct check_paint {
    uint8_t color, anno;
};

KERNEL check_paint_kernel(const struct check_paint *self, const struct step *step, struct packet *p)
{
    return packet_anno_byte(p, self->anno) == self->color ? 0 : REJECT(0);
}

KERNEL_ELEMENT(check_paint, "CheckPaint", .help = "Passes packets of one paint. Others go to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(check_paint, color, "COLOR", arg_unsigned, REQUIRED, NULL, "The paint."),
                    ARG(check_paint, anno, "ANNO", arg_anno, POSITIONAL, "PAINT", "The annotation.", .width = 1)),
               REASONS("other paint"), FIXED(check_paint), PROFILE(.reads = FIELD_ANNOTATIONS, .drops = true));

struct check_length {
    uint32_t longest;
};

KERNEL check_length_kernel(const struct check_length *self, const struct step *step, struct packet *p)
{
    return p->length <= self->longest ? 0 : REJECT(0);
}

KERNEL_ELEMENT(check_length, "CheckLength", .help = "Passes packets up to a length. Others go to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(check_length, longest, "LENGTH", arg_unsigned, REQUIRED | WRITABLE, NULL, "The longest that passes.")),
               REASONS("too long"), PROFILE(.reads = FIELD_LENGTH, .drops = true));

struct random_sample {
    double sample, drop;
    bool active;
};

KERNEL random_sample_kernel(const struct random_sample *self, const struct step *step, struct packet *p)
{
    return !self->active || (random_next() >> 11) * 0x1p-53 < self->sample ? 0 : REJECT(0);
}

static bool random_sample_set(struct random_sample *self, double probability, bool of_dropping, GError **error)
{
    if (!(probability >= 0 && probability <= 1))
        return fail(error, "a probability lies between 0 and 1, unlike %g", probability);
    self->sample = of_dropping ? 1 - probability : probability;
    self->drop = of_dropping ? probability : 1 - probability;
    return true;
}

static bool random_sample_configure(struct element *element, GError **error)
{
    struct random_sample *self = element->state;
    bool by_drop = arg_given(element, "DROP");
    if (arg_given(element, "P") + arg_given(element, "SAMPLE") + by_drop != 1)
        return fail(error, "give one of P, SAMPLE and DROP");
    return random_sample_set(self, by_drop ? self->drop : self->sample, by_drop, error);
}

static bool random_sample_read(struct call *call)
{
    const struct random_sample *self = call->state;
    return reply(call, "%g", call->handler->which ? self->drop : self->sample);
}

static bool random_sample_write(struct call *call)
{
    double probability;
    return parse_real(call->text, &probability, call->error) &&
           random_sample_set(call->state, probability, call->handler->which, call->error);
}

KERNEL_ELEMENT(random_sample, "RandomSample", .help = "Passes packets at random. Others go to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(random_sample, sample, "P", arg_real, POSITIONAL, NULL, "The probability of passing."),
                    ARG(random_sample, sample, "SAMPLE", arg_real, KEYWORD, NULL, "The same."),
                    ARG(random_sample, drop, "DROP", arg_real, KEYWORD, NULL, "Or else that of not passing."),
                    ARG(random_sample, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, all pass.")),
               HANDLERS(READ_WRITE("sampling_prob", random_sample_read, random_sample_write, "The probability of passing."),
                        READ_WRITE("drop_prob", random_sample_read, random_sample_write, "That of not passing.", .which = true)),
               REASONS("not sampled"), .configure = random_sample_configure, PROFILE(.drops = true));
