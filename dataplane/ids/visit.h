/* How the functions that read payloads go through a batch. A payload costs far more than a pass, so they are not
 * fused. */
#pragma once

#include "flow/function.h"
#include "ids/tcp.h"

enum { PASS = -1 };

#define FIELDS_OF_A_DATAGRAM (FIELD_IP | FIELD_TUPLE | FIELD_TRANSPORT_OTHER | FIELD_PAYLOAD | FIELD_LENGTH)

/* Calls `judge` within each packet's visit. It returns PASS or a reason to reject, and gets no datagram for a packet
 * whose headers are unreadable. */
INLINE void visit_datagrams(struct element *element, struct flow_function *flows, struct rte_mbuf **mbufs,
                            unsigned count,
                            int (*judge)(struct element *, struct flow_visit *, const struct datagram *))
{
    if (!flows->follows)
        flow_look_up(flows->table, mbufs, count);
    uint32_t now = flow_now();
    unsigned first = 0;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        struct flow_visit visit;
        struct datagram datagram;
        flow_enter(&visit, flows, p.network, packet_left(&p, p.network), p.flow, now);
        bool readable = visit.layout.kind != FLOW_MALFORMED &&
                        datagram_open(&datagram, p.network, &visit.key, visit.layout, visit.reply);
        int reason = judge(element, &visit, readable ? &datagram : NULL);
        annotations_of(mbufs[i])->flow = flow_leave(&visit);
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
