/* The runtime: one actor for each flow, whose state is the flow's record in the chain's table.
 *
 * It never asks whether a packet is its own, because the switch sends it no others. With a replica, nothing that it
 * says in a turn, packet or message, is sent until the replica has the log of that turn. */
#pragma once

#include "actor/pass.h"
#include "actor/store.h"

struct actor {
    uint64_t logged;  /* a digest of the state that the replica has; 0 if none can tell. In a stub, its stamp */
    uint32_t move;    /* the serial of the move that it is part of, or 0 */
    uint16_t claimed; /* the functions that had state when it was last examined; 0 until the switch is told of it */
    uint8_t keeper;   /* its switch */
    bool lends;       /* its ports are from our share */
};

enum actor_phase { MOVE_GATHERING, MOVE_ASKING, MOVE_HOLDING, MOVE_SENT, MOVE_EXPECTED, MOVE_ARRIVED };

/* Flows of one switch that go to one runtime together, as their source or their target sees it. */
struct actor_move {
    struct actor_step step;
    uint32_t serial;
    enum actor_phase phase;
    unsigned keeper, partner;
    bool spoilt; /* one of its flows has ended */
    bool ordered;
    uint64_t began;
    GArray *numbers;
    GByteArray *state; /* the flows, while they are frozen */
};

/* A call to migrate. */
struct actor_order {
    unsigned target;
    uint32_t remaining, under_way, moved, cursor, passed_over, failures;
    uint64_t began, ended, flow_time;
    bool active;
    enum actor_outcome outcome;
};

struct actor_estate {
    struct actor_store store;
    uint64_t incarnation; /* 0 if there is none */
    uint64_t awaited;     /* switches */
    bool asked;
};

/* Bytes of a main lane that wait for bytes of a log. */
struct actor_gate {
    uint64_t position, log_position;
    unsigned replica;
};

/* Values of `replica` beside slots and ACTOR_NOBODY: it has died, and all waits for the next. */
enum { ACTOR_REPLICA_LOST = 254 };

struct actor_runtime {
    struct actor_node node;
    struct flow_table *table;
    struct flow_function actors;
    unsigned parts, batch, concurrent;

    uint64_t synced; /* switches that have told us our leases */
    unsigned keeper; /* of the packets in the chain */
    unsigned outputs;
    uint64_t stamp;
    bool divided, wishful, quiet, delivering;
    GArray *noticed; /* numbers of flows that were made or changed behind our back */
    GByteArray *scratch;

    GHashTable *moves, *moves_by_serial;
    struct actor_move *gathering[ACTOR_SWITCHES][ACTOR_RUNTIMES];
    uint32_t serial, moving, expected;
    uint64_t next_check, calm_until;
    bool gathers;
    struct actor_order order;
    GError *refusal; /* why state was last unreadable */

    unsigned replica;
    unsigned pupil; /* the next replica, until it has every flow */
    struct actor_pass lessons;
    uint64_t readers;   /* of the log: the replica, and the pupil once it is taught */
    uint64_t dismissed; /* former replicas, which keep their copies until the switches know of the next */
    uint64_t announced[ACTOR_SWITCHES];
    struct byte_queue gates[ACTOR_SLOTS];
    uint64_t gated[ACTOR_SLOTS];
    struct actor_pages pages;
    struct actor_store stores[ACTOR_RUNTIMES];
    struct actor_estate estates[ACTOR_RUNTIMES];
    uint64_t recovering; /* estates that are wanted */

    uint64_t packets, strays, stubs, moved_out, moved_in, aborted, logged, recovered, unrecovered;
    uint64_t recovery_began, recovery_time;
};

/* Before any function joins the table. `parts`, `batch` and `concurrent` are the caller's to set. */
void actor_runtime_init(struct actor_runtime *self, struct actor_settings settings, struct actor_host host,
                        struct flow_table *table);
void actor_runtime_clear(struct actor_runtime *self);

/* Copies up to BATCH_MAX packets that have passed the chain. */
void actor_runtime_output(struct actor_runtime *self, const struct actor_packet *packets, unsigned count);

/* Three of NFActor's calls. `replica` may be ACTOR_NOBODY. */
bool actor_migrate(struct actor_runtime *self, unsigned target, uint32_t flows, uint64_t now, GError **error);
bool actor_set_replica(struct actor_runtime *self, unsigned replica, GError **error);
void actor_recover(struct actor_runtime *self, unsigned dead, uint64_t now);

/* Whether every switch knows the replica, which then has all the state. */
bool actor_is_protected(const struct actor_runtime *self);

/* The rest is between the runtime's own files. */

INLINE struct actor *actor_of(const struct actor_runtime *self, const struct flow *flow)
{
    return (struct actor *)((uint8_t *)flow + self->actors.offset);
}

INLINE struct channel *actor_log_of(struct actor_runtime *self, unsigned slot)
{
    return &self->node.peer[slot].lanes[ACTOR_LOG];
}

/* A bit for the pupil, if it is being taught. */
INLINE uint64_t actor_pupils(const struct actor_runtime *self)
{
    return self->lessons.next && self->pupil < ACTOR_RUNTIMES ? ACTOR_BIT(self->pupil) : 0;
}

/* runtime.c */
void actor_send_end(struct actor_runtime *self, unsigned keeper, const struct flow_key *key);
/* Without a word to the switch. */
void actor_remove(struct actor_runtime *self, struct flow *flow);
/* NULL if the state is unreadable, or the flow is here already. */
struct flow *actor_import(struct actor_runtime *self, struct byte_reader exported, unsigned keeper);
/* Appends a struct actor_copy and the flow. */
void actor_export(struct actor_runtime *self, struct flow *flow, GByteArray *bytes);

/* migration.c, and orders.c for choosing the flows */
struct actor_move *actor_move_new(struct actor_runtime *self, enum actor_phase phase, unsigned keeper, unsigned partner,
                                  uint64_t id);
void actor_move_free(void *move);
void actor_move_ask(struct actor_runtime *self, struct actor_move *move);
void actor_move_handle(struct actor_runtime *self, unsigned from, unsigned type, struct byte_reader body);
/* Ends those that are overdue or that depend on the member in `left`, as far as the switch need not. */
void actor_moves_check(struct actor_runtime *self, unsigned left);
void actor_follow_wish(struct actor_runtime *self, struct flow *flow);
void actor_order_account(struct actor_runtime *self, const struct actor_move *move, enum actor_outcome outcome);
void actor_orders_advance(struct actor_runtime *self);

/* log.c */
void actor_log(struct actor_runtime *self, struct flow *flow);
void actor_log_for_pupil(struct actor_runtime *self, struct flow *flow);
void actor_log_copies(struct actor_runtime *self, uint64_t readers, const GByteArray *copies);
/* Bytes that the flow was just imported from. */
void actor_log_import(struct actor_runtime *self, const struct flow *flow, struct byte_reader exported);
void actor_log_end(struct actor_runtime *self, const struct flow *flow);

/* replicas.c */
void actor_teach(struct actor_runtime *self);
void actor_announce_replica(struct actor_runtime *self, unsigned keeper);
void actor_replica_left(struct actor_runtime *self, unsigned slot);
void actor_commit(struct actor_runtime *self);

/* recovery.c */
void actor_estates_left(struct actor_runtime *self, struct actor_name name);
void actor_estates_handle(struct actor_runtime *self, unsigned from, unsigned type, struct byte_reader body);
void actor_estates_advance(struct actor_runtime *self);
