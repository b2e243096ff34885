/* Elements that choose which input to pull from. */
#include "engine/element.h"

enum { TICKETS_MAX = 1 << 15, STRIDE_OF_ONE_TICKET = 1 << 16 };

struct lane {
    uint32_t tickets;
    uint64_t pass;
    bool tried;
    struct rte_mbuf *head;
    uint32_t deficit;
};

struct scheduler {
    struct lane *lanes;
    unsigned next, listed;
    int input;
    uint32_t quantum;
    uint64_t pass; /* of the lane that was served last */
};

static unsigned pull_round_robin(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct scheduler *self = element->state;
    unsigned count = 0;
    for (unsigned input = self->next, misses = 0; count < most && misses < element->inputs;) {
        bool got = element_pull(element, input, mbufs + count, 1);
        input = input + 1 < element->inputs ? input + 1 : 0;
        misses = got ? 0 : misses + 1;
        self->next = got ? input : self->next;
        count += got;
    }
    return count;
}

ELEMENT(scheduler, "RoundRobinSched", .aliases = NAMES("SimpleRoundRobinSched"),
        .help = "Pulls one packet from each input in turn.", .ports = "-/1", .processing = "l/l", .pull = pull_round_robin);

static unsigned pull_by_priority(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    unsigned count = 0;
    for (unsigned input = 0; input < element->inputs && !count; input++)
        count = element_pull(element, input, mbufs, most);
    return count;
}

ELEMENT_NAMED(prio_sched, scheduler, "PrioSched", .aliases = NAMES("SimplePrioSched"),
              .help = "Pulls from the first input that has a packet.", .ports = "-/1", .processing = "l/l",
              .pull = pull_by_priority);

static unsigned pull_chosen(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    const struct scheduler *self = element->state;
    return (unsigned)self->input < element->inputs ? element_pull(element, self->input, mbufs, most) : 0;
}

ELEMENT_NAMED(pull_switch, scheduler, "PullSwitch", .aliases = NAMES("SimplePullSwitch", "StaticPullSwitch"),
              .help = "Pulls from one input, which a handler can change.", .ports = "-/1", .processing = "l/l",
              ARGS(ARG(scheduler, input, "INPUT", arg_signed, POSITIONAL, "0", "The input; negative for none.")),
              HANDLERS(FIELD("switch", scheduler, input, arg_signed, WRITABLE, "The input.")), .pull = pull_chosen);

static bool make_lanes(struct element *element, GError **error)
{
    struct scheduler *self = element->state;
    if (!self->lanes)
        self->lanes = g_new0(struct lane, element->inputs + 1);
    return true;
}

static void free_lanes(struct element *element)
{
    g_free(((struct scheduler *)element->state)->lanes);
}

static bool set_tickets(struct lane *lane, const char *text, GError **error)
{
    uint64_t tickets;
    if (!parse_unsigned(text, TICKETS_MAX, &tickets, error))
        return false;
    lane->tickets = tickets;
    return true;
}

static bool read_tickets(struct call *call)
{
    struct lane *lane = &((struct scheduler *)call->state)->lanes[call->handler->which];
    return reply(call, "%u", lane->tickets);
}

static bool write_tickets(struct call *call)
{
    return set_tickets(&((struct scheduler *)call->state)->lanes[call->handler->which], call->text, call->error);
}

static bool add_tickets(struct element *element, const char *text, GError **error)
{
    struct scheduler *self = element->state;
    make_lanes(element, error);
    unsigned input = self->listed++;
    if (input >= element->inputs)
        return fail(error, "there are tickets for more than its %u inputs", element->inputs);
    g_autofree char *name = g_strdup_printf("tickets%u", input);
    element_add_handler(element,
                        &(struct handler)READ_WRITE(name, read_tickets, write_tickets, "Tickets.", .which = input));
    return set_tickets(&self->lanes[input], text, error);
}

static bool check_tickets(struct element *element, GError **error)
{
    const struct scheduler *self = element->state;
    return self->listed == element->inputs || fail(error, "each of its %u inputs needs tickets", element->inputs);
}

/* Waldspurger and Weihl's stride scheduling. A lane that was empty has saved up nothing. */
static bool pull_one_by_stride(struct element *element, struct rte_mbuf **mbuf)
{
    struct scheduler *self = element->state;
    for (unsigned i = 0; i < element->inputs; i++)
        self->lanes[i].tried = !self->lanes[i].tickets;
    for (;;) {
        struct lane *best = NULL;
        uint64_t best_pass = UINT64_MAX;
        for (struct lane *lane = self->lanes; lane < self->lanes + element->inputs; lane++) {
            uint64_t pass = lane->tried ? UINT64_MAX : lane->pass + STRIDE_OF_ONE_TICKET / lane->tickets;
            if (pass < best_pass) {
                best = lane;
                best_pass = pass;
            }
        }
        if (!best)
            return false;
        best->tried = true;
        if (element_pull(element, best - self->lanes, mbuf, 1)) {
            self->pass = best->pass = MAX(best_pass, self->pass);
            return true;
        }
    }
}

static unsigned pull_by_stride(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    unsigned count = 0;
    while (count < most && pull_one_by_stride(element, mbufs + count))
        count++;
    return count;
}

ELEMENT_NAMED(stride_sched, scheduler, "StrideSched",
              .help = "Pulls from its inputs in proportion to their tickets. The handlers `tickets0` and so on change them.",
              .ports = "1-/1", .processing = "l/l", .item = add_tickets, .item_help = "TICKETS: for each input, up to 32768.",
              .configure = check_tickets, .cleanup = free_lanes, .pull = pull_by_stride);

/* Shreedhar and Varghese's deficit round robin. */
static unsigned pull_by_deficit(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct scheduler *self = element->state;
    unsigned count = 0;
    for (unsigned empty = 0; count < most && empty < element->inputs;) {
        struct lane *lane = &self->lanes[self->next];
        bool waiting = lane->head || element_pull(element, self->next, &lane->head, 1);
        empty = waiting ? 0 : empty + 1;
        if (waiting && lane->head->data_len <= lane->deficit) {
            lane->deficit -= lane->head->data_len;
            mbufs[count++] = g_steal_pointer(&lane->head);
            continue;
        }
        if (!waiting) {
            lane->head = NULL;
            lane->deficit = 0;
        }
        self->next = (self->next + 1) % element->inputs;
        self->lanes[self->next].deficit += self->quantum;
    }
    return count;
}

static uint64_t count_heads(const struct element *element)
{
    const struct scheduler *self = element->state;
    uint64_t count = 0;
    for (unsigned i = 0; i < element->inputs; i++)
        count += self->lanes[i].head != NULL;
    return count;
}

static void inherit_heads(struct element *element, struct element *old)
{
    struct scheduler *self = element->state, *previous = old->state;
    for (unsigned i = 0; i < MIN(element->inputs, old->inputs); i++)
        self->lanes[i].head = g_steal_pointer(&previous->lanes[i].head);
}

static void drop_heads(struct element *element)
{
    struct scheduler *self = element->state;
    for (unsigned i = 0; i < element->inputs; i++)
        if (self->lanes[i].head)
            element_drop(element, LEFT_AT_EXIT, &(struct rte_mbuf *){g_steal_pointer(&self->lanes[i].head)}, 1);
}

ELEMENT_NAMED(drr_sched, scheduler, "DRRSched", .help = "Shares bytes evenly among its inputs, by deficit round robin.",
              .ports = "-/1", .processing = "l/l",
              ARGS(ARG(scheduler, quantum, "QUANTUM", arg_unsigned, POSITIONAL, "500", "Bytes for each input in a round.",
                       .min = 1, .max = INT32_MAX)),
              .configure = make_lanes, .inherit = inherit_heads, .finish = drop_heads, .cleanup = free_lanes,
              .pull = pull_by_deficit, .held = count_heads);
