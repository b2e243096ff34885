/* What the preloaded library tells the one that does the work. */
#pragma once

#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

struct rte_eth_stats;
struct rte_mempool;

EXPORTED void replay_queue_made(uint16_t port, uint16_t queue, uint16_t descriptors, struct rte_mempool *pool);
EXPORTED void replay_port_started(uint16_t port);
EXPORTED void replay_port_stopped(uint16_t port);
/* Adds the packets that net_null never saw. Bytes are not counted, since that would cost the program time. */
EXPORTED void replay_add_counts(uint16_t port, struct rte_eth_stats *counts);
