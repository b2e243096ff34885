#include "balance/pool.h"

#include <math.h>

struct pool *pool_of_back_ends(enum pool_method method)
{
    struct pool *pool = g_new0(struct pool, 1);
    pool->method = method;
    pool->back_ends = g_ptr_array_new_with_free_func(g_free);
    return pool;
}

void pool_release(struct pool *pool)
{
    g_ptr_array_unref(pool->back_ends);
    g_free(pool);
}

struct back_end *pool_find(const struct pool *pool, uint32_t id)
{
    for (unsigned i = 0; i < pool->back_ends->len; i++)
        if (((struct back_end *)pool->back_ends->pdata[i])->id == id)
            return pool->back_ends->pdata[i];
    return NULL;
}

/* Hash-threshold (RFC 2992): each back end has one run of slots, as long as its weight. */
static void deal_runs(struct pool *pool)
{
    uint64_t total = 0, dealt = 0;
    for (unsigned i = 0; i < pool->back_ends->len; i++)
        total += ((struct back_end *)pool->back_ends->pdata[i])->weight;
    memset(pool->slots, 0, sizeof pool->slots);
    for (unsigned i = 0, slot = 0; total && i < pool->back_ends->len; i++) {
        const struct back_end *back_end = pool->back_ends->pdata[i];
        dealt += back_end->weight;
        for (uint64_t end = dealt * POOL_SLOTS / total; slot < end; slot++)
            pool->slots[slot] = back_end;
    }
}

/* Weighted rendezvous hashing: the lowest of exponential variates wins, with a chance in proportion to its rate. The
 * result does not depend on the order of changes, and no slot passes between two back ends that both stay, which
 * Maglev's table only comes near. */
static void bid(struct pool *pool, unsigned slot, const struct back_end *back_end)
{
    const uint64_t odd = 0xbf58476d1ce4e5b9ULL, other = 0x94d049bb133111ebULL;
    uint64_t bits = flow_mix(flow_mix(((uint64_t)back_end->id << 32 | slot) ^ other, odd), other);
    double uniform = ((double)(bits >> 12) + 0.5) * 0x1p-52;
    const struct back_end *holder = pool->slots[slot];
    /* -log(1 - u) exceeds u, so most bids are seen to lose without a logarithm. */
    if (holder && uniform > 1.001 * pool->costs[slot] * back_end->weight)
        return;
    float cost = (float)(-log1p(-uniform) / back_end->weight);
    if (!holder || cost < pool->costs[slot] || (cost == pool->costs[slot] && back_end->id < holder->id)) {
        pool->slots[slot] = back_end;
        pool->costs[slot] = cost;
    }
}

void pool_add(struct pool *pool, const struct back_end *back_end)
{
    struct back_end *copy = g_memdup2(back_end, sizeof *back_end);
    g_ptr_array_add(pool->back_ends, copy);
    if (pool->method == POOL_ECMP)
        deal_runs(pool);
    for (unsigned slot = 0; pool->method == POOL_CONSISTENT && slot < POOL_SLOTS; slot++)
        bid(pool, slot, copy);
}

void pool_remove(struct pool *pool, struct back_end *back_end)
{
    for (unsigned slot = 0; pool->method == POOL_CONSISTENT && slot < POOL_SLOTS; slot++) {
        if (pool->slots[slot] != back_end)
            continue;
        pool->slots[slot] = NULL;
        for (unsigned i = 0; i < pool->back_ends->len; i++)
            if (pool->back_ends->pdata[i] != back_end)
                bid(pool, slot, pool->back_ends->pdata[i]);
    }
    g_ptr_array_remove(pool->back_ends, back_end);
    if (pool->method == POOL_ECMP)
        deal_runs(pool);
}
