#include "flow/index.h"

enum { FIRST_SIZE = 1024 };

/* Two buckets for five entries. A bucket that has yet to split holds twice its share, and should still rarely overflow.
 */
static uint64_t buckets_for(uint64_t entries)
{
    return entries * 2 / 5;
}

bool flow_index_init(struct flow_index *index, uint64_t most_entries)
{
    /* A guess may pair an old size with a new mask, which reaches up to twice as far. */
    *index = (struct flow_index){
        .size = FIRST_SIZE,
        .mask = FIRST_SIZE - 1,
        .bucket_bytes = 2 * (buckets_for(most_entries) + FIRST_SIZE) * sizeof(struct index_bucket),
        .overflow_bytes = (most_entries / INDEX_WAYS + 4) * sizeof(struct index_bucket),
    };
    index->buckets = table_new(index->bucket_bytes);
    index->overflow = table_new(index->overflow_bytes);
    return index->buckets && index->overflow;
}

void flow_index_destroy(struct flow_index *index)
{
    if (index->buckets)
        table_free(index->buckets, index->bucket_bytes);
    if (index->overflow)
        table_free(index->overflow, index->overflow_bytes);
}

static uint32_t take_overflow(struct flow_index *index)
{
    uint32_t number = index->overflow_free;
    if (!number)
        return ++index->overflow_used;
    index->overflow_free = index->overflow[number].next;
    index->overflow[number].next = 0;
    return number;
}

static void free_overflow(struct flow_index *index, uint32_t number)
{
    index->overflow[number] = (struct index_bucket){.next = index->overflow_free};
    index->overflow_free = number;
}

static void append(struct flow_index *index, uint32_t hash, uint32_t value)
{
    struct index_bucket *bucket = flow_index_bucket(index, hash);
    while (bucket->used == INDEX_WAYS) {
        if (!bucket->next)
            bucket->next = take_overflow(index);
        bucket = &index->overflow[bucket->next];
    }
    bucket->hashes[bucket->used] = hash;
    bucket->values[bucket->used++] = value;
}

static void split(struct flow_index *index)
{
    if (index->size > index->mask)
        index->mask = 2 * index->mask + 1;
    struct index_bucket *parent = &index->buckets[index->size & index->mask >> 1];
    struct index_bucket *child = &index->buckets[index->size++];
    struct index_bucket moving = *parent;
    *parent = (struct index_bucket){0};
    __builtin_prefetch(parent + 8, 1);
    __builtin_prefetch(child + 8, 1);
    __builtin_prefetch(&index->overflow[parent[4].next]);

    /* Every way, and without a branch, since their number and their sides are toss-ups. Empty ones write zeros. */
    uint32_t top_bit = index->mask / 2 + 1, staying = 0, leaving = 0;
    for (unsigned way = 0; way < INDEX_WAYS; way++) {
        uint32_t hash = moving.hashes[way], value = moving.values[way], leaves = -(uint32_t)!!(hash & top_bit);
        parent->hashes[staying] = hash & ~leaves;
        parent->values[staying] = value & ~leaves;
        child->hashes[leaving] = hash & leaves;
        child->values[leaving] = value & leaves;
        staying += !leaves;
        leaving += !!leaves;
    }
    parent->used = moving.used - leaving;
    child->used = leaving;
    for (uint32_t next; (next = moving.next);) {
        moving = index->overflow[next];
        free_overflow(index, next);
        for (unsigned way = 0; way < moving.used; way++)
            append(index, moving.hashes[way], moving.values[way]);
    }
}

void flow_index_add(struct flow_index *index, uint32_t hash, uint32_t value)
{
    if (buckets_for(++index->entries) > index->size)
        split(index);
    append(index, hash, value);
}

void flow_index_remove(struct flow_index *index, uint32_t hash, uint32_t value)
{
    struct index_bucket *last = flow_index_bucket(index, hash), *before_last = NULL, *holder = NULL;
    unsigned hole = 0;
    for (;; before_last = last, last = flow_index_next(index, last)) {
        for (unsigned matches = index_bucket_matches(last, hash); matches; matches &= matches - 1) {
            if (last->values[__builtin_ctz(matches)] == value) {
                holder = last;
                hole = __builtin_ctz(matches);
            }
        }
        if (!last->next)
            break;
    }
    if (!holder)
        return;

    unsigned end = --last->used;
    holder->hashes[hole] = last->hashes[end];
    holder->values[hole] = last->values[end];
    last->hashes[end] = last->values[end] = 0;
    index->entries--;
    if (end == 0 && before_last) {
        free_overflow(index, before_last->next);
        before_last->next = 0;
    }
}
