/* Joins each packet with its replies, in a ring of fixed size. A packet leaves only if every processor has replied and
 * all agree. It then waits a moment for those before it, so that a processor's threads do not reorder a flow. */
#pragma once

#include "splitbox/party.h"

struct merger {
    struct party *party;
    const struct bundle *bundle;
    struct slot *slots;
    struct action *shares; /* in the paper's scheme, the XOR of those that each slot has got */
    uint64_t held;
    uint64_t highest;          /* the last packet that the entry is known to have sent */
    uint64_t next;             /* no earlier packet is waited for */
    uint64_t decided, overdue; /* the last packet with all its replies: now, and at the last tick */
    uint64_t next_sweep;
};

void merger_init(struct merger *merger, struct party *party, const struct bundle *bundle);
/* Gives up all that it holds, for a new epoch. */
void merger_reset(struct merger *merger);
void merger_clear(struct merger *merger);

/* Takes a MESSAGE_PACKET. Returns a reason, or KEPT. */
int merger_add_part(struct merger *merger, const struct message *message);
/* `answer` is a leaf's number, or a share of an action. */
void merger_add_reply(struct merger *merger, unsigned processor, uint64_t sequence, const uint8_t *answer);
void merger_tick(struct merger *merger, uint64_t now);
