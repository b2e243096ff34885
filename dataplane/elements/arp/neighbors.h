/* The Ethernet addresses of IPv4 or IPv6 neighbours, and the packets that wait for one. Any thread may call it. */
#pragma once

#include "engine/element.h"
#include "net/headers.h"

/* The first REASONS of every class that owns a table. */
enum { NEIGHBOR_UNRESOLVED, NEIGHBOR_REASONS };

/* The first member of its owner's state. An IPv4 address takes the first four bytes of a key. */
struct neighbors {
    bool ip6;
    uint32_t capacity, entry_capacity, entry_packet_capacity, slim_factor;
    uint64_t timeout;
    uint32_t generation; /* changes whenever an address that was known does */
    uint32_t packets;
    struct element *owner;
    GMutex lock;
    GHashTable *entries;
    GQueue ages;
    struct timer *timer;
};

struct resolution {
    bool known; /* if not, the table has taken the packet */
    bool ask;   /* it is time for a query */
    struct ether_address ether;
    uint64_t good_until; /* when to come back */
};

/* A known address is asked for again once it is `refresh` old, unless that is zero. */
struct resolution neighbors_resolve(struct neighbors *table, const struct ip6_address *key, uint64_t refresh,
                                    struct rte_mbuf *mbuf);

/* Returns the packets that waited, which are now the caller's. */
GQueue neighbors_learn(struct neighbors *table, const struct ip6_address *key, struct ether_address ether);

bool neighbors_configure(struct element *element, GError **error);
bool neighbors_start(struct element *element, GError **error);
void neighbors_inherit(struct element *element, struct element *old);
void neighbors_finish(struct element *element);
void neighbors_cleanup(struct element *element);
uint64_t neighbors_held(const struct element *element);

enum neighbor_call {
    NEIGHBOR_TABLE,
    NEIGHBOR_COUNT,
    NEIGHBOR_LENGTH,
    NEIGHBOR_INSERT,
    NEIGHBOR_DELETE,
    NEIGHBOR_CLEAR
};
bool neighbors_call(struct neighbors *table, struct call *call);

#define NEIGHBOR_ARGS(state, table)                                                                                  \
    ARG(state, table.capacity, "CAPACITY", arg_unsigned, KEYWORD, "2048", "Packets that may wait; 0 for no limit."), \
        ARG(state, table.entry_capacity, "ENTRY_CAPACITY", arg_unsigned, KEYWORD, "65536",                           \
            "Neighbours to keep; 0 for no limit."),                                                                  \
        ARG(state, table.entry_packet_capacity, "ENTRY_PACKET_CAPACITY", arg_unsigned, KEYWORD, "0",                 \
            "Packets that may wait for one neighbour."),                                                             \
        ARG(state, table.slim_factor, "CAPACITY_SLIM_FACTOR", arg_unsigned, KEYWORD, "2",                            \
            "Past CAPACITY, one in this many waiting packets is dropped.", .min = 1),                                \
        ARG(state, table.timeout, "TIMEOUT", arg_duration, KEYWORD, "5min", "How long an address holds; 0 for ever.")
#define NEIGHBOR_HANDLERS(function)                                                                  \
    READ("table", function, "Each address, whether it is valid, its Ethernet address, and its age.", \
         .which = NEIGHBOR_TABLE),                                                                   \
        READ("count", function, "Neighbours in the table.", .which = NEIGHBOR_COUNT),                \
        READ("length", function, "Packets that wait.", .which = NEIGHBOR_LENGTH),                    \
        WRITE("insert", function, "IP ETH: adds a neighbour.", .which = NEIGHBOR_INSERT),            \
        WRITE("delete", function, "IP: removes one.", .which = NEIGHBOR_DELETE),                     \
        WRITE("clear", function, "Removes all.", .which = NEIGHBOR_CLEAR)
#define NEIGHBOR_OWNER                                                                                                \
    .start = neighbors_start, .inherit = neighbors_inherit, .finish = neighbors_finish, .cleanup = neighbors_cleanup, \
    .held = neighbors_held
