/* The intrusion detector, apart from the engine: packets go in, and alerts and verdicts come out. */
#pragma once

#include "ids/budget.h"
#include "ids/datagram.h"
#include "ids/http.h"
#include "ids/match.h"
#include "ids/prefilter.h"
#include "ids/rates.h"
#include "ids/window.h"

/* What all threads share. */
struct detector {
    /* Settings, made before detector_open. */
    struct ruleset *rules;
    bool prevents;    /* its verdicts are obeyed */
    bool drops_all;   /* alert rules drop too */
    uint32_t window;  /* a power of two */
    uint32_t inflate; /* the most bytes to decompress for one body */
    struct budget budget;
    void (*alert)(void *listener, unsigned rule, const struct datagram *datagram, bool dropped, uint64_t now);
    void *listener;

    struct prefilter *prefilter;
    struct rates *rates;
    unsigned buffers; /* that any rule reads */
};

bool detector_open(struct detector *detector, GError **error);
/* Frees the rules too. */
void detector_close(struct detector *detector);

/* What was not inspected in full, and why. */
struct blind_spots {
    uint64_t gaps, conflicts, overflows, untracked, bad_http, undecoded, undecided, evictions;
};

/* One for each thread. */
struct inspector {
    struct detector *detector;
    struct candidates candidates;
    struct matcher matcher;
    struct lens stream_lens, body_lens;
    uint8_t *head_room, *inflated;
    GArray *matches; /* for the packet in hand: a rule's number, once for each time that it matched */
    struct blind_spots missed;
};

void inspector_init(struct inspector *inspector, struct detector *detector);
void inspector_clear(struct inspector *inspector);

/* The state of a flow. It starts as zeros. */
struct detector_flow {
    struct session *session; /* TCP only */
    uint8_t *flowbits;       /* NULL until one is set */
    bool known, client;      /* the client is the side with this value of `reply` */
    bool established, blocked;
};

enum finding {
    FOUND_NOTHING, /* or only alerts */
    FOUND_RULE,
    FOUND_BLOCKED, /* an earlier packet of the connection was dropped */
    FOUND_CONFLICT,
    FOUND_OVERFLOW,
    FOUND_NO_ROOM,
    FOUND_BAD_HTTP,
};

/* Returns why the packet is to be dropped, if the detector `prevents`. Without a flow it is inspected alone. */
enum finding inspect(struct inspector *inspector, struct detector_flow *flow, const struct datagram *datagram,
                     uint64_t now);

enum { DETECTOR_FLOW_VERSION = 1 };

void detector_flow_release(struct detector *detector, struct detector_flow *flow);
/* Rules go by sid and flowbits by name, so the importer may have other rules. */
void detector_flow_export(const struct detector *detector, const struct detector_flow *flow, GByteArray *out);
bool detector_flow_import(struct detector *detector, struct detector_flow *flow, const uint8_t *bytes, size_t size);
