#include "parallel/stage.h"

#include <rte_mbuf.h>
#include <rte_pause.h>
#include <sched.h>
#include <sys/mman.h>

#include "engine/handover.h"
#include "engine/internal.h"
#include "flow/key.h"

enum { SPINS_BEFORE_YIELD = 4096, LOOKS_MIN = 4 };

struct mapping {
    void *start;
    size_t bytes;
};

struct stages {
    GPtrArray *stages, *helpers;
    GArray *mappings;
};

static void free_stage(void *pointer)
{
    struct stage *stage = pointer;
    g_free(stage->mbufs);
    g_ptr_array_unref(stage->next);
    g_aligned_free(stage);
}

static void free_stages(void *pointer)
{
    struct stages *all = pointer;
    for (unsigned i = 0; i < all->mappings->len; i++) {
        struct mapping mapping = g_array_index(all->mappings, struct mapping, i);
        munmap(mapping.start, mapping.bytes);
    }
    g_array_unref(all->mappings);
    g_ptr_array_unref(all->helpers);
    g_ptr_array_unref(all->stages);
}

static struct stages *stages_of(struct router *router)
{
    struct stages *all = router_attachment(router, "stages", sizeof *all, free_stages);
    if (!all->stages)
        *all = (struct stages){g_ptr_array_new_with_free_func(free_stage), g_ptr_array_new(),
                               g_array_new(false, false, sizeof(struct mapping))};
    return all;
}

void *stage_map(struct router *router, size_t bytes)
{
    struct mapping mapping = {
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), bytes};
    if (mapping.start == MAP_FAILED)
        g_error("cannot map %zu bytes for a parallel stage: %s", bytes, g_strerror(errno));
    g_array_append_val(stages_of(router)->mappings, mapping);
    return mapping.start;
}

struct stage *stage_new(struct element *entry, unsigned window, uint64_t timeout)
{
    struct stage *stage = g_aligned_alloc0(1, sizeof *stage, _Alignof(struct stage));
    stage->entry = entry;
    stage->window = 1U << g_bit_storage(window - 1);
    stage->timeout = timeout;
    stage->merger_count = 1;
    stage->mbufs = g_new(struct rte_mbuf *, stage->window);
    stage->next = g_ptr_array_new();
    stage->head = stage_map(entry->router, sizeof *stage->head);
    g_ptr_array_add(stages_of(entry->router)->stages, stage);
    return stage;
}

static uint64_t tail_of(const struct stage *stage)
{
    uint64_t tail = UINT64_MAX;
    for (unsigned i = 0; i < stage->merger_count; i++) {
        uint64_t merged = cursor_read(&stage->merged[i]);
        tail = MIN(tail, merged);
    }
    return tail;
}

/* The same for both directions, and for all fragments of a datagram and the packets around them: so no ports. */
static uint8_t choose_merger(const struct stage *stage, struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    struct flow_key key = {0};
    if (packet_left(&p, p.network) > 0)
        flow_key_parse(p.network, packet_left(&p, p.network), &key);
    uint64_t hosts =
        key.source.halves[0] + key.source.halves[1] + key.destination.halves[0] + key.destination.halves[1];
    return (uint32_t)flow_mix(hosts, UINT64_C(0x9e3779b97f4a7c15)) % stage->merger_count;
}

static bool is_shared(const struct stage *stage, const struct rte_mbuf *mbuf)
{
    for (unsigned i = 0; RTE_MBUF_DIRECT(mbuf) && i < SHARED_POOLS_MAX && stage->shared_pools[i]; i++)
        if (stage->shared_pools[i] == mbuf->pool)
            return true;
    return false;
}

INLINE void describe(const struct stage *stage, unsigned index, struct rte_mbuf *mbuf)
{
    struct version *slot = &stage->slots[index];
    slot->buffer = mbuf->buf_addr;
    slot->offset = mbuf->data_off;
    slot->length = mbuf->data_len;
    slot->merger = stage->merger_count > 1 ? choose_merger(stage, mbuf) : 0;
    annotations_copy(&slot->annotations, annotations_of(mbuf));
    if (unlikely(stage->separate) && !is_shared(stage, mbuf))
        slot->buffer =
            memcpy(stage->staging + (size_t)index * BUFFER_STRIDE, mbuf->buf_addr, mbuf->data_off + mbuf->data_len);
}

/* A long gap between two looks counts for little, since a handler or a suspension holds the functions up as well. */
static bool stands_still(struct stage *stage)
{
    uint64_t now = time_now();
    if (stage->last_look && now > stage->last_look)
        stage->stuck_for += MIN(now - stage->last_look, stage->timeout / LOOKS_MIN + 1);
    stage->last_look = now;
    return stage->stuck_for >= stage->timeout;
}

/* Takes as many as there is room for. With none, it says whether the stage has stood still for its time-out. */
static unsigned fill(struct stage *stage, struct rte_mbuf **mbufs, unsigned count, bool *stalled)
{
    while (atomic_exchange_explicit(&stage->filling, true, memory_order_acquire))
        rte_pause();
    uint64_t head = cursor_read(stage->head);
    if (head + count > stage->known_tail + stage->window)
        stage->known_tail = tail_of(stage);
    unsigned room = MIN(count, stage->known_tail + stage->window - head), mask = stage->window - 1;
    for (unsigned i = 0; stage->slots && i < room; i++)
        __builtin_prefetch(&stage->slots[(head + i) & mask], 1);
    for (unsigned i = 0; i < room; i++)
        stage->mbufs[(head + i) & mask] = mbufs[i];
    for (unsigned i = 0; stage->slots && i < room; i++)
        describe(stage, (head + i) & mask, mbufs[i]);
    if (likely(room)) {
        cursor_move(stage->head, head + room);
        stage->last_look = stage->stuck_for = 0;
    } else {
        *stalled = stands_still(stage);
    }
    atomic_store_explicit(&stage->filling, false, memory_order_release);
    return room;
}

static bool help(struct router *router)
{
    const GPtrArray *helpers = stages_of(router)->helpers;
    bool worked = false;
    for (unsigned i = 0; i < helpers->len; i++) {
        struct task *task = helpers->pdata[i];
        if (scheduler_may_run(task) && task->active)
            worked |= scheduler_run_instead(task);
    }
    return worked;
}

static bool has_dead(const struct stage *stage)
{
    for (unsigned i = 0; i < stage->branch_count; i++)
        if (stage->branches[i]->dead)
            return true;
    return false;
}

void stage_admit(struct stage *stage, struct rte_mbuf **mbufs, unsigned count)
{
    struct router *router = stage->entry->router;
    for (unsigned spins = 0;; spins++) {
        if (unlikely(has_dead(stage))) {
            element_drop(stage->entry, STAGE_DEAD, mbufs, count);
            return;
        }
        bool stalled = false;
        unsigned taken = fill(stage, mbufs, count, &stalled);
        mbufs += taken;
        count -= taken;
        if (likely(!count))
            return;
        if (taken || help(router))
            continue;
        /* Simulated time does not pass here. */
        if (stalled || options.simtime) {
            element_drop(stage->entry, STAGE_STALLED, mbufs, count);
            return;
        }
        if (world_stop_wanted)
            world_unpark();
        if (spins < SPINS_BEFORE_YIELD)
            rte_pause();
        else
            sched_yield();
    }
}

void stage_help_with(struct task *task)
{
    g_ptr_array_add(stages_of(task->element->router)->helpers, task);
}

static void follow(const struct element *from, GPtrArray *found, GPtrArray *ends)
{
    for (unsigned port = 0; port < from->outputs; port++) {
        struct element *next = from->output[port].element;
        bool ends_here = next->class->hands_over || next->class == class_find("NFPSplit");
        if (from->output[port].pull || g_ptr_array_find(ends_here ? ends : found, next, NULL))
            continue;
        g_ptr_array_add(ends_here ? ends : found, next);
        if (!ends_here)
            follow(next, found, ends);
    }
}

GPtrArray *stage_follow(struct element *from, GPtrArray *ends)
{
    GPtrArray *found = g_ptr_array_new();
    follow(from, found, ends);
    return found;
}

GPtrArray *stage_follow_loop(struct element *from)
{
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    GPtrArray *found = g_ptr_array_new();
    struct element *first = from->output[0].element;
    g_ptr_array_add(found, from);
    if (first != from) {
        g_ptr_array_add(found, first);
        follow(first, found, ends);
    }
    g_ptr_array_remove_index(found, 0);
    return found;
}

void stage_adopt_tasks(struct router *router, GPtrArray *elements, unsigned thread, bool helps)
{
    for (unsigned i = 0; i < router->tasks->len; i++) {
        struct task *task = router->tasks->pdata[i];
        if (!g_ptr_array_find(elements, task->element, NULL))
            continue;
        task->thread = thread;
        if (helps)
            stage_help_with(task);
    }
}

void stage_find_next(struct stage *stage, struct element *exit)
{
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    g_ptr_array_unref(stage_follow(exit, ends));
    const GPtrArray *all = stages_of(exit->router)->stages;
    for (unsigned i = 0; i < all->len; i++) {
        struct stage *other = all->pdata[i];
        if (other != stage && g_ptr_array_find(ends, other->entry, NULL))
            g_ptr_array_add(stage->next, other);
    }
}

unsigned stage_credit(const struct stage *stage, unsigned wanted)
{
    for (unsigned i = 0; i < stage->next->len && wanted; i++) {
        const struct stage *next = stage->next->pdata[i];
        uint64_t tail = tail_of(next), used = cursor_read(next->head) - tail;
        wanted = MIN(wanted, next->window - MIN(used, next->window));
    }
    return wanted;
}

static bool is_waiting(const struct stage *stage, uint64_t id)
{
    return id >= cursor_read(&stage->merged[stage->slots ? stage->slots[id & (stage->window - 1)].merger : 0]);
}

uint64_t stage_held(const struct stage *stage)
{
    uint64_t held = 0;
    for (uint64_t id = tail_of(stage); id < cursor_read(stage->head); id++)
        held += is_waiting(stage, id);
    return held;
}

void stage_finish(struct stage *stage)
{
    uint64_t head = cursor_read(stage->head);
    for (uint64_t id = tail_of(stage); id < head; id++)
        if (is_waiting(stage, id))
            element_drop(stage->entry, LEFT_AT_EXIT, &stage->mbufs[id & (stage->window - 1)], 1);
    for (unsigned i = 0; i < stage->merger_count; i++)
        cursor_move(&stage->merged[i], head);
}
