/* Sends traffic and counts what comes back. It knows no engine and no port: its user brings the clock and the buffers.
 *
 * Each stream and each sink belongs to one thread at a time. One more thread may begin trials and read reports
 * meanwhile, and the others never wait for it.
 */
#pragma once

#include <stdatomic.h>

#include "traffic/capture.h"
#include "traffic/flows.h"
#include "traffic/schedule.h"

/* Lets the thread that begins a trial answer its caller, and leave the core, before the first packet is due. */
#define HEAD_START (2 * MILLISECOND)

struct trial;

/* One direction of one queue. */
struct stream {
    _Atomic(struct trial *) trial; /* the one in use, which must not be freed */
    struct tester *tester;
    unsigned index;

    /* Set by the user. `allocate` gives mbufs for frames of up to `longest` bytes: all, or none. */
    bool (*allocate)(void *pool, struct rte_mbuf **mbufs, unsigned count, unsigned longest);
    void *pool;
    uint16_t port;
    /* With a ring, packets arrive on time as from a wire, and are lost if it is full. Without, they leave late. */
    unsigned ring;
    uint64_t missed; /* lost so, in all trials */

    double share; /* of the load; a stream with none has nothing below */
    struct rhythm rhythm;
    const GArray *captured;
    struct flow_set flows;
} __attribute__((aligned(CACHE_LINE)));

struct sink {
    _Atomic(struct trial *) trial;
    struct tester *tester;
    unsigned index;
} __attribute__((aligned(CACHE_LINE)));

struct tester {
    _Atomic(struct trial *) trial;
    uint64_t (*clock)(void); /* nanoseconds */
    struct stream *streams;  /* the forward ones, and then the replies */
    struct sink *sinks;
    unsigned stream_count, sink_count;
    /* A flood is counted and not tagged, for a tester that runs on the very core that it measures. */
    bool frugal;
    uint64_t head_start; /* from tester_begin to the first packet */

    const struct traffic_spec *spec;
    struct tuple_space space;
    struct shapes shapes[2];
    struct capture capture;
    unsigned trials;
    GSList *kept; /* the current trial, and any that a thread may still hold */
};

/* The specification must be complete, and outlive the tester. */
struct tester *tester_new(const struct traffic_spec *spec, unsigned queues, unsigned sinks, uint64_t (*clock)(void),
                          GError **error);
void tester_free(struct tester *tester);

/* Begins a trial now, in the place of any other. */
bool tester_begin(struct tester *tester, struct traffic_load load, GError **error);

/* Whether every stream of the trial has sent its last packet. */
bool tester_finished(const struct tester *tester);

/* The trial so far, as JSON. Counts are exact once packets have stopped moving. `brief` leaves out the arrays. */
struct json_t *tester_report(const struct tester *tester, bool brief);

/* Makes the packets that are due. Returns how many. */
unsigned stream_send(struct stream *stream, struct rte_mbuf **mbufs, unsigned most);

/* When stream_send next has something to do, or UINT64_MAX. */
uint64_t stream_next_due(const struct stream *stream);

/* Counts packets, which stay the caller's. `answers` says that they came out of a port that traffic goes into. */
void sink_receive(struct sink *sink, struct rte_mbuf *const *mbufs, unsigned count, bool answers);
