/* What the engine does for elements that hand packets to another thread or process. */
#pragma once

#include "engine/base.h"

struct rte_mempool;

/* A bit for each worker whose tasks the caller may run: its own thread's, and those of threads that have ended. A
 * sender that waits for one of them must do its work. */
uint64_t scheduler_workers_here(void);

/* Whether the threads have ended, and only the packets under way go on. */
bool scheduler_is_draining(void);

/* In a child process: takes every new buffer from this pool, and makes no other. The locks of DPDK's heap do not reach
 * across a fork, and a child that died while it used its parent's pool would leave that locked. */
void buffers_confine(struct rte_mempool *pool);
