#pragma once

#include <stdatomic.h>

#include "engine/base.h"

/* Bounds the heap that a function's flows hold. New flows are refused early, so that those in progress can grow. */
struct budget {
    uint64_t limit;
    _Atomic uint64_t used;
};

static inline bool budget_admits(const struct budget *budget)
{
    return budget->used < budget->limit - budget->limit / 4;
}

/* Records that an owner of *charged bytes now has `bytes`. Returns false if it grew beyond the limit. */
static inline bool budget_settle(struct budget *budget, size_t *charged, size_t bytes)
{
    size_t before = *charged;
    *charged = bytes;
    return bytes == before || atomic_fetch_add(&budget->used, bytes - before) + (bytes - before) <= budget->limit ||
           bytes < before;
}
