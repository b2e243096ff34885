#include "flow/transfer.h"

#include <stddef.h>

enum { FORMAT = 1, KEY_TAIL = offsetof(struct flow_key, source_port) };

struct flow_header {
    uint8_t format, key_count, reply_keys, state_count;
    uint32_t idle;
};

struct __attribute__((packed)) state_header {
    uint32_t tag;
    uint16_t version;
    uint32_t size;
};

static size_t address_size(const struct flow_key *key)
{
    return key->version == 6 ? 16 : 4;
}

static uint8_t *put(uint8_t *out, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(out, bytes, size) + size;
}

static uint8_t *put_key(uint8_t *out, const struct flow_key *key)
{
    out = put(out, (const uint8_t *)key + KEY_TAIL, sizeof *key - KEY_TAIL);
    if (key->version == 6)
        return put(put(out, &key->source, 16), &key->destination, 16);
    return put(put(out, &key->source, 4), &key->destination, 4);
}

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
        put(bytes->data + start + sizeof header, flow_state(function, flow), class->size);
    }
    put(bytes->data + start, &header, sizeof header);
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
    uint8_t *end = put(front, &header, sizeof header);
    flow_ref ref = flow_ref_of(table, flow);
    for (unsigned i = 0; i < flow->key_count; i++) {
        struct flow_key key = flow_key_of(table, ref | i << 1);
        end = put_key(end, &key);
    }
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

static bool take_key(struct reader *reader, struct flow_key *key)
{
    memset(key, 0, sizeof *key);
    return take(reader, (uint8_t *)key + KEY_TAIL, sizeof *key - KEY_TAIL) &&
           (key->version == 4 || key->version == 6) && key->zero == 0 &&
           take(reader, &key->source, address_size(key)) && take(reader, &key->destination, address_size(key));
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
    for (unsigned i = 0; i < table->function_count; i++)
        if (!table->functions[i]->class->local)
            flow_detach(table->functions[i], flow);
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

struct flow *flow_import(struct flow_table *table, const uint8_t *bytes, size_t size, uint32_t now, GError **error)
{
    struct reader reader = {bytes, bytes + size};
    struct flow_header header;
    struct flow_key keys[FLOW_MOST_KEYS];
    bool valid = take(&reader, &header, sizeof header) && header.format == FORMAT && header.key_count >= 2 &&
                 header.key_count <= table->key_room;
    for (unsigned i = 0; valid && i < header.key_count; i++)
        valid = take_key(&reader, &keys[i]) && keys[i].version == keys[0].version;
    if (!valid) {
        fail(error, "these bytes are not a flow of this chain");
        return NULL;
    }
    struct flow *flow = record_for(table, keys, header.key_count, now, error);
    if (!flow)
        return NULL;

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
    return valid ? flow : NULL;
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
