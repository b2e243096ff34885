/* A replica's copies, and how they become flows when their runtime dies.
 *
 * Copies stay bytes until then, so a replica needs no table space for them. The log is sealed once the runtime has
 * left the replica's view. Each switch then grants the flows that were the dead runtime's by its directory, and only
 * those are imported: the other copies are of flows that had moved away, or of which nothing was ever sent. */
#include "actor/runtime.h"

struct stored_copy {
    uint32_t size, room;
    uint8_t bytes[];
};

void actor_store_clear(struct actor_store *store)
{
    g_clear_pointer(&store->copies, g_ptr_array_unref);
    if (store->index.buckets)
        flow_index_destroy(&store->index);
    *store = (struct actor_store){0};
}

void actor_store_handle(struct actor_store *store, unsigned type, struct byte_reader list)
{
    if (type == ACTOR_FORGET)
        actor_store_clear(store);
    if (!store->copies)
        store->copies = g_ptr_array_new_with_free_func(g_free);
    struct actor_copy copy;
    struct byte_reader exported;
    for (struct byte_reader ahead = list; actor_take_copy(&ahead, &copy, &exported);)
        if (copy.number < store->copies->len)
            __builtin_prefetch(store->copies->pdata[copy.number], 1);
    while (actor_take_copy(&list, &copy, &exported) && copy.number <= FLOW_MOST_CAPACITY) {
        if (copy.number >= store->copies->len)
            g_ptr_array_set_size(store->copies, (int)copy.number + 1);
        struct stored_copy **stored = (struct stored_copy **)&store->copies->pdata[copy.number];
        if (copy.size && !copy.keeper) {
            if (*stored && (*stored)->size >= copy.size)
                memcpy((*stored)->bytes + (*stored)->size - copy.size, exported.next, copy.size);
            continue;
        }
        store->count += (copy.size > 0) - (*stored && (*stored)->size);
        if (!*stored || (*stored)->room < copy.size) {
            *stored = g_realloc(*stored, sizeof **stored + copy.size);
            (*stored)->room = copy.size;
        }
        (*stored)->size = copy.size;
        memcpy((*stored)->bytes, exported.next, copy.size);
    }
}

struct byte_reader actor_stored_copy(const struct actor_store *store, uint32_t number)
{
    const struct stored_copy *stored = store->copies->pdata[number];
    return stored ? (struct byte_reader){stored->bytes, stored->bytes + stored->size} : (struct byte_reader){0};
}

static uint32_t hash_of(const struct actor_runtime *self, const struct flow_key *key)
{
    return flow_hash(self->table, flow_words_of(self->table, key));
}

static void index_store(const struct actor_runtime *self, struct actor_store *store)
{
    if (!store->count || !flow_index_init(&store->index, store->count + 1))
        return;
    struct actor_keys keys;
    for (uint32_t number = 1; number < store->copies->len; number++)
        if (actor_exported_keys(actor_stored_copy(store, number), &keys, NULL))
            flow_index_add(&store->index, hash_of(self, &keys.each[0]), number);
}

/* All keys must agree. A flow that started again with another port is one that the switch never heard of. */
static struct byte_reader find_copy(const struct actor_runtime *self, const struct actor_store *store,
                                    const struct actor_keys *keys)
{
    uint32_t hash = hash_of(self, &keys->each[0]);
    const struct index_bucket *bucket = store->index.buckets ? flow_index_bucket(&store->index, hash) : NULL;
    for (; bucket; bucket = flow_index_next(&store->index, bucket))
        for (unsigned ways = index_bucket_matches(bucket, hash); ways; ways &= ways - 1) {
            struct byte_reader exported = actor_stored_copy(store, bucket->values[__builtin_ctz(ways)]);
            struct actor_keys held;
            if (actor_exported_keys(exported, &held, NULL) && held.count == keys->count &&
                !memcmp((const uint8_t *)held.each, (const uint8_t *)keys->each, keys->count * sizeof *keys->each))
                return exported;
        }
    return (struct byte_reader){0};
}

static bool take_grant(struct actor_runtime *self, struct byte_reader *list, struct actor_store **store,
                       struct actor_keys *keys)
{
    uint8_t dead;
    if (!bytes_take(list, &dead, sizeof dead) || dead >= ACTOR_RUNTIMES || !actor_take_keys(list, keys))
        return false;
    *store = &self->estates[dead].store;
    if (!(*store)->index.buckets)
        index_store(self, *store);
    return true;
}

static void adopt(struct actor_runtime *self, unsigned keeper, struct byte_reader list)
{
    struct actor_keys keys;
    struct actor_store *store;
    for (struct byte_reader ahead = list; take_grant(self, &ahead, &store, &keys);) {
        if (store->index.buckets)
            __builtin_prefetch(flow_index_bucket(&store->index, hash_of(self, &keys.each[0])));
        for (unsigned i = 0; i < keys.count; i++)
            actor_prefetch_key(self->table, &keys.each[i]);
    }
    while (take_grant(self, &list, &store, &keys)) {
        struct flow *flow = actor_import(self, find_copy(self, store, &keys), keeper);
        if (!flow) {
            self->unrecovered++;
            actor_send_end(self, keeper, &keys.each[0]);
            continue;
        }
        /* Packets that changed nothing were not logged, so the copy's idle time says too little. */
        flow->last_seen = self->node.now / MILLISECOND;
        if (self->replica < ACTOR_RUNTIMES)
            actor_log(self, flow);
        self->recovered++;
    }
}

static void close_estate(struct actor_runtime *self, unsigned slot)
{
    actor_store_clear(&self->estates[slot].store);
    self->estates[slot] = (struct actor_estate){0};
    self->recovering &= ~ACTOR_BIT(slot);
}

void actor_estates_left(struct actor_runtime *self, struct actor_name name)
{
    for (unsigned slot = 0; slot < ACTOR_RUNTIMES; slot++)
        self->estates[slot].awaited &= ~ACTOR_BIT(name.slot);
    if (name.slot >= ACTOR_RUNTIMES)
        return;
    /* A switch may yet grant flows of an earlier holder of the slot. They must not be looked up among these copies. */
    bool unsettled = self->estates[name.slot].asked;
    close_estate(self, name.slot);
    if (unsettled)
        actor_store_clear(&self->stores[name.slot]);
    self->estates[name.slot] = (struct actor_estate){self->stores[name.slot], name.incarnation};
    self->stores[name.slot] = (struct actor_store){0};
}

void actor_recover(struct actor_runtime *self, unsigned dead, uint64_t now)
{
    if (dead >= ACTOR_RUNTIMES || !self->estates[dead].incarnation)
        return;
    if (!self->recovering)
        self->recovery_began = now;
    self->recovering |= ACTOR_BIT(dead);
}

void actor_estates_handle(struct actor_runtime *self, unsigned from, unsigned type, struct byte_reader body)
{
    struct actor_name dead;
    if (type == ACTOR_GRANT)
        adopt(self, from, body);
    else if (bytes_take(&body, &dead, sizeof dead) && dead.slot < ACTOR_RUNTIMES &&
             self->estates[dead.slot].incarnation == dead.incarnation)
        self->estates[dead.slot].awaited &= ~ACTOR_BIT(from);
}

void actor_estates_advance(struct actor_runtime *self)
{
    ACTOR_EACH (slot, self->recovering) {
        struct actor_estate *estate = &self->estates[slot];
        /* A move leaves a copy at our own replica until its verdict, which a grant would make look current. */
        if (!estate->asked && !g_hash_table_size(self->moves)) {
            struct actor_recovery request = {{slot, estate->incarnation}, self->node.cluster.epoch};
            estate->asked = true;
            estate->awaited = self->node.switches;
            ACTOR_EACH (keeper, self->node.switches)
                actor_tell(&self->node, keeper, ACTOR_RECOVER, &request, sizeof request);
        } else if (estate->asked && !estate->awaited) {
            self->recovery_time = self->node.now - self->recovery_began;
            close_estate(self, slot);
        }
    }
}
