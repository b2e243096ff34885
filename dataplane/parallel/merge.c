/* The mergers of a stage: each waits for every function's word on a packet, and makes one packet of the versions. */
#include <rte_mbuf.h>

#include "parallel/anatomy.h"
#include "parallel/stage.h"

struct merge {
    struct stage *stage;
    struct task *tasks[MERGERS_MAX];
    unsigned merger_count, writer_count;
    const struct branch *writers[BRANCHES_MAX];
};

struct merge_local {
    uint64_t count, modified, added, removed, conflicts;
};

enum { MERGE_NIL, MERGE_DEAD, MERGE_PASSED = -1 };

static bool is_resized(const struct version *version, const struct version *original)
{
    return version->offset != original->offset || version->length != original->length;
}

static void parse(struct anatomy *anatomy, const struct version *version)
{
    struct packet p = version_open(version);
    anatomy_parse(anatomy, &p);
}

/* Changes to addresses, ports and TTL move no header, so one parse serves every version. */
INLINE void parse_like(struct anatomy *anatomy, const struct branch *branch, const struct version *version,
                       const struct anatomy *parsed, const struct version *original)
{
    const unsigned harmless = FIELD_ETHER | FIELD_TUPLE | FIELD_TTL | FIELD_ANNOTATIONS;
    if (branch->profile.writes & (~harmless | FIELD_PROTOCOL) || is_resized(version, original) ||
        version->annotations.network != original->annotations.network)
        parse(anatomy, version);
    else
        anatomy_shift(anatomy, parsed, version->buffer - original->buffer);
}

/* Whether `other` holds what a version of the same bounds does, as far as it was copied. */
static bool agrees(const struct version *other, const struct version *version)
{
    uint32_t start = version_start(other), end = other->copied ?: other->offset + other->length;
    return !is_resized(other, version) && memcmp(other->buffer + start, version->buffer + start, end - start) == 0;
}

/* The modify operation: an earlier function's changes go into a later one's version, unless that has its own. */
static bool modify(const struct branch *later, const struct branch *earlier, const struct version *original,
                   unsigned index)
{
    struct version *base = &later->versions[index];
    const struct version *other = &earlier->versions[index];
    if (is_resized(other, original))
        return false;
    if (base->copied && !other->copied) {
        memcpy(base->buffer + base->copied, original->buffer + base->copied,
               original->offset + original->length - base->copied);
        base->copied = 0;
    }
    if (earlier->profile.writes & ~later->profile.writes & FIELD_ANNOTATIONS) {
        struct annotations marks = base->annotations;
        annotations_copy(&base->annotations, &other->annotations);
        base->annotations.mac = marks.mac;
        base->annotations.network = marks.network;
        base->annotations.transport = marks.transport;
    }
    if (!(earlier->profile.writes & ~FIELD_ANNOTATIONS) || agrees(other, original) || agrees(other, base))
        return true;
    struct anatomy merged, changed, unchanged;
    parse(&unchanged, original);
    parse_like(&merged, later, base, &unchanged, original);
    parse_like(&changed, earlier, other, &unchanged, original);
    unsigned fields = earlier->profile.writes & ~(is_resized(base, original) ? later->profile.writes : 0);
    return !anatomy_combine(&merged, &changed, &unchanged, fields);
}

/* A version lies at the original's offsets, so headers are added and removed by moving the packet's bounds. */
INLINE bool commit(struct rte_mbuf **place, const struct version *version, bool in_place)
{
    struct rte_mbuf *mbuf = *place;
    uint32_t start = version_start(version), end = version->offset + version->length;
    if (unlikely(end > mbuf->buf_len)) {
        if (!packet_make_room(place, 0, end - mbuf->data_off - mbuf->data_len))
            return false;
        mbuf = *place;
    }
    end = version->copied ? MIN(end, version->copied) : end;
    if (!in_place && start < end)
        memcpy((uint8_t *)mbuf->buf_addr + start, version->buffer + start, end - start);
    mbuf->data_off = version->offset;
    mbuf->pkt_len = mbuf->data_len = version->length;
    annotations_copy(annotations_of(mbuf), &version->annotations);
    return true;
}

INLINE int merge_versions(const struct merge *self, struct merge_local *local, unsigned index, struct rte_mbuf **mbuf)
{
    const struct version *original = &self->stage->slots[index];
    const struct branch *last = NULL;
    for (unsigned i = self->writer_count; i-- > 0;) {
        const struct branch *writer = self->writers[i];
        if (unlikely(writer->nil[index]))
            continue;
        if (!last)
            last = writer;
        else
            local->conflicts += !modify(last, writer, original, index);
    }
    if (unlikely(!last))
        return MERGE_PASSED;
    const struct version *version = &last->versions[index];
    local->modified += version->length == original->length;
    local->added += version->length > original->length;
    local->removed += version->length < original->length;
    return commit(mbuf, version, !last->copy) ? MERGE_PASSED : NO_BUFFER;
}

INLINE int verdict_on(const struct stage *stage, unsigned index)
{
    bool nil = false;
    for (unsigned i = 0; i < stage->branch_count; i++)
        nil |= stage->branches[i]->nil[index] & !stage->branches[i]->overruled;
    return nil ? MERGE_NIL : MERGE_PASSED;
}

/* No function reads the packets before the result. Those from `lost` on lack the word of one that has died. */
static uint64_t finished(const struct stage *stage, uint64_t head, uint64_t *lost)
{
    uint64_t ready = head, done = 0;
    bool dead = false;
    *lost = UINT64_MAX;
    for (unsigned i = 0; i < stage->branch_count; i++) {
        const struct branch *branch = stage->branches[i];
        uint64_t last_from_leader = branch->leader && dead ? done : UINT64_MAX;
        dead = branch->dead;
        done = cursor_read(branch->done);
        dead |= done == last_from_leader;
        uint64_t *limit = dead ? lost : &ready;
        *limit = MIN(*limit, done);
    }
    return ready;
}

static void prefetch_versions(const struct merge *self, uint64_t first, unsigned count)
{
    const struct stage *stage = self->stage;
    unsigned mask = stage->window - 1;
    for (unsigned w = 0; w < self->writer_count; w++) {
        const struct branch *writer = self->writers[w];
        for (unsigned i = 0; i < count; i++) {
            unsigned index = (first + i) & mask;
            __builtin_prefetch(&writer->versions[index]);
            if (writer->copy)
                __builtin_prefetch(writer->buffers + (size_t)index * BUFFER_STRIDE + PACKET_HEADROOM);
        }
    }
    /* The functions have read each packet's headers, and now the merged ones go there. */
    for (unsigned i = 0; self->writer_count && self->writers[0]->copy && self->merger_count == 1 && i < count; i++) {
        const struct version *slot = &stage->slots[(first + i) & mask];
        __builtin_prefetch(slot->buffer + slot->offset, 1);
    }
}

static bool run(struct task *task)
{
    struct element *element = task->element;
    const struct merge *self = element->state;
    struct stage *stage = self->stage;
    unsigned merger = (uintptr_t)task->data;
    uint64_t first = cursor_read(&stage->merged[merger]), head = cursor_read(stage->head), lost;
    if (first == head)
        return false;
    uint64_t ready = finished(stage, head, &lost) - first;
    unsigned count = stage_credit(stage, MIN(ready, BATCH_MAX)), passed = 0;
    if (!count)
        return false;

    struct merge_local *local = element_local(element);
    struct rte_mbuf *mbufs[BATCH_MAX];
    prefetch_versions(self, first, count);
    for (uint64_t id = first; id < first + count; id++) {
        unsigned index = id & (stage->window - 1);
        if (self->merger_count > 1 && stage->slots[index].merger != merger)
            continue;
        mbufs[passed] = stage->mbufs[index];
        int verdict = unlikely(id >= lost) ? MERGE_DEAD : verdict_on(stage, index);
        if (self->writer_count && verdict == MERGE_PASSED)
            verdict = merge_versions(self, local, index, &mbufs[passed]);
        if (likely(verdict == MERGE_PASSED))
            passed++;
        else
            element_drop(element, verdict, &mbufs[passed], 1);
    }
    cursor_move(&stage->merged[merger], first + count);
    local->count += passed;
    task->active = false;
    element_push(element, 0, mbufs, passed);
    return task->active = true;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    branch_take_back(((struct merge *)element->state)->stage->exits[port], mbufs, count);
}

static bool add_merger(struct element *element, const char *text, GError **error)
{
    struct merge *self = element->state;
    uint64_t thread;
    if (self->merger_count == MERGERS_MAX)
        return fail(error, "there can be at most %d mergers", MERGERS_MAX);
    if (!parse_unsigned(text, THREADS_MAX - 1, &thread, error))
        return false;
    struct task *task = self->tasks[self->merger_count] = task_new(element, run, (int)thread);
    task->data = (void *)(uintptr_t)self->merger_count++;
    stage_help_with(task);
    return true;
}

static bool configure(struct element *element, GError **error)
{
    return ((struct merge *)element->state)->merger_count || add_merger(element, "0", error);
}

bool merge_join(struct element *merge, struct stage *stage, GError **error)
{
    struct merge *self = merge->state;
    if (self->stage || merge->inputs != stage->exit_count)
        return fail(error, "%s must have an input for each output of one NFPSplit, and no other", merge->name);
    self->stage = stage;
    stage->merger_count = self->merger_count;
    bool copies = false, in_place = false;
    for (unsigned i = 0; i < stage->exit_count; i++) {
        const struct branch *branch = stage->exits[i];
        if (branch->writes)
            self->writers[self->writer_count++] = branch;
        copies |= branch->copy;
        in_place |= branch->writes && !branch->copy;
    }
    return !in_place || (self->writer_count == 1 && !copies) ||
           fail(error, "a function may write without a COPY only if no other writes or has one");
}

static bool link_up(struct element *element, GError **error)
{
    const struct merge *self = element->state;
    if (!self->stage)
        return fail(error, "its inputs must come from the functions of an NFPSplit");
    g_autoptr(GPtrArray) ends = g_ptr_array_new(), after = stage_follow(element, ends);
    stage_adopt_tasks(element->router, after, self->tasks[0]->thread, false);
    return true;
}

static bool start(struct element *element, GError **error)
{
    stage_find_next(((struct merge *)element->state)->stage, element);
    return true;
}

ELEMENT(merge, "NFPMerge",
    .help = "Ends the stage of an NFPSplit. It drops a packet that any function dropped, and otherwise merges their "
            "changes into it; the higher input wins a conflict. With several mergers, each pair of hosts keeps to one.",
    .ports = "1-/1", .processing = "h/h", .sharing = PARALLEL, .phase = STAGE_PHASE, .polls = true, .hands_over = true,
    .item_help = "THREAD: the thread of a merger. By default there is one, on thread 0.", .item = add_merger,
    HANDLERS(COUNTER("count", merge_local, count, "Packets sent on."),
             COUNTER("modified", merge_local, modified, "Packets that took a function's version of the same length."),
             COUNTER("added", merge_local, added, "Packets that gained bytes."),
             COUNTER("removed", merge_local, removed, "Packets that lost bytes."),
             COUNTER("conflicts", merge_local, conflicts, "Versions that lost a change to a higher input's.")),
    REASONS("nil packet", "function died"), LOCAL(merge_local),
    .configure = configure, .link = link_up, .start = start, .push = push);
