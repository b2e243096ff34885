/* The runtime's packets, and the lives of its actors. */
#include "actor/runtime.h"

#include "flow/function.h"

static const struct flow_class actor_class = {
    .name = "ActorRuntime", .size = sizeof(struct actor), .local = true, .fragments = true, .errors = true};

static struct actor_runtime *runtime_of(struct actor_node *node)
{
    return (struct actor_runtime *)node;
}

static uint32_t milliseconds(const struct actor_runtime *self)
{
    return self->node.now / MILLISECOND;
}

/* The functions that have state in the flow have changed. */
static void claim(struct actor_runtime *self, struct flow *flow)
{
    struct actor *actor = actor_of(self, flow);
    bool same_keys = actor->claimed && !((actor->claimed ^ flow->present) & self->table->rewriters);
    actor->claimed = flow->present;
    actor->logged = 0;
    if (same_keys || !actor_is_peer(&self->node, actor->keeper))
        return;
    struct actor_claim news = {self->stamp += UINT8_MAX + 1, (flow->present & self->table->rewriters) != 0};
    actor->lends |= news.leases;
    actor_send_keys(actor_channel(&self->node, actor->keeper), ACTOR_CLAIM, &news, sizeof news, self->table, flow);
}

/* After anything that may have changed the flow. */
INLINE void examine(struct actor_runtime *self, struct flow *flow)
{
    if (unlikely(!flow->key_count || flow->away))
        return;
    if (unlikely(actor_of(self, flow)->claimed != flow->present))
        claim(self, flow);
    if (self->readers)
        actor_log(self, flow);
    if (unlikely(self->wishful))
        actor_follow_wish(self, flow);
}

static void examine_noticed(struct actor_runtime *self)
{
    for (unsigned i = 0; i < self->noticed->len; i++)
        examine(self, actor_flow_numbered(self->table, g_array_index(self->noticed, uint32_t, i)));
    g_array_set_size(self->noticed, 0);
}

void actor_send_end(struct actor_runtime *self, unsigned keeper, const struct flow_key *key)
{
    if (!actor_is_peer(&self->node, keeper))
        return;
    struct channel *channel = actor_channel(&self->node, keeper);
    uint32_t consumed = channel->in.start;
    actor_send_key(channel, ACTOR_END, &consumed, sizeof consumed, key);
}

static void observe(void *observer, struct flow *flow, enum flow_event event)
{
    struct actor_runtime *self = observer;
    struct actor *actor = event == FLOW_CREATED ? flow_attach(&self->actors, flow) : actor_of(self, flow);
    if (event == FLOW_CREATED)
        actor->keeper = self->keeper;
    if (event != FLOW_ENDING) {
        uint32_t number = flow_number(self->table, flow);
        if (!self->quiet)
            g_array_append_val(self->noticed, number);
        return;
    }
    struct actor_move *move =
        actor->move ? g_hash_table_lookup(self->moves_by_serial, GUINT_TO_POINTER(actor->move)) : NULL;
    if (move)
        move->spoilt = true;
    self->stubs -= flow->away && !actor->move;
    actor_log_end(self, flow);
    if (!self->quiet && actor->claimed && (!flow->away || move)) {
        struct flow_key key = actor_first_key(self->table, flow);
        actor_send_end(self, actor->keeper, &key);
    }
}

void actor_remove(struct actor_runtime *self, struct flow *flow)
{
    self->quiet = true;
    flow_remove(self->table, flow);
    self->quiet = false;
}

/* Keeps the keys, and with them the ports, of a flow that lives elsewhere. If two switches name one port, the older
 * flow has ended, though its switch has yet to hear of it. */
static void add_stub(struct actor_runtime *self, const struct actor_keys *keys, unsigned keeper, uint64_t stamp)
{
    for (unsigned i = 0; i < keys->count; i++) {
        struct flow *rival = actor_find(self->table, &keys->each[i]);
        if (!rival)
            continue;
        if (!rival->away || actor_of(self, rival)->move || !actor_stamp_is_older(actor_of(self, rival)->logged, stamp))
            return;
        actor_remove(self, rival);
    }
    flow_ref ref = flow_add_keys(self->table, keys->each, MIN(keys->count, self->table->key_room), milliseconds(self));
    if (!ref)
        return;
    flow_lend(self->table, flow_at(self->table, ref));
    *actor_of(self, flow_at(self->table, ref)) = (struct actor){.logged = stamp, .keeper = keeper, .lends = true};
    self->stubs++;
}

struct flow *actor_import(struct actor_runtime *self, struct byte_reader exported, unsigned keeper)
{
    struct actor_keys keys;
    struct byte_reader first = actor_skip_to_keys(exported, &keys.count);
    if (!keys.count || !actor_take_key(&first, &keys.each[0]))
        return NULL;
    struct flow *stub = actor_find(self->table, &keys.each[0]);
    if (stub && (!stub->away || actor_of(self, stub)->move))
        return NULL;

    g_autoptr(GError) error = NULL;
    uint64_t stubs = self->stubs;
    self->quiet = true;
    struct flow *flow =
        flow_import(self->table, exported.next, exported.end - exported.next, milliseconds(self), &error);
    self->quiet = false;
    self->stubs = stubs - (stub && !(stub->key_count && stub->away));
    if (flow) {
        *actor_of(self, flow) = (struct actor){.claimed = flow->present, .keeper = keeper, .lends = stub};
        return flow;
    }
    if (stub && actor_exported_keys(exported, &keys, NULL))
        add_stub(self, &keys, keeper, 0);
    g_clear_error(&self->refusal);
    self->refusal = g_steal_pointer(&error);
    return NULL;
}

void actor_export(struct actor_runtime *self, struct flow *flow, GByteArray *bytes)
{
    struct actor_copy copy = {flow_number(self->table, flow), .keeper = actor_of(self, flow)->keeper};
    size_t start = bytes->len;
    g_byte_array_set_size(bytes, start + sizeof copy);
    flow_export(self->table, flow, milliseconds(self), bytes);
    copy.size = bytes->len - start - sizeof copy;
    memcpy(bytes->data + start, &copy, sizeof copy);
}

void actor_runtime_output(struct actor_runtime *self, const struct actor_packet *packets, unsigned count)
{
    if (self->noticed->len)
        examine_noticed(self);
    if (!actor_is_peer(&self->node, self->keeper))
        return;
    struct channel *channel = actor_channel(&self->node, self->keeper);
    const struct actor_packet *leaving[BATCH_MAX];
    unsigned kept = 0;
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        uint32_t number = packets[i].flow >> FLOW_VIEW_BITS;
        if (likely(number && number < self->table->top)) {
            struct flow *flow = actor_flow_numbered(self->table, number);
            examine(self, flow);
            self->outputs++;
            /* It came before its flow began, by another switch, which cannot tell whether we still own that flow. */
            if (unlikely(actor_of(self, flow)->keeper != self->keeper) && self->delivering && flow->key_count) {
                self->strays++;
                continue;
            }
        }
        leaving[kept++] = &packets[i];
        size += actor_packet_size(&packets[i]);
    }
    uint8_t *place = lane_list(channel, ACTOR_PACKETS, size);
    for (unsigned i = 0; i < kept; place += actor_packet_size(leaving[i++]))
        actor_put_packet(place, leaving[i]);
}

/* A dropped packet does not say which flow it changed, so the batch is looked up again. */
static void examine_inputs(struct actor_runtime *self, const struct actor_packet *packets, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct flow_visit visit;
        ptrdiff_t available;
        const uint8_t *ip = actor_packet_ip(&packets[i], &available);
        flow_enter(&visit, &self->actors, ip, available, 0, milliseconds(self));
        visit.state = NULL;
        flow_leave(&visit);
        if (visit.flow)
            examine(self, visit.flow);
    }
}

static bool process(struct actor_runtime *self, unsigned from, struct byte_reader list)
{
    struct actor_node *node = &self->node;
    if (self->synced != node->switches || lane_backlog(actor_channel(node, from)) >= ACTOR_WORKING_BACKLOG)
        return false;
    /* No output waits for a pupil, so nothing else bounds its backlog. */
    if (unlikely(self->lessons.next) && lane_backlog(actor_log_of(self, self->pupil)) >= node->settings.buffer)
        return false;
    self->keeper = from;
    struct actor_packet packets[BATCH_MAX];
    for (unsigned count; (count = actor_take_packets(&list, packets));) {
        self->packets += count;
        self->outputs = 0;
        self->delivering = true;
        node->host.deliver(node->host.data, packets, count);
        self->delivering = false;
        if (self->outputs < count && self->readers && actor_guards(node, GUARD_LOG_DROPS))
            examine_inputs(self, packets, count);
        examine_noticed(self);
    }
    return true;
}

static void take_leases(struct actor_runtime *self, unsigned from, struct byte_reader list)
{
    struct actor_keys keys;
    actor_prefetch_list(self->table, list, sizeof(uint64_t), true);
    for (uint64_t stamp; bytes_take(&list, &stamp, sizeof stamp) && actor_take_keys(&list, &keys);)
        add_stub(self, &keys, from, stamp);
}

static void heed_directory(struct actor_runtime *self, unsigned from, unsigned type, struct byte_reader list)
{
    actor_prefetch_list(self->table, list, 0, false);
    for (struct flow_key key; actor_take_key(&list, &key);) {
        struct flow *flow = actor_find(self->table, &key);
        bool stub = flow && flow->away && !actor_of(self, flow)->move;
        if (type == ACTOR_ASK && (!flow || flow->away))
            actor_send_end(self, from, &key);
        else if (type == ACTOR_DISOWN && flow && !stub)
            flow_remove(self->table, flow);
        else if (type == ACTOR_RETURN && stub)
            actor_remove(self, flow);
        else if (type == ACTOR_RETURN && flow && flow->away)
            actor_of(self, flow)->lends = false;
    }
}

static bool handle(struct actor_node *node, unsigned from, unsigned type, struct byte_reader body)
{
    struct actor_runtime *self = runtime_of(node);
    switch (type) {
    case ACTOR_PACKETS:
        return process(self, from, body);
    case ACTOR_ASK:
    case ACTOR_DISOWN:
    case ACTOR_RETURN:
        heed_directory(self, from, type, body);
        return true;
    case ACTOR_LEASE:
        take_leases(self, from, body);
        return true;
    case ACTOR_SYNCED:
        self->synced |= ACTOR_BIT(from);
        return true;
    case ACTOR_MARK:
        actor_tell(node, from, type, body.next, body.end - body.next);
        return true;
    case ACTOR_COPIES:
        actor_store_update(&self->stores[from], body);
        return true;
    case ACTOR_FORGET:
        actor_store_clear(&self->stores[from]);
        return true;
    case ACTOR_GRANT:
    case ACTOR_GRANTED:
        actor_estates_handle(self, from, type, body);
        return true;
    default:
        actor_move_handle(self, from, type, body);
        return true;
    }
}

static void left(struct actor_node *node, struct actor_name name)
{
    struct actor_runtime *self = runtime_of(node);
    actor_replica_left(self, name.slot);
    actor_moves_check(self, name.slot);
    actor_estates_left(self, name);
    if (name.slot < ACTOR_RUNTIMES)
        return;
    /* Its directory is gone, and with it the knowledge of which copy of a flow is the true one. */
    self->synced &= ~ACTOR_BIT(name.slot);
    for (struct flow *flow = NULL; (flow = flow_next(self->table, flow));)
        if (actor_of(self, flow)->keeper == name.slot)
            actor_remove(self, flow);
}

static void joined(struct actor_node *node, unsigned slot)
{
    if (slot >= ACTOR_RUNTIMES)
        actor_announce_replica(runtime_of(node), slot);
}

static void configured(struct actor_node *node)
{
    struct actor_runtime *self = runtime_of(node);
    if (self->divided)
        return;
    self->divided = true;
    self->stamp = node->cluster.epoch << 48 | node->settings.name.slot;
    flow_table_divide(self->table, (struct flow_share){node->settings.name.slot, self->parts, node->cluster.epoch});
    for (unsigned i = 0; i < self->table->function_count; i++)
        self->wishful |= self->table->functions[i]->class->migration_target != NULL;
}

static void conclude(struct actor_node *node)
{
    struct actor_runtime *self = runtime_of(node);
    if (self->noticed->len)
        examine_noticed(self);
    if (node->now >= self->next_check) {
        self->next_check = node->now + node->settings.timeout / 4;
        actor_moves_check(self, ACTOR_NOBODY);
    }
    if (self->order.active || self->gathers)
        actor_orders_advance(self);
    if (self->recovering)
        actor_estates_advance(self);
    if (self->pupil != ACTOR_NOBODY)
        actor_teach(self);
    actor_commit(self);
}

void actor_runtime_init(struct actor_runtime *self, struct actor_settings settings, struct actor_host host,
                        struct flow_table *table)
{
    static const struct actor_role role = {handle, left, joined, configured, conclude};
    self->node = (struct actor_node){.role = &role, .host = host, .settings = settings};
    self->table = table;
    self->actors.class = &actor_class;
    flow_table_join(table, &self->actors, NULL);
    table->observe = observe;
    table->observer = self;
    self->keeper = self->replica = self->pupil = ACTOR_NOBODY;
    self->pages.table = table;
    for (unsigned slot = 0; slot < ACTOR_RUNTIMES; slot++)
        self->stores[slot].stock = &self->pages;
    self->noticed = g_array_new(false, false, sizeof(uint32_t));
    self->scratch = g_byte_array_new();
    self->moves = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, actor_move_free);
    self->moves_by_serial = g_hash_table_new(NULL, NULL);
}

void actor_runtime_clear(struct actor_runtime *self)
{
    if (!self->table)
        return;
    self->table->observe = NULL;
    actor_node_clear(&self->node);
    g_array_unref(self->noticed);
    g_byte_array_unref(self->scratch);
    g_hash_table_unref(self->moves);
    g_hash_table_unref(self->moves_by_serial);
    g_clear_error(&self->refusal);
    for (unsigned slot = 0; slot < ACTOR_SLOTS; slot++)
        g_free(self->gates[slot].memory);
    for (unsigned slot = 0; slot < ACTOR_RUNTIMES; slot++) {
        actor_store_clear(&self->stores[slot]);
        actor_store_clear(&self->estates[slot].store);
    }
    actor_pages_clear(&self->pages);
}
