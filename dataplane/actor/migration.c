/* A migration, at its source and its target:
 *
 *     1  PREPARE to the target, which answers READY if it has room. The flows go on meanwhile.
 *     2  HOLD to the switch, which keeps their packets from then on. HELD comes after the last that it sent.
 *     3  STATE to the target. The answer goes by way of the switch, as TAKEN and then VERDICT.
 *
 * From STATE until the verdict both sides keep the flows only as bytes, where no stray packet can change them,
 * and neither side may give up. */
#include "actor/runtime.h"

struct actor_move *actor_move_new(struct actor_runtime *self, enum actor_phase phase, unsigned keeper, unsigned partner,
                                  uint64_t id)
{
    uint64_t own;
    do {
        self->serial = self->serial == UINT32_MAX ? 1 : self->serial + 1;
        own = self->node.settings.name.incarnation + self->serial;
    } while (g_hash_table_contains(self->moves, &own));
    struct actor_move *move = g_new(struct actor_move, 1);
    *move = (struct actor_move){
        .step.id = phase == MOVE_EXPECTED ? id : own,
        .serial = self->serial,
        .phase = phase,
        .keeper = keeper,
        .partner = partner,
        .began = self->node.now,
        .numbers = g_array_new(false, false, sizeof(uint32_t)),
    };
    g_hash_table_insert(self->moves, &move->step.id, move);
    g_hash_table_insert(self->moves_by_serial, GUINT_TO_POINTER(move->serial), move);
    return move;
}

void actor_move_free(void *pointer)
{
    struct actor_move *move = pointer;
    g_array_unref(move->numbers);
    g_clear_pointer(&move->state, g_byte_array_unref);
    g_free(move);
}

/* NULL if it has ended. */
static struct flow *member(const struct actor_runtime *self, const struct actor_move *move, unsigned index)
{
    struct flow *flow = actor_flow_numbered(self->table, g_array_index(move->numbers, uint32_t, index));
    return flow->key_count && actor_of(self, flow)->move == move->serial ? flow : NULL;
}

static void give_up(struct actor_runtime *self, struct flow *flow)
{
    if (!actor_of(self, flow)->lends || !actor_guards(&self->node, GUARD_LEASE)) {
        actor_of(self, flow)->move = 0;
        self->stubs += flow->away; /* as which it ends */
        actor_remove(self, flow);
        return;
    }
    actor_log_end(self, flow);
    actor_of(self, flow)->move = 0;
    actor_of(self, flow)->logged = 0;
    self->stubs++;
}

static void thaw(struct actor_runtime *self, const struct actor_move *move)
{
    struct byte_reader list = byte_reader_of(move->state), exported;
    struct actor_copy copy;
    for (unsigned i = 0; actor_take_copy(&list, &copy, &exported); i++) {
        struct flow *flow = member(self, move, i);
        if (flow && flow_restore(self->table, flow, exported.next, copy.size, self->node.now / MILLISECOND))
            actor_of(self, flow)->logged = 0;
    }
}

static void prefetch_members(const struct actor_runtime *self, const struct actor_move *move)
{
    for (unsigned i = 0; i < move->numbers->len; i++)
        actor_prefetch_record(self->table, actor_flow_numbered(self->table, g_array_index(move->numbers, uint32_t, i)));
}

static void prefetch_removals(const struct actor_runtime *self, const struct actor_move *move)
{
    for (unsigned i = 0; i < move->numbers->len; i++) {
        const struct flow *flow = member(self, move, i);
        for (unsigned key = 0; flow && !actor_of(self, flow)->lends && key < flow->key_count; key++)
            __builtin_prefetch(flow_index_bucket(&self->table->index, flow_hash(self->table, flow->keys[key])), 1);
    }
}

static void finish(struct actor_runtime *self, struct actor_move *move, enum actor_outcome outcome)
{
    bool incoming = move->phase >= MOVE_EXPECTED, keeps = incoming == (outcome == ACTOR_YES);
    prefetch_members(self, move);
    if (move->state && keeps)
        thaw(self, move);
    if (!keeps)
        prefetch_removals(self, move);
    for (unsigned i = 0; i < move->numbers->len; i++) {
        struct flow *flow = member(self, move, i);
        if (flow && keeps) {
            actor_of(self, flow)->move = 0;
        } else if (flow) {
            give_up(self, flow);
        }
    }
    if (incoming) {
        self->expected -= move->step.flows;
        self->moved_in += keeps ? move->numbers->len : 0;
    } else {
        actor_order_account(self, move, outcome);
        if (outcome != ACTOR_YES && move->phase != MOVE_SENT)
            actor_tell_step(&self->node, move->partner, ACTOR_CANCEL, move->step, NULL);
    }
    g_hash_table_remove(self->moves_by_serial, GUINT_TO_POINTER(move->serial));
    g_hash_table_remove(self->moves, &move->step.id);
}

void actor_move_ask(struct actor_runtime *self, struct actor_move *move)
{
    self->gathering[move->keeper - ACTOR_RUNTIMES][move->partner] = NULL;
    move->phase = MOVE_ASKING;
    move->step.flows = move->numbers->len;
    move->step.other = actor_name_of(&self->node, move->keeper);
    actor_tell_step(&self->node, move->partner, ACTOR_PREPARE, move->step, NULL);
}

static void prepare(struct actor_runtime *self, unsigned from, struct actor_step step)
{
    if (self->recovering || self->synced != self->node.switches || step.other.slot < ACTOR_RUNTIMES ||
        !actor_knows(&self->node, step.other))
        step.outcome = ACTOR_BUSY;
    else if ((uint64_t)self->table->count + self->expected + step.flows > self->table->capacity)
        step.outcome = ACTOR_FULL;
    if (step.outcome == ACTOR_YES) {
        actor_move_new(self, MOVE_EXPECTED, step.other.slot, from, step.id)->step = step;
        self->expected += step.flows;
    }
    actor_tell_step(&self->node, from, ACTOR_READY, step, NULL);
}

static void hold(struct actor_runtime *self, struct actor_move *move)
{
    g_byte_array_set_size(self->scratch, move->numbers->len * ACTOR_KEY_BYTES);
    uint8_t *place = self->scratch->data;
    unsigned living = 0;
    for (unsigned i = 0; i < move->numbers->len; i++) {
        struct flow *flow = member(self, move, i);
        if (!flow)
            continue;
        g_array_index(move->numbers, uint32_t, living++) = g_array_index(move->numbers, uint32_t, i);
        place = flow_key_export(place, self->table, flow, 0);
    }
    g_array_set_size(move->numbers, living);
    g_byte_array_set_size(self->scratch, place - self->scratch->data);
    move->phase = MOVE_HOLDING;
    move->spoilt = false;
    move->step.other = actor_name_of(&self->node, move->partner);
    actor_tell_step(&self->node, move->keeper, ACTOR_HOLD, move->step, self->scratch);
}

static void send_state(struct actor_runtime *self, struct actor_move *move)
{
    struct actor_step step = move->step;
    /* A flow that ended may have started again in another record, which would stay behind. */
    if (move->spoilt || !actor_knows(&self->node, step.other)) {
        step.outcome = move->spoilt ? ACTOR_BUSY : ACTOR_PEER_LEFT;
    } else {
        move->phase = MOVE_SENT;
        move->state =
            g_byte_array_sized_new(move->numbers->len * (sizeof(struct actor_copy) + flow_usual_export(self->table)));
        prefetch_members(self, move);
        for (unsigned i = 0; i < move->numbers->len; i++) {
            struct flow *flow = member(self, move, i);
            actor_export(self, flow, move->state);
            flow_lend(self->table, flow);
        }
        actor_log_copies(self, actor_pupils(self), move->state); /* its lessons pass over frozen flows */
        actor_tell_step(&self->node, move->partner, ACTOR_STATE, step, move->state);
    }
    actor_tell_step(&self->node, move->keeper, ACTOR_FROZEN, step, NULL);
}

static unsigned prefetch_arrivals(const struct actor_runtime *self, struct byte_reader list)
{
    struct actor_forecast forecast;
    struct actor_copy copy;
    unsigned flows = 0, count;
    actor_forecast_begin(&forecast, self->table);
    for (struct byte_reader exported; actor_take_copy(&list, &copy, &exported); flows++) {
        struct byte_reader keys = actor_skip_to_keys(exported, &count);
        actor_foresee(&forecast, &keys, count);
    }
    actor_fetch_foreseen(&forecast);
    return flows;
}

static void take_state(struct actor_runtime *self, struct actor_move *move, struct byte_reader list)
{
    struct actor_step step = move->step;
    size_t size = list.end - list.next;
    move->phase = MOVE_ARRIVED;
    move->state = g_byte_array_append(g_byte_array_sized_new(size), list.next, size);
    g_array_set_size(move->numbers, prefetch_arrivals(self, list));
    g_clear_error(&self->refusal);

    struct actor_copy copy;
    unsigned taken = 0;
    size_t end = 0;
    for (struct byte_reader exported; actor_take_copy(&list, &copy, &exported); end += sizeof copy + copy.size) {
        struct flow *flow = actor_import(self, exported, move->keeper);
        if (!flow) {
            step.outcome = self->refusal ? ACTOR_UNREADABLE : ACTOR_BUSY;
            break;
        }
        copy.number = g_array_index(move->numbers, uint32_t, taken++) = flow_number(self->table, flow);
        memcpy(move->state->data + end, &copy, sizeof copy);
        actor_of(self, flow)->move = move->serial;
        flow_lend(self->table, flow);
    }
    g_array_set_size(move->numbers, taken);
    g_byte_array_set_size(move->state, end);
    actor_log_copies(self, self->readers, move->state);
    actor_tell_step(&self->node, move->keeper, ACTOR_TAKEN, step, NULL);
}

void actor_move_handle(struct actor_runtime *self, unsigned from, unsigned type, struct byte_reader body)
{
    struct actor_step step;
    if (!actor_take_step(&body, &step))
        return;
    struct actor_move *move = g_hash_table_lookup(self->moves, &step.id);
    if (!move && type == ACTOR_STATE && !actor_guards(&self->node, GUARD_TOMBSTONE)) {
        struct actor_copy copy;
        for (struct byte_reader exported; actor_take_copy(&body, &copy, &exported);)
            actor_import(self, exported, copy.keeper);
    }
    /* A move that has ended is forgotten, and so whatever comes late for it is ignored. */
    if (!move) {
        if (type == ACTOR_PREPARE)
            prepare(self, from, step);
    } else if (type == ACTOR_READY && move->phase == MOVE_ASKING && step.outcome == ACTOR_YES) {
        hold(self, move);
    } else if (type == ACTOR_HELD && move->phase == MOVE_HOLDING) {
        send_state(self, move);
    } else if (type == ACTOR_STATE && move->phase == MOVE_EXPECTED) {
        take_state(self, move, body);
    } else if (type == ACTOR_VERDICT || (type == ACTOR_READY && move->phase == MOVE_ASKING)) {
        finish(self, move, step.outcome);
    } else if (type == ACTOR_CANCEL && move->phase == MOVE_EXPECTED) {
        finish(self, move, ACTOR_BUSY);
    }
}

void actor_moves_check(struct actor_runtime *self, unsigned left)
{
    g_autoptr(GList) moves = g_hash_table_get_values(self->moves);
    for (GList *each = moves; each; each = each->next) {
        struct actor_move *move = each->data;
        bool ours = move->phase <= MOVE_ASKING || move->phase == MOVE_EXPECTED;
        if (move->keeper == left || (move->partner == left && ours))
            finish(self, move, ACTOR_PEER_LEFT);
        else if (move->phase == MOVE_ASKING && self->node.now >= move->began + self->node.settings.timeout)
            finish(self, move, ACTOR_TIMED_OUT);
    }
}
