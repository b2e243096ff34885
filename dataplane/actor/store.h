/* Another runtime's flows as bytes, by its record numbers.
 *
 * Each number has a slot of one size, so an update costs one cache miss and no allocation. A longer copy spills to the
 * heap. Slots come in pages, which all the stores of a runtime take from one stock. */
#pragma once

#include "actor/messages.h"

struct actor_pages {
    const struct flow_table *table; /* whose flows set the size of a slot, and whose hash is used */
    size_t slot_bytes;
    GPtrArray *spare;
};

struct actor_store {
    struct actor_pages *stock;
    GPtrArray *pages;
    uint32_t count, spilled;

    /* By first key, for a recovery. Open addressing: a number, under a few bits of its hash. */
    uint32_t *index;
    uint32_t mask, indexed;
};

void actor_pages_reserve(struct actor_pages *stock, uint32_t flows);
void actor_pages_clear(struct actor_pages *stock);

/* A list of struct actor_copy, each with its bytes. */
void actor_store_update(struct actor_store *store, struct byte_reader list);
void actor_store_clear(struct actor_store *store);
/* Empty if there is none. */
struct byte_reader actor_stored_copy(const struct actor_store *store, uint32_t number);

/* Indexes the next `slots`, up to BATCH_MAX. Returns true once all are done. The store must not change afterwards. */
bool actor_store_index(struct actor_store *store, unsigned slots);

/* The three steps of a search, so that those of many flows can overlap. `hash` is the table's, of the first key. */
void actor_store_prefetch_index(const struct actor_store *store, uint32_t hash);
void actor_store_prefetch_copy(const struct actor_store *store, uint32_t hash);
struct byte_reader actor_store_find(const struct actor_store *store, uint32_t hash, struct byte_reader keys,
                                    unsigned count);
