/* A flow as bytes: its keys in both directions, and the versioned state of every function in its table.
 *
 * All of these need the table's lock, and take the flow's themselves. Integers are little-endian:
 *
 *     u8 format, u8 key count, u8 reply keys, u8 state count, u32 idle milliseconds
 *     each key:   the last 8 bytes of struct flow_key, then two addresses of 4 or 16 bytes
 *     each state: u32 function tag, u16 version, u32 size, the bytes */
#pragma once

#include "flow/table.h"

/* Appends to `bytes`, and leaves the flow as it is. Equal flows give equal bytes. */
void flow_export(struct flow_table *table, struct flow *flow, uint32_t now, GByteArray *bytes);

/* Makes the flow, or replaces the state of the one that has the same first key, which may be away.
 * If it fails, the table holds nothing of this flow, unless the bytes were refused before any state was read. */
struct flow *flow_import(struct flow_table *table, const uint8_t *bytes, size_t size, uint32_t now, GError **error);

/* The flow has moved. Its state is released but its keys stay taken, so that a NAT does not give its port to another.
 * It does not expire, and no function can keep state in it. flow_remove() ends the lease, and flow_import() brings
 * the flow back. A holder that restarts recovers its leases by importing and lending the flows that outlived it. */
void flow_lend(struct flow_table *table, struct flow *flow);

/* Gives every function whose shared state is FLOW_SHARED_DIVIDED its part. */
void flow_table_divide(struct flow_table *table, struct flow_share share);

/* The wish of the first function that has one, or -1. */
int flow_migration_target(struct flow_table *table, struct flow *flow, unsigned runtime_count);
