/* How ParaBox knows a packet again when a function returns it.
 *
 * It borrows IPv4's identification or IPv6's flow label, which routers and NATs leave alone, and gives it back at the
 * merge. Fragments need theirs, so they and what is not IP are known by a hash of bytes that a NAT does not change.
 */
#pragma once

#include "engine/packet.h"

struct identity {
    uint32_t id;
    uint16_t displaced;
    bool stamped;
};

/* Stamps the packet with the low bits of `number`, if it can be and `hashes` is false. */
struct identity identity_give(const struct packet *p, uint64_t number, bool hashes);
struct identity identity_read(const struct packet *p, bool hashes);
void identity_remove(const struct packet *p, struct identity identity);
