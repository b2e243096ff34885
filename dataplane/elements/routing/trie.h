/* Longest-prefix match for both IP versions: a table of the first 24 bits, and then one of 256 entries for each further
 * byte (Gupta, Lin and McKeown's DIR-24-8). DPDK's rte_fib is laid out likewise, but keeps its lookup behind a function
 * pointer, where it cannot be fused. */
#pragma once

#include "engine/base.h"

/* An entry is TRIE_GROUP and a group's number, or else a prefix's length and its value. Zero stands for no prefix. */
#define TRIE_GROUP 0x80000000U
enum { TRIE_VALUE_BITS = 23, TRIE_VALUE_MAX = (1 << TRIE_VALUE_BITS) - 1 };

struct trie {
    uint32_t *root;
    uint32_t (*groups)[256];
    uint32_t used, capacity, free; /* of groups; `free` is the first of a list, plus one */
};

INLINE const uint32_t *trie_root_entry(const struct trie *trie, uint32_t first_bytes)
{
    return &trie->root[__builtin_bswap32(first_bytes) >> 8];
}

INLINE uint32_t trie_find_ip(const struct trie *trie, uint32_t address)
{
    uint32_t entry = *trie_root_entry(trie, address);
    if (unlikely(entry & TRIE_GROUP))
        entry = trie->groups[entry - TRIE_GROUP][address >> 24];
    return entry & TRIE_VALUE_MAX;
}

INLINE uint32_t trie_find(const struct trie *trie, const uint8_t *address)
{
    uint32_t entry = trie->root[address[0] << 16 | address[1] << 8 | address[2]];
    for (address += 3; entry & TRIE_GROUP; address++)
        entry = trie->groups[entry - TRIE_GROUP][*address];
    return entry & TRIE_VALUE_MAX;
}

bool trie_init(struct trie *trie);
void trie_free(struct trie *trie);

/* Gives the prefix's addresses the value, except where a longer prefix has them. False if memory has run out. */
bool trie_insert(struct trie *trie, const uint8_t *prefix, unsigned length, uint32_t value);

/* Gives the addresses that an inserted prefix has to the one that covers it: of length and value zero if none does. */
void trie_remove(struct trie *trie, const uint8_t *prefix, unsigned length, unsigned cover_length,
                 uint32_t cover_value);
