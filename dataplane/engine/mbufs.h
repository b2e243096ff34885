/* Filling and freeing mbufs at a driver's cost. */
#pragma once

#include <assert.h>
#include <glib.h>
#include <rte_mbuf.h>

/* What a driver resets in an mbuf that comes raw from its pool: two runs of 16 bytes. */
typedef uint64_t mbuf_reset __attribute__((vector_size(16)));   /* data_off, refcnt, nb_segs, port, ol_flags */
typedef uint32_t mbuf_lengths __attribute__((vector_size(16))); /* packet_type, pkt_len, data_len and VLAN, hash */

static_assert(offsetof(struct rte_mbuf, ol_flags) == offsetof(struct rte_mbuf, data_off) + 8, "mbuf layout");
static_assert(offsetof(struct rte_mbuf, data_len) == offsetof(struct rte_mbuf, packet_type) + 8, "mbuf layout");

static inline mbuf_reset mbuf_reset_for(uint16_t port)
{
    return (mbuf_reset){RTE_PKTMBUF_HEADROOM | UINT64_C(1) << 16 | UINT64_C(1) << 32 | (uint64_t)port << 48};
}

/* For a batch whose buffers may be external, as weir-dp's largest are. */
static inline mbuf_reset mbuf_reset_like(const struct rte_mbuf *mbuf, uint16_t port)
{
    return mbuf_reset_for(port) | (mbuf_reset){0, mbuf->ol_flags & RTE_MBUF_F_EXTERNAL};
}

static inline uint8_t *raw_frame(const struct rte_mbuf *mbuf)
{
    return (uint8_t *)mbuf->buf_addr + RTE_PKTMBUF_HEADROOM;
}

static inline unsigned raw_room(const struct rte_mbuf *mbuf)
{
    return mbuf->buf_len - RTE_PKTMBUF_HEADROOM;
}

static inline void reset_mbuf(struct rte_mbuf *mbuf, mbuf_reset reset, uint32_t length)
{
    mbuf_lengths lengths = {0, length, length, 0};
    memcpy((char *)mbuf + offsetof(struct rte_mbuf, data_off), &reset, sizeof reset);
    memcpy((char *)mbuf + offsetof(struct rte_mbuf, packet_type), &lengths, sizeof lengths);
}

/* Copies a frame of any length into a raw mbuf, and into more from its pool if it does not fit. If the pool runs
 * dry, the frame is cut short and false is returned. */
static inline bool copy_frame(struct rte_mbuf *head, mbuf_reset reset, const uint8_t *frame, unsigned length)
{
    reset_mbuf(head, reset, MIN(length, raw_room(head)));
    memcpy(raw_frame(head), frame, head->data_len);
    for (struct rte_mbuf *tail = head; unlikely(head->pkt_len < length); tail = tail->next) {
        if (!(tail->next = rte_pktmbuf_alloc(head->pool)))
            return false;
        tail->next->data_len = MIN(length - head->pkt_len, raw_room(head));
        memcpy(raw_frame(tail->next), frame + head->pkt_len, tail->next->data_len);
        head->pkt_len += tail->next->data_len;
        head->nb_segs++;
    }
    return true;
}

/* One bulk operation when all are whole, unshared and from one pool, which is nearly always. */
static inline void free_mbufs(struct rte_mbuf **mbufs, unsigned count)
{
    if (count == 0)
        return;
    struct rte_mempool *pool = mbufs[0]->pool;
    mbuf_reset usual = mbuf_reset_for(0), differences = {0}, head;
    uintptr_t other_pools = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++) {
        memcpy(&head, (char *)mbufs[i] + offsetof(struct rte_mbuf, data_off), sizeof head);
        differences |= head ^ usual;
        other_pools |= (uintptr_t)mbufs[i]->pool ^ (uintptr_t)pool;
    }
    uint32_t shared_or_chained = differences[0] >> 16;
    if (likely(!other_pools && !shared_or_chained && !(differences[1] & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL))))
        rte_mempool_put_bulk(pool, (void **)mbufs, count);
    else
        rte_pktmbuf_free_bulk(mbufs, count);
}
