/* A set of weighted back ends, and the table that spreads flows' hashes over them. */
#pragma once

#include "engine/element.h"
#include "flow/key.h"

enum { POOL_SLOTS = 1 << 16, POOL_MOST_BACK_ENDS = 4096 };

enum pool_method { POOL_CONSISTENT, POOL_ECMP };

struct back_end {
    struct flow_key target; /* the destination and its port, which may be 0; version 0 leaves packets unchanged */
    uint32_t id;            /* from the target and output alone, so every host has the same */
    uint32_t weight;
    uint16_t output;
};

struct pool {
    enum pool_method method;
    GPtrArray *back_ends;
    const struct back_end *slots[POOL_SLOTS];
    float costs[POOL_SLOTS]; /* for POOL_CONSISTENT: what each slot's holder bid */
};

/* "[ADDRESS[:PORT]] [output N] [weight W]", with brackets around an IPv6 address that has a port. */
bool back_end_parse(const char *text, struct scope scope, struct back_end *back_end, GError **error);
void back_end_format(const struct back_end *back_end, GString *out);
/* Sets the key's version, destination and destination port. */
bool endpoint_parse(const char *text, struct scope scope, struct flow_key *key, GError **error);

struct pool *pool_of_back_ends(enum pool_method method);
void pool_release(struct pool *pool);
struct back_end *pool_find(const struct pool *pool, uint32_t id);
/* Copies it. Its id must be new. */
void pool_add(struct pool *pool, const struct back_end *back_end);
void pool_remove(struct pool *pool, struct back_end *back_end);

/* NULL if the pool is empty. */
INLINE const struct back_end *pool_choose(const struct pool *pool, uint64_t hash)
{
    return pool->slots[hash % POOL_SLOTS];
}
