/* Which flows move: those that a call to migrate picks, and those whose functions wish to be elsewhere. */
#include "actor/runtime.h"

enum { RECORDS_IN_A_TURN = 4096, MOST_FAILURES = 8 };

static bool may_start(const struct actor_runtime *self)
{
    return self->moving < self->concurrent && !self->recovering && self->node.now >= self->calm_until;
}

static void gather(struct actor_runtime *self, struct flow *flow, unsigned target, bool ordered)
{
    struct actor *actor = actor_of(self, flow);
    struct actor_move **move = &self->gathering[actor->keeper - ACTOR_RUNTIMES][target];
    if (*move && (*move)->ordered != ordered)
        actor_move_ask(self, *move);
    if (!*move)
        *move = actor_move_new(self, MOVE_GATHERING, actor->keeper, target, 0);
    uint32_t number = flow_number(self->table, flow);
    g_array_append_val((*move)->numbers, number);
    (*move)->step.flows++;
    (*move)->ordered = ordered;
    actor->move = (*move)->serial;
    self->moving++;
    self->gathers = true;
    if ((*move)->numbers->len >= self->batch)
        actor_move_ask(self, *move);
}

static bool can_move(const struct actor_runtime *self, const struct flow *flow)
{
    const struct actor *actor = actor_of(self, flow);
    return flow->key_count && !flow->away && !actor->move && actor->claimed &&
           actor_is_peer(&self->node, actor->keeper);
}

void actor_follow_wish(struct actor_runtime *self, struct flow *flow)
{
    uint64_t accepting = self->node.cluster.accepting;
    int count = __builtin_popcountll(accepting);
    if (!count || !may_start(self) || !can_move(self, flow))
        return;
    int wish = flow_migration_target(self->table, flow, count);
    if (wish >= 0 && wish < count && actor_is_peer(&self->node, actor_nth(accepting, wish)))
        gather(self, flow, actor_nth(accepting, wish), false);
}

bool actor_migrate(struct actor_runtime *self, unsigned target, uint32_t flows, uint64_t now, GError **error)
{
    if (target >= ACTOR_RUNTIMES || !actor_is_peer(&self->node, target))
        return fail(error, "runtime %u is not another member of the cluster", target);
    if (self->order.active)
        return fail(error, "flows are still moving to runtime %u", self->order.target);
    self->order = (struct actor_order){.target = target, .remaining = flows, .began = now, .active = true};
    return true;
}

void actor_order_account(struct actor_runtime *self, const struct actor_move *move, enum actor_outcome outcome)
{
    struct actor_order *order = &self->order;
    bool moved = outcome == ACTOR_YES, new_failure = !moved && self->node.now >= self->calm_until;
    if (move->phase == MOVE_GATHERING)
        self->gathering[move->keeper - ACTOR_RUNTIMES][move->partner] = NULL;
    self->moving -= move->step.flows;
    self->moved_out += moved ? move->numbers->len : 0;
    self->aborted += !moved;
    if (new_failure)
        self->calm_until = self->node.now + self->node.settings.heartbeat;
    if (!move->ordered)
        return;
    order->under_way -= move->step.flows;
    if (moved) {
        order->moved += move->numbers->len;
        order->flow_time += (self->node.now - move->began) * move->numbers->len;
        order->failures = 0;
    } else {
        order->remaining += move->step.flows;
        order->passed_over = 0;
        order->failures += new_failure;
        if (order->failures >= MOST_FAILURES)
            order->outcome = outcome;
    }
}

static bool has_more(const struct actor_runtime *self)
{
    const struct actor_order *order = &self->order;
    return order->outcome == ACTOR_YES && order->remaining && order->passed_over < self->table->top - 1;
}

static void pick(struct actor_runtime *self)
{
    struct actor_order *order = &self->order;
    if (!actor_is_peer(&self->node, order->target))
        order->outcome = ACTOR_PEER_LEFT;
    for (unsigned seen = 0; seen < RECORDS_IN_A_TURN && has_more(self) && may_start(self); seen++) {
        uint32_t next = order->cursor + 1 < self->table->top ? order->cursor + 1 : 1;
        struct flow *flow = actor_flow_numbered(self->table, next);
        /* Whether it is ours depends on a verdict, which its other side may have had already. */
        if (flow->key_count && actor_of(self, flow)->move)
            break;
        order->cursor = next;
        /* A flow with a wish of its own would only come back. */
        uint64_t accepting = self->node.cluster.accepting;
        bool settled = self->wishful && accepting & ACTOR_BIT(self->node.settings.name.slot) && flow->key_count &&
                       flow_migration_target(self->table, flow, __builtin_popcountll(accepting)) >= 0;
        order->passed_over++;
        if (settled || !can_move(self, flow))
            continue;
        order->remaining--;
        order->under_way++;
        gather(self, flow, order->target, true);
    }
    if (!has_more(self) && !order->under_way) {
        order->active = false;
        order->ended = self->node.now;
    }
}

void actor_orders_advance(struct actor_runtime *self)
{
    if (self->order.active)
        pick(self);
    if (!self->gathers)
        return;
    self->gathers = false;
    ACTOR_EACH (keeper, self->node.switches)
        ACTOR_EACH (target, self->node.peers & ACTOR_RUNTIME_BITS)
            if (self->gathering[keeper - ACTOR_RUNTIMES][target])
                actor_move_ask(self, self->gathering[keeper - ACTOR_RUNTIMES][target]);
}
