#include "flow/transfer.h"

#include <sys/mman.h>

enum { FORMAT = 1 };

struct flow_header {
    uint8_t format, key_count, reply_keys, state_count;
    uint32_t idle;
};

struct __attribute__((packed)) state_header {
    uint32_t tag;
    uint16_t version;
    uint32_t size;
};

static void export_state(const struct flow_function *function, const struct flow *flow, GByteArray *bytes)
{
    const struct flow_class *class = function->class;
    struct state_header header = {function->tag, class->version, class->size};
    size_t start = bytes->len;
    g_byte_array_set_size(bytes, start + sizeof header + (class->export ? 0 : class->size));
    if (class->export) {
        class->export(function->shared, flow_state(function, flow), flow, bytes);
        header.size = bytes->len - start - sizeof header;
    } else {
        memcpy(bytes->data + start + sizeof header, flow_state(function, flow), class->size);
    }
    memcpy(bytes->data + start, &header, sizeof header);
}

void flow_export(struct flow_table *table, struct flow *flow, uint32_t now, GByteArray *bytes)
{
    flow_lock(table, flow);
    unsigned exported = 0;
    for (unsigned i = 0; i < table->function_count; i++)
        exported |= table->functions[i]->class->local ? 0 : flow->present & table->functions[i]->bit;
    struct flow_header header = {FORMAT, flow->key_count, flow->reply_keys, __builtin_popcount(exported),
                                 MAX(flow_idle(flow, now), 0)};

    uint8_t front[sizeof header + FLOW_MOST_KEYS * sizeof(struct flow_key)];
    uint8_t *end = mempcpy(front, &header, sizeof header);
    for (unsigned i = 0; i < flow->key_count; i++)
        end = flow_key_export(end, table, flow, i);
    g_byte_array_append(bytes, front, end - front);
    for (; exported; exported &= exported - 1)
        export_state(table->functions[__builtin_ctz(exported)], flow, bytes);
    flow_unlock(table, flow);
}

struct reader {
    const uint8_t *next, *end;
};

static bool take(struct reader *reader, void *bytes, size_t size)
{
    if ((size_t)(reader->end - reader->next) < size)
        return false;
    memcpy(bytes, reader->next, size);
    reader->next += size;
    return true;
}

static struct flow_function *function_with_tag(const struct flow_table *table, uint32_t tag)
{
    for (unsigned i = 0; i < table->function_count; i++)
        if (table->functions[i]->tag == tag && !table->functions[i]->class->local)
            return table->functions[i];
    return NULL;
}

static bool import_state(struct flow_table *table, struct flow *flow, struct reader *reader, GError **error)
{
    struct state_header header;
    if (!take(reader, &header, sizeof header) || header.size > (size_t)(reader->end - reader->next))
        return fail(error, "the flow's state is cut short");
    const uint8_t *bytes = reader->next;
    reader->next += header.size;
    struct flow_function *function = function_with_tag(table, header.tag);
    if (!function || flow_state(function, flow))
        return fail(error, "the flow has state of a function that this chain lacks");

    const struct flow_class *class = function->class;
    void *state = memset((uint8_t *)flow + function->offset, 0, class->size);
    if (class->import ? !class->import(function->shared, state, flow, bytes, header.size, header.version)
                      : header.version != class->version || header.size != class->size)
        return fail(error, "%s (state version %u) cannot read this state of version %u", class->name, class->version,
                    header.version);
    if (!class->import)
        memcpy(state, bytes, class->size);
    flow->present |= function->bit;
    function->count++;
    return true;
}

static void detach_exported(struct flow_table *table, struct flow *flow)
{
    for (unsigned rest = flow->present; rest; rest &= rest - 1)
        if (!table->functions[__builtin_ctz(rest)]->class->local)
            flow_detach(table->functions[__builtin_ctz(rest)], flow);
}

/* Returns the record that has exactly these keys. */
static struct flow *record_for(struct flow_table *table, const struct flow_key *keys, unsigned count, uint32_t now,
                               GError **error)
{
    flow_ref same = flow_find(table, &keys[0]) & ~FLOW_VIEW;
    bool unchanged = same && flow_at(table, same)->key_count == count;
    for (unsigned i = 0; unchanged && i < count; i++)
        unchanged = flow_has_key(table, same | i << 1, &keys[i]);
    if (unchanged)
        return flow_at(table, same);

    for (unsigned i = 1; i < count; i++) {
        flow_ref holder = flow_find_live(table, &keys[i], now) & ~FLOW_VIEW;
        if (holder && holder != same) {
            fail(error, "another flow has this flow's reply key");
            return NULL;
        }
    }
    if (same && flow_at(table, same)->key_count)
        flow_remove(table, flow_at(table, same));
    flow_ref ref = flow_add_keys(table, keys, count, now);
    if (!ref)
        fail(error, "the flow table is full");
    return ref ? flow_at(table, ref) : NULL;
}

static bool take_front(const struct flow_table *table, struct reader *reader, struct flow_header *header,
                       struct flow_key *keys)
{
    bool valid = take(reader, header, sizeof *header) && header->format == FORMAT && header->key_count >= 2 &&
                 header->key_count <= table->key_room;
    for (unsigned i = 0; valid && i < header->key_count; i++)
        valid = flow_key_read(&reader->next, reader->end, &keys[i]) && keys[i].version == keys[0].version;
    return valid;
}

static bool take_states(struct flow_table *table, struct flow *flow, struct flow_header header, struct reader reader,
                        uint32_t now, GError **error)
{
    bool valid = true;
    flow_lock(table, flow);
    detach_exported(table, flow);
    flow->away = false;
    flow->reply_keys = header.reply_keys;
    flow->last_seen = now - MIN(header.idle, FLOW_LONGEST_TIMEOUT);
    for (unsigned i = 0; valid && i < header.state_count; i++)
        valid = import_state(table, flow, &reader, error);
    if (valid && reader.next != reader.end)
        valid = fail(error, "there are bytes after the flow's state");
    flow_unlock(table, flow);
    if (!valid)
        flow_remove(table, flow);
    return valid;
}

struct flow *flow_import(struct flow_table *table, const uint8_t *bytes, size_t size, uint32_t now, GError **error)
{
    struct reader reader = {bytes, bytes + size};
    struct flow_header header;
    struct flow_key keys[FLOW_MOST_KEYS];
    if (!take_front(table, &reader, &header, keys)) {
        fail(error, "these bytes are not a flow of this chain");
        return NULL;
    }
    struct flow *flow = record_for(table, keys, header.key_count, now, error);
    return flow && take_states(table, flow, header, reader, now, error) ? flow : NULL;
}

bool flow_restore(struct flow_table *table, struct flow *flow, const uint8_t *bytes, size_t size, uint32_t now)
{
    struct reader reader = {bytes, bytes + size};
    struct flow_header header;
    struct flow_key keys[FLOW_MOST_KEYS];
    if (take_front(table, &reader, &header, keys))
        return take_states(table, flow, header, reader, now, NULL);
    flow_remove(table, flow);
    return false;
}

size_t flow_usual_export(const struct flow_table *table)
{
    size_t size = sizeof(struct flow_header) + table->key_room * sizeof(struct flow_words);
    for (unsigned i = 0; i < table->function_count; i++)
        size += table->functions[i]->class->local ? 0 : sizeof(struct state_header) + table->functions[i]->class->size;
    return size;
}

void flow_table_reserve(struct flow_table *table, uint32_t flows)
{
    /* The index has addresses for twice the buckets that it fills, and for overflow as if all hashes were equal. */
    enum { SPARE_BUCKETS = 2, SPARE_OVERFLOW = 8 };
    flows = MIN(flows, table->capacity);
    double share = (double)flows / table->capacity;
    madvise(table->records, (size_t)flows * table->stride, MADV_POPULATE_WRITE);
    madvise(table->index.buckets, share * (double)table->index.bucket_bytes / SPARE_BUCKETS, MADV_POPULATE_WRITE);
    madvise(table->index.overflow, share * (double)table->index.overflow_bytes / SPARE_OVERFLOW, MADV_POPULATE_WRITE);
}

void flow_lend(struct flow_table *table, struct flow *flow)
{
    flow_lock(table, flow);
    detach_exported(table, flow);
    flow->away = true;
    flow_unlock(table, flow);
}

void flow_table_divide(struct flow_table *table, struct flow_share share)
{
    for (unsigned i = 0; i < table->function_count; i++)
        if (table->functions[i]->class->sharing == FLOW_SHARED_DIVIDED)
            table->functions[i]->class->divide(table->functions[i]->shared, share);
}

int flow_migration_target(struct flow_table *table, struct flow *flow, unsigned runtime_count)
{
    int target = -1;
    flow_lock(table, flow);
    for (unsigned i = 0; target < 0 && i < table->function_count; i++) {
        const struct flow_function *function = table->functions[i];
        const void *state = flow_state(function, flow);
        if (state && function->class->migration_target)
            target = function->class->migration_target(function->shared, state, flow, runtime_count);
    }
    flow_unlock(table, flow);
    return target;
}
