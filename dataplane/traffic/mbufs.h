/* Filling and freeing mbufs at a driver's cost. */
#pragma once

#include <assert.h>
#include <glib.h>
#include <rte_mbuf.h>

/* What a driver resets in an mbuf that comes raw from its pool: two runs of 16 bytes. */
struct mbuf_reset {
    uint16_t data_off, refcnt, nb_segs, port;
    uint64_t ol_flags;
};
typedef uint32_t mbuf_lengths __attribute__((vector_size(16))); /* packet_type, pkt_len, data_len and VLAN, hash */

static_assert(offsetof(struct rte_mbuf, ol_flags) == offsetof(struct rte_mbuf, data_off) + 8, "mbuf layout");
static_assert(offsetof(struct rte_mbuf, data_len) == offsetof(struct rte_mbuf, packet_type) + 8, "mbuf layout");

static inline struct mbuf_reset mbuf_reset_for(uint16_t port)
{
    return (struct mbuf_reset){RTE_PKTMBUF_HEADROOM, 1, 1, port, 0};
}

static inline uint8_t *raw_frame(const struct rte_mbuf *mbuf)
{
    return (uint8_t *)mbuf->buf_addr + RTE_PKTMBUF_HEADROOM;
}

static inline unsigned raw_room(const struct rte_mbuf *mbuf)
{
    return mbuf->buf_len - RTE_PKTMBUF_HEADROOM;
}

static inline void reset_mbuf(struct rte_mbuf *mbuf, struct mbuf_reset reset, uint32_t length)
{
    mbuf_lengths lengths = {0, length, length, 0};
    memcpy((char *)mbuf + offsetof(struct rte_mbuf, data_off), &reset, sizeof reset);
    memcpy((char *)mbuf + offsetof(struct rte_mbuf, packet_type), &lengths, sizeof lengths);
}

/* Copies a frame of any length into a raw mbuf, and into more from its pool if it does not fit. If the pool runs
 * dry, the frame is cut short and false is returned. */
static inline bool copy_frame(struct rte_mbuf *head, struct mbuf_reset reset, const uint8_t *frame, unsigned length)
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
    uint64_t differences = 0, flags = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++) {
        uint32_t references_and_segments;
        memcpy(&references_and_segments, (char *)mbufs[i] + offsetof(struct rte_mbuf, refcnt), sizeof(uint32_t));
        differences |= (references_and_segments ^ 0x00010001) | ((uintptr_t)mbufs[i]->pool ^ (uintptr_t)pool);
        flags |= mbufs[i]->ol_flags;
    }
    if (likely(!differences && !(flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL))))
        rte_mempool_put_bulk(pool, (void **)mbufs, count);
    else
        rte_pktmbuf_free_bulk(mbufs, count);
}
