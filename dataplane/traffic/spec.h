/* What to send, and how much of it. */
#pragma once

#include "engine/base.h"
#include "lang/value.h"

/* Frame lengths in C exclude the FCS, as DPDK's do. Those that users give include it. */
enum { FCS_BYTES = 4, MIN_FRAME = 60, MAX_FRAME = 9212, MAX_FLOWS = 10000000, MAX_QUEUES = 64 };

typedef unsigned __int128 uint128;

/* Addresses or ports, in host byte order. Both ends are included. */
struct range {
    uint128 first, last;
};

enum tuple_field { SOURCE_PORT, SOURCE_ADDRESS, DESTINATION_PORT, DESTINATION_ADDRESS, TUPLE_FIELDS };
enum distribution { DISTRIBUTION_UNIFORM, DISTRIBUTION_ZIPF, DISTRIBUTION_TRAINS };
enum payload { PAYLOAD_RANDOM, PAYLOAD_ZEROS, PAYLOAD_UNTOUCHED };
enum pacing { PACING_CONSTANT, PACING_POISSON, PACING_BURST, PACING_CAPTURE };

struct traffic_spec {
    GArray *lengths; /* unsigned, repeated in this order */
    bool ipv6, tcp;
    unsigned address_versions[TUPLE_FIELDS]; /* 4 or 6, where a range was given */
    struct range ranges[TUPLE_FIELDS];
    struct ether_address source_mac[2], destination_mac[2]; /* by direction */
    uint64_t ttl, flows, seed, burst;
    enum distribution distribution;
    double zipf, churn;
    enum payload payload;
    GString *content; /* if set, payloads are cut from it */
    char *routes, *rules, *capture;
    enum pacing pacing;
    bool bidirectional, track;
};

struct traffic_load {
    double rate;                 /* packets a second over all streams; 0 floods */
    uint64_t duration, interval; /* nanoseconds; a timeline is kept if the interval is not 0 */
    uint64_t limit;              /* packets */
    bool latency;
};

/* What a duration or a limit is when none was given. It leaves room to add the time of day. */
#define UNLIMITED (UINT64_C(1) << 62)
#define FLOOD ((struct traffic_load){.duration = UNLIMITED, .limit = UNLIMITED})

void traffic_spec_init(struct traffic_spec *spec);
void traffic_spec_clear(struct traffic_spec *spec);

/* Takes one argument, such as "FLOWS 1000", into whichever of the two it belongs to. One of them may be NULL. */
bool traffic_set(struct traffic_spec *spec, struct traffic_load *load, const char *argument, GError **error);
/* The same for arguments between commas. */
bool traffic_set_all(struct traffic_spec *spec, struct traffic_load *load, const char *arguments, GError **error);

/* Fills in the defaults that depend on other settings, and checks that the settings agree. */
bool traffic_spec_complete(struct traffic_spec *spec, GError **error);
