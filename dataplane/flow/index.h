/* A multimap from 32-bit hashes to non-zero 32-bit values.
 *
 * It grows by linear hashing, one bucket at a time, so it never pauses and its memory follows its load. rte_hash has a
 * fixed size and keeps its own copy of each key, which would cost a third cache miss on every lookup. */
#pragma once

#include "engine/base.h"

enum { INDEX_WAYS = 7 };

/* Entries fill a chain of buckets from its front, and the rest are zero. */
struct index_bucket {
    uint32_t hashes[INDEX_WAYS];
    uint32_t next; /* among the overflow buckets, or 0 */
    uint32_t values[INDEX_WAYS];
    uint32_t used;
};

struct flow_index {
    struct index_bucket *buckets, *overflow;
    uint32_t size; /* buckets in use */
    uint32_t mask; /* the smallest 2^n - 1 that reaches them all */
    uint32_t entries, overflow_used, overflow_free;
    size_t bucket_bytes, overflow_bytes;
};

bool flow_index_init(struct flow_index *index, uint64_t most_entries);
void flow_index_destroy(struct flow_index *index);
void flow_index_add(struct flow_index *index, uint32_t hash, uint32_t value);
/* Does nothing if the entry is not there. */
void flow_index_remove(struct flow_index *index, uint32_t hash, uint32_t value);

/* Lookups that only guess run beside a writer, on purpose. Whoever uses a guess verifies it. */
#ifdef __SANITIZE_THREAD__
#define FLOW_GUESSES __attribute__((no_sanitize("thread"), noinline, unused)) static
#else
#define FLOW_GUESSES INLINE
#endif

FLOW_GUESSES struct index_bucket *flow_index_bucket(const struct flow_index *index, uint32_t hash)
{
    /* Arithmetic, because a branch on whether the bucket has split would be a toss-up. */
    uint32_t number = hash & index->mask, top_bit = index->mask / 2 + 1;
    return &index->buckets[number - (top_bit & -(uint32_t)(number >= index->size))];
}

/* A bit for each way that holds `hash`. */
FLOW_GUESSES unsigned index_bucket_matches(const struct index_bucket *bucket, uint32_t hash)
{
    unsigned matches = 0;
    /* Built-ins, because immintrin.h would double the time that a fused pass takes to compile. */
#if defined(__AVX2__)
    typedef uint32_t lanes __attribute__((vector_size(32)));
    typedef float signs __attribute__((vector_size(32)));
    matches = __builtin_ia32_movmskps256((signs)(*(const lanes *)bucket == hash));
#elif defined(__SSE2__)
    typedef uint32_t lanes __attribute__((vector_size(16)));
    typedef float signs __attribute__((vector_size(16)));
    for (unsigned half = 0; half < 2; half++)
        matches |= __builtin_ia32_movmskps((signs)(((const lanes *)bucket)[half] == hash)) << 4 * half;
#else
    for (unsigned way = 0; way < INDEX_WAYS; way++)
        matches |= (bucket->hashes[way] == hash) << way;
#endif
    return matches & ((1U << INDEX_WAYS) - 1);
}

/* The first value under `hash`, or 0. It looks at two buckets at most, so a writer cannot lead it in circles. */
FLOW_GUESSES uint32_t flow_index_guess(const struct flow_index *index, const struct index_bucket *bucket, uint32_t hash)
{
    unsigned matches = index_bucket_matches(bucket, hash);
    if (unlikely(!matches)) {
        bucket = &index->overflow[bucket->next];
        matches = index_bucket_matches(bucket, hash);
        if (!matches)
            return 0;
    }
    return bucket->values[__builtin_ctz(matches)];
}

static inline struct index_bucket *flow_index_next(const struct flow_index *index, const struct index_bucket *bucket)
{
    return bucket->next ? &index->overflow[bucket->next] : NULL;
}
