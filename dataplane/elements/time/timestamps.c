/* Kernels on the timestamp annotations. */
#include "elements/arg_types.h"
#include "engine/kernel.h"

INLINE uint64_t timestamps_get(const struct packet *p, bool first)
{
    return first ? packet_anno(p, ANNO_FIRST_TIMESTAMP, 8) : packet_timestamp(p);
}

INLINE void timestamps_set(struct packet *p, bool first, uint64_t time)
{
    if (first)
        packet_set_anno(p, ANNO_FIRST_TIMESTAMP, 8, time);
    else
        packet_notes(p)->timestamp = time;
}

#define TIMESTAMPS_FIRST_ARG(state) \
    ARG(state, first, "FIRST", arg_bool, KEYWORD, "false", "Works on the first-timestamp annotation.")

struct set_timestamp {
    bool first, per_batch;
    int64_t time;
};

KERNEL set_timestamp_kernel(const struct set_timestamp *self, const struct step *step, struct packet *p)
{
    timestamps_set(p, self->first,
                   self->time >= 0   ? (uint64_t)self->time
                   : self->per_batch ? time_recent()
                                     : time_now());
    return 0;
}

KERNEL_ELEMENT(set_timestamp, "SetTimestamp", .help = "Stamps each packet with the time.",
               ARGS(ARG(set_timestamp, time, "TIMESTAMP", arg_signed_duration, POSITIONAL, "-1", "A fixed time, unless negative."),
                    TIMESTAMPS_FIRST_ARG(set_timestamp),
                    ARG(set_timestamp, per_batch, "PER_BATCH", arg_bool, KEYWORD, "false", "Does not read the clock for each packet.")),
               FIXED(set_timestamp), PROFILE(.writes = FIELD_ANNOTATIONS));

struct adjust_timestamp {
    bool first, all;
    int64_t delta;
};

KERNEL adjust_timestamp_kernel(const struct adjust_timestamp *self, const struct step *step, struct packet *p)
{
    if (self->all || timestamps_get(p, self->first))
        timestamps_set(p, self->first, timestamps_get(p, self->first) + self->delta);
    return 0;
}

KERNEL_ELEMENT(adjust_timestamp, "AdjustTimestamp", .help = "Adds a time to each timestamp.",
               ARGS(ARG(adjust_timestamp, delta, "TIME", arg_signed_duration, REQUIRED | WRITABLE, NULL, "What to add."),
                    TIMESTAMPS_FIRST_ARG(adjust_timestamp),
                    ARG(adjust_timestamp, all, "ALL", arg_bool, KEYWORD, "false", "Changes timestamps of zero too.")),
               FIXED_UNTIL(adjust_timestamp, delta), PROFILE(.reads = FIELD_ANNOTATIONS, .writes = FIELD_ANNOTATIONS));

enum { TIMESTAMP_DELTA_RANGE, TIMESTAMP_DELTA_NOW, TIMESTAMP_DELTA_FIRST };

struct timestamp_delta {
    int type;
    int64_t first;
};

KERNEL timestamp_delta_kernel(const struct timestamp_delta *self, const struct step *step, struct packet *p)
{
    struct timestamp_delta *shared = step->element->state;
    uint64_t time = packet_timestamp(p);
    shared->first = shared->first ? shared->first : (int64_t)time;
    uint64_t base = self->type == TIMESTAMP_DELTA_FIRST ? timestamps_get(p, true) : (uint64_t)shared->first;
    if (time)
        packet_notes(p)->timestamp = self->type == TIMESTAMP_DELTA_NOW ? time_now() - time : time - base;
    return 0;
}

static bool timestamp_delta_reset(struct call *call)
{
    ((struct timestamp_delta *)call->state)->first = 0;
    return true;
}

KERNEL_ELEMENT(timestamp_delta, "SetTimestampDelta", .help = "Replaces each timestamp, unless it is zero, by a difference.",
               ARGS(ARG(timestamp_delta, type, "TYPE", arg_choice, KEYWORD, "RANGE", "From the first packet's, from now, or from the first-timestamp annotation.",
                        .choices = NAMES("RANGE", "NOW", "FIRST"))),
               HANDLERS(FIELD("first", timestamp_delta, first, arg_signed_duration, READABLE, "The first packet's timestamp."),
                        WRITE("reset", timestamp_delta_reset, "Forgets it.")),
               .sharing = SERIAL);
