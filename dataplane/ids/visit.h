/* How the functions that read payloads go through a batch. A payload costs far more than a pass, so they are not
 * fused. */
#pragma once

#include "flow/function.h"
#include "ids/tcp.h"

enum { PASS = -1 };
enum { FETCH_AHEAD = 6 };              /* packets; so many small ones take as long as a read from memory */
enum { FETCH_START = 6 * CACHE_LINE }; /* of a payload; the CPU follows the scan through the rest by itself */

#define FIELDS_OF_A_DATAGRAM (FIELD_IP | FIELD_TUPLE | FIELD_TRANSPORT_OTHER | FIELD_PAYLOAD | FIELD_LENGTH)

typedef int judge_function(struct element *element, struct flow_visit *visit, const struct datagram *datagram);

INLINE int visit_datagram(struct element *element, const struct packet *p, struct flow_visit *visit,
                          judge_function *judge)
{
    struct datagram datagram;
    if (visit->plain) {
        const struct ip_header *ip = (const struct ip_header *)p->network;
        flow_key_set_words(&visit->key, (struct flow_words){ip->src | (uint64_t)ip->dst << 32,
                                                            flow_rest(load32(ip + 1), ip->protocol, 4, 0)});
    }
    bool readable = p->network && visit->layout.kind != FLOW_MALFORMED &&
                    datagram_open(&datagram, p->network, &visit->key, visit->layout, visit->reply);
    return judge(element, visit, readable ? &datagram : NULL);
}

INLINE void fetch_payload(struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    for (unsigned at = CACHE_LINE; at < MIN(p.length, FETCH_START); at += CACHE_LINE)
        __builtin_prefetch(p.data + at);
}

/* What a flow's state begins by pointing at. */
INLINE void fetch_heap_state(const struct flow_stage *stage, unsigned index)
{
    const char *heap =
        stage->threaded ? NULL : *(const char **)((const char *)stage->hints[index].flow + stage->offset);
    for (unsigned at = 0; heap && at < 7 * CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch(heap + at);
}

typedef void fetch_function(const void *state, bool reply);

/* What that points at in turn. It is read, so the state must be one that lives. */
INLINE void fetch_further(const struct flow_stage *stage, unsigned index, fetch_function *fetch)
{
    const struct flow_hint *hint = &stage->hints[index];
    if (!stage->threaded && hint->flow->present & stage->bit)
        fetch((const char *)hint->flow + stage->offset, flow_is_reply(hint->flow, hint->ref));
}

/* Calls `judge` within each packet's visit. It returns PASS or a reason to reject, and gets no datagram for a packet
 * whose headers are unreadable. One that reads every byte, and keeps some, gives a `fetch` for where they go. */
INLINE void visit_datagrams(struct element *element, struct flow_function *flows, struct rte_mbuf **mbufs,
                            unsigned count, judge_function *judge, fetch_function *fetch)
{
    struct flow_stage stage;
    flow_prepare(flows, &stage, mbufs, count);
    unsigned first = 0, fetched = 0;
    for (unsigned i = 0; i < count; i++) {
        for (; fetched < MIN(i + FETCH_AHEAD, count); fetched++)
            fetch_heap_state(&stage, fetched);
        if (fetch && i + FETCH_AHEAD / 2 < count)
            fetch_further(&stage, i + FETCH_AHEAD / 2, fetch);
        if (fetch && i + 1 < count)
            fetch_payload(mbufs[i + 1]);
        struct packet p = packet_open(mbufs[i]);
        int reason = FLOW_VISIT(flows, &stage, i, &p, visit, visit_datagram(element, &p, visit, judge));
        annotations_of(mbufs[i])->flow = p.flow;
        if (reason == PASS)
            continue;
        element_push(element, 0, mbufs + first, i - first);
        element_reject(element, reason, mbufs + i, 1);
        first = i + 1;
    }
    element_push(element, 0, mbufs + first, count - first);
}

#define BRIEF_TIMEOUT (30 * SECOND)

/* Only a connection that got past its handshake and is still open is worth the whole time-out. */
static inline uint32_t idle_limit(uint64_t timeout, bool open)
{
    return flow_milliseconds(open ? timeout : MIN(timeout, BRIEF_TIMEOUT));
}

#define TIMEOUT_ARG(state, field)                                \
    ARG(state, field, "TIMEOUT", arg_duration, KEYWORD, "10min", \
        "How long an open TCP connection may be idle. Other flows get 30 s at most.")
#define MEMORY_ARG(state, field)                               \
    ARG(state, field, "MEMORY", arg_unsigned, KEYWORD, "1024", \
        "Most MiB for reassembly. New connections are not followed once three quarters are in use.", .min = 1)
