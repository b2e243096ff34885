/* How far a TCP connection has come, which is enough to choose its time-out. Sequence numbers are not checked. */
#pragma once

#include "flow/function.h"

/* Each is for the first direction, and the next bit up is for replies. */
enum { FLOW_TCP_DONE = 1, FLOW_TCP_DATA = 4 };

INLINE bool flow_tcp_both(uint8_t progress, unsigned flag)
{
    return (progress & 3 * flag) == 3 * flag;
}

struct flow_segment {
    uint8_t flags;
    bool has_data;
};

/* Of the visit's packet, whose IP header is at `ip`. It is empty unless `tcp` is set and the packet has ports. That
 * takes no branch, since one on a mix of TCP and UDP is often mispredicted. */
INLINE struct flow_segment flow_segment(const struct flow_visit *visit, const uint8_t *ip, bool tcp)
{
    if (visit->among_udp || visit->layout.kind != FLOW_PORTS)
        return (struct flow_segment){0};
    uint32_t mask = -(uint32_t)tcp;
    uint32_t word = load16(ip + visit->layout.transport + (offsetof(struct tcp_header, offset) & mask)) & mask;
    return (struct flow_segment){word >> 8,
                                 visit->layout.transport + (word >> 2 & 0x3c) < (visit->layout.length & mask)};
}

INLINE uint8_t flow_tcp_advance(uint8_t progress, struct flow_segment segment, bool reply)
{
    if (unlikely(segment.flags & (TCP_RST | TCP_FIN)))
        progress |= segment.flags & TCP_RST ? 3 * FLOW_TCP_DONE : FLOW_TCP_DONE << reply;
    else
        progress &= ~((segment.has_data | (bool)(segment.flags & TCP_SYN)) * FLOW_TCP_DONE << reply);
    return progress | segment.has_data * FLOW_TCP_DATA << reply;
}
