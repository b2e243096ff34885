/* Output commit, and how a runtime changes its replica.
 *
 * The next replica is first a pupil. It gets the log as the replica does, and a copy of every flow, a few in each turn.
 * Meanwhile packets go on under the old replica. The switches are told of the new one when it has them all. */
#include "actor/runtime.h"

static struct actor_gate *gate_at(const struct byte_queue *gates, uint64_t position)
{
    return (struct actor_gate *)byte_queue_at(gates, position);
}

static uint64_t log_end(struct actor_runtime *self)
{
    return self->replica < ACTOR_RUNTIMES ? actor_log_of(self, self->replica)->out.end : 0;
}

/* Makes what was written since the last time wait for the log as it now stands. */
static void close_gates(struct actor_runtime *self)
{
    ACTOR_EACH (slot, self->node.peers) {
        struct channel *channel = actor_channel(&self->node, slot);
        if (channel->out.end == self->gated[slot])
            continue;
        channel->open_type = 0;
        self->gated[slot] = channel->out.end;
        *(struct actor_gate *)byte_queue_grow(&self->gates[slot], sizeof(struct actor_gate)) =
            (struct actor_gate){channel->out.end, log_end(self), self->replica};
    }
}

static void redirect_gates(struct actor_runtime *self, unsigned from, unsigned to, uint64_t log_position)
{
    ACTOR_EACH (slot, self->node.peers) {
        const struct byte_queue *gates = &self->gates[slot];
        for (uint64_t at = gates->start; at < gates->end; at += sizeof(struct actor_gate))
            if (gate_at(gates, at)->replica == from)
                *gate_at(gates, at) = (struct actor_gate){gate_at(gates, at)->position, log_position, to};
    }
}

static bool is_open(struct actor_runtime *self, const struct actor_gate *gate)
{
    if (gate->replica == ACTOR_NOBODY || !actor_guards(&self->node, GUARD_OUTPUT_COMMIT))
        return true;
    return gate->replica != ACTOR_REPLICA_LOST &&
           actor_log_of(self, gate->replica)->peer_consumed >= gate->log_position;
}

static bool switches_know_replica(const struct actor_runtime *self)
{
    bool know = true;
    ACTOR_EACH (slot, self->node.switches)
        know &= self->node.peer[slot].lanes[ACTOR_MAIN].peer_consumed >= self->announced[slot - ACTOR_RUNTIMES];
    return know;
}

bool actor_is_protected(const struct actor_runtime *self)
{
    return self->replica < ACTOR_RUNTIMES && self->pupil == ACTOR_NOBODY && switches_know_replica(self);
}

void actor_commit(struct actor_runtime *self)
{
    if (self->dismissed && switches_know_replica(self)) {
        ACTOR_EACH (slot, self->dismissed)
            lane_message(actor_log_of(self, slot), ACTOR_FORGET, 0);
        self->dismissed = 0;
    }
    close_gates(self);
    ACTOR_EACH (slot, self->node.peers) {
        struct byte_queue *gates = &self->gates[slot];
        actor_release(actor_log_of(self, slot));
        while (gates->start < gates->end && is_open(self, gate_at(gates, gates->start))) {
            actor_channel(&self->node, slot)->released = gate_at(gates, gates->start)->position;
            byte_queue_forget(gates, gates->start + sizeof(struct actor_gate));
        }
    }
}

void actor_announce_replica(struct actor_runtime *self, unsigned keeper)
{
    struct actor_name name = actor_name_of(&self->node, self->replica);
    actor_tell(&self->node, keeper, ACTOR_REPLICA, &name, sizeof name);
    self->announced[keeper - ACTOR_RUNTIMES] = actor_channel(&self->node, keeper)->out.end;
}

static void set_roles(struct actor_runtime *self, unsigned replica, unsigned pupil, struct actor_pass lessons)
{
    self->replica = replica;
    self->pupil = pupil;
    self->lessons = lessons;
    self->readers = (replica < ACTOR_RUNTIMES ? ACTOR_BIT(replica) : 0) | actor_pupils(self);
}

static void appoint(struct actor_runtime *self, unsigned replica)
{
    close_gates(self);
    self->dismissed |= self->replica < ACTOR_RUNTIMES ? ACTOR_BIT(self->replica) : 0;
    set_roles(self, replica, ACTOR_NOBODY, (struct actor_pass){0});
    redirect_gates(self, ACTOR_REPLICA_LOST, replica, log_end(self));
    ACTOR_EACH (keeper, self->node.switches)
        actor_announce_replica(self, keeper);
}

static void begin_teaching(struct actor_runtime *self)
{
    set_roles(self, self->replica, self->pupil, ACTOR_PASS_BEGUN);
    self->dismissed &= ~ACTOR_BIT(self->pupil);
    lane_message(actor_log_of(self, self->pupil), ACTOR_FORGET, 0);
    g_autoptr(GList) moves = g_hash_table_get_values(self->moves);
    for (GList *each = moves; each; each = each->next)
        actor_log_copies(self, actor_pupils(self), ((const struct actor_move *)each->data)->state);
}

static void teach_flow(void *self, struct flow *flow)
{
    if (flow->key_count && !flow->away)
        actor_log_for_pupil(self, flow);
}

void actor_teach(struct actor_runtime *self)
{
    /* A switch may still count on the copies that a former replica has. */
    if (!self->lessons.next && self->dismissed & ACTOR_BIT(self->pupil) && self->replica != ACTOR_REPLICA_LOST)
        return;
    if (!self->lessons.next)
        begin_teaching(self);
    if (actor_pass_advance(&self->node, &self->lessons, self->table, actor_log_of(self, self->pupil), teach_flow, self))
        appoint(self, self->pupil);
}

bool actor_set_replica(struct actor_runtime *self, unsigned replica, GError **error)
{
    if (replica != ACTOR_NOBODY && (replica >= ACTOR_RUNTIMES || !actor_is_peer(&self->node, replica)))
        return fail(error, "runtime %u is not another member of the cluster", replica);
    if (replica == self->pupil && replica != ACTOR_NOBODY)
        return true;
    self->dismissed |= actor_pupils(self);
    set_roles(self, self->replica, replica == self->replica ? ACTOR_NOBODY : replica, (struct actor_pass){0});
    if (replica == ACTOR_NOBODY && self->replica != ACTOR_NOBODY)
        appoint(self, ACTOR_NOBODY);
    return true;
}

void actor_replica_left(struct actor_runtime *self, unsigned slot)
{
    byte_queue_forget(&self->gates[slot], self->gates[slot].end);
    self->gated[slot] = 0;
    self->dismissed &= ~ACTOR_BIT(slot);
    if (self->pupil == slot)
        set_roles(self, self->replica, ACTOR_NOBODY, (struct actor_pass){0});
    if (self->replica == slot)
        set_roles(self, ACTOR_REPLICA_LOST, self->pupil, self->lessons);
    redirect_gates(self, slot, self->replica, log_end(self));
}
