/* Lending packets to a function of a parallel stage, and noting what it made of them. */
#include <rte_mbuf.h>

#include "parallel/anatomy.h"
#include "parallel/stage.h"
#include "parallel/watch.h"

/* A view has two references, so a function that drops it leaves one, and frees nothing. */
enum { LENT = 2, DROPPED = 1 };
enum { TAILROOM = 256 };

static_assert(offsetof(struct view, annotations) == sizeof(struct rte_mbuf), "annotations follow their mbuf");

INLINE unsigned view_index(const struct branch *branch, uint64_t id)
{
    return (id - branch->first_view) & (branch->stage->window - 1);
}

INLINE void copy_for(struct branch *branch, struct view *view, unsigned index, const struct version *slot)
{
    struct packet p = version_open(slot);
    uint32_t start = version_start(slot), end = slot->offset + slot->length;
    uint32_t copied = branch->copy == COPY_HEADER ? anatomy_headers_end(&p) - slot->buffer : end;
    uint8_t *buffer = unlikely(branch->watch) ? watch_place(branch->watch, index, slot)
                                              : branch->buffers + (size_t)index * BUFFER_STRIDE;
    memcpy(buffer + start, slot->buffer + start, copied - start);
    view->mbuf.buf_addr = buffer;
    view->copied = copied < end ? copied : 0;
    branch->done->copied_bytes += copied - start;
}

INLINE const struct version *versions_for(const struct branch *branch)
{
    return branch->leader && branch->leader->writes ? branch->leader->versions : branch->stage->slots;
}

/* NULL if the leader has dropped it. */
INLINE struct rte_mbuf *lend(struct branch *branch, const struct version *slots, uint64_t id)
{
    unsigned index = id & (branch->stage->window - 1);
    const struct version *slot = &slots[index];
    struct view *view = &branch->views[view_index(branch, id)];
    struct rte_mbuf *mbuf = &view->mbuf;
    view->back = false;
    if (branch->leader && branch->leader->nil[index]) {
        mbuf->refcnt = DROPPED;
        return NULL;
    }
    mbuf->buf_addr = slot->buffer;
    mbuf->buf_len = slot->offset + slot->length;
    mbuf->data_off = slot->offset;
    mbuf->refcnt = LENT;
    mbuf->nb_segs = 1;
    mbuf->port = view_index(branch, id); /* which survives a move to a larger buffer */
    mbuf->pkt_len = mbuf->data_len = slot->length;
    annotations_copy(&view->annotations, &slot->annotations);
    if (!branch->copy)
        return mbuf;
    mbuf->buf_len = MIN(mbuf->buf_len + TAILROOM, UINT16_MAX);
    if (branch->leader)
        view->copied = slot->copied;
    else
        copy_for(branch, view, index, slot);
    return mbuf;
}

/* A function that needed more headroom has moved its packet to a real mbuf. Returns its view, or NULL if it has none.
 */
static COLD struct view *adopt(struct branch *branch, struct rte_mbuf *mbuf)
{
    unsigned mask = branch->stage->window - 1;
    struct view *view = &branch->views[mbuf->port & mask];
    if (!branch->copy || view->mbuf.port != mbuf->port || view->back || view->mbuf.refcnt != DROPPED)
        return NULL;
    memcpy(view->mbuf.buf_addr, mbuf->buf_addr, mbuf->data_off + mbuf->data_len);
    if (view->copied) {
        /* Its payload was never copied, and no longer lies where the original's does. */
        const struct version *slot = &branch->stage->slots[(branch->first_view + mbuf->port) & mask];
        uint32_t payload = slot->offset + slot->length - view->copied, end = mbuf->data_off + mbuf->data_len;
        memcpy((uint8_t *)view->mbuf.buf_addr + end - MIN(payload, end), slot->buffer + view->copied,
               MIN(payload, end));
        view->copied = 0;
    }
    view->mbuf.data_off = mbuf->data_off;
    view->mbuf.pkt_len = view->mbuf.data_len = mbuf->data_len;
    view->annotations = *annotations_of(mbuf);
    packets_free(&mbuf, 1);
    return view;
}

void branch_take_back(struct branch *branch, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        bool ours = (uintptr_t)mbufs[i] - (uintptr_t)branch->views < branch->stage->window * sizeof(struct view);
        struct view *view = likely(ours) ? (struct view *)mbufs[i] : adopt(branch, mbufs[i]);
        if (likely(view)) {
            view->back = true;
            this_worker->ledger.created--;
        } else {
            element_drop(branch->element, RUNTIME_EXTRA_PACKET, &mbufs[i], 1);
        }
    }
}

/* In order, up to the first packet that the function still holds. */
static bool report(struct branch *branch)
{
    uint64_t first = cursor_read(branch->done), id = first;
    for (; id < branch->taken; id++) {
        const struct view *view = &branch->views[view_index(branch, id)];
        unsigned index = id & (branch->stage->window - 1);
        if (!view->back && view->mbuf.refcnt == LENT)
            break;
        /* A flag that stays false keeps its line in the merger's cache. */
        if (branch->nil[index] == view->back)
            branch->nil[index] = !view->back;
        if (!branch->writes || !view->back)
            continue;
        struct version *version = &branch->versions[index];
        version->buffer = view->mbuf.buf_addr;
        version->offset = view->mbuf.data_off;
        version->length = view->mbuf.data_len;
        version->copied = view->copied;
        annotations_copy(&version->annotations, &view->annotations);
    }
    if (id == branch->taken)
        branch->first_view = id;
    if (id != first)
        cursor_move(branch->done, id);
    return id != first;
}

/* The merger drops the packets that the function has not reported on. Their views leave the ledger here. */
static COLD void bury(struct branch *branch)
{
    uint64_t out = 0;
    for (uint64_t id = cursor_read(branch->done); id < branch->taken; id++) {
        const struct view *view = &branch->views[view_index(branch, id)];
        out += !view->back && view->mbuf.refcnt == LENT;
    }
    this_worker->ledger.created -= out - leash_held(branch->leash);
    branch->dead = true;
}

/* The lines are in another core's cache, and fetching them together takes as long as fetching one. */
INLINE void prefetch_batch(const struct branch *branch, const struct version *slots, unsigned count)
{
    unsigned mask = branch->stage->window - 1;
    for (unsigned i = 0; i < count; i++)
        __builtin_prefetch(&slots[(branch->taken + i) & mask]);
    for (unsigned i = 0; i < count && (branch->profile.reads & ~FIELD_LENGTH || branch->copy); i++) {
        const struct version *slot = &slots[(branch->taken + i) & mask];
        __builtin_prefetch(slot->buffer + slot->offset);
    }
    for (unsigned i = 0; i < count && branch->writes; i++) {
        unsigned index = (branch->taken + i) & mask;
        __builtin_prefetch(&branch->versions[index], 1);
        if (branch->copy)
            __builtin_prefetch(branch->buffers + (size_t)index * BUFFER_STRIDE + PACKET_HEADROOM, 1);
    }
}

bool branch_step(struct branch *branch)
{
    uint64_t waiting = branch_limit(branch) - branch->taken;
    unsigned count = MIN(waiting, branch->watch ? 1 : branch->burst), lent = 0;
    if (!count)
        return branch->first_view != branch->taken && report(branch);

    const struct version *slots = versions_for(branch);
    prefetch_batch(branch, slots, count);
    struct rte_mbuf *mbufs[BATCH_MAX];
    for (unsigned i = 0; i < count; i++) {
        mbufs[lent] = lend(branch, slots, branch->taken + i);
        lent += mbufs[lent] != NULL;
    }
    branch->taken += count;
    this_worker->ledger.created += lent;
    if (unlikely(branch->watch)) {
        watch_push(branch->watch, (struct view *)mbufs[0], &slots[(branch->taken - 1) & (branch->stage->window - 1)]);
    } else if (!branch->leash) {
        element_push(branch->element, 0, mbufs, lent);
    } else if (unlikely(!leash_push(branch->leash, mbufs, lent))) {
        bury(branch);
        return true;
    }
    report(branch);
    return true;
}
