/* The state of one load, shared by the files of the tester. Times are nanoseconds since `start`. */
#pragma once

#include <rte_spinlock.h>

#include "traffic/histogram.h"
#include "traffic/tester.h"
#include "traffic/window.h"

/* A tag's mark is the stream's index, under bits that are never zero and that tell recent trials apart. */
enum { MARK_STREAM_BITS = 7, MARK_STREAM = (1 << MARK_STREAM_BITS) - 1 };

/* Sequence numbers from `first` up to `end`. */
struct run {
    uint64_t first, end;
};

struct sender {
    struct schedule schedule;
    _Atomic uint64_t numbered; /* packets that were sent, are in the ring or overflowed it */
    _Atomic bool finished;
    uint64_t made, bytes, overflow, no_buffer;
    uint64_t stopped, worst_lateness;
    uint64_t *flooded; /* for each interval of a timeline */

    /* A flood reads the clock only now and then. */
    uint64_t checked;
    unsigned polls_left, polls_between;

    /* The ring is a queue of runs, since overflow leaves gaps between them. */
    struct run *runs;
    unsigned first_run, run_count, waiting;
} __attribute__((aligned(CACHE_LINE)));

/* A device may spread one stream over several sinks. */
struct shared_window {
    rte_spinlock_t lock;
    struct window window;
} __attribute__((aligned(CACHE_LINE)));

struct interval {
    uint64_t received;                       /* by when they came */
    uint64_t returned, probes, total, worst; /* by when they were due; the last two are latencies */
};

struct tally {
    uint64_t received, foreign, probes;
    uint64_t *histogram;
    struct interval *intervals;
} __attribute__((aligned(CACHE_LINE)));

enum tagging { TAG_NONE, TAG_PROBES, TAG_ALL };

struct trial {
    struct traffic_load load;
    uint64_t deadline; /* as asked. A LIMIT shortens the load, but a burst that is a little late must still be whole */
    uint64_t start;
    enum tagging tagging;
    uint16_t mark;
    uint64_t stride; /* latency is taken from packets whose number is a multiple of this */
    unsigned intervals;
    struct sender *senders;
    struct shared_window *windows;
    struct tally *tallies;
};

/* Returns the current trial, having announced it in `held`: a hazard pointer. */
INLINE struct trial *follow_trial(const struct tester *tester, _Atomic(struct trial *) *held)
{
    struct trial *trial;
    while (unlikely((trial = tester->trial) != *held))
        *held = trial;
    return trial;
}

INLINE uint64_t trial_time(const struct tester *tester, const struct trial *trial)
{
    uint64_t now = tester->clock();
    return now - MIN(now, trial->start);
}

INLINE uint64_t probes_below(const struct trial *trial, uint64_t sequence)
{
    return (sequence + trial->stride - 1) / trial->stride;
}
