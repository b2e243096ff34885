/* How far a TCP connection has come, which is enough to choose its time-out. Sequence numbers are not checked. */
#pragma once

#include "flow/function.h"

/* Each is for the first direction, and the next bit up is for replies. */
enum { FLOW_TCP_DONE = 1, FLOW_TCP_DATA = 4 };

INLINE bool flow_tcp_both(uint8_t progress, unsigned flag)
{
    return (progress & 3 * flag) == 3 * flag;
}

/* `ip` is a TCP packet whose layout is FLOW_PORTS. */
INLINE uint8_t flow_tcp_advance(uint8_t progress, const uint8_t *ip, struct flow_layout layout, bool reply)
{
    const struct tcp_header *tcp = (const struct tcp_header *)(ip + layout.transport);
    bool has_data = layout.transport + tcp_header_length(tcp) < layout.length;
    if (unlikely(tcp->flags & (TCP_RST | TCP_FIN)))
        progress |= tcp->flags & TCP_RST ? 3 * FLOW_TCP_DONE : FLOW_TCP_DONE << reply;
    else
        progress &= ~((has_data | (bool)(tcp->flags & TCP_SYN)) * FLOW_TCP_DONE << reply);
    return progress | has_data * FLOW_TCP_DATA << reply;
}
