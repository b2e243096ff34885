/* A thread of the dataplane, and what it hands to elements: time, randomness, tasks and timers. */
#pragma once

#include "engine/options.h"

/* received + created = sent + dropped + held, where `held` is asked of the elements. */
struct ledger {
    uint64_t received, created, sent, dropped;
};

struct worker {
    unsigned index;
    uint64_t now; /* see time_recent */
    uint64_t random;
    struct ledger ledger;
    uint64_t busy_cycles, idle_cycles;
    uint64_t wake; /* see worker_wake_at */
} __attribute__((aligned(CACHE_LINE)));

extern struct worker workers[THREADS_MAX];
extern thread_local struct worker *this_worker __attribute__((tls_model("initial-exec")));

/* Nanoseconds since 1970, never going backwards. Under --simtime, the simulated time. */
uint64_t time_now(void);

/* The same for free, as it was a few microseconds or one batch ago. */
INLINE uint64_t time_recent(void)
{
    return this_worker->now;
}

/* The time-stamp counter, which --simtime does not touch, and its frequency. */
uint64_t cycles_now(void);
uint64_t cycles_per_second(void);

/* Spins for at least that many cycles, and returns how many. Under --simtime it moves the clock by a nanosecond each.
 */
uint64_t cycles_spend(uint64_t cycles);

/* From --seed, so never for a secret. This is SplitMix64. */
INLINE uint64_t random_next(void)
{
    uint64_t bits = this_worker->random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

INLINE uint64_t random_below(uint64_t limit)
{
    return (unsigned __int128)random_next() * limit >> 64;
}

/* A task is polled in every round while it is active, and returns whether it found work. When no task does, the thread
 * sleeps, or simulated time jumps, until the next timer. */
struct task {
    bool (*run)(struct task *task);
    struct element *element;
    void *data;
    unsigned thread; /* may be changed until every element's `link` has returned */
    bool active;
};

enum { ANY_THREAD = -1 }; /* the one with the fewest tasks */

/* The NUMA node of a thread's CPU, or -1 if it is not pinned. */
int thread_node(unsigned thread);

/* Only in `configure` or `link`. The task starts active, and the router owns it. */
struct task *task_new(struct element *element, bool (*run)(struct task *task), int thread);

/* A task or pull that has nothing to do until `time` says so on each call, lest the thread sleep past it. */
INLINE void worker_wake_at(uint64_t time)
{
    this_worker->wake = MIN(this_worker->wake, time);
}

/* A timer fires on the first of its element's threads. Timers that are due together fire in the order they were set. */
struct timer {
    void (*fire)(struct timer *timer);
    struct element *element;
    void *data;
    uint64_t due;
    GSequenceIter *pending; /* NULL unless it is set */
};

/* The router owns the timer. Set it from `start` on. */
struct timer *timer_new(struct element *element, void (*fire)(struct timer *timer));
void timer_set(struct timer *timer, uint64_t due);
void timer_cancel(struct timer *timer);

/* Between these, every other thread waits outside element code or in a call to element_push. They nest.
 * Handlers run so without asking. Callbacks of GLib's default main context, which thread 0 runs, must ask. */
void world_stop(void);
void world_resume(void);
