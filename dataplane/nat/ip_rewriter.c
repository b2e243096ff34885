/* The rewriters that map addresses and ports. */
#include "nat/rewriter.h"
#include "nat/sequence.h"

INLINE void rewriter_track(const struct rewriter *self, struct packet *p, const struct flow_visit *visit, bool backward)
{
    struct mapping *mapping = visit->state;
    uint8_t progress = mapping->progress;
    struct flow_segment segment = flow_segment(visit, p->network, progress & MAPPING_TCP);
    progress += progress < MAPPING_THREE_PACKETS ? MAPPING_PACKET : 0;
    mapping->progress = flow_tcp_advance(progress | backward * MAPPING_REPLIED, segment, backward);
    if (unlikely(mapping->shifted) && progress & MAPPING_TCP)
        sequence_apply(mapping_extra(visit->function->shared, visit->flow)->shifts, backward,
                       (struct tcp_header *)(p->network + visit->layout.transport),
                       visit->layout.length - visit->layout.transport);
}

KERNEL rewriter_apply(const struct rewriter *self, const struct step *step, struct packet *p, struct flow_visit *visit,
                      bool backward)
{
    rewriter_track(self, p, visit, backward);
    flow_translate(visit, visit->state, backward, p->network);
    return rewriter_send(self, step, p, visit, backward);
}

KERNEL rewriter_visit(const struct rewriter *self, const struct step *step, struct packet *p, struct flow_visit *visit)
{
    if (!visit->state) {
        int verdict = rewriter_admit(step->element->state, step->port, visit, rewriter_read_anno(self, p));
        if (!visit->state)
            return verdict;
    }
    enum flow_side side = flow_side(visit->state, visit->ref);
    if (unlikely(side == FLOW_NEITHER)) {
        visit->state = NULL;
        return DROP(REWRITER_WRONG_SIDE);
    }
    /* An input sees one side as a rule, and code for one side is much shorter. */
    if (visit->plain && side == FLOW_FORWARD)
        return rewriter_apply(self, step, p, visit, false);
    return rewriter_apply(self, step, p, visit, side == FLOW_BACKWARD);
}

struct rewriter_stage {
    struct flow_stage flows;
};

INLINE void rewriter_prepare(const struct rewriter *self, const struct step *step, struct rewriter_stage *stage,
                             struct rte_mbuf **mbufs, unsigned count)
{
    flow_prepare(self->flows, &stage->flows, mbufs, count);
    if (unlikely(self->evicts) && options.prefetch)
        rewriter_fetch_links(self, stage->flows.hints, count);
}

KERNEL rewriter_kernel(const struct rewriter *self, const struct step *step, struct packet *p)
{
    const struct rewriter_stage *stage = step->stage;
    return FLOW_VISIT(self->flows, &stage->flows, step->index, p, visit, rewriter_visit(self, step, p, visit));
}

#ifndef WEIR_FUSED
static bool rewriter_configure_ip(struct element *element, GError **error)
{
    return rewriter_configure(element, REWRITER_IP, error);
}

static bool rewriter_configure_tcp(struct element *element, GError **error)
{
    return rewriter_configure(element, REWRITER_TCP, error);
}

static bool rewriter_configure_udp(struct element *element, GError **error)
{
    return rewriter_configure(element, REWRITER_UDP, error);
}

static bool rewriter_configure_ping(struct element *element, GError **error)
{
    return rewriter_configure(element, REWRITER_PING, error);
}
#endif

#define REWRITER_TCP_ARGS                                                                                            \
    REWRITER_TIME(timeouts[AGE_TCP_OPEN], "TCP_TIMEOUT", "86400", "For connections with data in both directions."),  \
        REWRITER_TIME(timeouts[AGE_TCP_OPEN], "TIMEOUT", NULL, "The same as TCP_TIMEOUT."),                          \
        REWRITER_TIME(timeouts[AGE_TCP_OPENING], "TCP_NODATA_TIMEOUT", "300", "For other open connections."),        \
        REWRITER_TIME(timeouts[AGE_TCP_DONE], "TCP_DONE_TIMEOUT", "240", "After a reset, or a FIN from each side."), \
        REWRITER_GUARANTEE(0, "TCP_GUARANTEE", "5"),                                                                 \
        REWRITER_TIME(guarantees[0], "GUARANTEE", NULL, "The same as TCP_GUARANTEE.")

#define REWRITER_UDP_ARGS                                                                                \
    REWRITER_TIME(timeouts[AGE_DATAGRAM], "UDP_TIMEOUT", "300", "For UDP flows."),                       \
        REWRITER_TIME(timeouts[AGE_STREAM], "UDP_STREAMING_TIMEOUT", NULL,                               \
                      "For those with three packets, a reply among them. By default, the UDP_TIMEOUT."), \
        REWRITER_GUARANTEE(1, "UDP_GUARANTEE", "5")

#define REWRITER_PROFILE                                                 \
    PROFILE(.reads = FIELD_TUPLE | FIELD_TRANSPORT_OTHER | FIELD_LENGTH, \
            .writes = (FIELD_TUPLE & ~FIELD_PROTOCOL) | FIELD_ANNOTATIONS, .drops = true, .keeps = true)

STAGED_ELEMENT(rewriter, "IPRewriter",
               .help = "Translates the addresses and ports of TCP and UDP flows over IPv4, and of their replies. A PATTERN "
                       "is 'SADDR SPORT DADDR DPORT', where '-' leaves a field alone, or a name from IPRewriterPatterns. "
                       "SPORT may be a range, as in 1024-65535: the packet's own port is preferred, unless '#' (in "
                       "sequence) or '?' (at random) follows. SADDR may be a range or a prefix. Other packets, and "
                       "fragments after the first, are dropped unless their input is 'pass'.",
               ARGS(REWRITER_TCP_ARGS, REWRITER_UDP_ARGS, REWRITER_ARGS), .handlers = ip_rewriter_handlers,
               REWRITER_PROFILE, REWRITER_CLASS, .configure = rewriter_configure_ip);

STAGED_VARIANT(rewriter_tcp, rewriter, "TCPRewriter", .help = "IPRewriter for TCP alone.",
               ARGS(REWRITER_TCP_ARGS, REWRITER_ARGS), .handlers = rewriter_handlers, REWRITER_PROFILE, REWRITER_CLASS,
               .configure = rewriter_configure_tcp);

STAGED_VARIANT(rewriter_udp, rewriter, "UDPRewriter",
               .help = "IPRewriter with UDP's time-outs for everything: UDP, DCCP, and TCP too.",
               ARGS(REWRITER_UDP_ARGS, REWRITER_TIME(timeouts[AGE_DATAGRAM], "TIMEOUT", NULL, "The same as UDP_TIMEOUT."),
                    REWRITER_TIME(timeouts[AGE_STREAM], "STREAMING_TIMEOUT", NULL, "The same as UDP_STREAMING_TIMEOUT."),
                    REWRITER_TIME(guarantees[1], "GUARANTEE", NULL, "The same as UDP_GUARANTEE."), REWRITER_ARGS),
               .handlers = rewriter_handlers, REWRITER_PROFILE, REWRITER_CLASS, .configure = rewriter_configure_udp);

STAGED_VARIANT(rewriter_ping, rewriter, "ICMPPingRewriter",
               .help = "IPRewriter for ICMP echoes and their replies. A PATTERN is 'SADDR DADDR IDENTIFIER', and the "
                       "identifier is chosen as a source port would be.",
               ARGS(REWRITER_TIME(timeouts[AGE_DATAGRAM], "TIMEOUT", "300", "An idle mapping ends after this."),
                    REWRITER_GUARANTEE(1, "GUARANTEE", "5"), REWRITER_ARGS),
               .handlers = rewriter_handlers, REWRITER_PROFILE, REWRITER_CLASS, .configure = rewriter_configure_ping);
