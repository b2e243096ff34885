#include <rte_ring.h>

#include "engine/handover.h"
#include "engine/internal.h"

/* The reader may be waiting for the lock that the writer holds, so no wait is endless. */
#define PATIENCE (100 * MILLISECOND)

struct pipeliner {
    unsigned capacity, burst;
    bool blocking, active;
    struct task *task;
};

/* A ring for each thread that pushes, so that each has one writer and one reader. */
struct pipeliner_local {
    struct rte_ring *ring;
    uint64_t count;
};

enum { FULL };

static struct rte_ring *ring_of(const struct element *element, unsigned thread)
{
    return ((struct pipeliner_local *)element_local_of(element, thread))->ring;
}

static bool run(struct task *task)
{
    struct element *element = task->element;
    const struct pipeliner *self = element->state;
    unsigned total = 0;
    for (uint64_t threads = self->active ? element->threads : 0; threads; threads &= threads - 1) {
        struct rte_mbuf *mbufs[BATCH_MAX];
        unsigned count =
            rte_ring_sc_dequeue_burst(ring_of(element, __builtin_ctzll(threads)), (void **)mbufs, self->burst, NULL);
        /* Another core wrote these last, and the misses can overlap. */
        for (unsigned i = 0; options.prefetch && i < count; i++) {
            __builtin_prefetch(mbufs[i], 1);
            __builtin_prefetch(annotations_of(mbufs[i]), 1);
        }
        for (unsigned i = 0; options.prefetch && i < count; i++)
            __builtin_prefetch((char *)mbufs[i]->buf_addr + mbufs[i]->data_off, 1);
        element_push(element, 0, mbufs, count);
        total += count;
    }
    ((struct pipeliner_local *)element_local(element))->count += total;
    return total;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct pipeliner *self = element->state;
    struct rte_ring *ring = ring_of(element, this_worker->index);
    unsigned stored = rte_ring_sp_enqueue_burst(ring, (void **)mbufs, count, NULL);
    if (likely(stored == count))
        return;
    uint64_t deadline = cycles_now() + cycles_per_second() / (SECOND / PATIENCE);
    while (stored < count && self->blocking && self->active && cycles_now() < deadline) {
        if (scheduler_may_run(self->task))
            scheduler_run_instead(self->task);
        else if (world_stop_wanted)
            world_unpark();
        stored += rte_ring_sp_enqueue_burst(ring, (void **)mbufs + stored, count - stored, NULL);
    }
    element_drop(element, FULL, mbufs + stored, count - stored);
}

static bool link_up(struct element *element, GError **error)
{
    ((struct pipeliner *)element->state)->task = task_new(element, run, ANY_THREAD);
    return true;
}

static bool start(struct element *element, GError **error)
{
    const struct pipeliner *self = element->state;
    for (uint64_t threads = element->threads; threads; threads &= threads - 1) {
        struct pipeliner_local *local = element_local_of(element, __builtin_ctzll(threads));
        local->ring = g_aligned_alloc(1, rte_ring_get_memsize(rte_align32pow2(self->capacity + 1)), 2 * CACHE_LINE);
        rte_ring_init(local->ring, "", self->capacity, RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
    }
    return true;
}

static void inherit(struct element *element, struct element *old)
{
    for (uint64_t threads = old->threads; threads; threads &= threads - 1) {
        unsigned thread = __builtin_ctzll(threads);
        struct rte_ring *ring = ring_of(element, thread) ?: ring_of(element, __builtin_ctzll(element->threads));
        for (struct rte_mbuf *mbuf; rte_ring_sc_dequeue(ring_of(old, thread), (void **)&mbuf) == 0;)
            if (rte_ring_sp_enqueue(ring, mbuf) != 0)
                element_drop(element, FULL, &mbuf, 1);
    }
}

static uint64_t held(const struct element *element)
{
    uint64_t sum = 0;
    for (unsigned thread = 0; thread < options.threads; thread++)
        sum += ring_of(element, thread) ? rte_ring_count(ring_of(element, thread)) : 0;
    return sum;
}

static void finish(struct element *element)
{
    for (uint64_t threads = element->threads; threads; threads &= threads - 1) {
        struct rte_ring *ring = ring_of(element, __builtin_ctzll(threads));
        for (struct rte_mbuf *mbuf; rte_ring_sc_dequeue(ring, (void **)&mbuf) == 0;)
            element_drop(element, LEFT_AT_EXIT, &mbuf, 1);
        g_aligned_free(ring);
    }
}

ELEMENT(pipeliner, "Pipeliner",
    .help = "Hands packets to another thread, which pushes them on. That is the least loaded one, unless "
            "StaticThreadSched says otherwise.",
    .processing = "h/h", .sharing = PARALLEL, .hands_over = true, .polls = true, .phase = 10,
    ARGS(ARG(pipeliner, capacity, "CAPACITY", arg_unsigned, POSITIONAL, "1024", "Packets held for each pushing thread.",
             .min = 1, .max = 1 << 24),
         ARG(pipeliner, burst, "BURST", arg_unsigned, POSITIONAL, "32", "Packets to push on at once.", .min = 1,
             .max = BATCH_MAX),
         ARG(pipeliner, blocking, "BLOCKING", arg_bool, POSITIONAL, "false", "Wait for room, for up to 100 ms."),
         ARG(pipeliner, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, packets stay.")),
    HANDLERS(COUNTER("count", pipeliner_local, count, "Packets pushed on."), RESET("reset_counts")),
    REASONS("ring full"), LOCAL(pipeliner_local),
    .link = link_up, .start = start, .inherit = inherit, .finish = finish, .push = push, .held = held);
