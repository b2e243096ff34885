/* Looking up a batch. What comes of it is only ever a hint, since a flow may come or go before its packet gets to a
 * function. Whoever uses a hint checks it against the key, so a lookup needs no lock. */
#pragma once

#include "engine/element.h"
#include "flow/table.h"

INLINE uint32_t flow_now(void)
{
    return time_recent() / MILLISECOND;
}

uint32_t flow_hash_packet(const struct flow_table *table, const uint8_t *ip, ptrdiff_t available);

/* No record has this key. */
#define FLOW_NOT_PLAIN ((struct flow_words){0, UINT64_MAX})

INLINE bool flow_words_of_mbuf(struct rte_mbuf *mbuf, struct flow_words *words)
{
    ptrdiff_t start = (ptrdiff_t)annotations_of(mbuf)->network - 1;
    if (likely(start >= 0 &&
               flow_words_parse((uint8_t *)mbuf->buf_addr + start, mbuf->data_off + mbuf->data_len - start, words)))
        return true;
    *words = FLOW_NOT_PLAIN;
    return false;
}

/* Two passes, so that all the buckets, and then all the records, are fetched at the same time. */
FLOW_GUESSES void flow_guess(const struct flow_table *shared, struct rte_mbuf **mbufs, unsigned count,
                             struct flow_words *words, flow_ref *hints)
{
    /* Copies, which the stores below cannot be suspected of changing. */
    const struct flow_table table = {
        .records = shared->records,
        .stride = shared->stride,
        .secret = {shared->secret[0], shared->secret[1], shared->secret[2]},
        .index = {shared->index.buckets, shared->index.overflow, shared->index.size, shared->index.mask},
    };
    const bool prefetch = options.prefetch;
    const struct index_bucket *buckets[BATCH_MAX];
    uint32_t hashes[BATCH_MAX];
    for (unsigned i = 0; i < count; i++) {
        if (likely(flow_words_of_mbuf(mbufs[i], &words[i]))) {
            hashes[i] = flow_hash(&table, words[i]);
        } else {
            struct packet p = packet_open(mbufs[i]);
            hashes[i] = flow_hash_packet(shared, p.network, packet_left(&p, p.network));
        }
        buckets[i] = flow_index_bucket(&table.index, hashes[i]);
        if (prefetch)
            __builtin_prefetch(buckets[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        hints[i] = flow_index_guess(&table.index, buckets[i], hashes[i]);
        const char *record = (const char *)flow_at(&table, hints[i]);
        if (prefetch)
            __builtin_prefetch(record);
        if (prefetch && table.stride > CACHE_LINE)
            __builtin_prefetch(record + MIN(table.stride - 1, 2 * CACHE_LINE - 1));
    }
}

/* Leaves the hints in the packets' `flow` annotations. */
void flow_look_up(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count);

/* What a function's kernel needs for one batch. */
struct flow_stage {
    uint8_t *records;
    uint32_t stride, offset, bit, now;
    int32_t shortest_timeout;
    bool threaded;
    bool only_udp;
    struct flow_words words[BATCH_MAX]; /* turned the way that the hint's key lies */
    flow_ref hints[BATCH_MAX];          /* each names a key that is inside the table */
};

INLINE void flow_take_hints(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count,
                            struct flow_stage *stage)
{
    uint32_t top = __atomic_load_n(&table->top, __ATOMIC_RELAXED), key_room = table->key_room;
    for (unsigned i = 0; i < count; i++) {
        struct flow_words words;
        flow_ref hint = annotations_of(mbufs[i])->flow;
        flow_words_of_mbuf(mbufs[i], &words);
        /* A packet that went round the FlowTable may have another table's hint. */
        if (unlikely(hint >> FLOW_VIEW_BITS >= top || flow_ref_key(hint) >= key_room))
            hint = 0;
        stage->words[i] = hint & FLOW_REVERSED ? flow_words_reverse(words) : words;
        stage->hints[i] = hint;
    }
}

INLINE void flow_prepare(const struct flow_function *function, struct flow_stage *stage, struct rte_mbuf **mbufs,
                         unsigned count)
{
    const struct flow_table *table = function->table;
    if (function->follows)
        flow_take_hints(table, mbufs, count, stage);
    else
        flow_guess(table, mbufs, count, stage->words, stage->hints);
    uint64_t rests = 0;
    for (unsigned i = 0; i < count; i++)
        rests |= stage->words[i].rest;
    stage->only_udp = (uint8_t)(rests >> 32) == IPPROTO_UDP;
    stage->records = table->records;
    stage->stride = table->stride;
    stage->offset = function->offset;
    stage->bit = function->bit;
    stage->now = flow_now();
    stage->shortest_timeout = table->shortest_timeout;
    stage->threaded = table->threaded;
}
