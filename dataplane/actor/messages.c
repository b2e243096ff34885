#include "actor/messages.h"

unsigned actor_take_packets(struct byte_reader *reader, struct actor_packet *packets)
{
    struct byte_reader rest = *reader;
    unsigned count = 0;
    for (struct actor_packet_header header; count < BATCH_MAX && bytes_take(&rest, &header, sizeof header);) {
        const uint8_t *data = bytes_skip(&rest, header.length);
        if (likely(data && MAX(header.network, header.transport) <= header.length + 1))
            packets[count++] = (struct actor_packet){data, header};
    }
    *reader = rest;
    return count;
}

static bool take_counted(struct byte_reader *reader, unsigned count, struct actor_keys *keys)
{
    keys->count = count;
    bool valid = count >= 2 && count <= FLOW_MOST_KEYS;
    for (unsigned i = 0; valid && i < count; i++)
        valid = actor_take_key(reader, &keys->each[i]);
    return valid;
}

bool actor_take_keys(struct byte_reader *reader, struct actor_keys *keys)
{
    uint8_t count;
    return bytes_take(reader, &count, sizeof count) && take_counted(reader, count, keys);
}

bool actor_exported_keys(struct byte_reader exported, struct actor_keys *keys, struct byte_reader *bytes)
{
    unsigned count;
    exported = actor_skip_to_keys(exported, &count);
    const uint8_t *first = exported.next;
    bool valid = take_counted(&exported, count, keys);
    if (bytes)
        *bytes = (struct byte_reader){first, exported.next};
    return valid;
}

static void send_record(struct channel *channel, unsigned type, const void *front, size_t size, const uint8_t *keys,
                        const uint8_t *end)
{
    uint8_t *place = lane_list(channel, type, size + (end - keys));
    memcpy(size ? mempcpy(place, front, size) : place, keys, end - keys);
}

void actor_send_key(struct channel *channel, unsigned type, const void *front, size_t size, const struct flow_key *key)
{
    uint8_t bytes[ACTOR_KEY_BYTES];
    send_record(channel, type, front, size, bytes, flow_key_write(bytes, key));
}

void actor_send_keys(struct channel *channel, unsigned type, const void *front, size_t size,
                     const struct flow_table *table, const struct flow *flow)
{
    uint8_t bytes[ACTOR_KEYS_BYTES], *end = bytes;
    *end++ = flow->key_count;
    for (unsigned i = 0; i < flow->key_count; i++)
        end = flow_key_export(end, table, flow, i);
    send_record(channel, type, front, size, bytes, end);
}

bool actor_foresee(struct actor_forecast *forecast, struct byte_reader *keys, unsigned count)
{
    if (forecast->count == G_N_ELEMENTS(forecast->hashes))
        actor_fetch_foreseen(forecast);
    for (unsigned i = 0; i < count; i++) {
        uint32_t hash;
        if (!actor_take_hash(forecast->table, keys, &hash))
            return false;
        __builtin_prefetch(flow_index_bucket(&forecast->table->index, hash), 1);
        if (!i)
            forecast->hashes[forecast->count++] = hash;
    }
    return true;
}

void actor_fetch_foreseen(struct actor_forecast *forecast)
{
    const struct flow_table *table = forecast->table;
    for (unsigned i = 0; i < forecast->count; i++) {
        uint32_t hash = forecast->hashes[i];
        flow_ref ref = flow_index_guess(&table->index, flow_index_bucket(&table->index, hash), hash);
        actor_prefetch_record(table, flow_at(table, ref));
    }
    forecast->count = 0;
}

void actor_prefetch_list(const struct flow_table *table, struct byte_reader list, size_t front, bool counted)
{
    struct actor_forecast forecast;
    actor_forecast_begin(&forecast, table);
    for (uint8_t count = 1; bytes_skip(&list, front) && (!counted || bytes_take(&list, &count, sizeof count));)
        if (!actor_foresee(&forecast, &list, count))
            break;
    actor_fetch_foreseen(&forecast);
}
