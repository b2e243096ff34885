/* The first pass: Hyperscan looks for one literal of each rule, and so names the few that are worth checking. */
#pragma once

#include <hs.h>

#include "ids/ruleset.h"
#include "ids/seam.h"

/* Literals are cut to this length, so a stream needs one byte less of overlap between scans. */
enum { MAX_LITERAL = 32 };

enum scan {
    SCAN_TCP,      /* payloads and HTTP bodies, which are mostly the same bytes */
    SCAN_DATAGRAM, /* the payloads of all other protocols */
    SCAN_HEAD,     /* the buffers from an HTTP head */
    SCANS
};

struct prefilter {
    hs_database_t *databases[SCANS];             /* NULL without literals */
    GPtrArray *groups[SCANS];                    /* by Hyperscan's id: a GArray of the rules with that literal */
    GArray *unfiltered[SCANS];                   /* the rules that have no literal */
    uint8_t unfiltered_ports[2][UINT16_MAX + 1]; /* by source and destination: a bit for each scan that has some */
    hs_scratch_t *scratch;                       /* the pattern for each thread's own */
    struct seam_filter seams;                    /* of SCAN_TCP's literals */
};

struct prefilter *prefilter_new(const struct ruleset *set, GError **error);
void prefilter_free(struct prefilter *prefilter);

/* The outcome of a scan. One for each thread. */
struct candidates {
    const struct prefilter *prefilter;
    hs_scratch_t *scratch;
    const GPtrArray *groups;
    uint64_t search, *found_in; /* counts searches; by Hyperscan's id, the last that found it */
    uint8_t port_bits[2];
    unsigned count, *numbers;
};

void candidates_init(struct candidates *candidates, const struct prefilter *prefilter, unsigned rules);
void candidates_clear(struct candidates *candidates);
/* Lists the rules that may match `bytes` between these ports. */
void candidates_find(struct candidates *candidates, enum scan scan, const uint8_t *bytes, size_t length,
                     const uint16_t ports[2]);
/* Adds the rules whose literals are in these bytes too, after a search of the same `scan`. */
void candidates_extend(struct candidates *candidates, enum scan scan, const uint8_t *bytes, size_t length);
