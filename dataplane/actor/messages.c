#include "actor/messages.h"

enum { KEY_TAIL = offsetof(struct flow_key, source_port), TAIL_BYTES = sizeof(struct flow_key) - KEY_TAIL };
enum { EXPORT_HEADER = 8, EXPORT_KEY_COUNT = 1 };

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

uint8_t *actor_put_key(uint8_t *place, const struct flow_key *key)
{
    place = mempcpy(place, (const uint8_t *)key + KEY_TAIL, TAIL_BYTES);
    if (key->version == 6)
        return mempcpy(place, key, KEY_TAIL);
    return mempcpy(mempcpy(place, &key->source, 4), &key->destination, 4);
}

uint8_t *actor_put_keys(uint8_t *place, const struct flow_table *table, const struct flow *flow)
{
    flow_ref ref = flow_ref_of(table, flow);
    *place++ = flow->key_count;
    for (unsigned i = 0; i < flow->key_count; i++) {
        struct flow_key key = flow_key_of(table, ref | i << 1);
        place = actor_put_key(place, &key);
    }
    return place;
}

bool actor_take_key(struct byte_reader *reader, struct flow_key *key)
{
    memset(key, 0, sizeof *key);
    if (!bytes_take(reader, (uint8_t *)key + KEY_TAIL, TAIL_BYTES))
        return false;
    if (key->version == 6)
        return bytes_take(reader, key, KEY_TAIL);
    return bytes_take(reader, &key->source, 4) && bytes_take(reader, &key->destination, 4);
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
    const uint8_t *header = bytes_skip(&exported, EXPORT_HEADER), *first = exported.next;
    bool valid = header && take_counted(&exported, header[EXPORT_KEY_COUNT], keys);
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
    send_record(channel, type, front, size, bytes, actor_put_key(bytes, key));
}

void actor_send_keys(struct channel *channel, unsigned type, const void *front, size_t size,
                     const struct flow_table *table, const struct flow *flow)
{
    uint8_t bytes[ACTOR_KEYS_BYTES];
    send_record(channel, type, front, size, bytes, actor_put_keys(bytes, table, flow));
}
