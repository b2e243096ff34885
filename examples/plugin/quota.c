/* A stateful function as a plug-in: each flow may send so many bytes. */
#include "flow/function.h"

/* The shared state. */
struct quota {
    uint64_t bytes;
    struct flow_function *flows;
    uint64_t timeout;
    uint32_t capacity;
};

/* Each flow's state. It is plain bytes, so it moves between runtimes with no more code. */
struct quota_flow {
    uint64_t spent;
};

enum { QUOTA_SPENT, QUOTA_UNTRACKED };

KERNEL quota_visit(const struct quota *self, const struct step *step, struct packet *p, struct flow_visit *visit)
{
    struct quota_flow *flow = visit->state;
    if ((flow ? flow->spent : 0) + visit->layout.length > self->bytes)
        return REJECT(QUOTA_SPENT);
    if (!flow && !(flow = flow_create(visit)))
        return REJECT(QUOTA_UNTRACKED);
    flow->spent += visit->layout.length;
    return 0;
}

static bool quota_link(struct element *element, GError **error)
{
    static const struct flow_class kept = {
        .name = "Quota", .version = 1, .size = sizeof(struct quota_flow), .fragments = true};
    struct quota *self = element->state;
    self->flows = flow_join(element, &kept, self, MAX(self->timeout, 1), self->capacity, error);
    return self->flows;
}

FLOW_ELEMENT(quota, "Quota",
             .help = "Passes a flow's packets until they would exceed BYTES. The rest go to output 1, if there is one.",
             .ports = "1/1-2", .processing = "a/ah",
             ARGS(ARG(quota, bytes, "BYTES", arg_unsigned, REQUIRED, NULL, "IP bytes, in both directions together."),
                  ARG(quota, timeout, "TIMEOUT", arg_duration, KEYWORD, "60", "An idle flow starts afresh after this."),
                  FLOW_CAPACITY_ARG(quota, capacity)),
             REASONS("quota spent", "untracked"), FIXED_UNTIL(quota, flows),
             PROFILE(.reads = FIELD_TUPLE | FIELD_LENGTH, .drops = true, .keeps = true), .link = quota_link);
