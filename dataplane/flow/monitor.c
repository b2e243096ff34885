#include <inttypes.h>

#include "flow/function.h"

struct monitor {
    struct flow_function *flows;
    uint64_t timeout;
    uint32_t capacity;
};

/* By direction. */
struct monitor_counts {
    uint64_t packets[2], bytes[2];
};

struct monitor_totals {
    uint64_t packets, bytes, untracked;
};

KERNEL monitor_visit(const struct monitor *self, const struct step *step, struct packet *p, struct flow_visit *visit)
{
    struct monitor_totals *totals = step->local;
    struct monitor_counts *counts = visit->state ? visit->state : flow_create(visit);
    totals->packets++;
    totals->bytes += visit->layout.length;
    if (likely(counts)) {
        counts->packets[visit->reply]++;
        counts->bytes[visit->reply] += visit->layout.length;
    } else {
        totals->untracked++;
    }
    return 0;
}

#ifndef WEIR_FUSED
static const struct flow_class monitor_flow = {
    .name = "Monitor",
    .version = 1,
    .size = sizeof(struct monitor_counts),
    .fragments = true,
    .sharing = FLOW_SHARED_SUMMED,
};

static bool monitor_link(struct element *element, GError **error)
{
    struct monitor *self = element->state;
    self->flows = flow_join(element, &monitor_flow, self, MAX(self->timeout, 1), self->capacity, error);
    return self->flows;
}

static uint64_t monitor_bytes(const struct flow_function *flows, const struct flow *flow)
{
    const struct monitor_counts *counts = flow_state(flows, flow);
    return counts->bytes[0] + counts->bytes[1];
}

static int monitor_largest_first(const void *a, const void *b, void *flows)
{
    uint64_t first = monitor_bytes(flows, *(struct flow *const *)a),
             second = monitor_bytes(flows, *(struct flow *const *)b);
    return (first < second) - (first > second);
}

static void monitor_print(GString *out, const struct flow_function *flows, const struct flow *flow)
{
    const struct monitor_counts *counts = flow_state(flows, flow);
    struct flow_key key = flow_key_of(flows->table, flow_ref_of(flows->table, flow));
    char source[INET6_ADDRSTRLEN], destination[INET6_ADDRSTRLEN];
    g_string_append_printf(out, "%u,%s,%u,%s,%u,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", key.protocol,
                           flow_address_format(&key.source, key.version, source), be16(key.source_port),
                           flow_address_format(&key.destination, key.version, destination), be16(key.destination_port),
                           counts->packets[0], counts->bytes[0], counts->packets[1], counts->bytes[1]);
}

static void monitor_keep_largest(GPtrArray *list, struct flow_function *flows, unsigned most)
{
    g_ptr_array_sort_with_data(list, monitor_largest_first, flows);
    g_ptr_array_set_size(list, MIN(list->len, most));
}

static bool monitor_read_flows(struct call *call)
{
    const struct monitor *self = call->state;
    struct flow_table *table = self->flows->table;
    uint64_t most = 0;
    if (*call->text && !parse_unsigned(call->text, FLOW_MOST_CAPACITY, &most, call->error))
        return false;
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    uint64_t least = 0;
    for (struct flow *flow = NULL; (flow = flow_next(table, flow));) {
        if (!flow_expire(table, flow, flow_now()) || !flow_state(self->flows, flow) ||
            monitor_bytes(self->flows, flow) <= least)
            continue;
        g_ptr_array_add(list, flow);
        /* The dataplane stands still meanwhile, so do not sort millions to print ten. */
        if (most && list->len == 2 * most) {
            monitor_keep_largest(list, self->flows, most);
            least = monitor_bytes(self->flows, list->pdata[most - 1]);
        }
    }
    if (*call->text)
        monitor_keep_largest(list, self->flows, most);
    reply(call, "protocol,source,source_port,destination,destination_port,packets,bytes,reply_packets,reply_bytes\n");
    for (unsigned i = 0; i < list->len; i++)
        monitor_print(call->out, self->flows, list->pdata[i]);
    return true;
}

static bool monitor_reset(struct call *call)
{
    const struct monitor *self = call->state;
    struct flow_table *table = self->flows->table;
    for (struct flow *flow = NULL; (flow = flow_next(table, flow));) {
        flow_detach(self->flows, flow);
        if (!flow->present && !flow->away)
            flow_remove(table, flow);
    }
    for (unsigned thread = 0; thread < options.threads; thread++)
        *(struct monitor_totals *)element_local_of(call->element, thread) = (struct monitor_totals){0};
    return true;
}
#endif

FLOW_ELEMENT(
    monitor, "Monitor",
    .help = "Counts packets and IP bytes for each flow, in both directions. It needs the IP header marked, "
            "and passes every packet unchanged, even one that it cannot track.",
    ARGS(ARG(monitor, timeout, "TIMEOUT", arg_duration, KEYWORD, "300", "An idle flow is forgotten after this."),
         FLOW_CAPACITY_ARG(monitor, capacity)),
    HANDLERS(READ("flows", monitor_read_flows,
                  "The flows as CSV, or with a parameter N the N that have the most bytes.", .parameter = true),
             COUNTER("count", monitor_totals, packets, "All packets."),
             COUNTER("byte_count", monitor_totals, bytes, "Their IP bytes."),
             COUNTER("untracked", monitor_totals, untracked,
                     "Packets that are in no flow: the table was full, or they had no key."),
             WRITE("reset", monitor_reset, "Forgets all flows and counts.")),
    LOCAL(monitor_totals), PROFILE(.reads = FIELD_TUPLE | FIELD_LENGTH, .keeps = true), .link = monitor_link);
