#include "flow/lookup.h"

#include "flow/parse.h"

void flow_hash_others(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count, struct flow_hint *hints)
{
    for (unsigned i = 0; i < count; i++) {
        if (hints[i].words.rest != FLOW_NOT_PLAIN)
            continue;
        struct packet p = packet_open(mbufs[i]);
        struct flow_key key;
        flow_parse(p.network, MAX(packet_left(&p, p.network), 0), false, &key);
        flow_hint_hashed(&hints[i], &table->index, flow_hash(table, flow_words_of(table, &key)), options.prefetch);
    }
}

void flow_look_up(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count)
{
    struct flow_hint hints[BATCH_MAX];
    flow_guess(table, mbufs, count, hints);
    for (unsigned i = 0; i < count; i++)
        annotations_of(mbufs[i])->flow = hints[i].ref;
}
