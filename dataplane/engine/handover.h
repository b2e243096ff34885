/* What the engine does for elements that hand packets to another thread or process. */
#pragma once

#include "engine/base.h"

struct rte_mempool;
struct task;

/* Whether the task is of the caller's own thread, or of one that has ended. A sender that waits for it must run it. */
bool scheduler_may_run(const struct task *task);
/* Runs such a task once, as its own thread would. */
bool scheduler_run_instead(struct task *task);

/* Whether the threads have ended, and only the packets under way go on. */
bool scheduler_is_draining(void);

/* In a child process: takes every new buffer from this pool, and makes no other. The locks of DPDK's heap do not reach
 * across a fork, and a child that died while it used its parent's pool would leave that locked. */
void buffers_confine(struct rte_mempool *pool);
