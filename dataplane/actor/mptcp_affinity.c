#include "flow/function.h"

struct mptcp_affinity {
    struct flow_function *flows;
    uint64_t timeout;
    uint32_t capacity;
};

struct mptcp_affinity_subflow {
    uint32_t token;
};

enum { MPTCP_AFFINITY_OPTION = 30, MPTCP_AFFINITY_CAPABLE = 0, MPTCP_AFFINITY_JOIN = 1, MPTCP_AFFINITY_BYTES = 12 };

bool mptcp_affinity_token(const uint8_t *segment, uint32_t length, uint32_t *token);

KERNEL mptcp_affinity_visit(const struct mptcp_affinity *self, const struct step *step, struct packet *p,
                            struct flow_visit *visit)
{
    if (visit->layout.kind != FLOW_PORTS || visit->protocol != PROTO_TCP)
        return (int)step->port;
    const uint8_t *segment = p->network + visit->layout.transport;
    uint32_t token;
    if (unlikely(((const struct tcp_header *)segment)->flags & TCP_SYN) &&
        mptcp_affinity_token(segment, visit->layout.length - visit->layout.transport, &token) &&
        (visit->state || flow_create(visit)))
        ((struct mptcp_affinity_subflow *)visit->state)->token = token;
    return (int)step->port;
}

#ifndef WEIR_FUSED
#include <openssl/evp.h>

/* The first 32 bits of the key's hash: SHA-1 in RFC 6824, and SHA-256 in RFC 8684 (section 3.1 of both). */
static uint32_t mptcp_affinity_token_of_key(const uint8_t *key, unsigned version)
{
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    EVP_Digest(key, sizeof(uint64_t), digest, NULL, version ? EVP_sha256() : EVP_sha1(), NULL);
    return be32(load32(digest));
}

/* A first subflow's SYN/ACK has the server's key, and a join's SYN the token made from it. */
bool mptcp_affinity_token(const uint8_t *segment, uint32_t length, uint32_t *token)
{
    enum { END = 0, NO_OPERATION = 1 };
    const struct tcp_header *tcp = (const struct tcp_header *)segment;
    unsigned wanted = tcp->flags & TCP_ACK ? MPTCP_AFFINITY_CAPABLE : MPTCP_AFFINITY_JOIN;
    const uint8_t *option = segment + sizeof *tcp, *end = segment + MIN(length, tcp_header_length(tcp));
    while (end - option >= MPTCP_AFFINITY_BYTES && *option != END) {
        if (*option == MPTCP_AFFINITY_OPTION && option[1] == MPTCP_AFFINITY_BYTES && option[2] >> 4 == wanted) {
            *token = wanted == MPTCP_AFFINITY_JOIN ? be32(load32(option + 4))
                                                   : mptcp_affinity_token_of_key(option + 4, option[2] & 15);
            return true;
        }
        option += *option == NO_OPERATION ? 1 : MIN(MAX(option[1], 2), end - option);
    }
    return false;
}

static int mptcp_affinity_target(void *shared, const void *state, const struct flow *flow, unsigned count)
{
    return (int)(((const struct mptcp_affinity_subflow *)state)->token % count);
}

static bool mptcp_affinity_link(struct element *element, GError **error)
{
    static const struct flow_class kept = {.name = "MPTCPAffinity",
                                           .version = 1,
                                           .size = sizeof(struct mptcp_affinity_subflow),
                                           .migration_target = mptcp_affinity_target};
    struct mptcp_affinity *self = element->state;
    self->flows = flow_join(element, &kept, self, MAX(self->timeout, 1), self->capacity, error);
    return self->flows;
}

static bool mptcp_affinity_read_tokens(struct call *call)
{
    const struct flow_function *flows = ((const struct mptcp_affinity *)call->state)->flows;
    for (struct flow *flow = NULL; (flow = flow_next(flows->table, flow));) {
        const struct mptcp_affinity_subflow *subflow = flow_state(flows, flow);
        if (subflow)
            reply(call, "%08x\n", subflow->token);
    }
    return true;
}
#endif

FLOW_ELEMENT(mptcp_affinity, "MPTCPAffinity",
             .help = "In an ActorRuntime, brings the subflows of each MPTCP connection to one runtime. It knows "
                     "versions 0 and 1, must see both directions, and passes every packet unchanged.",
             .ports = "1-/=", .processing = "h/h",
             ARGS(ARG(mptcp_affinity, timeout, "TIMEOUT", arg_duration, KEYWORD, "300",
                      "An idle subflow is forgotten after this."),
                  FLOW_CAPACITY_ARG(mptcp_affinity, capacity)),
             HANDLERS(READ("tokens", mptcp_affinity_read_tokens, "Each subflow's token, one a line.")),
             PROFILE(.reads = FIELD_TUPLE | FIELD_TRANSPORT_OTHER, .keeps = true), .link = mptcp_affinity_link);
