#include "engine/kernel.h"

struct average_counter {
    uint64_t ignore;
    bool link_fcs;
};

struct average_counter_local {
    uint64_t packets, bytes, first, last;
};

KERNEL average_counter_kernel(const struct average_counter *self, const struct step *step, struct packet *p)
{
    struct average_counter_local *local = step->local;
    local->last = time_recent();
    if (unlikely(!local->first))
        local->first = local->last + self->ignore;
    if (!self->ignore || local->last >= local->first) {
        local->packets++;
        local->bytes += p->length;
    }
    return 0;
}

enum average_counter_unit { AVERAGE_PACKETS, AVERAGE_BYTES, AVERAGE_BITS, AVERAGE_LINK_BITS, AVERAGE_SECONDS };

static bool average_counter_read(struct call *call)
{
    const struct average_counter *self = call->state;
    struct average_counter_local all = {.first = UINT64_MAX};
    for (unsigned thread = 0; thread < options.threads; thread++) {
        const struct average_counter_local *one = element_local_of(call->element, thread);
        if (one->packets)
            all = (struct average_counter_local){all.packets + one->packets, all.bytes + one->bytes,
                                                 MIN(all.first, one->first), MAX(all.last, one->last)};
    }
    double seconds = all.packets ? (double)(all.last - all.first) / SECOND : 0;
    const double amounts[] = {all.packets, all.bytes, 8.0 * all.bytes,
                              8.0 * (all.bytes + (self->link_fcs ? 24 : 20) * all.packets)};
    return reply(call, "%.12g",
                 call->handler->which == AVERAGE_SECONDS ? seconds
                 : seconds > 0                           ? amounts[call->handler->which] / seconds
                                                         : 0);
}

static bool average_counter_reset(struct call *call)
{
    for (unsigned thread = 0; thread < options.threads; thread++)
        memset(element_local_of(call->element, thread), 0, sizeof(struct average_counter_local));
    return true;
}

KERNEL_ELEMENT(average_counter, "AverageCounter", .aliases = NAMES("AverageCounterMP", "AverageCounterIMP"),
               .help = "Counts packets, and gives their rate between the first and the last.",
               ARGS(ARG(average_counter, ignore, "IGNORE", arg_duration, POSITIONAL, "0", "Leaves out this long from the first packet."),
                    ARG(average_counter, link_fcs, "LINK_FCS", arg_bool, KEYWORD, "true", "Counts the frame checksum in `link_rate`.")),
               HANDLERS(COUNTER("count", average_counter_local, packets, "Packets."),
                        COUNTER("byte_count", average_counter_local, bytes, "Bytes."),
                        READ("rate", average_counter_read, "Packets a second.", .which = AVERAGE_PACKETS),
                        READ("byte_rate", average_counter_read, "Bytes a second.", .which = AVERAGE_BYTES),
                        READ("bit_rate", average_counter_read, "Bits a second.", .which = AVERAGE_BITS),
                        READ("link_rate", average_counter_read, "The same with Ethernet's preamble and gap.", .which = AVERAGE_LINK_BITS),
                        READ("time", average_counter_read, "Seconds from the first packet to the last.", .which = AVERAGE_SECONDS),
                        WRITE("reset", average_counter_reset, "Starts afresh.")),
               LOCAL(average_counter_local), FIXED(average_counter), PROFILE(.reads = FIELD_LENGTH, .keeps = true));
