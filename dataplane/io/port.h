/* DPDK ports. Elements say what they need of a port while they are configured, and it starts with the first router. */
#pragma once

#include <jansson.h>

#include "engine/router.h"
#include "io/allocation.h"

/* What one router asks of one port. */
struct port_request {
    uint16_t id;
    unsigned rx_queues_max, tx_queues_max; /* the device's limits */
    int node;
    bool virtual; /* its driver copies each frame with the CPU, which leaves it in the cache */
    unsigned rx_queues;
    uint64_t rx_queues_taken; /* a bit for each queue that has a reader */
    unsigned rx_descriptors, tx_descriptors, mtu;
    bool promiscuous;
    GPtrArray *senders; /* of struct element */
};

/* What DPDKInfo asks of the pools. Zero leaves the choice to Weir. */
struct pool_request {
    unsigned mbufs, data_room, cache;
};

/* `name` is a port's number or its device's name. Under --check, any name will do. */
struct port_request *port_request(struct router *router, const char *name, GError **error);

/* DPDK's number for each port of the configuration, as in "1,0". It counts NICs by PCI address, not as cabled. */
extern char *port_ids;
/* The least MTU of every NIC, so that a configuration need not know the sizes that it is measured with. */
extern int port_least_mtu;
struct pool_request *pool_request(struct router *router);

/* Readers are added in `configure`. The first call in `link` gives all of them their queues and threads. */
void port_add_reader(struct router *router, struct reader *reader);
void ports_allocate(struct router *router);
void ports_print_plan(struct router *router, GString *out);

bool ports_start(struct router *router, GError **error);
void ports_close(void);
json_t *ports_describe(void);

/* Receives into mbufs whose annotations are not yet set, and enters them in the ledger. */
unsigned port_receive(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, unsigned most);

/* One thread's way out through a port. */
struct outlet {
    uint16_t port, queue;
    unsigned longest;
    bool inspects; /* a frame may be too long */
    void *lock;    /* only if threads share the queue */
    struct rte_mempool *pool;
};

struct outlet port_outlet(const struct port_request *request, unsigned thread);

/* Returns how many of the first packets the device took, and enters those in the ledger. It stops at one that is
 * longer than `longest`. */
unsigned port_send(const struct outlet *outlet, struct rte_mbuf **mbufs, unsigned count);

enum port_counter { RX_PACKETS, RX_BYTES, RX_MISSED, RX_ERRORS, RX_NO_MBUF, TX_PACKETS, TX_BYTES, TX_ERRORS };
uint64_t port_counter(uint16_t port, enum port_counter which);
/* The link's speed: zero if it is down, and UINT32_MAX if the device does not know. */
unsigned port_megabits(uint16_t port);
struct ether_address port_address(uint16_t port);
