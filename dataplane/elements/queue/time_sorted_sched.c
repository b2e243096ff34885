#include "engine/router.h"

struct waiting {
    uint64_t timestamp, arrival;
    unsigned input;
    struct rte_mbuf *mbuf;
};

struct time_sorted {
    unsigned buffer;
    bool stop, stopped, well_ordered;
    uint64_t last, arrivals;
    GTree *waiting;
    unsigned *buffered; /* by input */
};

static int compare(const void *a, const void *b)
{
    const struct waiting *x = a, *y = b;
    if (x->timestamp != y->timestamp)
        return x->timestamp < y->timestamp ? -1 : 1;
    return (x->arrival > y->arrival) - (x->arrival < y->arrival);
}

static struct rte_mbuf *take_earliest(struct time_sorted *self)
{
    GTreeNode *node = g_tree_node_first(self->waiting);
    if (!node)
        return NULL;
    g_autofree struct waiting *first = g_tree_node_key(node);
    g_tree_remove(self->waiting, first);
    self->buffered[first->input]--;
    self->well_ordered &= first->timestamp >= self->last;
    self->last = first->timestamp;
    return first->mbuf;
}

static void refill(struct element *element)
{
    struct time_sorted *self = element->state;
    for (unsigned input = 0; input < element->inputs; input++) {
        struct rte_mbuf *mbuf;
        for (; self->buffered[input] < self->buffer && element_pull(element, input, &mbuf, 1);
             self->buffered[input]++) {
            struct packet p = packet_open(mbuf);
            struct waiting waiting = {packet_timestamp(&p), self->arrivals++, input, mbuf};
            g_tree_insert(self->waiting, g_memdup2(&waiting, sizeof waiting), NULL);
        }
    }
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct time_sorted *self = element->state;
    unsigned count = 0;
    do
        refill(element);
    while ((mbufs[count] = take_earliest(self)) && ++count < most);
    if (!count && self->stop && !self->stopped)
        router_stop(element->router);
    self->stopped = !count;
    return count;
}

static bool configure(struct element *element, GError **error)
{
    struct time_sorted *self = element->state;
    self->waiting = g_tree_new(compare);
    self->buffered = g_new0(unsigned, element->inputs);
    self->well_ordered = true;
    return true;
}

static void finish(struct element *element)
{
    for (struct rte_mbuf *mbuf; (mbuf = take_earliest(element->state));)
        element_drop(element, LEFT_AT_EXIT, &mbuf, 1);
}

static void cleanup(struct element *element)
{
    struct time_sorted *self = element->state;
    g_clear_pointer(&self->waiting, g_tree_unref);
    g_free(self->buffered);
}

static uint64_t held(const struct element *element)
{
    return g_tree_nnodes(((const struct time_sorted *)element->state)->waiting);
}

ELEMENT(time_sorted, "TimeSortedSched", .help = "Merges its inputs in the order of their timestamps.", .ports = "-/1",
        .processing = "l/l",
        ARGS(ARG(time_sorted, stop, "STOP", arg_bool, KEYWORD, "false", "Asks to stop when no input has a packet."),
             ARG(time_sorted, buffer, "BUFFER", arg_unsigned, KEYWORD, "1", "Packets to look ahead on each input.", .min = 1)),
        HANDLERS(FIELD("well_ordered", time_sorted, well_ordered, arg_bool, READABLE, "Whether the output has been in order.")),
        .configure = configure, .finish = finish, .cleanup = cleanup, .pull = pull, .held = held);
