/* Looking up a batch. What comes of it is only ever a hint, since a flow may come or go before its packet gets to a
 * function. Whoever uses a hint checks it against the key, so a lookup needs no lock. */
#pragma once

#include "engine/element.h"
#include "flow/table.h"

INLINE uint32_t flow_now(void)
{
    return time_recent() / MILLISECOND;
}

/* What a lookup found for one packet. */
struct flow_hint {
    struct flow_words words; /* turned the way that the key of `ref` lies */
    uint32_t length;         /* of a plain packet, as in struct flow_layout */
    union {
        uint32_t hash; /* until the bucket has been read */
        flow_ref ref;  /* names a key that is inside the table */
    };
    union {
        const struct index_bucket *bucket;
        struct flow *flow;
    };
};

/* No record has a key that ends so. */
#define FLOW_NOT_PLAIN UINT64_MAX

INLINE struct flow_words flow_hint_parse(struct flow_hint *hint, struct rte_mbuf *mbuf)
{
    struct flow_words words;
    ptrdiff_t start = (ptrdiff_t)annotations_of(mbuf)->network - 1, available = mbuf->data_off + mbuf->data_len - start;
    const uint8_t *ip = (uint8_t *)mbuf->buf_addr + start;
    if (unlikely(start < 0 || !flow_words_parse(ip, available, &words)))
        return (struct flow_words){0, FLOW_NOT_PLAIN};
    hint->length = flow_plain_length(ip, available);
    return words;
}

FLOW_GUESSES void flow_hint_hashed(struct flow_hint *hint, const struct flow_index *index, uint32_t hash, bool prefetch)
{
    hint->hash = hash;
    hint->bucket = flow_index_bucket(index, hash);
    if (prefetch)
        __builtin_prefetch(hint->bucket);
}

/* Hashes the packets that are not plain, and fetches their buckets. */
void flow_hash_others(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count, struct flow_hint *hints);

/* The second pass, once the buckets have had time to come. */
FLOW_GUESSES void flow_hints_resolve(const struct flow_table *table, struct flow_hint *hints, unsigned count,
                                     bool prefetch)
{
    for (struct flow_hint *hint = hints; hint < hints + count; hint++) {
        hint->ref = flow_index_guess(&table->index, hint->bucket, hint->hash);
        hint->flow = flow_at(table, hint->ref);
        if (prefetch)
            __builtin_prefetch(hint->flow);
        if (prefetch && table->stride > CACHE_LINE)
            __builtin_prefetch((const char *)hint->flow + MIN(table->stride - 1, 2 * CACHE_LINE - 1));
    }
}

/* Two passes, so that all the buckets, and then all the records, are fetched at the same time. Returns the bits that
 * any packet has in its key's `rest`. */
FLOW_GUESSES uint64_t flow_guess(const struct flow_table *shared, struct rte_mbuf **mbufs, unsigned count,
                                 struct flow_hint *hints)
{
    /* Copies, which the stores below cannot be suspected of changing. */
    const struct flow_table table = {
        .records = shared->records,
        .stride = shared->stride,
        .secret = {shared->secret[0], shared->secret[1], shared->secret[2]},
        .index = {shared->index.buckets, shared->index.overflow, shared->index.size, shared->index.mask},
    };
    const bool prefetch = options.prefetch;
    uint64_t rests = 0;
    /* A call in this loop would cost it its registers. */
    for (unsigned i = 0; i < count; i++) {
        struct flow_words words = flow_hint_parse(&hints[i], mbufs[i]);
        hints[i].words = words;
        rests |= words.rest;
        flow_hint_hashed(&hints[i], &table.index, flow_hash(&table, words), prefetch);
    }
    if (unlikely(rests == FLOW_NOT_PLAIN))
        flow_hash_others(shared, mbufs, count, hints);
    flow_hints_resolve(&table, hints, count, prefetch);
    /* IPv6 addresses lie beside the records. */
    for (unsigned i = 0; unlikely(rests == FLOW_NOT_PLAIN) && prefetch && shared->ip6_top && i < count; i++)
        __builtin_prefetch(flow_ip6_pair(shared, hints[i].ref));
    return rests;
}

/* Leaves the hints in the packets' `flow` annotations. */
void flow_look_up(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count);

/* What a function's kernel needs for one batch. */
struct flow_stage {
    uint32_t offset, bit, now;
    int32_t shortest_timeout;
    bool threaded;
    bool only_udp;
    struct flow_hint hints[BATCH_MAX];
};

/* Returns what flow_guess() does. */
INLINE uint64_t flow_take_hints(const struct flow_table *shared, struct rte_mbuf **mbufs, unsigned count,
                                struct flow_hint *hints)
{
    const struct flow_table table = {.records = shared->records, .stride = shared->stride};
    uint32_t top = __atomic_load_n(&shared->top, __ATOMIC_RELAXED), key_room = shared->key_room;
    uint64_t rests = 0;
    for (unsigned i = 0; i < count; i++) {
        struct flow_words words = flow_hint_parse(&hints[i], mbufs[i]);
        flow_ref ref = annotations_of(mbufs[i])->flow;
        /* A packet that went round the FlowTable may have another table's hint. */
        if (unlikely(ref >> FLOW_VIEW_BITS >= top || flow_ref_key(ref) >= key_room))
            ref = 0;
        rests |= words.rest;
        hints[i].words = ref & FLOW_REVERSED ? flow_words_reverse(words) : words;
        hints[i].ref = ref;
        hints[i].flow = flow_at(&table, ref);
    }
    return rests;
}

INLINE void flow_prepare(const struct flow_function *function, struct flow_stage *stage, struct rte_mbuf **mbufs,
                         unsigned count)
{
    const struct flow_table *table = function->table;
    uint64_t rests = function->follows ? flow_take_hints(table, mbufs, count, stage->hints)
                                       : flow_guess(table, mbufs, count, stage->hints);
    stage->only_udp = (uint8_t)(rests >> 32) == IPPROTO_UDP;
    stage->offset = function->offset;
    stage->bit = function->bit;
    stage->now = flow_now();
    stage->shortest_timeout = table->shortest_timeout;
    stage->threaded = table->threaded;
}
