/* The virtual switch. Its directory is the one truth about who owns a flow: a runtime gets packets from nowhere else,
 * and sends them nowhere else. So the switch alone ends a migration, and a runtime that it has fenced can do no harm.
 *
 * With several switches, a flow is kept by the home of its first tuple. The homes of its other tuples point there. */
#pragma once

#include "actor/pass.h"

enum actor_drop { ACTOR_CARRIED, ACTOR_BUFFER_FULL, ACTOR_NO_RUNTIME, ACTOR_FLOW_ENDED, ACTOR_DROPS };

struct actor_entry {
    struct actor_hold *hold; /* while the flow moves */
    uint64_t stamp;
    uint32_t last;    /* where its last packet ends in the owner's stream */
    uint32_t lenders; /* runtimes whose ports it has */
    uint32_t born;    /* the barrier during which it was made */
    uint8_t owner;    /* a runtime, or the switch that keeps the flow */
    bool orphan;      /* that runtime is dead, and its heir has yet to get the flow */
};

struct actor_hold {
    struct actor_step step;
    unsigned source, target;
    bool frozen, taken;
    uint64_t deadline;
    GArray *entries; /* of struct flow * */
    GByteArray *packets;
};

/* The last time that a packet for a peer found no room. */
struct actor_overflow {
    uint64_t time, consumed;
    bool overloaded;
};

struct actor_switch {
    struct actor_node node;
    struct flow_table *table;
    struct flow_function entries, key_room[FLOW_MOST_KEYS - 1];

    uint64_t accepting;
    uint64_t mark, unanswered; /* a barrier stands until every runtime has sent the mark back */
    uint32_t barrier;
    GByteArray *waiting; /* packets of new flows during a barrier, and of orphans */
    size_t held_bytes;

    struct actor_overflow overflows[ACTOR_SLOTS];

    GHashTable *holds;
    uint64_t next_check;

    struct actor_name replicas[ACTOR_RUNTIMES];
    struct {
        uint64_t incarnation; /* 0 unless the slot has orphans */
        unsigned heir;
        struct actor_pass grants;
    } estates[ACTOR_RUNTIMES];
    uint64_t granting; /* estates whose heir has asked */

    uint64_t received, emitted, drops[ACTOR_DROPS], most_held_bytes, conflicts, flows_lost;
};

bool actor_switch_init(struct actor_switch *self, struct actor_settings settings, struct actor_host host,
                       uint32_t capacity, GError **error);
void actor_switch_clear(struct actor_switch *self);

/* Copies up to BATCH_MAX packets from outside. `fates` gets an enum actor_drop for each, unless it is NULL. */
void actor_switch_input(struct actor_switch *self, const struct actor_packet *packets, unsigned count, uint8_t *fates);

/* The rest is between the switch's own files. */

INLINE struct actor_entry *actor_entry_of(const struct actor_switch *self, const struct flow *flow)
{
    return (struct actor_entry *)((uint8_t *)flow + self->entries.offset);
}

INLINE bool actor_entry_is_of(const struct actor_entry *entry, unsigned slot)
{
    return entry->owner == slot && !entry->orphan;
}

/* steering.c */
unsigned actor_home_of(const struct actor_switch *self, const struct flow_key *key);
void actor_steer_list(struct actor_switch *self, unsigned type, struct byte_reader list);
void actor_emit_list(struct actor_switch *self, unsigned type, struct byte_reader list);
/* Steers the packets again, and frees the array. */
void actor_replay(struct actor_switch *self, GByteArray *packets);
void actor_replay_waiting(struct actor_switch *self);

/* directory.c */
void actor_directory_handle(struct actor_switch *self, unsigned from, unsigned type, struct byte_reader list);
void actor_directory_remove(struct actor_switch *self, struct flow *flow);
void actor_directory_brief(struct actor_switch *self, unsigned newcomer);

/* orphans.c */
void actor_orphans_abandon(struct actor_switch *self, unsigned slot);
/* Returns false to get the request again later. */
bool actor_orphans_ask(struct actor_switch *self, unsigned heir, struct actor_recovery request);
/* Gives the flow to its heir, if that has asked. */
bool actor_orphan_grant(struct actor_switch *self, struct actor_entry *entry);
void actor_orphans_advance(struct actor_switch *self);

/* holds.c */
void actor_hold_handle(struct actor_switch *self, unsigned from, unsigned type, struct byte_reader body);
void actor_hold_decide(struct actor_switch *self, struct actor_hold *hold, enum actor_outcome outcome);
/* Aborts those that are overdue, or that have lost their source or target. */
void actor_holds_check(struct actor_switch *self);
/* The slot may have a new member before the next check. */
void actor_holds_forget(struct actor_switch *self, unsigned slot);
void actor_hold_free(void *hold);
