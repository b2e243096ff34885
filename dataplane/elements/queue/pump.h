/* The task of an element that is written for pull, where its output is push. */
#pragma once

#include "engine/element.h"

INLINE bool element_pump(struct element *element, pull_function *pull)
{
    struct rte_mbuf *mbufs[BATCH_USUAL];
    unsigned count = pull(element, 0, mbufs, BATCH_USUAL);
    element_push(element, 0, mbufs, count);
    return count;
}
