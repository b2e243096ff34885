/* For elements that answer packets with new ones. */
#pragma once

#include "engine/element.h"
#include "net/headers.h"

/* The first REASONS of such a class. */
enum { ANSWERED, NOT_ANSWERED };

/* Sends the answers to output 0, and drops their causes. A packet for which `answer` gives NULL is rejected. */
INLINE void element_answer(struct element *element, struct rte_mbuf **mbufs, unsigned count,
                           struct rte_mbuf *(*answer)(struct element *element, const struct packet *cause))
{
    struct rte_mbuf *answers[BATCH_MAX], *others[BATCH_MAX];
    unsigned answered = 0;
    for (unsigned i = 0; i < count; i++) {
        struct packet cause = packet_open(mbufs[i]);
        if ((answers[answered] = answer(element, &cause)))
            mbufs[answered++] = cause.mbuf;
        else
            others[i - answered] = cause.mbuf;
    }
    element_drop(element, ANSWERED, mbufs, answered);
    element_push(element, 0, answers, answered);
    if (answered < count)
        element_reject(element, NOT_ANSWERED, others, count - answered);
}

/* A copy of an Ethernet frame, with its headers marked. NULL if there is no buffer. */
INLINE struct rte_mbuf *frame_new(const void *frame, uint32_t length, uint32_t network_header_length)
{
    struct rte_mbuf *mbuf = packet_new(frame, length);
    if (!mbuf)
        return NULL;
    struct packet p = packet_open(mbuf);
    p.mac = p.data;
    packet_mark_network(&p, p.data + sizeof(struct eth_header), network_header_length);
    return packet_close(&p);
}
