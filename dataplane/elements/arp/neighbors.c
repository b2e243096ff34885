#include "elements/arp/neighbors.h"

#include "elements/secret_hash.h"

/* A neighbour that does not answer is asked less often. */
#define QUERY_GAP (100 * MILLISECOND)
#define PATIENT_QUERY_GAP (2 * SECOND)
enum { EAGER_QUERIES = 10 };

struct neighbor {
    struct ip6_address key;
    struct ether_address ether;
    bool known;
    unsigned queries; /* since its last answer */
    uint64_t heard, next_query;
    GQueue waiting;
    GList age;
};

static unsigned hash_key(const void *key)
{
    return secret_hash(load64(key), load64((const uint8_t *)key + sizeof(uint64_t)));
}

static gboolean same_key(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct ip6_address));
}

static uint64_t expiry(const struct neighbors *table, const struct neighbor *entry)
{
    return table->timeout ? entry->heard + table->timeout : UINT64_MAX;
}

static void drop_oldest(struct neighbors *table, struct neighbor *entry, unsigned reason)
{
    table->packets--;
    element_drop(table->owner, reason, &(struct rte_mbuf *){g_queue_pop_head(&entry->waiting)}, 1);
}

static void outdate_caches(struct neighbors *table)
{
    __atomic_add_fetch(&table->generation, 1, __ATOMIC_RELAXED);
}

static void forget(struct neighbors *table, struct neighbor *entry, unsigned reason)
{
    while (entry->waiting.length)
        drop_oldest(table, entry, reason);
    if (entry->known)
        outdate_caches(table);
    g_queue_unlink(&table->ages, &entry->age);
    g_hash_table_remove(table->entries, entry);
    g_free(entry);
}

static struct neighbor *find_or_add(struct neighbors *table, const struct ip6_address *key)
{
    struct neighbor *entry = g_hash_table_lookup(table->entries, key);
    if (entry)
        return entry;
    while (table->entry_capacity && table->ages.length >= table->entry_capacity)
        forget(table, g_queue_peek_head(&table->ages), NEIGHBOR_UNRESOLVED);
    entry = g_new(struct neighbor, 1);
    *entry = (struct neighbor){*key, {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}, .heard = time_recent(), .age.data = entry};
    g_hash_table_add(table->entries, entry);
    g_queue_push_tail_link(&table->ages, &entry->age);
    return entry;
}

/* An entry that is still wanted stays just short of expiring, behind those that have expired. */
static void keep_wanted(struct neighbors *table, struct neighbor *entry)
{
    entry->heard = time_recent() - table->timeout;
    GList *next = entry->age.next;
    while (next && ((struct neighbor *)next->data)->heard < entry->heard)
        next = next->next;
    g_queue_unlink(&table->ages, &entry->age);
    g_queue_insert_before_link(&table->ages, next, &entry->age);
}

static void hold(struct neighbors *table, struct neighbor *entry, struct rte_mbuf *mbuf)
{
    if (table->entry_packet_capacity && entry->waiting.length >= table->entry_packet_capacity) {
        element_drop(table->owner, NEIGHBOR_UNRESOLVED, &mbuf, 1);
        return;
    }
    if (table->capacity && table->packets >= table->capacity) {
        uint32_t kept = MAX(table->capacity - table->capacity / table->slim_factor, 1) - 1;
        for (GList *age = table->ages.head; table->packets > kept; age = age->next)
            while (table->packets > kept && ((struct neighbor *)age->data)->waiting.length)
                drop_oldest(table, age->data, NEIGHBOR_UNRESOLVED);
    }
    g_queue_push_tail(&entry->waiting, mbuf);
    table->packets++;
}

struct resolution neighbors_resolve(struct neighbors *table, const struct ip6_address *key, uint64_t refresh,
                                    struct rte_mbuf *mbuf)
{
    [[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    struct neighbor *entry = find_or_add(table, key);
    uint64_t now = time_recent(), stale = refresh ? entry->heard + refresh : UINT64_MAX;
    if (now > expiry(table, entry)) {
        entry->known = false;
        keep_wanted(table, entry);
    }
    if (!entry->known)
        hold(table, entry, mbuf);
    bool ask = (!entry->known || now >= stale) && now >= entry->next_query;
    if (ask)
        entry->next_query = now + (++entry->queries < EAGER_QUERIES ? QUERY_GAP : PATIENT_QUERY_GAP);
    return (struct resolution){entry->known, ask, entry->ether,
                               MIN(expiry(table, entry), MAX(stale, entry->next_query))};
}

static struct neighbor *learn(struct neighbors *table, const struct ip6_address *key, struct ether_address ether)
{
    struct neighbor *entry = find_or_add(table, key);
    if (entry->known && memcmp(&entry->ether, &ether, sizeof ether) != 0)
        outdate_caches(table);
    g_queue_unlink(&table->ages, &entry->age);
    *entry = (struct neighbor){*key, ether, true, .heard = time_recent(), .waiting = entry->waiting, .age.data = entry};
    g_queue_push_tail_link(&table->ages, &entry->age);
    return entry;
}

GQueue neighbors_learn(struct neighbors *table, const struct ip6_address *key, struct ether_address ether)
{
    [[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    struct neighbor *entry = learn(table, key, ether);
    GQueue waiting = entry->waiting;
    g_queue_init(&entry->waiting);
    table->packets -= waiting.length;
    return waiting;
}

static void sweep(struct timer *timer)
{
    struct neighbors *table = timer->element->state;
    [[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    while (table->ages.head && time_recent() > expiry(table, g_queue_peek_head(&table->ages)))
        forget(table, g_queue_peek_head(&table->ages), NEIGHBOR_UNRESOLVED);
    timer_set(timer, time_recent() + table->timeout + SECOND);
}

bool neighbors_configure(struct element *element, GError **error)
{
    struct neighbors *table = element->state;
    table->owner = element;
    table->entries = g_hash_table_new(hash_key, same_key);
    table->timer = timer_new(element, sweep);
    return true;
}

bool neighbors_start(struct element *element, GError **error)
{
    struct neighbors *table = element->state;
    if (table->timeout)
        timer_set(table->timer, time_now() + table->timeout + SECOND);
    return true;
}

void neighbors_inherit(struct element *element, struct element *old)
{
    struct neighbors *table = element->state, *previous = old->state;
    neighbors_finish(element);
    g_hash_table_unref(table->entries);
    table->entries = g_steal_pointer(&previous->entries);
    table->ages = previous->ages;
    table->packets = previous->packets;
    g_queue_init(&previous->ages);
    previous->packets = 0;
}

static void forget_all(struct neighbors *table, unsigned reason)
{
    while (table->ages.head)
        forget(table, g_queue_peek_head(&table->ages), reason);
}

void neighbors_finish(struct element *element)
{
    forget_all(element->state, LEFT_AT_EXIT);
}

void neighbors_cleanup(struct element *element)
{
    g_clear_pointer(&((struct neighbors *)element->state)->entries, g_hash_table_unref);
}

uint64_t neighbors_held(const struct element *element)
{
    return ((const struct neighbors *)element->state)->packets;
}

static bool list_entries(const struct neighbors *table, struct call *call)
{
    for (GList *age = table->ages.head; age; age = age->next) {
        const struct neighbor *entry = age->data;
        char address[ADDRESS_TEXT], ether[ADDRESS_TEXT];
        reply(call, "%s %d %s ",
              table->ip6 ? format_ip6(&entry->key, address) : format_ip(load32(&entry->key), address),
              entry->known && time_recent() <= expiry(table, entry), format_ether(&entry->ether, ether));
        uint64_t age_now = time_recent() - entry->heard;
        append_time(call->out, age_now - age_now % MICROSECOND);
        reply(call, "\n");
    }
    return true;
}

static bool edit(struct neighbors *table, struct call *call)
{
    const char *rest = call->text;
    g_autofree char *address = shift_word(&rest), *second = shift_word(&rest);
    struct scope scope = element_scope(call->element);
    struct ip6_address key = {0};
    struct ether_address ether;
    uint32_t ip = 0;
    if (table->ip6 ? !parse_ip6(address, scope, &key, call->error) : !parse_ip(address, scope, &ip, call->error))
        return false;
    if (!table->ip6)
        memcpy(&key, &ip, sizeof ip);
    if (call->handler->which == NEIGHBOR_DELETE) {
        if (g_hash_table_lookup(table->entries, &key))
            forget(table, g_hash_table_lookup(table->entries, &key), NEIGHBOR_UNRESOLVED);
        return true;
    }
    return parse_ether(second, scope, &ether, call->error) && learn(table, &key, ether);
}

/* Handlers run while the world is stopped, so they need no lock. */
bool neighbors_call(struct neighbors *table, struct call *call)
{
    switch (call->handler->which) {
    case NEIGHBOR_TABLE:
        return list_entries(table, call);
    case NEIGHBOR_COUNT:
        return reply(call, "%u", table->ages.length);
    case NEIGHBOR_LENGTH:
        return reply(call, "%u", table->packets);
    case NEIGHBOR_CLEAR:
        forget_all(table, NEIGHBOR_UNRESOLVED);
        return true;
    default:
        return edit(table, call);
    }
}

static bool call_own(struct call *call)
{
    return neighbors_call(call->state, call);
}

struct arp_table {
    struct neighbors table;
};

ELEMENT(arp_table, "ARPTable", .help = "A table that several ARPQueriers can share.", .ports = "0/0",
        ARGS(NEIGHBOR_ARGS(arp_table, table)), HANDLERS(NEIGHBOR_HANDLERS(call_own)), REASONS("no answer"),
        .configure = neighbors_configure, NEIGHBOR_OWNER);
