/* Making packets. Each one is entered in the ledger, and must leave through element_drop or a port. */
#pragma once

#include "engine/packet.h"

enum { PACKET_HEADROOM = RTE_PKTMBUF_HEADROOM, PACKET_MAX = UINT16_MAX - PACKET_HEADROOM - 1 };

/* A packet without annotations that holds `data`, or unset bytes if that is NULL.
 * NULL if it is longer than PACKET_MAX or memory has run out. */
struct rte_mbuf *packet_new(const void *data, uint32_t length);

/* `count` such packets with unset bytes, each of which may be shortened. All or none. */
bool packets_new(struct rte_mbuf **mbufs, unsigned count, uint32_t length);

/* A copy with the same annotations and header marks, or NULL. */
struct rte_mbuf *packet_copy(struct rte_mbuf *mbuf);

/* Copies the annotations, but not the header marks. */
void packet_copy_annotations(struct packet *to, const struct packet *from);

/* Moves *mbuf, which must be closed, to a buffer with at least that much room, unless it has it already. A chain of
 * segments from a device becomes one. On failure the packet is untouched and still the caller's. */
bool packet_make_room(struct rte_mbuf **mbuf, uint32_t headroom, uint32_t tailroom);

/* The same, whatever room it has. */
bool packet_move(struct rte_mbuf **mbuf, uint32_t headroom, uint32_t tailroom);

/* Frees packets and leaves the ledger to the caller. Elements call element_drop instead. */
void packets_free(struct rte_mbuf **mbufs, unsigned count);

/* A pool whose mbufs have room for annotations. `for_dma` keeps each buffer physically contiguous, which a NIC needs,
 * and which halves the speed of a virtual device on a host without hugepages. */
struct rte_mempool *pool_new(unsigned count, unsigned data_room, unsigned cache, int socket, bool for_dma);

/* Makes packet_new's buffers fit for a NIC. Call it before the first packet is made. */
void buffers_require_dma(void);

/* Whether any packet has had a buffer from the heap, as those too long for a pool do. No device can be given one. */
extern _Atomic bool heap_buffers_used;

/* Replaces such a packet with a chain of segments from `pool`. On failure it is untouched. */
bool packet_to_segments(struct rte_mbuf **mbuf, struct rte_mempool *pool);
