#include "flow/function.h"

struct flow_table_element {
    uint32_t capacity;
    struct flow_table *table;
};

static bool configure(struct element *element, GError **error)
{
    struct flow_table_element *self = element->state;
    self->table = flow_table_provide(element, self->capacity);
    return true;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct flow_table_element *self = element->state;
    flow_look_up(self->table, mbufs, count);
    element_push(element, port, mbufs, count);
}

static bool clear(struct call *call)
{
    const struct flow_table_element *self = call->state;
    for (struct flow *flow = NULL; (flow = flow_next(self->table, flow));)
        flow_remove(self->table, flow);
    return true;
}

ELEMENT(flow_table_element, "FlowTable",
        .help = "Looks up each packet's flow once, for all the stateful functions downstream. They then keep their state "
                "in one record for each flow, and not in tables of their own. Packets leave unchanged, on the output "
                "that has their input's number; send both directions through the same FlowTable. It needs the IP header "
                "marked, and creates no flow itself.",
        .ports = "1-/=", .processing = "h/h", .sharing = PARALLEL,
        ARGS(ARG(flow_table_element, capacity, "CAPACITY", arg_unsigned, POSITIONAL | READABLE, "16777216",
                 "Most flows. Memory is used as flows come.", .min = 1, .max = FLOW_MOST_CAPACITY)),
        HANDLERS(WRITE("clear", clear, "Ends every flow.")), PROFILE(.reads = FIELD_TUPLE), .configure = configure,
        .push = push, FLOW_HOOKS);
