/* ARPQuerier and IP6NDSolicitor. The kernel answers from a cache of each thread's own, and all else is in `slow`. */
#pragma once

#include "elements/arp/neighbors.h"

enum { QUERIER_NO_ADDRESS = NEIGHBOR_REASONS, QUERIER_ANSWER, QUERIER_NOT_ANSWER };
enum { QUERIER_CACHE_BITS = 10 };

struct querier {
    struct neighbors own;
    struct neighbors *table;
    struct element *shared;
    char *address_text;
    struct ip6_address address;
    struct ether_address ether;
    uint32_t broadcast;
    uint64_t refresh;
    bool broadcast_poll;
};

struct querier_cached {
    struct ip6_address key;
    uint64_t good_until;
    uint32_t generation;
    struct ether_address ether;
};

struct querier_local {
    uint64_t queries;
    struct querier_cached cache[1 << QUERIER_CACHE_BITS];
};

INLINE struct ip6_address querier_key(const struct packet *p, bool ip6)
{
    struct ip6_address key = {0};
    if (ip6)
        packet_dst_ip6(p, &key);
    else
        memcpy(&key, &(uint32_t){p->dst_ip}, sizeof p->dst_ip);
    return key;
}

INLINE struct querier_cached *querier_slot(struct querier_local *local, const struct ip6_address *key)
{
    return &local->cache[be32(load32(key->bytes) ^ load32(key->bytes + 12)) * 0x9e3779b1U >> (32 - QUERIER_CACHE_BITS)];
}

INLINE bool querier_wrap(struct packet *p, struct ether_address dst, struct ether_address src, bool ip6)
{
    struct eth_header *eth = packet_prepend(p, sizeof *eth);
    if (eth) {
        *eth = (struct eth_header){dst, src, be16(ip6 ? ETHER_IP6 : ETHER_IP)};
        p->mac = p->data;
    }
    return eth;
}

bool querier_configure(struct element *element, GError **error);
void querier_slow(struct element *element, unsigned port, struct rte_mbuf *mbuf);
bool querier_call_table(struct call *call);
bool querier_read(struct call *call);
enum { QUERIER_ADDRESS, QUERIER_RESPONSES, QUERIER_DROPS, QUERIER_STATS };
