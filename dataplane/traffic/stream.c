/* The sending side of the tester. */
#include "traffic/trial.h"

/* Reading the clock costs about as much as making ten packets. */
#define FLOOD_CHECK_TIME (20 * MICROSECOND)
enum { MOST_POLLS_UNCHECKED = 64 };

static __rte_noinline uint64_t fill_captured(struct stream *stream, const struct trial *trial, struct rte_mbuf **mbufs,
                                             unsigned count, uint64_t sequence)
{
    const struct tester *tester = stream->tester;
    bool probing = trial->tagging == TAG_PROBES;
    /* A probe goes between two frames, unless their times are the capture's own: then it takes one's place. */
    bool inserting = probing && tester->spec->pacing != PACING_CAPTURE;
    uint64_t probes = probing ? probes_below(trial, sequence) : 0,
             next_probe = probing ? probes * trial->stride : UINT64_MAX;
    unsigned place = (sequence - (inserting ? probes : 0)) % stream->captured->len;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        if (sequence + i == next_probe) {
            bytes += flow_set_fill(&stream->flows, &mbufs[i], 1, stream->port, trial->mark | stream->index, next_probe);
            next_probe += trial->stride;
            if (inserting)
                continue;
        } else {
            const struct captured_frame *frame = &g_array_index(stream->captured, struct captured_frame, place);
            stream->flows.truncated +=
                !copy_frame(mbufs[i], mbuf_reset_like(mbufs[i], stream->port),
                            (uint8_t *)tester->capture.bytes->str + frame->offset, frame->length);
            bytes += frame->length;
        }
        place = place + 1 == stream->captured->len ? 0 : place + 1;
    }
    return bytes;
}

INLINE bool make_packets(struct stream *stream, const struct trial *trial, struct sender *sender,
                         struct rte_mbuf **mbufs, unsigned count, uint64_t sequence)
{
    unsigned longest = MAX(stream->flows.longest, stream->tester->capture.longest);
    if (unlikely(!stream->allocate(stream->pool, mbufs, count, longest))) {
        sender->no_buffer++;
        return false;
    }
    uint16_t mark = trial->tagging == TAG_ALL ? trial->mark | stream->index : 0;
    sender->bytes += stream->captured ? fill_captured(stream, trial, mbufs, count, sequence)
                                      : flow_set_fill(&stream->flows, mbufs, count, stream->port, mark, sequence);
    sender->made += count;
    return true;
}

static void set_numbered(struct sender *sender, uint64_t numbered)
{
    atomic_store_explicit(&sender->numbered, numbered, memory_order_release);
}

static void finish(struct sender *sender, uint64_t time)
{
    sender->stopped = time;
    sender->finished = true;
}

INLINE unsigned send_flood(struct stream *stream, const struct trial *trial, struct sender *sender,
                           struct rte_mbuf **mbufs, unsigned most)
{
    uint64_t sequence = sender->made;
    unsigned count = MIN(most, sender->schedule.quota - sequence);
    if (unlikely(sender->polls_left-- == 0 || count == 0)) {
        uint64_t time = trial_time(stream->tester, trial);
        if (time >= trial->load.duration || count == 0) {
            finish(sender, time);
            return 0;
        }
        bool quick = time - sender->checked < FLOOD_CHECK_TIME && !trial->intervals;
        sender->polls_between =
            quick ? MIN(2 * sender->polls_between + 1, MOST_POLLS_UNCHECKED) : sender->polls_between / 2;
        sender->polls_left = sender->polls_between;
        sender->checked = time;
    }
    if (!make_packets(stream, trial, sender, mbufs, count, sequence))
        return 0;
    set_numbered(sender, sender->made);
    if (unlikely(trial->intervals))
        sender->flooded[sender->checked / trial->load.interval] += count;
    return count;
}

/* What cannot be sent by the end is never sent, so a generator that is too slow shows as one that fell short. */
static unsigned send_late(struct stream *stream, const struct trial *trial, struct sender *sender,
                          struct rte_mbuf **mbufs, unsigned most, uint64_t time)
{
    uint64_t sequence = sender->made;
    unsigned count = RTE_MIN(most, schedule_count(&sender->schedule, time) - sequence);
    if (count > 0 && make_packets(stream, trial, sender, mbufs, count, sequence))
        sender->worst_lateness = MAX(sender->worst_lateness, time - schedule_due(&sender->schedule, sequence));
    set_numbered(sender, sender->made);
    if (sender->made == sender->schedule.quota || time >= trial->deadline)
        finish(sender, MAX(time, trial->load.duration));
    return sender->made - sequence;
}

/* Puts the packets that arrived since the last poll into the ring. As on a NIC, the newest are the ones lost. */
static void admit(struct stream *stream, struct sender *sender, uint64_t arrived)
{
    uint64_t first = sender->numbered;
    unsigned ring = stream->ring, admitted = MIN(arrived - first, ring - sender->waiting);
    if (admitted > 0) {
        struct run *last = &sender->runs[(sender->first_run + sender->run_count + ring - 1) % ring];
        if (sender->run_count > 0 && last->end == first)
            last->end += admitted;
        else
            sender->runs[(sender->first_run + sender->run_count++) % ring] = (struct run){first, first + admitted};
    }
    sender->waiting += admitted;
    sender->overflow += arrived - first - admitted;
    stream->missed += arrived - first - admitted;
    set_numbered(sender, arrived);
}

static unsigned send_from_ring(struct stream *stream, const struct trial *trial, struct sender *sender,
                               struct rte_mbuf **mbufs, unsigned most, uint64_t time)
{
    admit(stream, sender, RTE_MAX(schedule_count(&sender->schedule, time), (uint64_t)sender->numbered));
    unsigned taken = 0;
    while (taken < most && sender->run_count > 0) {
        struct run *run = &sender->runs[sender->first_run];
        unsigned count = MIN(most - taken, run->end - run->first);
        if (!make_packets(stream, trial, sender, mbufs + taken, count, run->first))
            break;
        taken += count;
        if ((run->first += count) == run->end) {
            sender->first_run = (sender->first_run + 1) % stream->ring;
            sender->run_count--;
        }
    }
    sender->waiting -= taken;
    if (sender->numbered == sender->schedule.quota && sender->waiting == 0)
        finish(sender, trial->load.duration);
    return taken;
}

static __rte_noinline unsigned send_by_clock(struct stream *stream, const struct trial *trial, struct sender *sender,
                                             struct rte_mbuf **mbufs, unsigned most)
{
    uint64_t now = stream->tester->clock();
    if (now < trial->start)
        return 0;
    if (trial->load.rate == 0)
        return send_flood(stream, trial, sender, mbufs, most);
    if (stream->ring)
        return send_from_ring(stream, trial, sender, mbufs, most, now - trial->start);
    return send_late(stream, trial, sender, mbufs, most, now - trial->start);
}

unsigned stream_send(struct stream *stream, struct rte_mbuf **mbufs, unsigned most)
{
    const struct trial *trial = follow_trial(stream->tester, &stream->trial);
    if (unlikely(!trial || !most))
        return 0;
    struct sender *sender = &trial->senders[stream->index];
    if (sender->finished)
        return 0;
    if (trial->load.rate == 0 && likely(sender->made > 0))
        return send_flood(stream, trial, sender, mbufs, most);
    return send_by_clock(stream, trial, sender, mbufs, most);
}

uint64_t stream_next_due(const struct stream *stream)
{
    const struct trial *trial = stream->trial;
    if (!trial || trial->senders[stream->index].finished)
        return UINT64_MAX;
    const struct sender *sender = &trial->senders[stream->index];
    bool waits = trial->load.rate > 0 && sender->waiting == 0;
    return trial->start + (waits ? schedule_due(&sender->schedule, sender->numbered) : 0);
}
