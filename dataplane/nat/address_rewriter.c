/* The rewriters that map addresses alone, for packets of any protocol. */
#include "nat/rewriter.h"

struct address_rewriter {
    struct rewriter rewriter;
};

struct address_rewriter_stage {
};

/* Only fetches what the kernel will search. */
INLINE void address_rewriter_prepare(const struct address_rewriter *self, const struct step *step,
                                     struct address_rewriter_stage *stage, struct rte_mbuf **mbufs, unsigned count)
{
    const struct flow_table *table = self->rewriter.flows->table;
    struct flow_hint hints[2 * BATCH_MAX];
    unsigned keys = 0, directions = self->rewriter.kind == REWRITER_PAIR ? 1 : 2;
    for (unsigned i = 0; i < count && options.prefetch; i++) {
        struct packet p = packet_open(mbufs[i]);
        const struct ip_header *ip = packet_network(&p, sizeof *ip);
        for (unsigned reply = 0; ip && reply < directions; reply++)
            flow_hint_hashed(&hints[keys++], &table->index,
                             flow_hash(table, rewriter_bare_words(&self->rewriter, ip->src, ip->dst, reply)), true);
    }
    flow_hints_resolve(table, hints, keys, true);
    if (keys && self->rewriter.evicts)
        rewriter_fetch_links(&self->rewriter, hints, keys);
}

KERNEL address_rewriter_kernel(const struct address_rewriter *copy, const struct step *step, struct packet *p)
{
    struct rewriter *self = step->element->state;
    struct flow_key key, to;
    struct flow_layout layout = flow_key_parse(p->network, MAX(packet_left(p, p->network), 0), &key);
    if (key.version != 4)
        return rewriter_decline(self, step->port);

    struct flow_visit visit;
    bool backward = false;
    int verdict = 0;
    if (!rewriter_enter(self, &key, &visit, &to, &backward)) {
        verdict = rewriter_admit(self, step->port, &visit, rewriter_read_anno(self, p));
        if (visit.state)
            to = rewriter_target(&visit, &key, backward);
    }
    if (visit.state) {
        flow_rewrite_packet(p->network, layout, &key, &to);
        verdict = rewriter_send(self, step, p, &visit, backward);
    }
    flow_leave(&visit);
    return verdict;
}

#ifndef WEIR_FUSED
static bool address_rewriter_configure(struct element *element, GError **error)
{
    return rewriter_configure(element, REWRITER_ADDRESS, error);
}

static bool address_rewriter_configure_pair(struct element *element, GError **error)
{
    return rewriter_configure(element, REWRITER_PAIR, error);
}
#endif

#define ADDRESS_REWRITER_CLASS                                                                                  \
    ARGS(REWRITER_TIME(timeouts[AGE_DATAGRAM], "TIMEOUT", "7200", "An idle mapping ends after this."),          \
         REWRITER_GUARANTEE(1, "GUARANTEE", "5"), REWRITER_ARGS),                                               \
        .handlers = rewriter_handlers, REWRITER_CLASS,                                                          \
        PROFILE(.reads = FIELD_TUPLE, .writes = FIELD_SRC_IP | FIELD_DST_IP | FIELD_ANNOTATIONS, .drops = true, \
                .keeps = true)

STAGED_ELEMENT(address_rewriter, "IPAddrRewriter",
               .help = "Gives each IPv4 source address another, and puts it back in replies (basic NAT). A PATTERN is "
                       "'SADDR -', where SADDR may be a range or a prefix. In all else it is like IPRewriter.",
               ADDRESS_REWRITER_CLASS, .configure = address_rewriter_configure);

STAGED_VARIANT(address_rewriter_pair, address_rewriter, "IPAddrPairRewriter",
               .help = "IPAddrRewriter with a mapping for each pair of source and destination. A PATTERN is 'SADDR DADDR'.",
               ADDRESS_REWRITER_CLASS, .configure = address_rewriter_configure_pair);
