#include "flow/lookup.h"

#include "flow/parse.h"

uint32_t flow_hash_packet(const struct flow_table *table, const uint8_t *ip, ptrdiff_t available)
{
    struct flow_key key;
    flow_parse(ip, MAX(available, 0), false, &key);
    return flow_hash(table, flow_words_of(table, &key));
}

void flow_look_up(const struct flow_table *table, struct rte_mbuf **mbufs, unsigned count)
{
    struct flow_words words[BATCH_MAX];
    flow_ref hints[BATCH_MAX];
    flow_guess(table, mbufs, count, words, hints);
    for (unsigned i = 0; i < count; i++)
        annotations_of(mbufs[i])->flow = hints[i];
}
