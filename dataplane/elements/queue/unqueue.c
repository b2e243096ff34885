/* Elements that pull and then push. */
#include "elements/queue/bucket.h"

enum { DISCARDED };

struct unqueue {
    struct bucket bucket;
    bool rated, active, extra_length, link_rate;
    int64_t burst, limit;
    uint64_t count, interval, due;
};

static uint64_t cost(const struct unqueue *self, struct rte_mbuf *mbuf)
{
    enum { PREAMBLE_FCS_AND_GAP = 24 };
    struct packet p = packet_open(mbuf);
    return p.length + (self->extra_length ? packet_anno(&p, ANNO_EXTRA_LENGTH, 4) : 0) +
           (self->link_rate ? PREAMBLE_FCS_AND_GAP : 0);
}

static unsigned pull_rated(struct element *element, struct rte_mbuf **mbufs, unsigned most)
{
    struct unqueue *self = element->state;
    unsigned count = 0;
    for (unsigned allowed; (allowed = bucket_await(&self->bucket, most - count));) {
        unsigned got = element_pull(element, 0, mbufs + count, allowed);
        bucket_spend(&self->bucket, got && self->bucket.bytes ? cost(self, mbufs[count]) : got);
        count += got;
        if (got < allowed)
            break;
    }
    return count;
}

/* One turn: up to BURST packets. */
static bool move(struct element *element)
{
    struct unqueue *self = element->state;
    uint64_t budget = self->burst > 0 ? self->burst : self->burst ? 16 * BATCH_MAX : BATCH_USUAL;
    bool moved = false;
    while (budget && self->active && (self->limit < 0 || self->count < (uint64_t)self->limit)) {
        struct rte_mbuf *mbufs[BATCH_MAX];
        unsigned most = MIN(MIN(budget, BATCH_MAX), (uint64_t)self->limit - self->count);
        unsigned count = self->rated ? pull_rated(element, mbufs, most) : element_pull(element, 0, mbufs, most);
        if (!count)
            break;
        moved = true;
        self->count += count;
        budget -= count;
        if (element->outputs)
            element_push(element, 0, mbufs, count);
        else
            element_drop(element, DISCARDED, mbufs, count);
    }
    return moved;
}

static bool run(struct task *task)
{
    struct unqueue *self = task->element->state;
    if (!self->interval)
        return move(task->element);
    if (time_recent() < self->due) {
        worker_wake_at(self->due);
        return false;
    }
    /* A thread that was late makes up for at most one interval. */
    self->due = MAX(self->due + self->interval, time_recent());
    move(task->element);
    return true;
}

static bool configure(struct element *element, GError **error)
{
    struct unqueue *self = element->state;
    self->rated = arg_given(element, "RATE");
    self->bucket.bytes = g_str_has_prefix(element->class->name, "Bandwidth");
    task_new(element, run, ANY_THREAD);
    return !arg_given(element, "INTERVAL") || self->interval || fail(error, "INTERVAL must be above zero");
}

static bool start(struct element *element, GError **error)
{
    struct unqueue *self = element->state;
    bucket_start(&self->bucket, true);
    self->due = time_now() + self->interval;
    return true;
}

static void changed(struct element *element)
{
    bucket_update(&((struct unqueue *)element->state)->bucket);
}

static bool write_reset(struct call *call)
{
    ((struct unqueue *)call->state)->count = 0;
    return true;
}

#define UNQUEUE_ARGS                                                                           \
    ARG(unqueue, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, it pulls nothing."), \
        ARG(unqueue, limit, "LIMIT", arg_signed, WRITABLE, "-1", "Packets to move in all; negative for no limit.")
#define UNQUEUE_CLASS                                                                  \
    HANDLERS(FIELD("count", unqueue, count, arg_unsigned, READABLE, "Packets moved."), \
             WRITE("reset", write_reset, "Sets the count to zero.")),                  \
        .configure = configure, .start = start, .changed = changed
#define BURST_ARG(how, by_default)                                       \
    ARG(unqueue, burst, "BURST", arg_signed, how | WRITABLE, by_default, \
        "Packets in each turn; negative for all that wait.")

ELEMENT(unqueue, "Unqueue", .help = "Pulls packets whenever there are any, and pushes them on.", .processing = "l/h",
        ARGS(BURST_ARG(POSITIONAL, "1"), UNQUEUE_ARGS), UNQUEUE_CLASS);

ELEMENT_NAMED(rated_unqueue, unqueue, "RatedUnqueue", .help = "An Unqueue that keeps to a number of packets a second.",
              .processing = "l/h",
              ARGS(BUCKET_RATE_ARG(unqueue, arg_unsigned, "Packets a second."), BUCKET_BURST_ARGS(unqueue, "BURST_SIZE"),
                   BURST_ARG(KEYWORD, "32"), UNQUEUE_ARGS),
              UNQUEUE_CLASS);

ELEMENT_NAMED(bandwidth_rated_unqueue, unqueue, "BandwidthRatedUnqueue", .help = "An Unqueue that keeps to a bandwidth.",
              .processing = "l/h",
              ARGS(BUCKET_RATE_ARG(unqueue, arg_bandwidth, "The bandwidth."), BUCKET_BURST_ARGS(unqueue, "BURST_BYTES"),
                   ARG(unqueue, extra_length, "EXTRA_LENGTH", arg_bool, KEYWORD, "false",
                       "Counts the extra length annotation too."),
                   ARG(unqueue, link_rate, "LINK_RATE", arg_bool, KEYWORD, "false",
                       "Counts Ethernet's 24 bytes of preamble, checksum and gap too."),
                   BURST_ARG(KEYWORD, "32"), UNQUEUE_ARGS),
              UNQUEUE_CLASS);

ELEMENT_NAMED(timed_unqueue, unqueue, "TimedUnqueue", .help = "An Unqueue that takes one turn in each interval.",
              .processing = "l/h",
              ARGS(ARG(unqueue, interval, "INTERVAL", arg_duration, REQUIRED | WRITABLE, NULL, "Time between turns."),
                   BURST_ARG(POSITIONAL, "1"), UNQUEUE_ARGS),
              UNQUEUE_CLASS);

ELEMENT_NAMED(timed_sink, unqueue, "TimedSink", .help = "Pulls one packet in each interval, and drops it.", .ports = "1/0",
              .processing = "l/h",
              ARGS(ARG(unqueue, interval, "INTERVAL", arg_duration, POSITIONAL | WRITABLE, "500ms", "Time between pulls."),
                   BURST_ARG(KEYWORD, "1"), UNQUEUE_ARGS),
              REASONS("discarded"), UNQUEUE_CLASS);
