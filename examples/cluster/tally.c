/* A function in two versions, for a live update. Version 1 counts a flow's packets, and version 2 its bytes too.
 * Build it as examples/plugin does, with -DVERSION=1 or 2. */
#include "flow/function.h"

#ifndef VERSION
#define VERSION 2
#endif
#ifndef CLASS_NAME
#define CLASS_NAME "Tally"
#endif

struct tally {
    struct flow_function *flows;
};

struct tally_flow {
#if VERSION == 1
    uint32_t packets;
#else
    uint64_t packets, bytes;
#endif
};

KERNEL tally_visit(const struct tally *self, const struct step *step, struct packet *p, struct flow_visit *visit)
{
    struct tally_flow *flow = visit->state ? visit->state : flow_create(visit);
    if (flow) {
        flow->packets++;
#if VERSION > 1
        flow->bytes += visit->layout.length;
#endif
    }
    return 0;
}

/* A new version reads what the old ones wrote. */
static bool tally_import(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size,
                         unsigned version)
{
    if (version == 1 && size == sizeof(uint32_t))
        ((struct tally_flow *)state)->packets = load32(bytes);
    else if (version == VERSION && size == sizeof(struct tally_flow))
        memcpy(state, bytes, size);
    else
        return false;
    return true;
}

static bool tally_link(struct element *element, GError **error)
{
    static const struct flow_class kept = {
        .name = "Tally", .version = VERSION, .size = sizeof(struct tally_flow), .import = tally_import};
    struct tally *self = element->state;
    self->flows = flow_join(element, &kept, self, 300 * SECOND, FLOW_DEFAULT_CAPACITY, error);
    return self->flows;
}

static bool tally_read_packets(struct call *call)
{
    const struct flow_function *flows = ((const struct tally *)call->state)->flows;
    uint64_t sum = 0;
    for (struct flow *flow = NULL; (flow = flow_next(flows->table, flow));) {
        const struct tally_flow *counts = flow_state(flows, flow);
        sum += counts ? counts->packets : 0;
    }
    return reply(call, "%" G_GUINT64_FORMAT, sum);
}

FLOW_ELEMENT(tally, CLASS_NAME, .help = "Counts each flow's packets.",
             HANDLERS(READ("packets", tally_read_packets, "Those of all the flows that it has.")), .link = tally_link);
