/* How flows enter and leave the switch's directory. */
#include "actor/switch.h"

static struct flow *add(struct actor_switch *self, const struct flow_key *keys, unsigned count, unsigned owner)
{
    flow_ref ref = flow_add_keys(self->table, keys, count, 0);
    if (!ref)
        return NULL;
    struct flow *flow = flow_at(self->table, ref);
    *(struct actor_entry *)flow_attach(&self->entries, flow) = (struct actor_entry){
        .owner = owner,
        .born = self->barrier,
        .last = actor_channel(&self->node, owner)->out.end,
    };
    return flow;
}

/* Tells those of `switches` that are home to one of the flow's other tuples. */
static void point(struct actor_switch *self, const struct flow *flow, unsigned type, uint64_t switches)
{
    switches &= self->node.peers & self->node.switches;
    for (unsigned i = 1; switches && i < flow->key_count; i++) {
        struct flow_key key = flow_key_of(self->table, flow_ref_of(self->table, flow) | i << 1);
        unsigned home = actor_home_of(self, &key);
        if (switches & ACTOR_BIT(home))
            actor_send_key(actor_channel(&self->node, home), type, &actor_entry_of(self, flow)->stamp,
                           type == ACTOR_POINT ? sizeof(uint64_t) : 0, &key);
    }
}

static void abort_move(struct actor_switch *self, const struct actor_entry *entry)
{
    if (entry->hold)
        actor_hold_decide(self, entry->hold, ACTOR_BUSY);
}

void actor_directory_remove(struct actor_switch *self, struct flow *flow)
{
    struct actor_entry *entry = actor_entry_of(self, flow);
    struct flow_key key = actor_first_key(self->table, flow);
    abort_move(self, entry);
    ACTOR_EACH (lender, entry->lenders & self->node.peers)
        actor_send_key(actor_channel(&self->node, lender), ACTOR_RETURN, NULL, 0, &key);
    point(self, flow, ACTOR_UNPOINT, UINT64_MAX);
    flow_remove(self->table, flow);
}

/* Packets on their way may start an ended flow again where it was, so the next ones must not start it elsewhere. It
 * keeps its runtime until that says that it has no such flow. `spared` is a key to leave free, or NULL. */
static void linger(struct actor_switch *self, const struct flow_key *key, unsigned owner, uint32_t last,
                   const struct flow_key *spared)
{
    struct flow_key keys[] = {*key, flow_key_reverse(key)};
    bool both = !actor_find(self->table, &keys[1]) && !(spared && flow_key_equal(spared, &keys[1]));
    struct flow *flow = spared && flow_key_equal(spared, key) ? NULL : add(self, keys, 1 + both, owner);
    if (!flow)
        return;
    struct channel *channel = actor_channel(&self->node, owner);
    actor_entry_of(self, flow)->last = last;
    channel->open_type = 0; /* the answer counts only the messages before this one */
    actor_send_key(channel, ACTOR_ASK, NULL, 0, key);
}

/* Frees the key for a flow's replies, unless a newer flow has it. The older one came of a stray packet, or has ended.
 */
static bool displace(struct actor_switch *self, const struct flow_key *key, uint64_t stamp)
{
    struct flow *flow = actor_find(self->table, key);
    if (!flow)
        return true;
    struct actor_entry entry = *actor_entry_of(self, flow);
    if (actor_stamp_is_older(stamp, entry.stamp))
        return false;
    struct flow_key first = actor_first_key(self->table, flow);
    actor_directory_remove(self, flow);
    if (entry.owner >= ACTOR_RUNTIMES || entry.orphan)
        return true;
    /* An older claim of the same runtime is known to have ended, and the first key may be a new flow's by now. */
    if (entry.stamp && !actor_stamp_is_older(entry.stamp, stamp)) {
        self->conflicts++;
        actor_send_key(actor_channel(&self->node, entry.owner), ACTOR_DISOWN, NULL, 0, &first);
    }
    linger(self, &first, entry.owner, actor_channel(&self->node, entry.owner)->out.end, key);
    return true;
}

static bool claim(struct actor_switch *self, unsigned from, const struct actor_keys *keys, struct actor_claim news)
{
    struct flow *flow = actor_find(self->table, &keys->each[0]);
    uint32_t lenders = news.leases ? ACTOR_BIT(from) : 0;
    if (flow) {
        struct actor_entry *entry = actor_entry_of(self, flow);
        if (!actor_entry_is_of(entry, from))
            return false;
        /* It has gained a key, and keeps the ports that it had. */
        lenders |= entry->lenders;
        entry->lenders = 0;
        actor_directory_remove(self, flow);
    }
    unsigned count = 1;
    while (count < keys->count && displace(self, &keys->each[count], news.stamp))
        count++;
    if (!(flow = add(self, keys->each, count, from)))
        return false;
    actor_entry_of(self, flow)->stamp = news.stamp;
    actor_entry_of(self, flow)->lenders = lenders;
    point(self, flow, ACTOR_POINT, UINT64_MAX);
    return true;
}

static void end(struct actor_switch *self, unsigned from, const struct flow_key *key, uint32_t consumed)
{
    struct flow *flow = actor_find(self->table, key);
    struct actor_entry *entry = flow ? actor_entry_of(self, flow) : NULL;
    if (entry && entry->hold && (entry->hold->source == from || entry->hold->target == from))
        abort_move(self, entry);
    if (!entry || !actor_entry_is_of(entry, from))
        return;
    struct channel *channel = actor_channel(&self->node, from);
    uint32_t written = channel->out.end, last = entry->last;
    bool in_flight = written - last < written - consumed;
    actor_directory_remove(self, flow);
    if (in_flight && actor_guards(&self->node, GUARD_IN_FLIGHT))
        linger(self, key, from, last, NULL);
}

void actor_directory_handle(struct actor_switch *self, unsigned from, unsigned type, struct byte_reader list)
{
    struct actor_keys keys;
    struct flow_key *key = &keys.each[0];
    if (type == ACTOR_CLAIM) {
        actor_prefetch_list(self->table, list, sizeof(struct actor_claim), true);
        for (struct actor_claim news; bytes_take(&list, &news, sizeof news) && actor_take_keys(&list, &keys);)
            if (!claim(self, from, &keys, news)) {
                self->conflicts++;
                actor_send_key(actor_channel(&self->node, from), ACTOR_DISOWN, NULL, 0, key);
            }
    } else if (type == ACTOR_END) {
        actor_prefetch_list(self->table, list, sizeof(uint32_t), false);
        for (uint32_t consumed; bytes_take(&list, &consumed, sizeof consumed) && actor_take_key(&list, key);)
            end(self, from, key, consumed);
    } else if (type == ACTOR_POINT) {
        for (uint64_t stamp; bytes_take(&list, &stamp, sizeof stamp) && actor_take_key(&list, key);) {
            struct flow *pointer = displace(self, key, stamp) ? add(self, key, 1, from) : NULL;
            if (pointer)
                actor_entry_of(self, pointer)->stamp = stamp;
        }
    } else {
        while (actor_take_key(&list, key)) {
            struct flow *flow = actor_find(self->table, key);
            if (flow && actor_entry_of(self, flow)->owner == from)
                flow_remove(self->table, flow);
        }
    }
}

void actor_directory_brief(struct actor_switch *self, unsigned newcomer)
{
    bool leases = actor_guards(&self->node, GUARD_RESTART_LEASE);
    for (struct flow *flow = NULL; (flow = flow_next(self->table, flow));) {
        if (newcomer >= ACTOR_RUNTIMES)
            point(self, flow, ACTOR_POINT, ACTOR_BIT(newcomer));
        else if (leases && flow->key_count > 1 && actor_entry_of(self, flow)->lenders & ACTOR_BIT(newcomer))
            actor_send_keys(actor_channel(&self->node, newcomer), ACTOR_LEASE, &actor_entry_of(self, flow)->stamp,
                            sizeof(uint64_t), self->table, flow);
    }
    if (newcomer < ACTOR_RUNTIMES)
        actor_tell(&self->node, newcomer, ACTOR_SYNCED, NULL, 0);
}
