/* What the preloaded library tells the one that does the work. */
#pragma once

#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

struct rte_mempool;

EXPORTED void replay_queue_made(uint16_t port, uint16_t queue, uint16_t descriptors, struct rte_mempool *pool);
EXPORTED void replay_port_started(uint16_t port);
EXPORTED void replay_port_stopped(uint16_t port);
