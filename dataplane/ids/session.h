/* What the detector keeps for a TCP connection, and the parts of the detector that work on it. */
#pragma once

#include "ids/detector.h"
#include "ids/inflater.h"
#include "ids/tcp.h"

/* A rule whose literal has been seen in this direction, so that the rest of it may yet arrive. */
struct watch {
    unsigned rule;
    bool sticky;    /* an HTTP rule: it stays until the message ends */
    bool matched;   /* an HTTP rule: in this message. Any other: and its literal has not come again */
    uint64_t until; /* the position at which the literal leaves the window */
    uint64_t from;  /* the bytes before this position have had their alert */
};

struct direction {
    GArray *watches; /* NULL until there is one */
    uint64_t message_start, body_start;
    struct window body; /* for a chunked or compressed body; any other is the end of the stream's own window */
    struct inflater *inflater;
    bool undecodable;
};

struct session {
    size_t charged;
    struct tcp_connection tcp;
    struct http_parser http;
    struct direction directions[2];
};

void session_free(struct session *session, struct budget *budget);
/* Returns false if the session has outgrown the budget. */
bool session_settle(struct session *session, struct budget *budget);
void direction_end_message(struct direction *direction);
void direction_clear(struct direction *direction);

/* One packet on its way through the detector. */
struct inspection {
    struct inspector *inspector;
    const struct detector *detector;
    const struct datagram *datagram;
    struct session *session;
    uint8_t flow;  /* TO_SERVER and the like */
    bool searched; /* the rules for single packets have seen it */
    enum finding finding;
};

/* Feeds a segment to its session, and notes the rules that match. */
void inspect_segment(struct inspection *inspection);
/* The same for the HTTP in the piece that is under the stream's lens. */
void inspect_http(struct inspection *inspection, struct span piece);
void inspect_http_gap(struct inspection *inspection, uint32_t length);

/* Scans the piece that is under `lens`, and its seam with the window, where a literal may span the two. */
void scan_piece(const struct inspection *inspection, const struct lens *lens);
/* Returns the rule's watch in the packet's direction, made if need be; or NULL if the rule is not about this flow. */
struct watch *watch_rule(const struct inspection *inspection, unsigned number);

/* Tests all of a rule but its payload options, flowbits and rates. */
bool header_matches(const struct rule *rule, const struct datagram *datagram, uint8_t flow);
bool payload_matches(struct inspector *inspector, const struct rule *rule, const struct view views[BUFFERS]);
/* Tries a rule on the packet alone. */
void try_packet(const struct inspection *inspection, unsigned number);

static inline struct direction *direction_of(const struct inspection *inspection)
{
    return &inspection->session->directions[inspection->datagram->reply];
}

static inline struct tcp_stream *stream_of(const struct inspection *inspection)
{
    return &inspection->session->tcp.streams[inspection->datagram->reply];
}

static inline unsigned watch_count(const struct direction *direction)
{
    return direction->watches ? direction->watches->len : 0;
}

static inline struct watch *watch_at(const struct direction *direction, unsigned index)
{
    return &g_array_index(direction->watches, struct watch, index);
}

static inline struct watch *watch_add(struct direction *direction, struct watch watch)
{
    if (!direction->watches)
        direction->watches = g_array_new(false, false, sizeof watch);
    g_array_append_val(direction->watches, watch);
    return watch_at(direction, direction->watches->len - 1);
}

static inline size_t flowbit_bytes(const struct detector *detector)
{
    return (detector->rules->flowbits->len + 7) / 8;
}

static inline bool flowbit_get(const struct detector_flow *flow, unsigned bit)
{
    return flow && flow->flowbits && (flow->flowbits[bit / 8] >> bit % 8 & 1);
}

void flowbit_put(struct detector *detector, struct detector_flow *flow, unsigned bit, bool value);

static inline point address_of(const struct datagram *datagram, bool destination)
{
    const union flow_address *address = destination ? &datagram->key->destination : &datagram->key->source;
    return datagram->key->version == 4 ? point_of_ip(address->ip) : point_of_ip6(address);
}
