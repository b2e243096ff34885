/* The receiving side of the tester. */
#include "traffic/trial.h"

/* A tag, as a number: the mark above the sequence number, so that packets in order have consecutive ones. */
INLINE uint64_t read_tag(const struct rte_mbuf *mbuf)
{
    uint64_t tail = 0;
    if (likely(mbuf->pkt_len >= sizeof tail))
        tail = load64(rte_pktmbuf_read(mbuf, mbuf->pkt_len - sizeof tail, sizeof tail, &tail));
    return tail >> (sizeof tail - TAG_BYTES) * 8;
}

INLINE bool is_answer_mbuf(const struct rte_mbuf *mbuf)
{
    return is_answer(rte_pktmbuf_mtod(mbuf, uint8_t *), mbuf->data_len);
}

static struct interval *interval_at(const struct trial *trial, const struct tally *tally, uint64_t time)
{
    return &tally->intervals[MIN(time / trial->load.interval, trial->intervals - 1)];
}

static void time_run(const struct trial *trial, struct tally *tally, const struct schedule *schedule, struct run run,
                     uint64_t time)
{
    for (uint64_t sequence = run.first; trial->intervals && sequence < run.end; sequence++)
        interval_at(trial, tally, schedule_due(schedule, sequence))->returned++;
    if (!trial->load.latency)
        return;
    for (uint64_t probe = probes_below(trial, run.first) * trial->stride; probe < run.end; probe += trial->stride) {
        uint64_t due = schedule_due(schedule, probe), latency = time - MIN(due, time);
        tally->histogram[histogram_bucket(latency)]++;
        tally->probes++;
        if (trial->intervals) {
            struct interval *interval = interval_at(trial, tally, due);
            interval->probes++;
            interval->total += latency;
            interval->worst = MAX(interval->worst, latency);
        }
    }
}

/* Takes packets with consecutive tags. Returns how many are of this trial and came for the first time. */
static unsigned take_run(const struct tester *tester, const struct trial *trial, struct tally *tally, uint64_t tag,
                         unsigned count, uint64_t time)
{
    unsigned mark = tag >> 32, index = mark & MARK_STREAM;
    const struct sender *sender = NULL;
    uint64_t numbered = 0;
    if (mark - index == trial->mark && index < tester->stream_count) {
        sender = &trial->senders[index];
        numbered = sender->numbered;
    }
    /* The tag holds the low 32 bits of a number that has been given out. */
    uint32_t behind = numbered - tag;
    if (!sender || behind < count || behind > numbered) {
        tally->foreign += trial->tagging == TAG_ALL ? count : 0;
        return 0;
    }

    bool timed = trial->load.rate > 0 && (trial->load.latency || trial->intervals);
    struct run run = {numbered - behind, numbered - behind + count};
    struct shared_window *shared = &trial->windows[index];
    unsigned fresh = 0;
    rte_spinlock_lock(&shared->lock);
    for (; run.first < MIN(run.end, shared->window.expected); run.first++) {
        if (!window_late(&shared->window, run.first))
            continue;
        fresh++;
        if (timed)
            time_run(trial, tally, &sender->schedule, (struct run){run.first, run.first + 1}, time);
    }
    if (run.first < run.end)
        window_advance(&shared->window, run.first, run.end - run.first);
    rte_spinlock_unlock(&shared->lock);
    if (timed)
        time_run(trial, tally, &sender->schedule, run, time);
    return fresh + (run.end - run.first);
}

/* An ICMP error quotes the packet that it is about, tag and all, so answers are told by their headers. */
static __rte_noinline unsigned take_tagged(const struct tester *tester, const struct trial *trial, struct tally *tally,
                                           struct rte_mbuf *const *mbufs, unsigned count, bool answers, uint64_t time)
{
    uint64_t first = 0;
    unsigned length = 0, fresh = 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t tag = answers && is_answer_mbuf(mbufs[i]) ? 0 : read_tag(mbufs[i]);
        if (unlikely(tag != first + length)) {
            fresh += length ? take_run(tester, trial, tally, first, length, time) : 0;
            first = tag;
            length = 0;
        }
        length++;
    }
    return fresh + take_run(tester, trial, tally, first, length, time);
}

void sink_receive(struct sink *sink, struct rte_mbuf *const *mbufs, unsigned count, bool answers)
{
    const struct tester *tester = sink->tester;
    const struct trial *trial = follow_trial(tester, &sink->trial);
    if (unlikely(!trial))
        return;
    struct tally *tally = &trial->tallies[sink->index];
    uint64_t time = trial->load.latency || trial->intervals ? trial_time(tester, trial) : 0;

    unsigned received = count;
    if (trial->tagging != TAG_NONE) {
        unsigned tagged = take_tagged(tester, trial, tally, mbufs, count, answers, time);
        received = trial->tagging == TAG_ALL ? tagged : count;
    }
    if (answers && trial->tagging != TAG_ALL && !tester->capture.has_answers) {
        for (unsigned i = 0; i < count; i++)
            received -= is_answer_mbuf(mbufs[i]);
        tally->foreign += count - received;
    }
    tally->received += received;
    if (unlikely(trial->intervals) && time < trial->load.duration)
        interval_at(trial, tally, time)->received += received;
}
