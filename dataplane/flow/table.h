/* The flow table: one record for each flow, which holds its keys and the state of every function that shares the table.
 *
 * Functions use flow/function.h. This header is for those that manage flows. It knows nothing of packets or clocks:
 * times are milliseconds that the caller supplies, and may wrap.
 *
 * If several threads use a table, each call here needs flow_table_lock(), and state is read or written only under
 * flow_lock(). The table's lock comes first. Packets of known flows take the flow's lock alone. */
#pragma once

#include <rte_pause.h>

#include "flow/index.h"
#include "flow/key.h"
#include "lang/error.h"

enum {
    FLOW_DEFAULT_CAPACITY = 1 << 24,
    FLOW_MOST_CAPACITY = 1 << 27,
    FLOW_MOST_FUNCTIONS = 16,
    FLOW_MOST_KEYS = 4, /* the first packet's, and a reply's for each function that rewrites */
    FLOW_LONGEST_TIMEOUT = 14 * 24 * 3600 * 1000,
};

struct flow {
    uint32_t last_seen;     /* in a free record, the next free one */
    uint16_t present;       /* a bit for each function that has state here */
    uint8_t key_count : 3;  /* 0 in a free record */
    uint8_t away : 1;       /* see flow_lend() */
    uint8_t reply_keys : 4; /* a bit for each key that replies carry */
    bool locked;
    struct flow_words keys[]; /* IPv6 addresses are digests here, and are kept whole beside the records */
};

/* Names a flow and the tuple that a packet of it has at present: record << 3 | key << 1 | reversed. 0 is no flow. */
typedef uint32_t flow_ref;
enum { FLOW_REVERSED = 1, FLOW_VIEW_BITS = 3, FLOW_VIEW = (1 << FLOW_VIEW_BITS) - 1 };

/* What becomes of a function's shared state when several runtimes each run a copy of the function. */
enum flow_sharing {
    FLOW_SHARED_CONSTANT, /* configuration: every copy has all of it, and a restart reads it again */
    FLOW_SHARED_SUMMED,   /* counters: the truth is the sum of the copies, and a crash loses that copy's part */
    FLOW_SHARED_DIVIDED,  /* ports, sequence numbers, tokens: `divide` gives each copy a part that no other has */
};

struct flow_share {
    uint32_t index, count; /* this copy has part `index` of `count` */
    uint32_t incarnation; /* rises whenever the part gets a new holder, which knows nothing of what the last one used */
};

/* What a function keeps for each flow. `shared` is the pointer that it joined the table with. All hooks are optional.
 */
struct flow_class {
    const char *name;
    uint16_t version; /* of the exported bytes */
    uint16_t size;    /* state starts as zeros, and is aligned to 8 bytes */
    bool rewrites;    /* it calls flow_create_translated() */
    bool local;       /* its state is never exported */
    bool fragments;   /* later fragments visit the flow of their first, if that came before them */
    bool errors;      /* ICMP errors visit the flow that they quote, and are not flows of their own */

    /* How long this flow may be idle, if that varies. Never less than the function's `timeout`. */
    uint32_t (*timeout)(const void *shared, const void *state);
    /* The state is about to vanish, because it expired, was removed or moved away. */
    void (*release)(void *shared, void *state, struct flow *flow);

    /* Without these the state is copied as it is, and only an equal version is accepted. State that points elsewhere
     * needs both. `import` gets zeroed state and bytes of any version, and leaves nothing to release if it fails. */
    void (*export)(void *shared, const void *state, const struct flow *flow, GByteArray *bytes);
    bool (*import)(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size, unsigned version);

    enum flow_sharing sharing;
    void (*divide)(void *shared, struct flow_share share);
    /* The runtime, of `count`, that this flow should move to; or -1 to stay. */
    int (*migration_target)(void *shared, const void *state, const struct flow *flow, unsigned count);
};

/* One function's membership of a table. */
struct flow_function {
    const struct flow_class *class;
    void *shared;
    uint32_t timeout; /* the shortest that it uses; 0 if its state lasts for as long as others keep the flow */

    struct flow_table *table;
    uint32_t offset; /* of its state in a record */
    uint32_t bit;    /* in flow->present */
    uint32_t tag;    /* in exported bytes */
    bool follows;    /* an element before it has looked the packets up */
    uint32_t count;  /* flows in which it has state */
};

struct ip6_pair {
    union flow_address source, destination;
};

enum flow_event { FLOW_CREATED, FLOW_STATE_EXPIRED, FLOW_ENDING };

struct flow_table {
    uint8_t *records; /* record 0 stays free */
    uint32_t stride;
    uint32_t top; /* records below it have been used */
    uint32_t shortest_timeout;
    bool threaded;
    uint64_t secret[4];
    struct flow_index index;

    struct flow_function *functions[FLOW_MOST_FUNCTIONS];
    unsigned function_count, key_room, rewriters; /* `rewriters` is a mask of function bits */
    uint32_t capacity, count, first_free, sweep_position, ip6_top;
    uint64_t created, refused, expired;
    bool own_lock, *lock; /* tables that evict each other's flows point at one lock */
    struct ip6_pair *ip6_pairs;
    struct flow_fragment *fragments;

    /* For replication. Called under the table's lock, for imports and removals too. */
    void (*observe)(void *observer, struct flow *flow, enum flow_event event);
    void *observer;
};

/* Make it, let the functions join, then open it. Free it once they have all left. */
struct flow_table *flow_table_new(uint32_t capacity);
bool flow_table_join(struct flow_table *table, struct flow_function *function, GError **error);
bool flow_table_open(struct flow_table *table, GError **error);
/* Releases the function's state in every flow. */
void flow_table_leave(struct flow_function *function);
void flow_table_free(struct flow_table *table);
/* Bytes that the table has touched. */
size_t flow_table_memory(const struct flow_table *table);

/* Exact, and blind to expiry. */
flow_ref flow_find(const struct flow_table *table, const struct flow_key *key);
/* The same, but it first ends whatever has expired in the flow. */
flow_ref flow_find_live(struct flow_table *table, const struct flow_key *key, uint32_t now);
/* The tuple that `ref` names. A flow's first packet had flow_key_of(table, flow_ref_of(table, flow)). */
struct flow_key flow_key_of(const struct flow_table *table, flow_ref ref);
bool flow_has_key(const struct flow_table *table, flow_ref ref, const struct flow_key *key);

/* Adds a flow under keys that flow_find() does not know. Returns 0 if the table is full. */
flow_ref flow_add_keys(struct flow_table *table, const struct flow_key *keys, unsigned count, uint32_t now);
/* Packets that were `from` will now leave as `to`, so replies come as its reverse, which no other flow may have.
 * Returns the ref of such replies, or 0 if the flow has no room for another key. Call it before flow_attach(). */
flow_ref flow_add_reply_key(struct flow_table *table, flow_ref from, const struct flow_key *to);

void *flow_attach(struct flow_function *function, struct flow *flow);
void flow_detach(struct flow_function *function, struct flow *flow);
/* Releases every function's state, and frees the record. It takes the flow's lock itself. */
void flow_remove(struct flow_table *table, struct flow *flow);

/* Ends the state that has been idle too long, and the flow with the last of it. Returns whether the flow lives. */
bool flow_expire(struct flow_table *table, struct flow *flow, uint32_t now);
/* Does so for the next `records` records, round and round. */
void flow_table_sweep(struct flow_table *table, uint32_t records, uint32_t now);

/* The first flow in a record after that of `previous`, which may be NULL or just removed. NULL at the end. */
struct flow *flow_next(const struct flow_table *table, const struct flow *previous);

/* The key as the records and the hash take it. */
struct flow_words flow_words_of(const struct flow_table *table, const struct flow_key *key);

static inline uint32_t flow_hash(const struct flow_table *table, struct flow_words words)
{
    uint64_t mixed = flow_mix(words.addresses ^ table->secret[0], words.rest ^ table->secret[1]);
    return flow_mix(mixed, table->secret[2]);
}

static inline struct flow *flow_at(const struct flow_table *table, flow_ref ref)
{
    return (struct flow *)(table->records + (size_t)(ref >> FLOW_VIEW_BITS) * table->stride);
}

/* From 1 to the capacity, and constant while the flow lives here: an index for arrays beside the table. */
static inline uint32_t flow_number(const struct flow_table *table, const struct flow *flow)
{
    return ((const uint8_t *)flow - table->records) / table->stride;
}

static inline flow_ref flow_ref_of(const struct flow_table *table, const struct flow *flow)
{
    return flow_number(table, flow) << FLOW_VIEW_BITS;
}

static inline unsigned flow_ref_key(flow_ref ref)
{
    return (ref & FLOW_VIEW) >> 1;
}

static inline struct ip6_pair *flow_ip6_pair(const struct flow_table *table, flow_ref ref)
{
    return &table->ip6_pairs[(size_t)(ref >> FLOW_VIEW_BITS) * table->key_room + flow_ref_key(ref)];
}

/* Whether such packets travel against the flow's first. */
static inline bool flow_is_reply(const struct flow *flow, flow_ref ref)
{
    return (flow->reply_keys >> flow_ref_key(ref) ^ ref) & 1;
}

/* NULL if the function has none in this flow. */
static inline void *flow_state(const struct flow_function *function, const struct flow *flow)
{
    return flow->present & function->bit ? (uint8_t *)flow + function->offset : NULL;
}

/* Negative if another thread's clock is a little ahead. */
static inline int32_t flow_idle(const struct flow *flow, uint32_t now)
{
    return (int32_t)(now - flow->last_seen);
}

static inline void flow_spin(bool *lock)
{
    while (__atomic_exchange_n(lock, true, __ATOMIC_ACQUIRE))
        while (__atomic_load_n(lock, __ATOMIC_RELAXED))
            rte_pause();
}

static inline void flow_lock(const struct flow_table *table, struct flow *flow)
{
    if (table->threaded)
        flow_spin(&flow->locked);
}

static inline void flow_unlock(const struct flow_table *table, struct flow *flow)
{
    if (table->threaded)
        __atomic_store_n(&flow->locked, false, __ATOMIC_RELEASE);
}

static inline void flow_table_lock(struct flow_table *table)
{
    if (table->threaded)
        flow_spin(table->lock);
}

static inline void flow_table_unlock(struct flow_table *table)
{
    if (table->threaded)
        __atomic_store_n(table->lock, false, __ATOMIC_RELEASE);
}
