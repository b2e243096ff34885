/* A processor's ring of records, each of which is one packet's tokens or one key's table. A record has room for its
 * tokens only while it needs them, and the room that was freed last is used first. So the few that are in flight stay
 * in the cache, however wide the window is. */
#pragma once

#include <rte_spinlock.h>

#include "engine/base.h"
#include "splitbox/wire.h"

/* No token arrives twice, so counting them tells when all are there. */
struct record {
    alignas(CACHE_LINE) uint64_t epoch, number;
    uint32_t filled;
    uint32_t uses;       /* a table's packets that have been judged */
    rte_spinlock_t lock; /* a table's guards the records of its packets too */
    uint64_t *tokens;
};

struct records {
    struct record *ring;
    size_t count;
    unsigned tokens; /* in a record */
    uint64_t *rooms;

    alignas(CACHE_LINE) rte_spinlock_t lock;
    bool shared; /* by several threads */
    uint64_t **spare;
    size_t spare_count;
};

bool records_init(struct records *records, size_t count, unsigned tokens, bool shared);
void records_clear(struct records *records);

INLINE struct record *record_for(const struct records *records, uint64_t number)
{
    return &records->ring[number & (records->count - 1)];
}

/* NULL unless all its tokens are there. */
INLINE struct record *whole_record(const struct records *records, uint64_t epoch, uint64_t number)
{
    struct record *record = record_for(records, number);
    return record->epoch == epoch && record->number == number && record->filled == records->tokens ? record : NULL;
}

/* Counts the tokens in. NULL if a later packet has taken the record, or if it has had all its tokens. */
struct record *record_claim(const struct records *records, struct token_run run, unsigned count);
void record_store(struct records *records, struct record *record, unsigned offset, const void *tokens, unsigned count);
/* The record gives up its tokens, and takes no more. */
void record_close(struct records *records, struct record *record);
