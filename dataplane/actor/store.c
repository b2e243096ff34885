#include "actor/store.h"

enum { PAGE_SLOTS = 256, SLOT_ALIGNMENT = 16, AHEAD = 32, NUMBER_BITS = 28, NUMBER = (1 << NUMBER_BITS) - 1 };
static_assert((unsigned)FLOW_MOST_CAPACITY <= (unsigned)NUMBER, "a record's number must fit in an entry of the index");

struct __attribute__((packed)) slot {
    uint32_t size;
    union __attribute__((packed)) {
        uint8_t *spill;
        uint8_t bytes[sizeof(uint8_t *)]; /* and so on, to the end of the slot */
    };
};

static size_t page_bytes(struct actor_pages *stock)
{
    if (!stock->spare) {
        stock->spare = g_ptr_array_new_with_free_func(g_free);
        stock->slot_bytes = (sizeof(uint32_t) + flow_usual_export(stock->table) + SLOT_ALIGNMENT - 1) & -SLOT_ALIGNMENT;
    }
    return PAGE_SLOTS * stock->slot_bytes;
}

void actor_pages_reserve(struct actor_pages *stock, uint32_t flows)
{
    size_t size = page_bytes(stock);
    /* Not zeros, for which the compiler would call calloc and touch nothing. */
    while (stock->spare->len * PAGE_SLOTS < flows)
        g_ptr_array_add(stock->spare, memset(g_malloc(size), 1, size));
}

void actor_pages_clear(struct actor_pages *stock)
{
    g_clear_pointer(&stock->spare, g_ptr_array_unref);
}

static uint32_t slot_count(const struct actor_store *store)
{
    return store->pages ? store->pages->len * PAGE_SLOTS : 0;
}

INLINE struct slot *slot_of(const struct actor_store *store, uint32_t number)
{
    uint8_t *page = number < slot_count(store) ? store->pages->pdata[number / PAGE_SLOTS] : NULL;
    return page ? (struct slot *)(page + number % PAGE_SLOTS * store->stock->slot_bytes) : NULL;
}

static struct slot *add_page(struct actor_store *store, uint32_t number)
{
    size_t size = page_bytes(store->stock);
    GPtrArray *spare = store->stock->spare;
    store->pages = store->pages ?: g_ptr_array_new();
    if (number >= slot_count(store))
        g_ptr_array_set_size(store->pages, (int)(number / PAGE_SLOTS + 1));
    store->pages->pdata[number / PAGE_SLOTS] =
        memset(spare->len ? g_ptr_array_steal_index(spare, spare->len - 1) : g_malloc(size), 0, size);
    return slot_of(store, number);
}

INLINE bool spills(const struct actor_store *store, size_t size)
{
    return unlikely(sizeof(uint32_t) + size > store->stock->slot_bytes);
}

INLINE uint8_t *bytes_of(const struct actor_store *store, struct slot *slot)
{
    return spills(store, slot->size) ? slot->spill : (uint8_t *)slot + offsetof(struct slot, bytes);
}

static void resize(struct actor_store *store, struct slot *slot, uint32_t size)
{
    if (spills(store, slot->size))
        g_free(slot->spill);
    if (spills(store, size))
        slot->spill = g_malloc(size);
    store->spilled += spills(store, size) - spills(store, slot->size);
    store->count += (size > 0) - (slot->size > 0);
    slot->size = size;
}

INLINE void prefetch_slot(const struct actor_store *store, uint32_t number)
{
    const uint8_t *slot = (const uint8_t *)slot_of(store, number);
    if (!slot)
        return;
    __builtin_prefetch(slot, 1);
    __builtin_prefetch(slot + store->stock->slot_bytes / 2, 1);
    __builtin_prefetch(slot + store->stock->slot_bytes - 1, 1);
}

void actor_store_update(struct actor_store *store, struct byte_reader list)
{
    struct actor_copy copy;
    struct byte_reader exported;
    for (struct byte_reader ahead = list; actor_take_copy(&ahead, &copy, &exported);)
        prefetch_slot(store, copy.number);
    while (actor_take_copy(&list, &copy, &exported) && copy.number && copy.number <= FLOW_MOST_CAPACITY) {
        struct slot *slot = slot_of(store, copy.number) ?: add_page(store, copy.number);
        if (slot->size != copy.size && (copy.keeper || !copy.size))
            resize(store, slot, copy.size);
        if (slot->size >= copy.size)
            actor_copy_bytes(bytes_of(store, slot) + slot->size - copy.size, exported.next, copy.size);
    }
}

void actor_store_clear(struct actor_store *store)
{
    for (uint32_t number = 0; store->spilled; number++)
        if (slot_of(store, number))
            resize(store, slot_of(store, number), 0);
    for (unsigned i = 0; store->pages && i < store->pages->len; i++)
        if (store->pages->pdata[i])
            g_ptr_array_add(store->stock->spare, store->pages->pdata[i]);
    g_clear_pointer(&store->pages, g_ptr_array_unref);
    g_free(store->index);
    *store = (struct actor_store){store->stock};
}

struct byte_reader actor_stored_copy(const struct actor_store *store, uint32_t number)
{
    struct slot *slot = slot_of(store, number);
    return slot ? (struct byte_reader){bytes_of(store, slot), bytes_of(store, slot) + slot->size}
                : (struct byte_reader){0};
}

bool actor_store_index(struct actor_store *store, unsigned slots)
{
    if (!store->count)
        return true;
    if (!store->index) {
        store->mask = (1U << g_bit_storage(store->count + store->count / 2)) - 1;
        store->index = g_new0(uint32_t, (size_t)store->mask + 1);
    }
    uint32_t hashes[BATCH_MAX], numbers[BATCH_MAX];
    unsigned found = 0, keys;
    for (uint32_t end = MIN(store->indexed + slots, slot_count(store)); store->indexed < end; store->indexed++) {
        __builtin_prefetch(slot_of(store, store->indexed + AHEAD));
        struct byte_reader first = actor_skip_to_keys(actor_stored_copy(store, store->indexed), &keys);
        if (!keys || !actor_take_hash(store->stock->table, &first, &hashes[found]))
            continue;
        actor_store_prefetch_index(store, hashes[found]);
        numbers[found++] = store->indexed;
    }
    for (unsigned i = 0; i < found; i++) {
        uint32_t place = hashes[i];
        while (store->index[place & store->mask])
            place++;
        store->index[place & store->mask] = (hashes[i] & ~NUMBER) | numbers[i];
    }
    return store->indexed == slot_count(store);
}

void actor_store_prefetch_index(const struct actor_store *store, uint32_t hash)
{
    if (store->index)
        __builtin_prefetch(&store->index[hash & store->mask], 1);
}

/* The next number from `*place` on that may have the hash, or 0. */
static uint32_t next_candidate(const struct actor_store *store, uint32_t hash, uint32_t *place)
{
    for (uint32_t entry; store->index && (entry = store->index[(*place)++ & store->mask]);)
        if ((entry ^ hash) <= NUMBER)
            return entry & NUMBER;
    return 0;
}

void actor_store_prefetch_copy(const struct actor_store *store, uint32_t hash)
{
    prefetch_slot(store, next_candidate(store, hash, &(uint32_t){hash}));
}

struct byte_reader actor_store_find(const struct actor_store *store, uint32_t hash, struct byte_reader keys,
                                    unsigned count)
{
    size_t size = keys.end - keys.next;
    for (uint32_t place = hash, number; (number = next_candidate(store, hash, &place));) {
        unsigned held;
        struct byte_reader exported = actor_stored_copy(store, number), rest = actor_skip_to_keys(exported, &held);
        const uint8_t *bytes = bytes_skip(&rest, size);
        if (held == count && bytes && !memcmp(bytes, keys.next, size))
            return exported;
    }
    return (struct byte_reader){0};
}
