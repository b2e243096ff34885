/* The table behind AddressInfo and PortInfo. A name holds in its compound element, and in those inside it. */
#pragma once

#include "lang/value.h"

enum name_kind { NAME_ETHER, NAME_IP, NAME_IP_PREFIX, NAME_IP6, NAME_IP6_PREFIX, NAME_TCP_PORT, NAME_UDP_PORT };

union named {
    struct ether_address ether;
    struct ip_prefix ip;   /* an address has a full mask */
    struct ip6_prefix ip6; /* an address has length 128 */
    uint16_t port;
};

void names_define(struct scope scope, enum name_kind kind, const char *name, union named value);

/* Understands suffixes such as NAME:eth and NAME:bcast, and falls back on the host's interfaces. */
bool names_find(struct scope scope, enum name_kind kind, const char *text, union named *value);

/* Adds the nearest defined name to *error. Returns false. */
bool names_suggest(struct scope scope, const char *text, GError **error);
