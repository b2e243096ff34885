#include "filter/ip_filter.h"
#include "flow/tcp.h"

struct ip_filter_stage {
    union {
        int verdicts[BATCH_MAX];
        struct flow_stage flows; /* if it tracks connections */
    };
};

struct ip_filter_connection {
    uint16_t output;
    /* In a shared table, another function may have seen the other direction first. Any byte may be imported. */
    uint8_t opened_by_reply;
    uint8_t tcp_progress;
};

INLINE void ip_filter_prepare(const struct ip_filter *self, const struct step *step, struct ip_filter_stage *stage,
                              struct rte_mbuf **mbufs, unsigned count)
{
    if (self->tracks)
        flow_prepare(self->flows, &stage->flows, mbufs, count);
    else
        filter_judge(self->filter, mbufs, count, stage->verdicts);
}

/* An ICMP error belongs to a connection only if it goes to the host whose packet it quotes. */
INLINE bool ip_filter_is_misdirected(const struct packet *p, const struct flow_visit *visit)
{
    bool ip6 = visit->key.version == 6;
    return memcmp(p->network + (ip6 ? offsetof(struct ip6_header, dst) : offsetof(struct ip_header, dst)),
                  visit->key.destination.bytes, ip6 ? sizeof(struct ip6_address) : sizeof(uint32_t));
}

KERNEL ip_filter_visit(const struct ip_filter *self, struct packet *p, struct flow_visit *visit)
{
    struct ip_filter_connection *connection = visit->state;
    struct flow_segment segment = flow_segment(visit, p->network, visit->protocol == PROTO_TCP);
    /* A SYN opens a connection, so it faces the rules even if it reuses the ports of an old one. */
    bool known = connection && (segment.flags & (TCP_SYN | TCP_ACK)) != TCP_SYN &&
                 !(visit->layout.kind == FLOW_ICMP_ERROR && ip_filter_is_misdirected(p, visit));
    if (likely(known)) {
        bool reply = visit->reply != connection->opened_by_reply;
        connection->tcp_progress = flow_tcp_advance(connection->tcp_progress, segment, visit->reply);
        return reply && self->reply_output >= 0 ? self->reply_output : connection->output;
    }

    /* This element heads its pass, so the mbuf still agrees with the view. */
    int verdict;
    filter_judge(self->filter, &(struct rte_mbuf *){p->mbuf}, 1, &verdict);
    visit->state = NULL;
    if (verdict < 0 || !flow_can_start(visit))
        return verdict;
    if (!(connection = visit->state = connection ? connection : flow_create(visit)))
        return DROP(FILTER_TABLE_FULL);
    connection->output = verdict;
    connection->opened_by_reply = visit->reply;
    connection->tcp_progress = flow_tcp_advance(connection->tcp_progress, segment, visit->reply);
    return verdict;
}

KERNEL ip_filter_kernel(const struct ip_filter *self, const struct step *step, struct packet *p)
{
    const struct ip_filter_stage *stage = step->stage;
    if (self->tracks)
        return FLOW_VISIT(self->flows, &stage->flows, step->index, p, visit, ip_filter_visit(self, p, visit));
    return stage->verdicts[step->index];
}

static uint32_t ip_filter_timeout(const void *shared, const void *state)
{
    const struct ip_filter *self = shared;
    uint8_t progress = ((const struct ip_filter_connection *)state)->tcp_progress;
    bool open = flow_tcp_both(progress, FLOW_TCP_DATA) && !flow_tcp_both(progress, FLOW_TCP_DONE);
    return flow_milliseconds(open ? self->tcp_timeout : self->timeout);
}

static const struct flow_class ip_filter_flow = {
    .name = "IPFilter",
    .version = 1,
    .size = sizeof(struct ip_filter_connection),
    .errors = true,
    .fragments = true,
    .timeout = ip_filter_timeout,
    .sharing = FLOW_SHARED_CONSTANT,
};

static bool ip_filter_link(struct element *element, GError **error)
{
    struct ip_filter *self = element->state;
    if (self->tracks)
        self->flows = flow_join(element, &ip_filter_flow, self, MAX(MIN(self->timeout, self->tcp_timeout), 1),
                                self->capacity, error);
    return !self->tracks || self->flows;
}

/* Most rules read far less: the `reads` handler says what. */
enum { IP_FILTER_MAY_READ = FIELD_ALL & ~FIELD_ANNOTATIONS };

#define IP_FILTER_COMMON                                                                           \
    .ports = "1/-", .processing = "h/h", .item = ip_filter_item, .configure = ip_filter_configure, \
    .cleanup = ip_filter_cleanup, .handlers = ip_filter_handlers, FIXED_UNTIL(ip_filter, filter),  \
    REASONS("denied", "no rule matched", "malformed", "evasive fragment", "flow table full")
#define IP_FILTER_CACHING                                          \
    ARG(ip_filter, caching, "CACHING", arg_bool, KEYWORD, "false", \
        "Accepted from FastClick's configurations, and ignored.")

STAGED_ELEMENT(ip_filter, "IPFilter",
    .help = "A firewall: the first rule that matches an IPv4 or IPv6 packet decides its fate, and a packet that matches none is dropped.",
    .item_help = "RULE: allow, deny, drop or an output's number, and then a pattern; or 'file PATH' for a file of such rules or of ClassBench's",
    ARGS(ARG(ip_filter, tracks, "CONNTRACK", arg_bool, KEYWORD, "false", "Once a packet is allowed, so is the rest of its connection, in both directions."),
         ARG(ip_filter, reply_output, "REPLY_OUTPUT", arg_signed, KEYWORD, "-1", "The output for replies in tracked connections; -1 for the one that the rule gave.", .min = -1),
         ARG(ip_filter, tcp_timeout, "TCP_TIMEOUT", arg_duration, KEYWORD, "24h", "How long a TCP connection may idle after data has gone both ways, until it closes."),
         ARG(ip_filter, timeout, "TIMEOUT", arg_duration, KEYWORD, "120s", "How long any other connection may idle."),
         FLOW_CAPACITY_ARG(ip_filter, capacity), IP_FILTER_CACHING),
    IP_FILTER_COMMON, .link = ip_filter_link, FLOW_HOOKS,
    PROFILE(.reads = IP_FILTER_MAY_READ, .drops = true, .keeps = true));

STAGED_VARIANT(ip_filter_classifier, ip_filter, "IPClassifier",
    .help = "Sends each IPv4 or IPv6 packet to the output of the first pattern that it matches, and drops it if there is none.",
    .item_help = "PATTERN: one for each output, in IPFilter's language", ARGS(IP_FILTER_CACHING),
    IP_FILTER_COMMON, PROFILE(.reads = IP_FILTER_MAY_READ, .drops = true));
