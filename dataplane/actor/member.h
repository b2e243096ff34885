/* What ActorSwitch and ActorRuntime share as elements: they are hosts to the protocol. */
#pragma once

#include "actor/seal.h"
#include "engine/element.h"
#include "engine/json.h"

/* The first member of both elements' states. */
struct member {
    unsigned id, thread, mtu, capacity, reserve;
    unsigned parts; /* of a runtime */
    uint64_t buffer, heartbeat, timeout;
    char *key_file;

    struct element *element;
    struct actor_node *node;
    struct seal seal;
    uint64_t busy_cycles, link_cycles; /* the second, in this turn, are not among the first */
    uint64_t quiet_until;              /* unless something comes */
    unsigned rounds_off;
    struct rte_mbuf *frames[BATCH_USUAL];
    unsigned frame_count;
    uint64_t unbuffered; /* packets for which there was no mbuf */
};

#define MEMBER_ARGS(state, most)                                                                                    \
    ARG(state, member.id, "ID", arg_unsigned, REQUIRED | READABLE, NULL, "Its number among its kind.",              \
        .max = most - 1),                                                                                           \
        ARG(state, member.key_file, "KEY_FILE", arg_input_file, MANDATORY, NULL, "The cluster's secret."),          \
        ARG(state, member.capacity, "CAPACITY", arg_unsigned, KEYWORD, "16777216",                                  \
            "Most flows. Beyond RESERVE, memory is used as flows come.", .min = 1, .max = FLOW_MOST_CAPACITY),      \
        ARG(state, member.reserve, "RESERVE", arg_unsigned, KEYWORD, "131072",                                      \
            "Flows for which memory is taken at the start, so that they arrive without page faults.",               \
            .max = FLOW_MOST_CAPACITY),                                                                             \
        ARG(state, member.buffer, "BUFFER", arg_unsigned, KEYWORD, "8388608",                                       \
            "Bytes of packets that may wait for each other member, and in a switch for flows that move.", .min = 1, \
            .max = 1 << 30),                                                                                        \
        ARG(state, member.mtu, "MTU", arg_unsigned, KEYWORD, "1500",                                                \
            "Of the cluster's links. It does not limit the packets that they carry.", .min = 256, .max = 16000),    \
        ARG(state, member.heartbeat, "HEARTBEAT", arg_duration, KEYWORD, "10ms", "The time between heartbeats."),   \
        ARG(state, member.timeout, "TIMEOUT", arg_duration, KEYWORD, "500ms",                                       \
            "A step of a migration that takes longer is undone."),                                                  \
        ARG(state, member.thread, "THREAD", arg_unsigned, KEYWORD, "0",                                             \
            "The thread that runs it, and from which all its input must come.", .max = THREADS_MAX - 1)

/* In the order of enum seal_verdict. */
#define MEMBER_REASONS "not for this member", "not from a member", "bad authentication", "replayed frame"
enum { MEMBER_OWN_REASONS = SEAL_OLD };

#define MEMBER_HANDLERS                                                                               \
    READ("member", member_read_name, "Its word in `cluster`, which is new at each start."),           \
        WRITE("cluster", member_write_cluster,                                                        \
              "NotifyClusterCfg: an epoch, each member's word, and `drain/ID` for each runtime that " \
              "gets no new flows.")

/* Gives what the node needs. `first_slot` is that of ID 0. */
bool member_configure(struct element *element, struct actor_node *node, unsigned first_slot,
                      struct actor_settings *settings, struct actor_host *host, GError **error);
bool member_start(struct element *element, GError **error);

/* Takes frames from the cluster's link. */
void member_receive(struct element *element, struct rte_mbuf **mbufs, unsigned count);

/* Describes mbufs that came in on `port`, which counts from 0 without the cluster's link. */
void member_describe(struct rte_mbuf **mbufs, unsigned count, unsigned port, struct actor_packet *packets);
/* For mbufs whose bytes the node has copied. */
void member_consume(struct rte_mbuf **mbufs, unsigned count);
/* Makes mbufs, and pushes them to their ports. `prepare` may be NULL. */
void member_deliver(struct member *self, const struct actor_packet *packets, unsigned count,
                    void (*prepare)(struct member *self, struct rte_mbuf **mbufs, unsigned count));

bool member_read_name(struct call *call);
bool member_write_cluster(struct call *call);
/* Answers with the figures and those that all members have, or with the one that the parameter names. */
bool member_reply_workload(struct call *call, json_t *figures);
