#include "elements/routing/routes.h"
#include "net/headers.h"

struct ip_lookup {
    struct routes routes;
};

struct ip_lookup_stage {
};

INLINE void ip_lookup_prepare(const struct ip_lookup *self, const struct step *step, struct ip_lookup_stage *stage,
                              struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; self->routes.large && i < count; i++)
        __builtin_prefetch(trie_root_entry(&self->routes.trie, annotations_of(mbufs[i])->dst_ip));
}

KERNEL ip_lookup_kernel(const struct ip_lookup *self, const struct step *step, struct packet *p)
{
    const struct hop *hop = &self->routes.hops[trie_find_ip(&self->routes.trie, p->dst_ip)];
    p->dst_ip = load32(&hop->gateway) ?: p->dst_ip;
    return hop->verdict;
}

STAGED_ELEMENT(ip_lookup, "RadixIPLookup",
    .aliases = NAMES("DirectIPLookup", "RangeIPLookup", "LinearIPLookup", "SortedIPLookup", "StaticIPLookup",
                     "LookupIPRoute", "LookupIPRouteMP"),
    .help = "Routes by the longest prefix that matches the destination annotation, and sets that to the gateway.",
    ROUTES_DECLARATION, .item = routes_add_text, .configure = routes_configure);
