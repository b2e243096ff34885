#include "elements/routing/trie.h"

enum { ROOT_BITS = 24, GROUP_SIZE = 256, FIRST_GROUPS = 2048, GROUPS_MAX = 1 << 22 };
#define ROOT_BYTES (sizeof(uint32_t) << ROOT_BITS)

bool trie_init(struct trie *trie)
{
    *trie = (struct trie){.root = table_new(ROOT_BYTES)};
    return trie->root != NULL;
}

void trie_free(struct trie *trie)
{
    table_free(trie->root, ROOT_BYTES);
    table_free(trie->groups, trie->capacity * sizeof *trie->groups);
}

/* One change takes at most a group for each byte, so with this many in hand none moves while it is made. */
static bool reserve_groups(struct trie *trie)
{
    if (trie->used + 16 <= trie->capacity)
        return true;
    uint32_t capacity = MAX(2 * trie->capacity, FIRST_GROUPS);
    void *groups = capacity <= GROUPS_MAX ? table_new(capacity * sizeof *trie->groups) : NULL;
    if (!groups)
        return false;
    if (trie->groups)
        memcpy(groups, trie->groups, trie->used * sizeof *trie->groups);
    table_free(trie->groups, trie->capacity * sizeof *trie->groups);
    trie->groups = groups;
    trie->capacity = capacity;
    return true;
}

static void split(struct trie *trie, uint32_t *entry)
{
    uint32_t group = trie->free ? trie->free - 1 : trie->used++;
    if (trie->free)
        trie->free = trie->groups[group][0];
    for (unsigned i = 0; i < GROUP_SIZE; i++)
        trie->groups[group][i] = *entry;
    *entry = TRIE_GROUP | group;
}

/* Frees a group that holds no prefix longer than `bits`. */
static void join(struct trie *trie, uint32_t *entry, unsigned bits)
{
    uint32_t group = *entry - TRIE_GROUP, *entries = trie->groups[group];
    for (unsigned i = 0; i < GROUP_SIZE; i++)
        if (entries[i] >> TRIE_VALUE_BITS > bits)
            return;
    *entry = entries[0];
    entries[0] = trie->free;
    trie->free = group + 1;
}

struct change {
    const uint8_t *prefix;
    unsigned length; /* entries of longer prefixes stay */
    uint32_t entry;
};

static void fill(struct trie *trie, uint32_t *entries, size_t count, const struct change *change)
{
    for (size_t i = 0; i < count; i++) {
        if (entries[i] & TRIE_GROUP)
            fill(trie, trie->groups[entries[i] - TRIE_GROUP], GROUP_SIZE, change);
        else if (entries[i] >> TRIE_VALUE_BITS <= change->length)
            entries[i] = change->entry;
    }
}

/* `entry` is the prefix's first, in the table that its first `bits` bits lead to. */
static void apply(struct trie *trie, uint32_t *entry, unsigned bits, const struct change *change)
{
    if (change->length <= bits) {
        fill(trie, entry, (size_t)1 << (bits - change->length), change);
        return;
    }
    if (!(*entry & TRIE_GROUP))
        split(trie, entry);
    apply(trie, &trie->groups[*entry - TRIE_GROUP][change->prefix[bits / 8]], bits + 8, change);
    if (change->entry >> TRIE_VALUE_BITS < change->length)
        join(trie, entry, bits);
}

static void apply_from_root(struct trie *trie, struct change change)
{
    apply(trie, &trie->root[change.prefix[0] << 16 | change.prefix[1] << 8 | change.prefix[2]], ROOT_BITS, &change);
}

bool trie_insert(struct trie *trie, const uint8_t *prefix, unsigned length, uint32_t value)
{
    if (length > ROOT_BITS && !reserve_groups(trie))
        return false;
    apply_from_root(trie, (struct change){prefix, length, length << TRIE_VALUE_BITS | value});
    return true;
}

void trie_remove(struct trie *trie, const uint8_t *prefix, unsigned length, unsigned cover_length, uint32_t cover_value)
{
    apply_from_root(trie, (struct change){prefix, length, cover_length << TRIE_VALUE_BITS | cover_value});
}
