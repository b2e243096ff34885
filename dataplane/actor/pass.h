/* A pass over all flows that writes something about each to a peer, a few in every turn. */
#pragma once

#include "actor/node.h"

/* It waits while the peer is this far behind, so that the peer's queue stays small and in the cache. */
enum { ACTOR_PASS_BACKLOG = 128 << 10 };

struct actor_pass {
    uint32_t next;     /* the records below it have been visited; 0 until the pass begins */
    uint64_t position; /* where what was written about them ends in the channel */
};

#define ACTOR_PASS_BEGUN ((struct actor_pass){.next = 1})

/* Visits this turn's records, free ones too. Returns whether those were the last. */
INLINE bool actor_pass_advance(struct actor_node *node, struct actor_pass *pass, const struct flow_table *table,
                               const struct channel *channel, void (*visit)(void *context, struct flow *flow),
                               void *context)
{
    if (channel->peer_consumed + ACTOR_PASS_BACKLOG < pass->position)
        return false;
    uint32_t end = MIN(pass->next + node->settings.stint, table->top);
    node->chores += end - pass->next;
    for (; pass->next < end; pass->next++)
        visit(context, actor_flow_numbered(table, pass->next));
    pass->position = channel->out.end;
    return end == table->top;
}
