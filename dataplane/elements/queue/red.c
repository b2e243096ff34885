#include "elements/queue/queue.h"
#include "engine/router.h"

enum { EARLY };

struct red {
    unsigned low, high, stability;
    double most, average;
    bool gentle;
    char *queue_names;
    GPtrArray *queues;
    unsigned passed; /* since the last drop */
};

/* Floyd and Jacobson, 1993, figure 2. Dividing by the packets since the last drop spreads the drops evenly. */
static bool should_drop(struct red *self, unsigned length)
{
    self->average += (length - self->average) / (1U << self->stability);
    double probability = 1;
    if (self->average <= self->low)
        probability = 0;
    else if (self->average <= self->high)
        probability = self->most * (self->average - self->low) / (self->high - self->low);
    else if (self->gentle && self->average < 2.0 * self->high)
        probability = self->most + (1 - self->most) * (self->average - self->high) / self->high;
    bool drop = probability > 0 && random_next() * 0x1p-64 * (1 - self->passed * probability) < probability;
    self->passed = drop || probability == 0 ? 0 : self->passed + 1;
    return drop;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct red *self = element->state;
    for (unsigned i = 0; i < count; i++) {
        unsigned length = 0;
        for (unsigned j = 0; j < self->queues->len; j++)
            length += queue_length(self->queues->pdata[j]);
        if (should_drop(self, length))
            element_reject(element, EARLY, &mbufs[i], 1);
        else
            element_push(element, 0, &mbufs[i], 1);
    }
}

static bool find_queues(struct element *element, GError **error)
{
    struct red *self = element->state;
    if (self->low > self->high || !(self->most >= 0 && self->most <= 1))
        return fail(error, "MIN_THRESH cannot be above MAX_THRESH, and MAX_P lies between 0 and 1");
    self->queues = self->queue_names ? g_ptr_array_new() : queues_near(element, !element->input[0].pull, &(bool){0});
    g_auto(GStrv) names = split_words(self->queue_names ? self->queue_names : "");
    for (char **name = names; *name; name++) {
        struct element *queue = router_find(element, *name, error);
        if (!queue)
            return false;
        if (!is_queue(queue))
            return fail(error, "'%s' is not a queue", *name);
        g_ptr_array_add(self->queues, queue);
    }
    return self->queues->len || fail(error, "there is no queue for it to watch");
}

static void cleanup(struct element *element)
{
    g_clear_pointer(&((struct red *)element->state)->queues, g_ptr_array_unref);
}

ELEMENT(red, "RED",
        .help = "Random early detection: drops more packets the longer the nearest queues have been. They go to output 1, "
                "if there is one.",
        .ports = "1/1-2", .processing = "a/ah",
        ARGS(ARG(red, low, "MIN_THRESH", arg_unsigned, REQUIRED | WRITABLE, NULL, "The average length at which drops begin."),
             ARG(red, high, "MAX_THRESH", arg_unsigned, REQUIRED | WRITABLE, NULL, "The one at which they reach MAX_P."),
             ARG(red, most, "MAX_P", arg_real, REQUIRED | WRITABLE, NULL, "A probability."),
             ARG(red, queue_names, "QUEUES", arg_text, KEYWORD, NULL, "The queues to watch instead."),
             ARG(red, stability, "STABILITY", arg_unsigned, KEYWORD, "4",
                 "Each sample weighs 2 to the minus this in the average.", .max = 16),
             ARG(red, gentle, "GENTLE", arg_bool, KEYWORD, "true", "Drops reach 100% only at twice MAX_THRESH.")),
        HANDLERS(FIELD("avg_queue_size", red, average, arg_real, READABLE, "The average length.")), REASONS("early drop"),
        .link = find_queues, .cleanup = cleanup, .push = push);
