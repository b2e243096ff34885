/* The flows of a dead runtime, which the switch grants to its heir.
 *
 * Once the heir has asked, a flow is granted when a packet needs it, or when a pass over the directory reaches it. So
 * traffic does not wait for the idle flows, however many they are. */
#include "actor/switch.h"

static bool is_orphan_of(const struct actor_switch *self, const struct flow *flow, unsigned slot)
{
    return flow->key_count && actor_entry_of(self, flow)->orphan && actor_entry_of(self, flow)->owner == slot;
}

static void close_estate(struct actor_switch *self, unsigned slot)
{
    struct actor_name dead = {slot, self->estates[slot].incarnation};
    if (self->granting & ACTOR_BIT(slot))
        actor_tell(&self->node, self->estates[slot].heir, ACTOR_GRANTED, &dead, sizeof dead);
    self->granting &= ~ACTOR_BIT(slot);
    self->estates[slot].incarnation = 0;
}

void actor_orphans_abandon(struct actor_switch *self, unsigned slot)
{
    close_estate(self, slot);
    for (struct flow *flow = NULL; (flow = flow_next(self->table, flow));)
        if (is_orphan_of(self, flow, slot)) {
            actor_directory_remove(self, flow);
            self->flows_lost++;
        }
}

/* Only the replica that the dead runtime last named has all that was ever sent. */
bool actor_orphans_ask(struct actor_switch *self, unsigned heir, struct actor_recovery request)
{
    struct actor_name dead = request.dead;
    if (self->node.cluster.epoch < request.epoch)
        return false; /* not fenced here yet */
    bool is_heir =
        dead.slot < ACTOR_RUNTIMES && self->estates[dead.slot].incarnation && self->estates[dead.slot].heir == heir;
    if (is_heir && self->estates[dead.slot].incarnation == dead.incarnation) {
        self->granting |= ACTOR_BIT(dead.slot);
        self->estates[dead.slot].grants = ACTOR_PASS_BEGUN;
    } else {
        if (is_heir) /* the slot has died twice, and the heir keeps only one estate */
            actor_orphans_abandon(self, dead.slot);
        actor_tell(&self->node, heir, ACTOR_GRANTED, &dead, sizeof dead);
    }
    actor_replay_waiting(self);
    return true;
}

bool actor_orphan_grant(struct actor_switch *self, struct actor_entry *entry)
{
    const struct flow *flow = (const struct flow *)((uint8_t *)entry - self->entries.offset);
    uint8_t dead = entry->owner;
    if (!(self->granting & ACTOR_BIT(dead)) || flow->key_count < 2)
        return false;
    struct channel *channel = actor_channel(&self->node, self->estates[dead].heir);
    entry->last = channel->out.end;
    entry->owner = self->estates[dead].heir;
    entry->orphan = false;
    actor_send_keys(channel, ACTOR_GRANT, &dead, sizeof dead, self->table, flow);
    return true;
}

struct bequest {
    struct actor_switch *keeper;
    unsigned dead;
};

static void bequeath(void *context, struct flow *flow)
{
    const struct bequest *bequest = context;
    struct actor_switch *self = bequest->keeper;
    if (is_orphan_of(self, flow, bequest->dead) && !actor_orphan_grant(self, actor_entry_of(self, flow)))
        actor_directory_remove(self, flow);
}

void actor_orphans_advance(struct actor_switch *self)
{
    ACTOR_EACH (slot, self->granting) {
        const struct channel *heir = actor_channel(&self->node, self->estates[slot].heir);
        if (actor_pass_advance(&self->node, &self->estates[slot].grants, self->table, heir, bequeath,
                               &(struct bequest){self, slot})) {
            close_estate(self, slot);
            actor_replay_waiting(self);
        }
    }
}
