#include "splitbox/records.h"

#include "engine/element.h"

/* More than a record holds. */
enum { CLOSED = INT32_MAX };

static size_t room_words(const struct records *records)
{
    return RTE_ALIGN_CEIL(MAX(records->tokens, 1), CACHE_LINE / sizeof(uint64_t));
}

bool records_init(struct records *records, size_t count, unsigned tokens, bool shared)
{
    *records = (struct records){.count = count, .tokens = tokens, .shared = shared};
    if (!(records->rooms = table_new(count * room_words(records) * sizeof(uint64_t))))
        return false;
    records->ring = g_aligned_alloc0(count, sizeof *records->ring, CACHE_LINE);
    records->spare = g_new(uint64_t *, count);
    while (count--)
        records->spare[records->spare_count++] = records->rooms + count * room_words(records);
    return true;
}

void records_clear(struct records *records)
{
    if (records->rooms)
        table_free(records->rooms, records->count * room_words(records) * sizeof(uint64_t));
    g_aligned_free(records->ring);
    g_free(records->spare);
}

struct record *record_claim(const struct records *records, struct token_run run, unsigned count)
{
    struct record *record = record_for(records, run.number);
    if (record->epoch != run.epoch || record->number < run.number) {
        record->epoch = run.epoch;
        record->number = run.number;
        record->filled = record->uses = 0;
    }
    if (unlikely(record->number != run.number || record->filled + count > records->tokens))
        return NULL;
    record->filled += count;
    return record;
}

/* Gives a record room, or takes its room back. There is one for each record, so they cannot run out. */
static void exchange_room(struct records *records, struct record *record)
{
    if (records->shared)
        rte_spinlock_lock(&records->lock);
    if (record->tokens)
        records->spare[records->spare_count++] = g_steal_pointer(&record->tokens);
    else
        record->tokens = records->spare[--records->spare_count];
    if (records->shared)
        rte_spinlock_unlock(&records->lock);
}

void record_store(struct records *records, struct record *record, unsigned offset, const void *tokens, unsigned count)
{
    if (!record->tokens)
        exchange_room(records, record);
    memcpy(record->tokens + offset, tokens, count * sizeof *record->tokens);
}

void record_close(struct records *records, struct record *record)
{
    record->filled = CLOSED;
    if (record->tokens)
        exchange_room(records, record);
}
