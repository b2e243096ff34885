/* The log that a runtime sends to its replica, and output commit. Only changes are logged, and no packets. */
#include "actor/runtime.h"

static struct channel *log_of(struct actor_runtime *self, unsigned slot)
{
    return &self->node.peer[slot].lanes[ACTOR_LOG];
}

/* Of the functions' bytes, which follow the actor's. Never 0. */
static uint64_t digest(const struct actor_runtime *self, const struct flow *flow)
{
    const struct flow_table *table = self->table;
    const struct flow_function *last = table->functions[table->function_count - 1];
    uint64_t sum = flow_mix(flow->present ^ table->secret[0], table->secret[2]), salt = table->secret[1];
    for (uint32_t at = self->actors.offset + sizeof(struct actor); at < last->offset + last->class->size; at += 8) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)flow + at, sizeof word);
        salt += table->secret[3];
        sum += flow_mix(word ^ salt, table->secret[2]);
    }
    return sum | 1;
}

/* State that points elsewhere can change while the record stays the same. It shows by an export of another size. */
static bool is_all_in_record(const struct actor_runtime *self, const struct flow *flow, struct byte_reader exported)
{
    enum { TAG_AND_VERSION = 6 };
    struct actor_keys keys;
    struct byte_reader key_bytes;
    actor_exported_keys(exported, &keys, &key_bytes);
    exported.next = key_bytes.end;
    for (unsigned i = 0; i < self->table->function_count; i++) {
        const struct flow_class *class = self->table->functions[i]->class;
        const void *state = flow_state(self->table->functions[i], flow);
        uint32_t size = 0;
        if (!state || class->local)
            continue;
        bytes_skip(&exported, TAG_AND_VERSION);
        bytes_take(&exported, &size, sizeof size);
        const uint8_t *bytes = bytes_skip(&exported, size);
        if (class->export && (!bytes || size != class->size || memcmp(bytes, state, size) != 0))
            return false;
    }
    return true;
}

static void append(struct actor_runtime *self, const void *copies, size_t size)
{
    memcpy(lane_list(log_of(self, self->replica), ACTOR_COPIES, size), copies, size);
}

/* The short way, for a flow that has the same functions as in its last copy: their part of flow_export()'s bytes. */
static bool log_states(struct actor_runtime *self, const struct flow *flow)
{
    struct __attribute__((packed)) {
        uint32_t tag;
        uint16_t version;
        uint32_t size;
    } header;
    struct flow_function *const *functions = self->table->functions;
    unsigned others = flow->present & ~self->actors.bit;
    struct actor_copy copy = {flow_number(self->table, flow)};
    for (unsigned rest = others; rest; rest &= rest - 1) {
        const struct flow_class *class = functions[__builtin_ctz(rest)]->class;
        if (class->export || class->local)
            return false;
        copy.size += sizeof header + class->size;
    }
    uint8_t *place =
        mempcpy(lane_list(log_of(self, self->replica), ACTOR_COPIES, sizeof copy + copy.size), &copy, sizeof copy);
    for (unsigned rest = others; rest; rest &= rest - 1) {
        const struct flow_function *function = functions[__builtin_ctz(rest)];
        header = (__typeof__(header)){function->tag, function->class->version, function->class->size};
        place = mempcpy(mempcpy(place, &header, sizeof header), flow_state(function, flow), header.size);
    }
    return true;
}

void actor_log(struct actor_runtime *self, struct flow *flow)
{
    struct actor *actor = actor_of(self, flow);
    uint64_t present = digest(self, flow);
    if (likely(present == actor->logged))
        return;
    self->logged++;
    if (actor->logged && flow->present != self->actors.bit && log_states(self, flow)) {
        actor->logged = present;
        return;
    }
    g_byte_array_set_size(self->scratch, 0);
    actor_export(self, flow, self->scratch);
    append(self, self->scratch->data, self->scratch->len);
    struct byte_reader exported = byte_reader_of(self->scratch);
    exported.next += sizeof(struct actor_copy);
    actor->logged = is_all_in_record(self, flow, exported) ? present : 0;
}

void actor_log_copies(struct actor_runtime *self, const GByteArray *copies)
{
    if (self->replica < ACTOR_RUNTIMES && copies && copies->len)
        append(self, copies->data, copies->len);
}

void actor_log_end(struct actor_runtime *self, const struct flow *flow)
{
    if (self->replica < ACTOR_RUNTIMES)
        append(self, &(struct actor_copy){flow_number(self->table, flow)}, sizeof(struct actor_copy));
}

static void log_everything(struct actor_runtime *self)
{
    lane_message(log_of(self, self->replica), ACTOR_FORGET, 0);
    for (struct flow *flow = NULL; (flow = flow_next(self->table, flow));) {
        if (flow->away)
            continue;
        actor_of(self, flow)->logged = 0;
        actor_log(self, flow);
    }
    g_autoptr(GList) moves = g_hash_table_get_values(self->moves);
    for (GList *each = moves; each; each = each->next)
        actor_log_copies(self, ((const struct actor_move *)each->data)->state);
}

static struct actor_gate *gate_at(const struct byte_queue *gates, uint64_t position)
{
    return (struct actor_gate *)byte_queue_at(gates, position);
}

static uint64_t log_end(struct actor_runtime *self)
{
    return self->replica < ACTOR_RUNTIMES ? log_of(self, self->replica)->out.end : 0;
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
    return gate->replica != ACTOR_REPLICA_LOST && log_of(self, gate->replica)->peer_consumed >= gate->log_position;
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
    return self->replica < ACTOR_RUNTIMES && switches_know_replica(self);
}

void actor_commit(struct actor_runtime *self)
{
    if (self->dismissed && switches_know_replica(self)) {
        ACTOR_EACH (slot, self->dismissed)
            lane_message(log_of(self, slot), ACTOR_FORGET, 0);
        self->dismissed = 0;
    }
    close_gates(self);
    ACTOR_EACH (slot, self->node.peers) {
        struct byte_queue *gates = &self->gates[slot];
        actor_release(log_of(self, slot));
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

bool actor_set_replica(struct actor_runtime *self, unsigned replica, GError **error)
{
    if (replica != ACTOR_NOBODY && (replica >= ACTOR_RUNTIMES || !actor_is_peer(&self->node, replica)))
        return fail(error, "runtime %u is not another member of the cluster", replica);
    if (replica == self->replica)
        return true;
    close_gates(self);
    self->dismissed |= self->replica < ACTOR_RUNTIMES ? ACTOR_BIT(self->replica) : 0;
    self->replica = replica;
    if (replica != ACTOR_NOBODY) {
        self->dismissed &= ~ACTOR_BIT(replica);
        log_everything(self);
    }
    redirect_gates(self, ACTOR_REPLICA_LOST, replica, log_end(self));
    ACTOR_EACH (keeper, self->node.switches)
        actor_announce_replica(self, keeper);
    return true;
}

void actor_replica_left(struct actor_runtime *self, unsigned slot)
{
    byte_queue_forget(&self->gates[slot], self->gates[slot].end);
    self->gated[slot] = 0;
    self->dismissed &= ~ACTOR_BIT(slot);
    if (self->replica == slot)
        self->replica = ACTOR_REPLICA_LOST;
    redirect_gates(self, slot, self->replica, log_end(self));
}
