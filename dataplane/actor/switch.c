/* The switch's messages, and what it does when members come and go. */
#include "actor/switch.h"

static const struct flow_class entry_class = {
    .name = "ActorSwitch", .size = sizeof(struct actor_entry), .fragments = true, .errors = true};
/* A table has room for one key for each rewriter, and the switch must fit any chain. */
static const struct flow_class key_room_class = {.name = "ActorSwitch", .rewrites = true};

static struct actor_switch *switch_of(struct actor_node *node)
{
    return (struct actor_switch *)node;
}

static void take_mark(struct actor_switch *self, unsigned from, struct byte_reader body)
{
    uint64_t mark;
    if (!bytes_take(&body, &mark, sizeof mark) || mark != self->mark)
        return;
    self->unanswered &= ~ACTOR_BIT(from);
    if (!self->unanswered)
        actor_replay_waiting(self);
}

static bool handle(struct actor_node *node, unsigned from, unsigned type, struct byte_reader body)
{
    struct actor_switch *self = switch_of(node);
    struct actor_recovery request;
    switch (type) {
    case ACTOR_PACKETS:
    case ACTOR_TO_EXIT:
        actor_emit_list(self, type, body);
        return true;
    case ACTOR_TO_HOME:
    case ACTOR_TO_KEEPER:
        actor_steer_list(self, type, body);
        return true;
    case ACTOR_CLAIM:
    case ACTOR_END:
    case ACTOR_POINT:
    case ACTOR_UNPOINT:
        actor_directory_handle(self, from, type, body);
        return true;
    case ACTOR_HOLD:
    case ACTOR_FROZEN:
    case ACTOR_TAKEN:
        actor_hold_handle(self, from, type, body);
        return true;
    case ACTOR_MARK:
        take_mark(self, from, body);
        return true;
    case ACTOR_REPLICA:
        bytes_take(&body, &self->replicas[from], sizeof *self->replicas);
        return true;
    case ACTOR_RECOVER:
        return !bytes_take(&body, &request, sizeof request) || actor_orphans_ask(self, from, request);
    default:
        return true;
    }
}

static void left(struct actor_node *node, struct actor_name name)
{
    struct actor_switch *self = switch_of(node);
    for (unsigned slot = 0; slot < ACTOR_RUNTIMES; slot++)
        if (self->estates[slot].incarnation && (slot == name.slot || self->estates[slot].heir == name.slot))
            actor_orphans_abandon(self, slot);
    for (struct flow *flow = NULL; (flow = flow_next(self->table, flow));) {
        struct actor_entry *entry = actor_entry_of(self, flow);
        if (entry->owner == name.slot && name.slot >= ACTOR_RUNTIMES)
            flow_remove(self->table, flow);
        else if (entry->owner == name.slot)
            entry->orphan = true;
    }
    if (name.slot >= ACTOR_RUNTIMES)
        return;
    self->estates[name.slot].incarnation = name.incarnation;
    self->estates[name.slot].heir =
        actor_knows(node, self->replicas[name.slot]) ? self->replicas[name.slot].slot : ACTOR_NOBODY;
    self->replicas[name.slot] = (struct actor_name){ACTOR_NOBODY};
    self->unanswered &= ~ACTOR_BIT(name.slot);
    actor_holds_forget(self, name.slot);
}

static void joined(struct actor_node *node, unsigned slot)
{
    actor_directory_brief(switch_of(node), slot);
}

/* Packets of a flow that is not claimed yet may be on their way to a runtime. Before the choice for new flows changes,
 * every runtime shows that it has seen them all, by answering a mark. */
static void raise_barrier(struct actor_switch *self)
{
    self->barrier += !self->unanswered;
    self->unanswered = self->node.peers & ACTOR_RUNTIME_BITS;
    self->mark++;
    ACTOR_EACH (slot, self->unanswered)
        actor_tell(&self->node, slot, ACTOR_MARK, &self->mark, sizeof self->mark);
}

static void configured(struct actor_node *node)
{
    struct actor_switch *self = switch_of(node);
    uint64_t accepting = node->cluster.accepting & node->peers & ACTOR_RUNTIME_BITS;
    if (accepting != self->accepting && actor_guards(node, GUARD_BARRIER))
        raise_barrier(self);
    self->accepting = accepting;
    actor_holds_check(self);
    for (unsigned slot = 0; slot < ACTOR_RUNTIMES; slot++)
        if (self->estates[slot].incarnation && self->estates[slot].heir == ACTOR_NOBODY)
            actor_orphans_abandon(self, slot);
    actor_replay_waiting(self);
}

static void conclude(struct actor_node *node)
{
    struct actor_switch *self = switch_of(node);
    if (node->now >= self->next_check) {
        self->next_check = node->now + node->settings.timeout / 4;
        actor_holds_check(self);
    }
    if (self->granting)
        actor_orphans_advance(self);
    ACTOR_EACH (slot, node->peers)
        actor_release(actor_channel(node, slot));
}

bool actor_switch_init(struct actor_switch *self, struct actor_settings settings, struct actor_host host,
                       uint32_t capacity, GError **error)
{
    static const struct actor_role role = {handle, left, joined, configured, conclude};
    self->node = (struct actor_node){.role = &role, .host = host, .settings = settings};
    self->waiting = g_byte_array_new();
    self->holds = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, actor_hold_free);
    self->table = flow_table_new(capacity);
    self->entries.class = &entry_class;
    flow_table_join(self->table, &self->entries, NULL);
    for (unsigned i = 0; i < G_N_ELEMENTS(self->key_room); i++) {
        self->key_room[i].class = &key_room_class;
        flow_table_join(self->table, &self->key_room[i], NULL);
    }
    return flow_table_open(self->table, error);
}

void actor_switch_clear(struct actor_switch *self)
{
    actor_node_clear(&self->node);
    g_clear_pointer(&self->waiting, g_byte_array_unref);
    g_clear_pointer(&self->holds, g_hash_table_unref);
    g_clear_pointer(&self->table, flow_table_free);
}
