#include "flow/key.h"

#include <arpa/inet.h>

#include "flow/parse.h"

struct flow_layout flow_key_parse(const uint8_t *ip, uint32_t available, struct flow_key *key)
{
    return flow_parse(ip, available, false, key);
}

struct flow_layout flow_key_quoted(const uint8_t *ip, struct flow_layout error, struct flow_key *key)
{
    uint32_t start = error.transport + FLOW_QUOTE;
    bool same_version = start < error.length && ip[start] >> 4 == ip[0] >> 4;
    return flow_parse(ip + start, same_version ? error.length - start : 0, true, key);
}

char *flow_address_format(const union flow_address *address, unsigned version, char buffer[INET6_ADDRSTRLEN])
{
    inet_ntop(version == 6 ? AF_INET6 : AF_INET, address->bytes, buffer, INET6_ADDRSTRLEN);
    return buffer;
}

uint64_t flow_key_hash(const struct flow_key *key, uint64_t seed)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15ULL;
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = seed + golden_ratio;
    memcpy(words, key, sizeof words);
    for (unsigned i = 0; i < G_N_ELEMENTS(words); i++)
        hash = flow_mix(hash ^ words[i], golden_ratio);
    return flow_mix(hash, golden_ratio);
}
