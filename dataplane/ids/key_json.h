#pragma once

#include <jansson.h>

#include "flow/key.h"
#include "net/headers.h"

/* A new object with the protocol, addresses and ports. */
static inline json_t *json_of_key(const struct flow_key *key)
{
    char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];
    return json_pack("{si ss si ss si}", "protocol", key->protocol, "src",
                     flow_address_format(&key->source, key->version, source), "src_port",
                     key->echo ? 0 : be16(key->source_port), "dst",
                     flow_address_format(&key->destination, key->version, destination), "dst_port",
                     key->echo ? 0 : be16(key->destination_port));
}
