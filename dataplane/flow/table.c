#include "flow/table.h"

#include <stddef.h>
#include <sys/random.h>

enum { RECORD_ALIGNMENT = 32, STATE_ALIGNMENT = 8, LARGEST_RECORD = 4096, SWEEP_WHEN_FULL = 32 };

static uint32_t round_up(uint32_t size, uint32_t alignment)
{
    return (size + alignment - 1) & -alignment;
}

struct flow_table *flow_table_new(uint32_t capacity)
{
    struct flow_table *table = g_new0(struct flow_table, 1);
    table->capacity = capacity;
    table->top = 1;
    table->lock = &table->own_lock;
    /* Not from the engine's generator, which a run can seed. No result depends on the hash. */
    if (getrandom(table->secret, sizeof table->secret, 0) != sizeof table->secret)
        g_error("the kernel gave no random bytes for a flow table's hash");
    table->secret[2] |= 1;
    return table;
}

bool flow_table_join(struct flow_table *table, struct flow_function *function, GError **error)
{
    if (table->function_count == FLOW_MOST_FUNCTIONS)
        return fail(error, "at most %d functions can share a flow table", FLOW_MOST_FUNCTIONS);
    if (function->class->rewrites && __builtin_popcount(table->rewriters) == FLOW_MOST_KEYS - 1)
        return fail(error, "at most %d functions that rewrite addresses can share a flow table", FLOW_MOST_KEYS - 1);
    if (function->timeout > FLOW_LONGEST_TIMEOUT)
        return fail(error, "a flow's time-out is at most 14 days");

    /* By name, so that exported state finds its function in a chain that has gained or lost others. */
    function->tag = g_str_hash(function->class->name);
    for (unsigned i = 0; i < table->function_count; i++)
        function->tag += g_str_equal(table->functions[i]->class->name, function->class->name) << 24;
    function->table = table;
    function->bit = 1U << table->function_count;
    table->functions[table->function_count++] = function;
    table->rewriters |= function->class->rewrites ? function->bit : 0;
    return true;
}

bool flow_table_open(struct flow_table *table, GError **error)
{
    table->key_room = 1 + MAX(1, __builtin_popcount(table->rewriters));
    table->shortest_timeout = FLOW_LONGEST_TIMEOUT;
    uint32_t size = sizeof(struct flow) + table->key_room * sizeof(struct flow_words);
    for (unsigned i = 0; i < table->function_count; i++) {
        struct flow_function *function = table->functions[i];
        function->offset = size;
        size += round_up(function->class->size, STATE_ALIGNMENT);
        if (function->timeout)
            table->shortest_timeout = MIN(table->shortest_timeout, function->timeout);
    }
    if (size > LARGEST_RECORD)
        return fail(error, "a flow's state takes %u bytes, and the limit is %d", size, LARGEST_RECORD);
    table->stride = round_up(size, RECORD_ALIGNMENT);

    size_t records = (size_t)table->capacity + 1;
    table->records = table_new(records * table->stride);
    table->ip6_pairs = table_new(records * table->key_room * sizeof(struct ip6_pair));
    if (!flow_index_init(&table->index, records * table->key_room) || !table->records || !table->ip6_pairs)
        return fail(error, "no address space for %u flows; lower the capacity", table->capacity);
    return true;
}

void flow_table_leave(struct flow_function *function)
{
    if (!function->class->release)
        return;
    for (struct flow *flow = NULL; function->count && (flow = flow_next(function->table, flow));)
        flow_detach(function, flow);
}

void flow_table_free(struct flow_table *table)
{
    size_t records = (size_t)table->capacity + 1;
    flow_index_destroy(&table->index);
    if (table->records)
        table_free(table->records, records * table->stride);
    if (table->ip6_pairs)
        table_free(table->ip6_pairs, records * table->key_room * sizeof(struct ip6_pair));
    g_free(table->fragments);
    g_free(table);
}

size_t flow_table_memory(const struct flow_table *table)
{
    size_t buckets = (size_t)table->index.size + table->index.overflow_used;
    return (size_t)table->top * table->stride + buckets * sizeof(struct index_bucket) +
           (size_t)table->ip6_top * table->key_room * sizeof(struct ip6_pair);
}

static uint32_t digest(const struct flow_table *table, const union flow_address *address)
{
    uint64_t mixed = flow_mix(address->halves[0] ^ table->secret[3], address->halves[1] ^ table->secret[0]);
    return flow_mix(mixed, table->secret[2]);
}

struct flow_words flow_words_of(const struct flow_table *table, const struct flow_key *key)
{
    struct flow_words words = {key->source.ip | (uint64_t)key->destination.ip << 32};
    if (key->version == 6)
        words.addresses = digest(table, &key->source) | (uint64_t)digest(table, &key->destination) << 32;
    words.rest = flow_key_rest(key, false);
    return words;
}

struct flow_key flow_key_of(const struct flow_table *table, flow_ref ref)
{
    struct flow_words words = flow_at(table, ref)->keys[flow_ref_key(ref)];
    struct flow_key key;
    flow_key_set_words(&key, words);
    if (key.version == 6) {
        key.source = flow_ip6_pair(table, ref)->source;
        key.destination = flow_ip6_pair(table, ref)->destination;
    }
    return ref & FLOW_REVERSED ? flow_key_reverse(&key) : key;
}

bool flow_has_key(const struct flow_table *table, flow_ref ref, const struct flow_key *key)
{
    const struct flow *flow = flow_at(table, ref);
    const struct flow_words *held = &flow->keys[flow_ref_key(ref)];
    bool reversed = ref & FLOW_REVERSED;
    if (flow_ref_key(ref) >= flow->key_count || held->rest != flow_key_rest(key, reversed))
        return false;
    const union flow_address *source = reversed ? &key->destination : &key->source;
    const union flow_address *destination = reversed ? &key->source : &key->destination;
    if (key->version != 6)
        return held->addresses == (source->ip | (uint64_t)destination->ip << 32);
    const struct ip6_pair *pair = flow_ip6_pair(table, ref);
    return flow_address_equal(&pair->source, source) && flow_address_equal(&pair->destination, destination);
}

flow_ref flow_find(const struct flow_table *table, const struct flow_key *key)
{
    uint32_t hash = flow_hash(table, flow_words_of(table, key));
    const struct index_bucket *bucket = flow_index_bucket(&table->index, hash);
    for (; bucket; bucket = flow_index_next(&table->index, bucket)) {
        for (unsigned matches = index_bucket_matches(bucket, hash); matches; matches &= matches - 1) {
            flow_ref ref = bucket->values[__builtin_ctz(matches)];
            if (flow_has_key(table, ref, key))
                return ref;
        }
    }
    return 0;
}

flow_ref flow_find_live(struct flow_table *table, const struct flow_key *key, uint32_t now)
{
    flow_ref ref = flow_find(table, key);
    return ref && flow_expire(table, flow_at(table, ref), now) ? ref : 0;
}

static flow_ref with_key(flow_ref ref, unsigned key)
{
    return (ref & ~FLOW_VIEW) | key << 1;
}

static void unindex_key(struct flow_table *table, flow_ref ref)
{
    flow_index_remove(&table->index, flow_hash(table, flow_at(table, ref)->keys[flow_ref_key(ref)]), ref);
}

static void store_key(struct flow_table *table, flow_ref ref, const struct flow_key *key)
{
    struct flow_words words = flow_words_of(table, key);
    flow_at(table, ref)->keys[flow_ref_key(ref)] = words;
    if (key->version == 6) {
        *flow_ip6_pair(table, ref) = (struct ip6_pair){key->source, key->destination};
        table->ip6_top = MAX(table->ip6_top, (ref >> FLOW_VIEW_BITS) + 1);
    }
    flow_index_add(&table->index, flow_hash(table, words), ref);
}

/* A flow from an endpoint to itself has one tuple for both directions. As in Click, its packets count as replies. */
static void settle_loop(struct flow_table *table, flow_ref ref)
{
    struct flow_key first = flow_key_of(table, with_key(ref, 0));
    if (flow_has_key(table, with_key(ref, 1), &first))
        unindex_key(table, with_key(ref, 0));
}

static flow_ref take_record(struct flow_table *table, uint32_t now)
{
    if (table->count == table->capacity)
        flow_table_sweep(table, SWEEP_WHEN_FULL, now);
    if (table->count == table->capacity) {
        table->refused++;
        return 0;
    }
    table->count++;
    table->created++;
    flow_ref ref = table->first_free;
    if (ref) {
        table->first_free = flow_at(table, ref)->last_seen;
    } else {
        ref = table->top << FLOW_VIEW_BITS;
        __atomic_store_n(&table->top, table->top + 1, __ATOMIC_RELAXED);
    }
    return ref;
}

flow_ref flow_add_keys(struct flow_table *table, const struct flow_key *keys, unsigned count, uint32_t now)
{
    flow_ref ref = take_record(table, now);
    if (!ref)
        return 0;
    struct flow *flow = flow_at(table, ref);
    flow_lock(table, flow);
    flow->last_seen = now;
    flow->key_count = count;
    flow->reply_keys = 0xe;
    for (unsigned i = 0; i < count; i++)
        store_key(table, with_key(ref, i), &keys[i]);
    if (flow->keys[0].addresses == flow->keys[1].addresses)
        settle_loop(table, ref);
    flow_unlock(table, flow);
    if (table->observe)
        table->observe(table->observer, flow, FLOW_CREATED);
    return ref;
}

flow_ref flow_add_reply_key(struct flow_table *table, flow_ref from, const struct flow_key *to)
{
    struct flow *flow = flow_at(table, from);
    struct flow_key reply = flow_key_reverse(to);
    for (unsigned key = flow->key_count; key-- > 0;)
        if (with_key(from, key) != from && flow_has_key(table, with_key(from, key), &reply))
            return with_key(from, key);

    flow_ref ref;
    if (!(flow->present & table->rewriters)) {
        ref = with_key(from, flow_ref_key(from) ^ 1);
        unindex_key(table, ref);
    } else if (flow->key_count < table->key_room) {
        ref = with_key(from, flow->key_count++);
        flow->reply_keys ^= flow_is_reply(flow, from) << flow_ref_key(ref);
    } else {
        return 0;
    }
    store_key(table, ref, &reply);
    return ref;
}

void *flow_attach(struct flow_function *function, struct flow *flow)
{
    flow->present |= function->bit;
    function->count++;
    return memset((uint8_t *)flow + function->offset, 0, function->class->size);
}

void flow_detach(struct flow_function *function, struct flow *flow)
{
    void *state = flow_state(function, flow);
    if (!state)
        return;
    if (function->class->release)
        function->class->release(function->shared, state, flow);
    flow->present &= ~function->bit;
    function->count--;
}

static void remove_locked(struct flow_table *table, struct flow *flow)
{
    if (table->observe)
        table->observe(table->observer, flow, FLOW_ENDING);
    for (unsigned i = 0; i < table->function_count; i++)
        flow_detach(table->functions[i], flow);
    flow_ref ref = flow_ref_of(table, flow);
    for (unsigned key = 0; key < flow->key_count; key++) {
        unindex_key(table, with_key(ref, key));
        flow->keys[key].rest = 0; /* so that a stale hint matches no packet */
    }
    flow->key_count = flow->away = 0;
    flow->last_seen = table->first_free;
    table->first_free = ref;
    table->count--;
}

void flow_remove(struct flow_table *table, struct flow *flow)
{
    flow_lock(table, flow);
    remove_locked(table, flow);
    flow_unlock(table, flow);
}

static bool expire_locked(struct flow_table *table, struct flow *flow, uint32_t now)
{
    int32_t idle = flow_idle(flow, now);
    if (idle < (int32_t)table->shortest_timeout || flow->away)
        return true;

    unsigned alive = 0, stale = 0;
    for (unsigned i = 0; i < table->function_count; i++) {
        const struct flow_function *function = table->functions[i];
        const void *state = flow_state(function, flow);
        if (!state || !function->timeout)
            continue;
        uint32_t timeout =
            function->class->timeout ? function->class->timeout(function->shared, state) : function->timeout;
        *((uint32_t)idle < timeout ? &alive : &stale) |= function->bit;
    }
    if (!alive) {
        table->expired++;
        remove_locked(table, flow);
        return false;
    }
    /* Functions after a rewriter know the flow by the rewritten tuple, so a mapping lasts as long as the flow. */
    stale &= ~table->rewriters;
    for (unsigned rest = stale; rest; rest &= rest - 1)
        flow_detach(table->functions[__builtin_ctz(rest)], flow);
    if (stale && table->observe)
        table->observe(table->observer, flow, FLOW_STATE_EXPIRED);
    return true;
}

bool flow_expire(struct flow_table *table, struct flow *flow, uint32_t now)
{
    flow_lock(table, flow);
    bool lives = expire_locked(table, flow, now);
    flow_unlock(table, flow);
    return lives;
}

/* Without the lock, so that a sweep does not pull the records of busy flows away from their cores. */
FLOW_GUESSES bool may_have_expired(const struct flow_table *table, const struct flow *flow, uint32_t now)
{
    return flow->key_count && (int32_t)(now - flow->last_seen) >= (int32_t)table->shortest_timeout;
}

void flow_table_sweep(struct flow_table *table, uint32_t records, uint32_t now)
{
    for (records = MIN(records, table->top - 1); records > 0; records--) {
        if (++table->sweep_position >= table->top)
            table->sweep_position = 1;
        struct flow *flow = flow_at(table, table->sweep_position << FLOW_VIEW_BITS);
        if (may_have_expired(table, flow, now))
            flow_expire(table, flow, now);
    }
}

struct flow *flow_next(const struct flow_table *table, const struct flow *previous)
{
    for (uint32_t number = previous ? flow_number(table, previous) + 1 : 1; number < table->top; number++) {
        struct flow *flow = flow_at(table, number << FLOW_VIEW_BITS);
        if (flow->key_count)
            return flow;
    }
    return NULL;
}
