/* What a switch and a runtime have in common: a view of the cluster, and channels to its members.
 *
 * The protocol has no clock, port or thread of its own. Its host gives it frames and packets, and calls actor_turn()
 * with the time. The elements are one host, and the simulation in tests/actor_test.c is another. */
#pragma once

#include "actor/messages.h"

/* Runtimes have the first slots, and switches the rest. */
enum { ACTOR_RUNTIMES = 32, ACTOR_SWITCHES = 8, ACTOR_SLOTS = ACTOR_RUNTIMES + ACTOR_SWITCHES, ACTOR_NOBODY = 255 };
#define ACTOR_BIT(slot) (UINT64_C(1) << (slot))
#define ACTOR_RUNTIME_BITS (ACTOR_BIT(ACTOR_RUNTIMES) - 1)
#define ACTOR_EACH(slot, bits)                                                                         \
    for (uint64_t slot##_rest = (bits), slot; slot##_rest && (slot = __builtin_ctzll(slot##_rest), 1); \
         slot##_rest &= slot##_rest - 1)

/* The log has a lane of its own, because the main lanes wait for it. */
enum actor_lane { ACTOR_MAIN, ACTOR_LOG, ACTOR_LANES };

/* Only the simulation leaves any out, to show that its checks notice. */
enum actor_safeguard {
    GUARD_HOLD = 1 << 0,          /* the switch holds a moving flow's packets */
    GUARD_LAST_OUTPUT = 1 << 1,   /* and waits for the source's last output */
    GUARD_LEASE = 1 << 2,         /* a flow's ports stay taken at home */
    GUARD_RESTART_LEASE = 1 << 3, /* also after a restart there */
    GUARD_OUTPUT_COMMIT = 1 << 4,
    GUARD_FENCE = 1 << 5,
    GUARD_BARRIER = 1 << 6,   /* new flows wait while the runtimes that take them change */
    GUARD_IN_FLIGHT = 1 << 7, /* an ended flow keeps its runtime while packets are on their way there */
    GUARD_TOMBSTONE = 1 << 8, /* state that comes late is refused */
    GUARD_LOG_DROPS = 1 << 9, /* what a dropped packet changed is replicated */
};

/* Enough packets to keep a peer busy. More would only wait, and leave the cache meanwhile. */
enum { ACTOR_WORKING_BACKLOG = 384 << 10 };

struct actor_frame {
    uint64_t from_incarnation, to_incarnation;
    uint8_t from, lane, zeros[6];
    struct channel_header channel;
};

struct actor_host {
    void *data;
    void (*send)(void *data, unsigned to, const struct actor_frame *frame, struct byte_reader bytes);
    /* From a switch they leave the cluster. From a runtime they go through the chain, to actor_runtime_output(). */
    void (*deliver)(void *data, const struct actor_packet *packets, unsigned count);
};

struct actor_cluster {
    uint64_t epoch;
    uint64_t incarnations[ACTOR_SLOTS]; /* 0 in an empty slot */
    uint64_t accepting;                 /* the runtimes that get new flows */
};

struct actor_peer {
    struct channel lanes[ACTOR_LANES];
    uint64_t heard;
    uint64_t buried; /* the last incarnation to leave */
};

struct actor_node;

struct actor_role {
    /* Returns false to get the message again later, which stops that lane. */
    bool (*handle)(struct actor_node *node, unsigned from, unsigned type, struct byte_reader body);
    void (*left)(struct actor_node *node, struct actor_name name); /* its channels are gone already */
    void (*joined)(struct actor_node *node, unsigned slot);
    void (*configured)(struct actor_node *node);
    /* After a turn's messages. It must release what may be sent. */
    void (*conclude)(struct actor_node *node);
};

struct actor_settings {
    struct actor_name name;
    size_t frame_bytes; /* of the stream, in one frame */
    size_t buffer;      /* bytes of packets that may wait in a channel, and in the switch */
    uint64_t heartbeat, timeout;
    unsigned stint;   /* records that a pass over all flows visits in a turn; up to BATCH_MAX */
    unsigned omitted; /* safeguards */
};

struct actor_node {
    const struct actor_role *role;
    struct actor_host host;
    struct actor_settings settings;
    struct actor_cluster cluster;
    uint64_t peers;  /* a bit for each member but itself */
    uint64_t heeded; /* the same, unless the fence is left out */
    uint64_t switches;
    bool expelled;
    uint64_t now, next_heartbeat;
    unsigned chores; /* flows that the last turn moved, copied or recovered. Each costs about as much as a packet */
    struct actor_peer peer[ACTOR_SLOTS];
};

void actor_node_clear(struct actor_node *node);

/* An older epoch is refused, and so is a member that has left. A node that is left out takes no further part. */
bool actor_configure(struct actor_node *node, const struct actor_cluster *cluster, uint64_t now, GError **error);

/* Returns false if the frame is not from a member, or not for this one. */
bool actor_receive(struct actor_node *node, const struct actor_frame *frame, struct byte_reader bytes, uint64_t now);

/* Acts on the messages that have come and on time-outs, and sends what is due. Returns whether there was work. */
bool actor_turn(struct actor_node *node, uint64_t now);

/* Whether a peer of that kind sends such messages to a node of this kind. Others never reach the role. */
bool actor_may_say(const struct actor_node *node, unsigned from, unsigned type);

/* The slot of the mask's bit number `index`. */
unsigned actor_nth(uint64_t bits, unsigned index);

INLINE bool actor_guards(const struct actor_node *node, enum actor_safeguard safeguard)
{
    return !(node->settings.omitted & safeguard);
}

INLINE struct channel *actor_channel(struct actor_node *node, unsigned slot)
{
    return &node->peer[slot].lanes[ACTOR_MAIN];
}

INLINE bool actor_is_peer(const struct actor_node *node, uint64_t slot)
{
    return slot < ACTOR_SLOTS && node->peers & ACTOR_BIT(slot);
}

INLINE struct actor_name actor_name_of(const struct actor_node *node, unsigned slot)
{
    return (struct actor_name){slot, actor_is_peer(node, slot) ? node->cluster.incarnations[slot] : 0};
}

INLINE bool actor_knows(const struct actor_node *node, struct actor_name name)
{
    return actor_is_peer(node, name.slot) && node->cluster.incarnations[name.slot] == name.incarnation;
}

/* A message of its own, unless that member has left. */
void actor_tell(struct actor_node *node, unsigned slot, unsigned type, const void *body, size_t size);

/* The same for a step of a migration. One of a single flow has a frame to itself, as in NFActor. `rest` may be NULL. */
void actor_tell_step(struct actor_node *node, unsigned slot, unsigned type, struct actor_step step,
                     const GByteArray *rest);

/* Lets all that was written to the channel be sent. */
INLINE void actor_release(struct channel *channel)
{
    channel->released = channel->out.end;
    channel->open_type = 0;
}
