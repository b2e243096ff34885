#include "nat/sequence.h"

/* No window is larger (RFC 7323), so nothing from before so old a step can still arrive. */
enum { FORGOTTEN = 1 << 30 };
enum { OPTION_END = 0, OPTION_NOTHING = 1, OPTION_SACK = 5 };

static bool reaches(uint32_t number, uint32_t mark)
{
    return (int32_t)(number - mark) >= 0;
}

static unsigned step_count(const struct sequence_shift *shift)
{
    return MIN(shift->count, SEQUENCE_STEPS);
}

static void forget_oldest(struct sequence_shift *shift)
{
    shift->base = shift->steps[0].by;
    shift->count = step_count(shift) - 1;
    memmove(shift->steps, shift->steps + 1, shift->count * sizeof *shift->steps);
}

void sequence_add_shift(struct rewriter *self, const struct flow_visit *visit, bool backward, uint32_t from, int32_t by)
{
    struct mapping *mapping = visit->state;
    struct mapping_extra *extra = mapping_extra(self, visit->flow);
    if (!mapping->shifted)
        extra->shifts = g_new0(struct sequence_shifts, 1);
    mapping->shifted = true;

    struct sequence_shift *shift = &extra->shifts->directions[backward];
    const struct sequence_step *latest = shift->count ? &shift->steps[step_count(shift) - 1] : NULL;
    if (latest && reaches(latest->from, from))
        return;
    struct sequence_step step = {from, (latest ? latest->by : shift->base) + by};
    if (shift->count >= SEQUENCE_STEPS)
        forget_oldest(shift);
    shift->steps[shift->count++] = step;
}

static uint32_t shift_sequence(struct sequence_shift *shift, uint32_t sequence)
{
    while (shift->count && reaches(sequence, shift->steps[0].from + FORGOTTEN) &&
           reaches(sequence, shift->steps[0].from))
        forget_oldest(shift);
    for (unsigned i = step_count(shift); i-- > 0;)
        if (reaches(sequence, shift->steps[i].from))
            return sequence + shift->steps[i].by;
    return sequence + shift->base;
}

static uint32_t unshift(const struct sequence_shift *shift, uint32_t acknowledged)
{
    for (unsigned i = step_count(shift); i-- > 0;)
        if (reaches(acknowledged - shift->steps[i].by, shift->steps[i].from))
            return acknowledged - shift->steps[i].by;
    return acknowledged - shift->base;
}

static void unshift_sacks(const struct sequence_shift *shift, uint8_t *option, const uint8_t *end)
{
    while (end - option >= 2 && option[0] != OPTION_END) {
        unsigned length = option[0] == OPTION_NOTHING ? 1 : option[1];
        if (length > end - option || (length < 2 && option[0] != OPTION_NOTHING))
            return;
        for (unsigned at = 2; option[0] == OPTION_SACK && at + 4 <= length; at += 4) {
            uint32_t edge = be32(unshift(shift, be32(load32(option + at))));
            memcpy(option + at, &edge, sizeof edge);
        }
        option += length;
    }
}

void sequence_apply(struct sequence_shifts *shifts, bool backward, struct tcp_header *tcp, uint32_t length)
{
    uint32_t header = CLAMP(tcp_header_length(tcp), sizeof *tcp, length);
    uint32_t delta = checksum_of(tcp, header);
    tcp->sequence = be32(shift_sequence(&shifts->directions[backward], be32(tcp->sequence)));
    tcp->acknowledgement = be32(unshift(&shifts->directions[!backward], be32(tcp->acknowledgement)));
    unshift_sacks(&shifts->directions[!backward], (uint8_t *)(tcp + 1), (uint8_t *)tcp + header);
    delta += checksum_fold(checksum_add(0, tcp, header));
    tcp->checksum = flow_adjust_checksum(tcp->checksum, checksum_fold32(delta));
}
