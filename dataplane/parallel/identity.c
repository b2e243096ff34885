#include "parallel/identity.h"

#include "net/checksum.h"
#include "parallel/anatomy.h"

enum { HASHED_PAYLOAD = 32, TCP_NUMBERS = 8, IP6_LABEL = 2 };

/* The 16 bits that can be borrowed, or NULL. */
static uint8_t *stamp_of(const struct packet *p)
{
    struct ip_header *ip = packet_network(p, sizeof *ip);
    if (!ip)
        return NULL;
    if (*p->network >> 4 == 6)
        return p->network + IP6_LABEL;
    return ip->fragment & ~be16(IP_DONT_FRAGMENT) ? NULL : p->network + offsetof(struct ip_header, id);
}

static uint16_t exchange(const struct packet *p, uint8_t *stamp, uint16_t value)
{
    uint16_t old = load16(stamp);
    memcpy(stamp, &value, sizeof value);
    struct ip_header *ip = (struct ip_header *)p->network;
    if (*p->network >> 4 == 4)
        ip->checksum = checksum_replace(ip->checksum, old, value);
    return old;
}

/* Jenkins's one-at-a-time hash, as in the paper. */
static uint32_t add_bytes(uint32_t hash, struct span span, uint32_t most)
{
    for (uint32_t i = 0; i < MIN(span.length, most); i++) {
        hash += span.bytes[i];
        hash += hash << 10;
        hash ^= hash >> 6;
    }
    return hash;
}

static uint32_t hash_of(const struct packet *p)
{
    struct anatomy anatomy;
    anatomy_parse(&anatomy, p);
    uint32_t hash = add_bytes(anatomy.protocol, anatomy.parts[PART_IP_FRAGMENT], 4);
    if (anatomy.protocol == PROTO_TCP)
        hash = add_bytes(hash, anatomy.parts[PART_TRANSPORT_START], TCP_NUMBERS);
    return add_bytes(hash, anatomy.parts[PART_PAYLOAD], HASHED_PAYLOAD);
}

struct identity identity_read(const struct packet *p, bool hashes)
{
    const uint8_t *stamp = hashes ? NULL : stamp_of(p);
    return (struct identity){.id = stamp ? load16(stamp) : hash_of(p), .stamped = stamp};
}

struct identity identity_give(const struct packet *p, uint64_t number, bool hashes)
{
    uint8_t *stamp = hashes ? NULL : stamp_of(p);
    if (!stamp)
        return (struct identity){.id = hash_of(p)};
    return (struct identity){(uint16_t)number, exchange(p, stamp, number), true};
}

void identity_remove(const struct packet *p, struct identity identity)
{
    uint8_t *stamp = identity.stamped ? stamp_of(p) : NULL;
    if (stamp)
        exchange(p, stamp, identity.displaced);
}
