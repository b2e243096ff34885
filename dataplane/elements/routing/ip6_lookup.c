#include "elements/routing/routes.h"

struct ip6_lookup {
    struct routes routes;
};

struct ip6_lookup_stage {
};

/* Goes down a level for the whole batch at a time, so that the cache misses of its packets overlap. */
INLINE void ip6_lookup_prepare(const struct ip6_lookup *self, const struct step *step, struct ip6_lookup_stage *stage,
                               struct rte_mbuf **mbufs, unsigned count)
{
    if (!self->routes.large)
        return;
    const uint32_t *entries[BATCH_MAX];
    for (unsigned i = 0; i < count; i++)
        __builtin_prefetch(entries[i] = trie_root_entry(&self->routes.trie, annotations_of(mbufs[i])->dst_ip));
    for (unsigned byte = 3; byte < 6; byte++) {
        for (unsigned i = 0; i < count; i++) {
            struct packet p = packet_open(mbufs[i]);
            if (*entries[i] & TRIE_GROUP)
                __builtin_prefetch(entries[i] =
                                       &self->routes.trie.groups[*entries[i] - TRIE_GROUP][packet_anno_byte(&p, byte)]);
        }
    }
}

KERNEL ip6_lookup_kernel(const struct ip6_lookup *self, const struct step *step, struct packet *p)
{
    struct ip6_address address;
    packet_dst_ip6(p, &address);
    const struct hop *hop = &self->routes.hops[trie_find(&self->routes.trie, address.bytes)];
    if (hop->indirect)
        packet_set_dst_ip6(p, &hop->gateway);
    return hop->verdict;
}

static bool ip6_lookup_add(struct element *element, const char *text, GError **error)
{
    ((struct routes *)element->state)->ip6 = true;
    return routes_add_text(element, text, error);
}

static bool ip6_lookup_configure(struct element *element, GError **error)
{
    ((struct routes *)element->state)->ip6 = true;
    return routes_configure(element, error);
}

STAGED_ELEMENT(ip6_lookup, "LookupIP6Route",
    .help = "Routes by the longest prefix that matches the IPv6 destination annotation, and sets that to the gateway.",
    ROUTES_DECLARATION, .item = ip6_lookup_add, .configure = ip6_lookup_configure);
