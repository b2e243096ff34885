/* The switch's part in a migration. It holds the flows' packets, so an abort has none to fetch back from the target. */
#include "actor/switch.h"

void actor_hold_free(void *pointer)
{
    struct actor_hold *hold = pointer;
    g_array_unref(hold->entries);
    g_clear_pointer(&hold->packets, g_byte_array_unref);
    g_free(hold);
}

void actor_hold_decide(struct actor_switch *self, struct actor_hold *hold, enum actor_outcome outcome)
{
    for (unsigned i = 0; i < hold->entries->len; i++) {
        struct actor_entry *entry = actor_entry_of(self, g_array_index(hold->entries, struct flow *, i));
        entry->hold = NULL;
        if (outcome == ACTOR_YES) {
            entry->owner = hold->target;
            entry->last = actor_channel(&self->node, hold->target)->out.end;
        }
    }
    /* Before any packet, so that the loser has given up its copy by the time that one could reach it. */
    hold->step.outcome = outcome;
    actor_tell_step(&self->node, hold->source, ACTOR_VERDICT, hold->step, NULL);
    actor_tell_step(&self->node, hold->target, ACTOR_VERDICT, hold->step, NULL);
    GByteArray *packets = g_steal_pointer(&hold->packets);
    g_hash_table_remove(self->holds, &hold->step.id);
    actor_replay(self, packets);
}

static void begin(struct actor_switch *self, unsigned from, struct actor_step step, struct byte_reader keys)
{
    struct actor_hold *hold = g_new(struct actor_hold, 1);
    bool has_target = step.other.slot < ACTOR_RUNTIMES && actor_knows(&self->node, step.other);
    *hold = (struct actor_hold){
        .step = step,
        .source = from,
        .target = has_target ? step.other.slot : ACTOR_NOBODY,
        .deadline = self->node.now + self->node.settings.timeout,
        .entries = g_array_sized_new(false, false, sizeof(struct flow *), step.flows),
        .packets = g_byte_array_new(),
    };
    g_hash_table_insert(self->holds, &hold->step.id, hold);

    struct flow_key key;
    actor_prefetch_list(self->table, keys, 0, false);
    enum actor_outcome outcome = has_target ? ACTOR_YES : ACTOR_PEER_LEFT;
    while (actor_take_key(&keys, &key)) {
        struct flow *flow = actor_find(self->table, &key);
        struct actor_entry *entry = flow ? actor_entry_of(self, flow) : NULL;
        if (entry && actor_entry_is_of(entry, from) && !entry->hold) {
            entry->hold = hold;
            g_array_append_val(hold->entries, flow);
        } else {
            outcome = ACTOR_BUSY;
        }
    }
    if (outcome == ACTOR_YES)
        actor_tell_step(&self->node, from, ACTOR_HELD, step, NULL);
    else
        actor_hold_decide(self, hold, outcome);
}

void actor_hold_handle(struct actor_switch *self, unsigned from, unsigned type, struct byte_reader body)
{
    struct actor_step step;
    if (!actor_take_step(&body, &step))
        return;
    struct actor_hold *hold = g_hash_table_lookup(self->holds, &step.id);
    if (type == ACTOR_HOLD && !hold)
        begin(self, from, step, body);
    if (type == ACTOR_HOLD || !hold)
        return;
    hold->frozen |= type == ACTOR_FROZEN || !actor_guards(&self->node, GUARD_LAST_OUTPUT);
    hold->taken |= type == ACTOR_TAKEN;
    if (step.outcome != ACTOR_YES || (hold->frozen && hold->taken))
        actor_hold_decide(self, hold, step.outcome);
}

void actor_holds_check(struct actor_switch *self)
{
    g_autoptr(GList) holds = g_hash_table_get_values(self->holds);
    for (GList *each = holds; each; each = each->next) {
        struct actor_hold *hold = each->data;
        if (!actor_is_peer(&self->node, hold->source) || !actor_is_peer(&self->node, hold->target))
            actor_hold_decide(self, hold, ACTOR_PEER_LEFT);
        else if (self->node.now >= hold->deadline)
            actor_hold_decide(self, hold, ACTOR_TIMED_OUT);
    }
}

void actor_holds_forget(struct actor_switch *self, unsigned slot)
{
    g_autoptr(GList) holds = g_hash_table_get_values(self->holds);
    for (GList *each = holds; each; each = each->next) {
        struct actor_hold *hold = each->data;
        hold->source = hold->source == slot ? ACTOR_NOBODY : hold->source;
        hold->target = hold->target == slot ? ACTOR_NOBODY : hold->target;
    }
}
