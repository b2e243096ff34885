#pragma once

#include "engine/packet.h"

/* Makes the packet at least that long, with zeros. False, with nothing changed, if there is no room. */
INLINE bool packet_grow_to(struct packet *p, uint32_t length)
{
    uint32_t missing = length - MIN(length, p->length);
    void *added = packet_append(p, missing);
    return added && memset(added, 0, missing);
}
