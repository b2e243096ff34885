/* What members say to each other. Integers are little-endian. A flow is named by its first key. */
#pragma once

#include "actor/channel.h"
#include "flow/transfer.h"

enum actor_message {
    /* Lists of packets. */
    ACTOR_PACKETS = 1, /* switch to runtime, and back */
    ACTOR_TO_HOME,     /* between switches: to the one that the tuple hashes to */
    ACTOR_TO_KEEPER,   /* from there to the one that keeps the flow */
    ACTOR_TO_EXIT,     /* to the one by which it leaves */

    /* The directory. */
    ACTOR_CLAIM,   /* runtime to switch; each: struct actor_claim, keys */
    ACTOR_END,     /* runtime to switch; each: u32 how much of the switch's stream was consumed, key */
    ACTOR_ASK,     /* switch to runtime; each: key. It answers with END if it has no such flow */
    ACTOR_DISOWN,  /* switch to runtime; each: key */
    ACTOR_LEASE,   /* switch to a new runtime; each: u64 stamp, keys that its forerunner gave out */
    ACTOR_SYNCED,  /* those were all */
    ACTOR_RETURN,  /* switch to runtime; each: key of a flow whose lease is over */
    ACTOR_POINT,   /* between switches; each: u64 its claim's stamp, key of a flow that the sender keeps */
    ACTOR_UNPOINT, /* between switches; each: such a key, once the flow has ended */
    ACTOR_MARK,    /* u64, which the runtime sends back */

    /* Migration. Each starts with a struct actor_step. */
    ACTOR_PREPARE, /* 1, source to target */
    ACTOR_READY,
    ACTOR_CANCEL,
    ACTOR_HOLD, /* 2, source to switch; then each flow's key */
    ACTOR_HELD,
    ACTOR_STATE,   /* 3, source to target; then each flow's copy */
    ACTOR_FROZEN,  /* source to switch, after the flows' last output */
    ACTOR_TAKEN,   /* target to switch */
    ACTOR_VERDICT, /* switch to both */

    /* Replication. */
    ACTOR_COPIES,  /* in the log; each: struct actor_copy, and the exported flow */
    ACTOR_FORGET,  /* in the log: all copies so far */
    ACTOR_REPLICA, /* runtime to switch: struct actor_name */
    ACTOR_RECOVER, /* heir to switch: struct actor_recovery */
    ACTOR_GRANT,   /* switch to heir; each: u8 the dead runtime, keys */
    ACTOR_GRANTED, /* struct actor_name: those were all */
};

enum actor_outcome { ACTOR_YES, ACTOR_BUSY, ACTOR_FULL, ACTOR_UNREADABLE, ACTOR_TIMED_OUT, ACTOR_PEER_LEFT };

struct actor_name {
    uint64_t slot, incarnation;
};

struct actor_recovery {
    struct actor_name dead;
    uint64_t epoch; /* in which the heir has fenced it */
};

enum { ACTOR_MOST_BATCH = 4096 };

struct actor_step {
    uint64_t id;
    uint32_t outcome, flows;
    struct actor_name other; /* the switch in PREPARE, and the target in HOLD */
};

INLINE bool actor_take_step(struct byte_reader *body, struct actor_step *step)
{
    return bytes_take(body, step, sizeof *step) && step->outcome <= ACTOR_PEER_LEFT && step->flows <= ACTOR_MOST_BATCH;
}

/* A port's next flow may be another switch's, and news of the two can cross. A stamp is the runtime's slot in the low
 * byte, under a number that rises with each claim and each restart. */
struct __attribute__((packed)) actor_claim {
    uint64_t stamp;
    uint8_t leases;
};

INLINE bool actor_stamp_is_older(uint64_t stamp, uint64_t other)
{
    return other && (uint8_t)stamp == (uint8_t)other && (int64_t)(stamp - other) < 0;
}

struct actor_copy {
    uint32_t number; /* the sender's record */
    uint32_t size;   /* 0 if the flow has ended */
    uint32_t keeper; /* its switch; or 0 if the bytes replace only the end of the last copy */
};

INLINE bool actor_take_copy(struct byte_reader *list, struct actor_copy *copy, struct byte_reader *exported)
{
    if (!bytes_take(list, copy, sizeof *copy) || !(exported->next = bytes_skip(list, copy->size)))
        return false;
    exported->end = list->next;
    return true;
}

/* Header places count from 1, and 0 is unmarked. */
struct actor_packet_header {
    uint16_t length, network, transport;
    uint8_t port;
    uint8_t marks_mac; /* not a bool, since any byte may come */
};

struct actor_packet {
    const uint8_t *data;
    struct actor_packet_header header;
    flow_ref flow; /* after the chain */
};

INLINE const uint8_t *actor_packet_ip(const struct actor_packet *packet, ptrdiff_t *available)
{
    *available = packet->header.network ? packet->header.length - (packet->header.network - 1) : 0;
    return packet->header.network ? packet->data + packet->header.network - 1 : NULL;
}

INLINE size_t actor_packet_size(const struct actor_packet *packet)
{
    return sizeof packet->header + packet->header.length;
}

/* Most packets and states are small, and a call to memcpy would cost more than their bytes. */
INLINE void actor_copy_bytes(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size - 32 <= 32) {
        memcpy(to, from, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else if (size - 8 <= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else {
        memcpy(to, from, size);
    }
}

INLINE void actor_put_packet(uint8_t *place, const struct actor_packet *packet)
{
    memcpy(place, &packet->header, sizeof packet->header);
    actor_copy_bytes(place + sizeof packet->header, packet->data, packet->header.length);
}

INLINE void actor_send_packet(struct channel *channel, unsigned type, const struct actor_packet *packet)
{
    actor_put_packet(lane_list(channel, type, actor_packet_size(packet)), packet);
}

/* Up to BATCH_MAX. They point into the reader's bytes. */
unsigned actor_take_packets(struct byte_reader *reader, struct actor_packet *packets);

/* Keys have the form that flow_export() gives them. "Keys" are a u8 count and then each one. */
enum { ACTOR_KEY_BYTES = sizeof(struct flow_key), ACTOR_KEYS_BYTES = 1 + FLOW_MOST_KEYS * ACTOR_KEY_BYTES };

struct actor_keys {
    unsigned count;
    struct flow_key each[FLOW_MOST_KEYS];
};

INLINE bool actor_take_key(struct byte_reader *reader, struct flow_key *key)
{
    return flow_key_read(&reader->next, reader->end, key);
}

bool actor_take_keys(struct byte_reader *reader, struct actor_keys *keys);
/* Those of an exported flow, and where they lie in it. */
bool actor_exported_keys(struct byte_reader exported, struct actor_keys *keys, struct byte_reader *bytes);

/* The bytes of an exported flow from its first key on, and how many keys it claims. They are not checked. */
INLINE struct byte_reader actor_skip_to_keys(struct byte_reader exported, unsigned *count)
{
    enum { HEADER = 8, KEY_COUNT = 1 };
    const uint8_t *header = bytes_skip(&exported, HEADER);
    *count = header ? header[KEY_COUNT] : 0;
    return exported;
}

/* Adds a record to a list: `size` bytes of `front`, and then the key or keys. */
void actor_send_key(struct channel *channel, unsigned type, const void *front, size_t size, const struct flow_key *key);
void actor_send_keys(struct channel *channel, unsigned type, const void *front, size_t size,
                     const struct flow_table *table, const struct flow *flow);

INLINE struct flow_key actor_first_key(const struct flow_table *table, const struct flow *flow)
{
    return flow_key_of(table, flow_ref_of(table, flow));
}

INLINE struct flow *actor_flow_numbered(const struct flow_table *table, uint32_t number)
{
    return flow_at(table, number << FLOW_VIEW_BITS);
}

INLINE struct flow *actor_find(const struct flow_table *table, const struct flow_key *key)
{
    flow_ref ref = flow_find(table, key);
    return ref ? flow_at(table, ref) : NULL;
}

/* The table's hash of the next key, or false if there is none. */
INLINE bool actor_take_hash(const struct flow_table *table, struct byte_reader *reader, uint32_t *hash)
{
    struct flow_key key;
    if (!actor_take_key(reader, &key))
        return false;
    struct flow_words words = {key.source.ip | (uint64_t)key.destination.ip << 32};
    memcpy(&words.rest, (const uint8_t *)(&key + 1) - FLOW_KEY_TAIL, sizeof words.rest);
    if (unlikely(key.version == 6)) {
        struct flow_key whole = key; /* so that `key` can stay in registers */
        words = flow_words_of(table, &whole);
    }
    *hash = flow_hash(table, words);
    return true;
}

/* Work on a list of flows first passes over it, so that their cache misses overlap. The first keys' records are fetched
 * last, by which time the buckets that name them have come. */
struct actor_forecast {
    const struct flow_table *table;
    unsigned count;
    uint32_t hashes[BATCH_MAX];
};

/* An initializer would clear the hashes too. */
INLINE void actor_forecast_begin(struct actor_forecast *forecast, const struct flow_table *table)
{
    forecast->table = table;
    forecast->count = 0;
}

/* Passes `count` keys. Returns false if there are fewer. */
bool actor_foresee(struct actor_forecast *forecast, struct byte_reader *keys, unsigned count);
void actor_fetch_foreseen(struct actor_forecast *forecast);
/* Both, for a list whose records have `front` bytes and then a key, or keys if they are `counted`. */
void actor_prefetch_list(const struct flow_table *table, struct byte_reader list, size_t front, bool counted);

INLINE void actor_prefetch_record(const struct flow_table *table, const struct flow *flow)
{
    __builtin_prefetch(flow, 1);
    __builtin_prefetch((const uint8_t *)flow + MIN(table->stride - 1, CACHE_LINE), 1);
    __builtin_prefetch((const uint8_t *)flow + table->stride - 1, 1);
}
