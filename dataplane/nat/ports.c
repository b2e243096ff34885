/* Choosing a new flow's port or address.
 *
 * There is no pool. As in Click, a port is free if no flow has the reply tuple that it would give, so every protocol
 * and destination has the whole range, and the flow table is the only record. Asking it about 64,000 ports for each
 * packet to a crowded destination would stall the thread, so a long search leaves a bitmap of what it found taken. */
#include "nat/rewriter.h"

enum { BLOCK = 1 << 16, LONG_SEARCH = 32, MOST_POOL_ADDRESSES_TRIED = 256 };

enum varied { VARIED_PORT, VARIED_ADDRESS };

/* Tuples that differ only in the source port, or only in the low half of the source address. */
struct crowd {
    struct flow_key block; /* with those bits cleared, and the enum varied in `zero` */
    uint32_t count;
    uint64_t taken[BLOCK / 64];
};

static uint32_t get_value(const struct flow_key *key, enum varied varied)
{
    return varied == VARIED_PORT ? be16(key->source_port) : be32(key->source.ip);
}

static void set_value(struct flow_key *key, enum varied varied, uint32_t value)
{
    if (varied == VARIED_PORT)
        key->source_port = be16(value);
    else
        key->source.ip = be32(value);
}

static unsigned hash_block(const void *block)
{
    return flow_key_hash(block, (uintptr_t)hash_block);
}

static int equal_blocks(const void *a, const void *b)
{
    return flow_key_equal(a, b);
}

static struct crowd *crowd_of(struct rewriter *self, const struct flow_key *key, enum varied varied, bool make)
{
    if (!self->crowds && !make)
        return NULL;
    if (!self->crowds)
        self->crowds = g_hash_table_new_full(hash_block, equal_blocks, g_free, NULL);
    struct flow_key block = *key;
    set_value(&block, varied, get_value(key, varied) & -BLOCK);
    block.zero = varied;
    struct crowd *crowd = g_hash_table_lookup(self->crowds, &block);
    if (!crowd && make) {
        crowd = g_new0(struct crowd, 1);
        crowd->block = block;
        g_hash_table_add(self->crowds, crowd);
    }
    return crowd;
}

void rewriter_forget_port(struct rewriter *self, const struct flow_key *to)
{
    for (enum varied varied = VARIED_PORT; varied <= VARIED_ADDRESS; varied++) {
        struct crowd *crowd = crowd_of(self, to, varied, false);
        uint32_t bit = get_value(to, varied) % BLOCK;
        if (!crowd || !(crowd->taken[bit / 64] >> bit % 64 & 1))
            continue;
        crowd->taken[bit / 64] ^= UINT64_C(1) << bit % 64;
        if (--crowd->count == 0)
            g_hash_table_remove(self->crowds, crowd);
    }
}

/* Only our own mappings are noted, because only they tell us when they end. */
static void note_taken(struct rewriter *self, const struct flow_key *to, enum varied varied, const struct flow *rival,
                       bool make)
{
    struct flow_table *table = self->flows->table;
    const struct flow_translation *translation = flow_state(self->flows, rival);
    if (!translation || !flow_has_key(table, flow_ref_after(translation, flow_ref_of(table, rival), false), to))
        return;
    struct crowd *crowd = crowd_of(self, to, varied, make);
    uint32_t bit = get_value(to, varied) % BLOCK;
    if (crowd) {
        crowd->taken[bit / 64] |= UINT64_C(1) << bit % 64;
        crowd->count++;
    }
}

/* How many values from this one on are known to be taken. */
static uint32_t taken_run(const struct crowd *crowd, uint32_t value)
{
    uint32_t start = value % BLOCK, word = start / 64;
    uint64_t vacant = ~crowd->taken[word] & UINT64_MAX << start % 64;
    while (!vacant && ++word < BLOCK / 64)
        vacant = ~crowd->taken[word];
    return (vacant ? word * 64 + __builtin_ctzll(vacant) : BLOCK) - start;
}

/* Sets the first free value from `first` up to but not including `end`. */
static bool search(struct rewriter *self, struct flow_visit *visit, struct flow_key *to, enum varied varied,
                   uint64_t first, uint64_t end)
{
    for (uint64_t value = first; value < end;) {
        set_value(to, varied, value);
        const struct crowd *crowd = crowd_of(self, to, varied, false);
        uint32_t run = crowd ? taken_run(crowd, value) : 0;
        if (!run) {
            const struct flow *rival = flow_rival(visit, to);
            if (!rival)
                return true;
            note_taken(self, to, varied, rival, value - first >= LONG_SEARCH);
        }
        value += MAX(run, 1);
    }
    return false;
}

static bool choose_in(struct rewriter *self, struct pattern_range *range, enum varied varied, struct flow_visit *visit,
                      struct flow_key *to)
{
    uint64_t size = (uint64_t)range->last - range->first + 1;
    uint64_t first = range->first + size * self->share.index / self->share.count;
    uint64_t end = range->first + size * (self->share.index + 1) / self->share.count;
    uint64_t own = get_value(&visit->key, varied);
    if (!range->sequential && !range->random && own >= first && own < end &&
        search(self, visit, to, varied, own, own + 1))
        return true;

    /* Rewriters on other threads may have the same named pattern. */
    uint64_t start =
        range->sequential ? __atomic_load_n(&range->next, __ATOMIC_RELAXED) : first + random_below(end - first);
    if (start < first || start >= end)
        start = first;
    if (!search(self, visit, to, varied, start, end) && !search(self, visit, to, varied, first, start))
        return false;
    __atomic_store_n(&range->next, get_value(to, varied) + 1, __ATOMIC_RELAXED);
    return true;
}

/* RFC 4787, REQ-2: a host's flows keep to one address of a pool, for as long as that has ports. */
static bool choose_port(struct rewriter *self, struct pattern *pattern, struct flow_visit *visit, struct flow_key *to)
{
    if (!pattern->source.varies)
        return choose_in(self, &pattern->source_port, VARIED_PORT, visit, to);
    uint64_t size = (uint64_t)pattern->source.last - pattern->source.first + 1;
    uint64_t home = flow_key_hash(&(struct flow_key){.source = visit->key.source}, 0) % size;
    for (uint64_t i = 0; i < MIN(size, MOST_POOL_ADDRESSES_TRIED); i++) {
        set_value(to, VARIED_ADDRESS, pattern->source.first + (home + i) % size);
        if (choose_in(self, &pattern->source_port, VARIED_PORT, visit, to))
            return true;
    }
    return false;
}

bool rewriter_choose(struct rewriter *self, struct pattern *pattern, struct flow_visit *visit, struct flow_key *to)
{
    *to = visit->key;
    if (pattern) {
        bool has_ports = self->kind < REWRITER_ADDRESS;
        if (pattern->source.given)
            set_value(to, VARIED_ADDRESS, pattern->source.first);
        if (pattern->source_port.given && has_ports)
            set_value(to, VARIED_PORT, pattern->source_port.first);
        if (pattern->destination && self->kind != REWRITER_ADDRESS)
            to->destination.ip = pattern->destination;
        if (pattern->destination_port && self->kind < REWRITER_PING)
            to->destination_port = pattern->destination_port;
        if (pattern->source_port.varies && has_ports)
            return choose_port(self, pattern, visit, to);
        if (pattern->source.varies)
            return choose_in(self, &pattern->source, VARIED_ADDRESS, visit, to);
    }
    /* With nothing to vary, the new flow takes the tuple over, as in Click. */
    struct flow *rival = flow_rival(visit, to);
    if (rival && rival->away)
        return false;
    if (rival)
        flow_remove(self->flows->table, rival);
    return true;
}
