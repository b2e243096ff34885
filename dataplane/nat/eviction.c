/* MAPPING_CAPACITY. Mappings of one age share a time-out, so a queue in order of last use is in order of expiry too,
 * and the mapping that is nearest to expiry is at the head of one of a few queues. Without a limit they stay empty. */
#include "nat/rewriter.h"

static void lock_queues(struct rewriter *self)
{
    if (self->flows->table->threaded)
        flow_spin(&self->leader->queue_lock);
}

static void unlock_queues(struct rewriter *self)
{
    __atomic_store_n(&self->leader->queue_lock, false, __ATOMIC_RELEASE);
}

/* Moving a mapping to the end of its queue writes to it and to both neighbours, which lie anywhere. */
FLOW_GUESSES void fetch_neighbours(const struct mapping_extra *extra)
{
    __builtin_prefetch(extra->link.prev ? &extra->link.prev->next : NULL, 1);
    __builtin_prefetch(extra->link.next ? &extra->link.next->prev : NULL, 1);
}

void rewriter_fetch_links(const struct rewriter *self, const struct flow_hint *hints, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        const struct mapping_extra *extra = &self->extras[hints[i].ref >> FLOW_VIEW_BITS];
        __builtin_prefetch(&extra->link, 1);
        __builtin_prefetch(&extra->touched, 1);
    }
    for (unsigned i = 0; i < count; i++)
        fetch_neighbours(&self->extras[hints[i].ref >> FLOW_VIEW_BITS]);
}

void rewriter_enqueue(struct rewriter *self, struct flow *flow, struct mapping *mapping, uint32_t now)
{
    struct mapping_extra *extra = mapping_extra(self, flow);
    lock_queues(self);
    if (mapping->queue)
        g_queue_unlink(&self->queues[mapping->queue - 1], &extra->link);
    mapping->queue = mapping_age(mapping) + 1;
    extra->link = (GList){.data = flow};
    extra->touched = now;
    g_queue_push_tail_link(&self->queues[mapping->queue - 1], &extra->link);
    unlock_queues(self);
}

void rewriter_dequeue(struct rewriter *self, struct flow *flow, struct mapping *mapping)
{
    if (!mapping->queue)
        return;
    lock_queues(self);
    g_queue_unlink(&self->queues[mapping->queue - 1], &mapping_extra(self, flow)->link);
    unlock_queues(self);
    mapping->queue = 0;
}

uint32_t rewriter_group_size(const struct rewriter *self)
{
    uint32_t size = 0;
    for (unsigned i = 0; i < self->leader->group->len; i++)
        size += ((const struct rewriter *)self->leader->group->pdata[i])->flows->count;
    return size;
}

static int64_t guarantee(const struct rewriter *self, enum mapping_age age)
{
    return self->guarantees[age >= AGE_DATAGRAM] / MILLISECOND;
}

struct victim {
    struct flow_table *table;
    struct flow *flow;
    bool guaranteed;
    int64_t left; /* of the guarantee if it has one, and else of its life */
};

static struct victim find_victim(struct rewriter *self, uint32_t now)
{
    struct victim best = {.guaranteed = true, .left = INT64_MAX};
    lock_queues(self);
    for (unsigned i = 0; i < self->leader->group->len; i++) {
        const struct rewriter *member = self->leader->group->pdata[i];
        for (enum mapping_age age = 0; age < AGES; age++) {
            const struct mapping_extra *oldest = (const struct mapping_extra *)member->queues[age].head;
            if (!oldest)
                continue;
            int64_t idle = MAX((int32_t)(now - oldest->touched), 0);
            bool guaranteed = idle < guarantee(member, age);
            int64_t left = (guaranteed ? guarantee(member, age) : member->lifetimes[age]) - idle;
            if (guaranteed < best.guaranteed || (guaranteed == best.guaranteed && left < best.left))
                best = (struct victim){member->flows->table, oldest->link.data, guaranteed, left};
        }
    }
    unlock_queues(self);
    return best;
}

bool rewriter_make_room(struct rewriter *self, const struct flow_visit *visit, enum mapping_age age)
{
    if (!self->evicts || rewriter_group_size(self) < self->leader->limit)
        return true;
    struct victim victim = find_victim(self, visit->now);
    /* Without a guarantee, the newcomer is a candidate like any other. */
    bool newcomer_is_first = !guarantee(self, age) && self->lifetimes[age] < victim.left;
    if (victim.guaranteed || newcomer_is_first || victim.flow == visit->flow)
        return false;
    flow_remove(victim.table, victim.flow);
    return true;
}

static int least_recent_first(const void *a, const void *b)
{
    int32_t later = (int32_t)((*(struct flow *const *)a)->last_seen - (*(struct flow *const *)b)->last_seen);
    return (later > 0) - (later < 0);
}

static void start_evicting(struct rewriter *self)
{
    g_autoptr(GPtrArray) flows = g_ptr_array_new();
    for (struct flow *flow = NULL; (flow = flow_next(self->flows->table, flow));)
        if (flow_state(self->flows, flow))
            g_ptr_array_add(flows, flow);
    g_ptr_array_sort(flows, least_recent_first);
    for (unsigned i = 0; i < flows->len; i++) {
        struct flow *flow = flows->pdata[i];
        rewriter_enqueue(self, flow, flow_state(self->flows, flow), flow->last_seen);
    }
    self->evicts = true;
}

void rewriter_set_limit(struct rewriter *self, uint32_t limit)
{
    self->leader->limit = limit;
    for (unsigned i = 0; i < self->leader->group->len; i++) {
        struct rewriter *member = self->leader->group->pdata[i];
        if (!member->evicts)
            start_evicting(member);
    }
    while (rewriter_group_size(self) > limit) {
        struct victim victim = find_victim(self, flow_now());
        flow_remove(victim.table, victim.flow);
    }
}
