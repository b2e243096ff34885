/* A token bucket, exact to the nanosecond. */
#pragma once

#include "engine/element.h"

struct bucket {
    uint64_t rate; /* tokens a second */
    uint64_t burst_duration, burst_size;
    __int128 credit, capacity; /* in billionths of a token */
    uint64_t filled_at;
    bool bytes; /* a byte may be spent on credit, since a packet's length is known only once it has been pulled */
};

/* Takes up a new rate. The capacity is `burst_size` if that is set, and else lasts for `burst_duration`. */
static inline void bucket_update(struct bucket *bucket)
{
    __int128 timed = (__int128)MIN(bucket->rate, (uint64_t)INT64_MAX) * MIN(bucket->burst_duration, 86400 * SECOND);
    bucket->capacity = bucket->burst_size ? (__int128)bucket->burst_size * SECOND : MAX(timed, (__int128)SECOND);
    bucket->credit = MIN(bucket->credit, bucket->capacity);
}

static inline void bucket_start(struct bucket *bucket, bool full)
{
    bucket_update(bucket);
    bucket->credit = full ? bucket->capacity : bucket->bytes || !bucket->rate ? 0 : SECOND;
    bucket->filled_at = time_now();
}

static inline void bucket_fill(struct bucket *bucket)
{
    uint64_t now = time_recent();
    if (now <= bucket->filled_at)
        return;
    bucket->credit = MIN(bucket->credit + (__int128)(now - bucket->filled_at) * bucket->rate, bucket->capacity);
    bucket->filled_at = now;
}

/* The thread will be awake when the bucket has that much credit. */
static inline void bucket_wake_for(const struct bucket *bucket, __int128 credit)
{
    if (bucket->rate)
        worker_wake_at(bucket->filled_at + (credit - bucket->credit + bucket->rate - 1) / bucket->rate);
}

/* How many packets may go now, up to `most`. With bytes, that is at most one. */
static inline unsigned bucket_allows(struct bucket *bucket, unsigned most)
{
    bucket_fill(bucket);
    if (bucket->bytes)
        return bucket->credit >= !bucket->rate && most;
    return bucket->credit >= (__int128)most * SECOND ? most : (uint64_t)bucket->credit / SECOND;
}

/* The same, for a task or a pull: if none may go, the thread will be awake when one may. */
static inline unsigned bucket_await(struct bucket *bucket, unsigned most)
{
    unsigned allowed = bucket_allows(bucket, most);
    if (!allowed && most)
        bucket_wake_for(bucket, bucket->bytes ? 0 : SECOND);
    return allowed;
}

static inline void bucket_spend(struct bucket *bucket, uint64_t tokens)
{
    bucket->credit -= (__int128)tokens * SECOND;
}

#define BUCKET_RATE_ARG(state, type, help) \
    ARG(state, bucket.rate, "RATE", type, REQUIRED | WRITABLE, NULL, help, .max = INT64_MAX)
#define BUCKET_BURST_ARGS(state, size_keyword)                                         \
    ARG(state, bucket.burst_duration, "BURST_DURATION", arg_duration, KEYWORD, "20ms", \
        "The bucket holds this long's tokens."),                                       \
        ARG(state, bucket.burst_size, size_keyword, arg_unsigned, KEYWORD, NULL, "Or else it holds this many.")
