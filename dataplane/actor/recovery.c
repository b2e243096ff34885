/* A replica's copies, and how they become flows when their runtime dies.
 *
 * Copies stay bytes until then, so a replica needs no table space for them. The log is sealed once the runtime has
 * left the replica's view. Each switch then grants the flows that were the dead runtime's by its directory, and only
 * those are imported: the other copies are of flows that had moved away, or of which nothing was ever sent. */
#include "actor/runtime.h"

enum { AT_ONCE = 64, INDEXED_FOR_A_CHORE = 8 };

struct grant {
    const struct actor_store *store;
    struct byte_reader keys;
    uint32_t hash;
    uint8_t count;
};

static bool take_grant(struct actor_runtime *self, struct byte_reader *list, struct actor_forecast *forecast,
                       struct grant *grant)
{
    uint8_t dead;
    if (!bytes_take(list, &dead, sizeof dead) || dead >= ACTOR_RUNTIMES ||
        !bytes_take(list, &grant->count, sizeof grant->count) || !grant->count)
        return false;
    grant->keys.next = list->next;
    if (!actor_foresee(forecast, list, grant->count))
        return false;
    grant->keys.end = list->next;
    grant->store = &self->estates[dead].store;
    grant->hash = forecast->hashes[forecast->count - 1];
    actor_store_prefetch_index(grant->store, grant->hash);
    return true;
}

/* All keys must agree. A flow that started again with another port is one that the switch never heard of. */
static void adopt(struct actor_runtime *self, unsigned keeper, struct grant grant)
{
    struct byte_reader exported = actor_store_find(grant.store, grant.hash, grant.keys, grant.count);
    struct flow *flow = actor_import(self, exported, keeper);
    struct flow_key key;
    if (flow) {
        /* Packets that changed nothing were not logged, so the copy's idle time says too little. */
        flow->last_seen = self->node.now / MILLISECOND;
        actor_log_import(self, flow, exported);
        self->recovered++;
    } else if (actor_take_key(&grant.keys, &key)) {
        actor_send_end(self, keeper, &key);
        self->unrecovered++;
    }
}

static void adopt_list(struct actor_runtime *self, unsigned keeper, struct byte_reader list)
{
    struct grant grants[AT_ONCE];
    struct actor_forecast forecast;
    actor_forecast_begin(&forecast, self->table);
    for (unsigned count = AT_ONCE; count == AT_ONCE;) {
        for (count = 0; count < AT_ONCE && take_grant(self, &list, &forecast, &grants[count]);)
            count++;
        for (unsigned i = 0; i < count; i++)
            actor_store_prefetch_copy(grants[i].store, grants[i].hash);
        actor_fetch_foreseen(&forecast);
        for (unsigned i = 0; i < count; i++)
            adopt(self, keeper, grants[i]);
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
    self->stores[name.slot] = (struct actor_store){&self->pages};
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
        adopt_list(self, from, body);
    else if (bytes_take(&body, &dead, sizeof dead) && dead.slot < ACTOR_RUNTIMES &&
             self->estates[dead.slot].incarnation == dead.incarnation)
        self->estates[dead.slot].awaited &= ~ACTOR_BIT(from);
}

void actor_estates_advance(struct actor_runtime *self)
{
    ACTOR_EACH (slot, self->recovering) {
        struct actor_estate *estate = &self->estates[slot];
        if (!estate->asked && !actor_store_index(&estate->store, self->node.settings.stint)) {
            self->node.chores += 1 + self->node.settings.stint / INDEXED_FOR_A_CHORE;
        } else if (!estate->asked && !g_hash_table_size(self->moves)) {
            /* Not before: a move leaves a copy at our replica until its verdict, which a grant would make look current.
             */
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
