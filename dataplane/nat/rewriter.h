/* What the IPRewriter family shares: the state of a mapping, and the work that is done once for each flow. */
#pragma once

#include "flow/tcp.h"
#include "flow/translate.h"
#include "nat/pattern.h"

enum rewriter_kind { REWRITER_IP, REWRITER_TCP, REWRITER_UDP, REWRITER_PING, REWRITER_ADDRESS, REWRITER_PAIR };

/* Each has a time-out. Pings and bare addresses are datagrams. */
enum mapping_age { AGE_TCP_OPENING, AGE_TCP_OPEN, AGE_TCP_DONE, AGE_DATAGRAM, AGE_STREAM, AGES };

/* In a datagram flow's `progress`. TCP's bits, from flow/tcp.h, are below these. */
enum { MAPPING_REPLIED = 0x10, MAPPING_PACKET = 0x20, MAPPING_THREE_PACKETS = 0x60, MAPPING_TCP = 0x80 };

struct mapping {
    struct flow_translation translation;
    uint16_t outputs[2], input;
    uint32_t aggregate;
    uint8_t progress, reply_anno;
    bool shifted;  /* it has a struct sequence_shifts */
    uint8_t queue; /* the age under which it waits for eviction, plus one; 0 if it does not */
};

/* What few mappings need. It lies beside the table, by flow number, and costs nothing until it is touched. */
struct mapping_extra {
    GList link;
    uint32_t touched;
    struct sequence_shifts *shifts;
};

enum { REWRITER_NO_ANNO = -1, REWRITER_UNLIMITED = INT32_MAX };

struct rewriter {
    uint8_t kind;
    bool dst_anno, set_aggregate;
    int16_t reply_anno;

    struct flow_function *flows;
    bool evicts;

    uint64_t timeouts[AGES], guarantees[2]; /* as the arguments give them; the guarantees are TCP's and the others' */
    uint64_t reap_interval;
    char *capacity_text;
    GPtrArray *spec_texts;
    struct input_spec *specs;
    unsigned inputs, outputs;
    uint32_t lifetimes[AGES]; /* in milliseconds, and never less than the guarantee */
    uint32_t next_aggregate;
    uint64_t failures;
    struct flow_share share;
    struct mapping_extra *extras;
    size_t extra_bytes;
    GHashTable *crowds;

    /* MAPPING_CAPACITY. The leader of those that share one has the limit, the list of them, and the queues' lock. */
    struct rewriter *leader;
    GPtrArray *group;
    uint32_t limit;
    bool queue_lock;
    GQueue queues[AGES];
};

enum { REWRITER_UNMAPPED, REWRITER_UNTRANSLATABLE, REWRITER_NO_PORT, REWRITER_FULL, REWRITER_WRONG_SIDE };
#define REWRITER_REASONS \
    REASONS("no mapping", "not translatable", "ports exhausted", "table full", "other side's tuple")

/* NULL, with an error, if the element is no rewriter. */
struct rewriter *rewriter_of(struct element *element, GError **error);

/* For a visit without state. It makes a mapping by the input's specification, or else returns the packet's verdict. */
int rewriter_admit(struct rewriter *self, unsigned input, struct flow_visit *visit, uint8_t reply_anno);

/* The verdict on a packet that this kind of rewriter cannot map. */
int rewriter_decline(const struct rewriter *self, unsigned input);

/* Starts a visit for a packet with that key. If it finds a mapping for such packets, it sets *to and *backward. */
struct mapping *rewriter_enter(struct rewriter *self, const struct flow_key *key, struct flow_visit *visit,
                               struct flow_key *to, bool *backward);
/* What becomes of a packet with that key in the visit's mapping. */
struct flow_key rewriter_target(const struct flow_visit *visit, const struct flow_key *key, bool backward);

bool rewriter_configure(struct element *element, enum rewriter_kind kind, GError **error);
bool rewriter_add_spec(struct element *element, const char *text, GError **error);
bool rewriter_link(struct element *element, GError **error);
void rewriter_cleanup(struct element *element);
void rewriter_add_pattern_handlers(struct element *element);
extern const struct flow_class rewriter_flow;
extern const struct handler rewriter_handlers[], ip_rewriter_handlers[];

/* nat/ports.c. Fills in *to, and returns false if no address or port is free. */
bool rewriter_choose(struct rewriter *self, struct pattern *pattern, struct flow_visit *visit, struct flow_key *to);
void rewriter_forget_port(struct rewriter *self, const struct flow_key *to);

/* nat/eviction.c */
void rewriter_set_limit(struct rewriter *self, uint32_t limit);
uint32_t rewriter_group_size(const struct rewriter *self);
bool rewriter_make_room(struct rewriter *self, const struct flow_visit *visit, enum mapping_age age);
void rewriter_fetch_links(const struct rewriter *self, const struct flow_hint *hints, unsigned count);
void rewriter_enqueue(struct rewriter *self, struct flow *flow, struct mapping *mapping, uint32_t now);
void rewriter_dequeue(struct rewriter *self, struct flow *flow, struct mapping *mapping);

INLINE struct mapping_extra *mapping_extra(const struct rewriter *self, const struct flow *flow)
{
    return &self->extras[flow_number(self->flows->table, flow)];
}

INLINE enum mapping_age mapping_age(const struct mapping *mapping)
{
    if (!(mapping->progress & MAPPING_TCP))
        return mapping->progress == (MAPPING_REPLIED | MAPPING_THREE_PACKETS) ? AGE_STREAM : AGE_DATAGRAM;
    return flow_tcp_both(mapping->progress, FLOW_TCP_DONE)   ? AGE_TCP_DONE
           : flow_tcp_both(mapping->progress, FLOW_TCP_DATA) ? AGE_TCP_OPEN
                                                             : AGE_TCP_OPENING;
}

INLINE uint8_t rewriter_read_anno(const struct rewriter *self, const struct packet *p)
{
    return self->reply_anno == REWRITER_NO_ANNO ? 0 : packet_anno_byte(p, self->reply_anno);
}

/* The key under which an address rewriter keeps the mapping for such packets, or for such replies. The echo's role is
 * borrowed to keep the two directions apart, even for the address 0.0.0.0. */
INLINE struct flow_words rewriter_bare_words(const struct rewriter *self, uint32_t source, uint32_t destination,
                                             bool reply)
{
    if (self->kind == REWRITER_PAIR)
        return (struct flow_words){source | (uint64_t)destination << 32, flow_rest(0, 0, 4, 0)};
    return (struct flow_words){reply ? (uint64_t)destination << 32 : source,
                               flow_rest(0, 0, 4, reply ? FLOW_ECHO_REPLY : FLOW_ECHO_REQUEST)};
}

/* The last step for a rewritten packet. Returns its output. */
INLINE int rewriter_send(const struct rewriter *self, const struct step *step, struct packet *p,
                         const struct flow_visit *visit, bool backward)
{
    struct mapping *mapping = visit->state;
    if (self->dst_anno && (backward || self->kind != REWRITER_ADDRESS))
        p->dst_ip = ((const struct ip_header *)p->network)->dst;
    if (self->reply_anno != REWRITER_NO_ANNO && backward)
        packet_set_anno_byte(p, self->reply_anno, mapping->reply_anno);
    if (self->set_aggregate)
        packet_set_anno(p, ANNO_AGGREGATE, sizeof mapping->aggregate, mapping->aggregate);
    if (unlikely(self->evicts))
        rewriter_enqueue(step->element->state, visit->flow, mapping, visit->now);
    return mapping->outputs[backward];
}

#define REWRITER_TIME(field, keyword, by_default, help) \
    ARG(rewriter, field, keyword, arg_duration, KEYWORD, by_default, help)

#define REWRITER_ARGS                                                                                                  \
    ARG(rewriter, capacity_text, "MAPPING_CAPACITY", arg_text, KEYWORD, NULL,                                          \
        "Most mappings, or the name of a rewriter to share a limit with. At the limit, a new flow evicts the mapping " \
        "that is nearest to expiry, unless all are within their guarantee."),                                          \
        ARG(rewriter, capacity_text, "CAPACITY", arg_text, KEYWORD, NULL, "The same as MAPPING_CAPACITY."),            \
        REWRITER_TIME(reap_interval, "REAP_INTERVAL", NULL, "Ignored: mappings expire on time."),                      \
        ARG(rewriter, dst_anno, "DST_ANNO", arg_bool, KEYWORD, "true", "Sets the destination annotation."),            \
        ARG(rewriter, reply_anno, "REPLY_ANNO", arg_anno, KEYWORD, NULL,                                               \
            "A one-byte annotation that replies get from the flow's first packet.", .width = 1),                       \
        ARG(rewriter, set_aggregate, "SET_AGGREGATE", arg_bool, KEYWORD, "false",                                      \
            "Sets the aggregate annotation to the mapping's number.")

#define REWRITER_GUARANTEE(which, keyword, by_default) \
    REWRITER_TIME(guarantees[which], keyword, by_default, "A mapping is not evicted for this long after a packet.")

#define REWRITER_CLASS                                                                                             \
    .ports = "1-/1-", .processing = "h/h", .item = rewriter_add_spec,                                              \
    .item_help = "One for each input, for packets that have no mapping: drop, pass OUTPUT, keep FOUTPUT ROUTPUT, " \
                 "pattern PATTERN FOUTPUT ROUTPUT, or the name of a mapper.",                                      \
    REWRITER_REASONS, FIXED_UNTIL(rewriter, flows), .link = rewriter_link, FLOW_HOOKS, .cleanup = rewriter_cleanup
