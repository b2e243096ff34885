/* The link layers of capture files, by libpcap's DLT_ numbers. */
#pragma once

#include "net/headers.h"

enum { NO_TYPE = -1 };

struct link_layer {
    const char *name;
    int type;
    unsigned length;
    int ether_type_at; /* NO_TYPE if IP follows */
};

/* NULL for a type that Weir does not know. */
const struct link_layer *link_layer_of(int type);

/* Click's name for a link type, or NULL. */
const char *link_name(int type);

/* The type for such a name in any letter case, or -1. */
int link_type(const char *name);

/* Where the IPv4 or IPv6 header starts, past any VLAN tags; -1 if the frame does not hold a whole one. */
int link_ip_offset(int type, const uint8_t *frame, uint32_t length);
