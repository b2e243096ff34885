/* A flow as bytes: its keys in both directions, and the versioned state of every function in its table.
 *
 * All of these need the table's lock, and take the flow's themselves. Integers are little-endian:
 *
 *     u8 format, u8 key count, u8 reply keys, u8 state count, u32 idle milliseconds
 *     each key:   the last 8 bytes of struct flow_key, then two addresses of 4 or 16 bytes
 *     each state: u32 function tag, u16 version, u32 size, the bytes */
#pragma once

#include "flow/table.h"

enum { FLOW_KEY_TAIL = sizeof(struct flow_key) - offsetof(struct flow_key, source_port) };

/* Returns the end of what it wrote, which is no longer than the struct. */
INLINE uint8_t *flow_key_write(uint8_t *place, const struct flow_key *key)
{
    place = mempcpy(place, (const uint8_t *)(key + 1) - FLOW_KEY_TAIL, FLOW_KEY_TAIL);
    if (key->version == 6)
        return mempcpy(place, key, sizeof *key - FLOW_KEY_TAIL);
    return mempcpy(mempcpy(place, &key->source, 4), &key->destination, 4);
}

/* The same for key number `index` of a flow. */
INLINE uint8_t *flow_key_export(uint8_t *place, const struct flow_table *table, const struct flow *flow, unsigned index)
{
    struct flow_words words = flow->keys[index];
    if (likely((uint8_t)(words.rest >> 40) == 4))
        return mempcpy(mempcpy(place, &words.rest, 8), &words.addresses, 8);
    struct flow_key key = flow_key_of(table, flow_ref_of(table, flow) | index << 1);
    return flow_key_write(place, &key);
}

/* Moves `*next` past the key. Returns false if there is none. */
INLINE bool flow_key_read(const uint8_t **next, const uint8_t *end, struct flow_key *key)
{
    enum { SHORT = FLOW_KEY_TAIL + 8 };
    const uint8_t *bytes = *next;
    if (end - bytes < SHORT)
        return false;
    uint32_t addresses[2];
    memcpy(addresses, bytes + FLOW_KEY_TAIL, sizeof addresses);
    *key = (struct flow_key){.source.halves = {addresses[0]}, .destination.halves = {addresses[1]}};
    memcpy((uint8_t *)(key + 1) - FLOW_KEY_TAIL, bytes, FLOW_KEY_TAIL);
    if (likely(key->version == 4)) {
        *next += SHORT;
    } else if (key->version == 6 && (size_t)(end - bytes) >= sizeof *key) {
        memcpy(key, bytes + FLOW_KEY_TAIL, sizeof *key - FLOW_KEY_TAIL);
        *next += sizeof *key;
    }
    return *next != bytes && !key->zero;
}

/* Appends to `bytes`, and leaves the flow as it is. Equal flows give equal bytes. */
void flow_export(struct flow_table *table, struct flow *flow, uint32_t now, GByteArray *bytes);

/* Makes the flow, or replaces the state of the one that has the same first key, which may be away.
 * If it fails, the table holds nothing of this flow, unless the bytes were refused before any state was read. */
struct flow *flow_import(struct flow_table *table, const uint8_t *bytes, size_t size, uint32_t now, GError **error);

/* The same without a search, for a flow that has the keys in those bytes. It is removed if that fails. */
bool flow_restore(struct flow_table *table, struct flow *flow, const uint8_t *bytes, size_t size, uint32_t now);

/* The size of an IPv4 flow in which every function has state, and none that points elsewhere. */
size_t flow_usual_export(const struct flow_table *table);

/* Gets the memory for that many flows from the kernel now. A page fault costs more than the flows that fill the page.
 */
void flow_table_reserve(struct flow_table *table, uint32_t flows);

/* The flow has moved. Its state is released but its keys stay taken, so that a NAT does not give its port to another.
 * It does not expire, and no function can keep state in it. flow_remove() ends the lease, and flow_import() brings
 * the flow back. A holder that restarts recovers its leases by importing and lending the flows that outlived it. */
void flow_lend(struct flow_table *table, struct flow *flow);

/* Gives every function whose shared state is FLOW_SHARED_DIVIDED its part. */
void flow_table_divide(struct flow_table *table, struct flow_share share);

/* The wish of the first function that has one, or -1. */
int flow_migration_target(struct flow_table *table, struct flow *flow, unsigned runtime_count);
