/* Sources that repeat one packet, or random ones. */
#include "elements/queue/bucket.h"
#include "elements/queue/queue.h"
#include "engine/router.h"

struct source {
    GString *data;
    int32_t length;
    uint32_t burst, headroom;
    int64_t limit;
    bool active, stop, timestamp, random, rated, ended;
    char *end_call;
    uint64_t count, interval, due, bandwidth;
    struct bucket bucket;
    GPtrArray *queues; /* if every path leads to one */
};

/* As long as Click's default, so that lengths and rates agree. */
#define DEFAULT_DATA "\"Weir fills a packet with these sixty-nine bytes, unless DATA is given\""

static uint32_t packet_length(const struct source *self)
{
    return self->length >= 0 || !self->data ? (uint32_t)self->length : MIN(self->data->len, PACKET_MAX);
}

static void fill(const struct source *self, uint8_t *data, uint32_t length)
{
    if (!self->random && !self->data->len) {
        memset(data, 0, length);
        return;
    }
    for (uint32_t done = 0, piece; done < length; done += piece) {
        uint64_t bits = self->random ? random_next() : 0;
        piece = MIN(length - done, self->random ? sizeof bits : self->data->len);
        memcpy(data + done, self->random ? (const char *)&bits : self->data->str, piece);
    }
}

static unsigned due_count(struct source *self, unsigned most)
{
    if (self->rated)
        return bucket_await(&self->bucket, most);
    if (!self->interval)
        return most;
    if (time_recent() < self->due) {
        worker_wake_at(self->due);
        return 0;
    }
    self->due = MAX(self->due + self->interval, time_recent());
    return 1;
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct source *self = element->state;
    bool was_ended = self->ended;
    if (!self->active)
        return 0;
    if ((self->ended = self->limit >= 0 && self->count >= (uint64_t)self->limit)) {
        if (!was_ended && self->stop)
            router_stop(element->router);
        if (!was_ended && self->end_call) {
            handler_run(element, self->end_call);
            worker_wake_at(time_recent());
        }
        return 0;
    }
    unsigned count = due_count(self, MIN(most, (uint64_t)self->limit - self->count));
    uint32_t length = packet_length(self);
    if (!count || !packets_new(mbufs, count, length))
        return 0;
    uint64_t now = !self->timestamp ? 0 : count > 1 || self->interval ? time_now() : time_recent();
    for (unsigned i = 0; i < count; i++) {
        if (unlikely(self->headroom > PACKET_HEADROOM))
            packet_make_room(&mbufs[i], self->headroom, 0);
        struct packet p = packet_open(mbufs[i]);
        fill(self, p.data, length);
        if (now)
            packet_notes(&p)->timestamp = now;
        packet_close(&p);
    }
    self->count += count;
    if (self->rated)
        bucket_spend(&self->bucket, count);
    return count;
}

static bool run(struct task *task)
{
    const struct source *self = task->element->state;
    unsigned demand = self->queues ? 0 : UINT_MAX;
    for (unsigned i = 0; self->queues && i < self->queues->len; i++)
        demand = MAX(demand, queue_demand(self->queues->pdata[i]));
    bool worked = false;
    for (unsigned left = MIN(demand, self->burst), count = BATCH_MAX; left && count == BATCH_MAX; left -= count) {
        struct rte_mbuf *mbufs[BATCH_MAX];
        count = pull(task->element, 0, mbufs, MIN(left, BATCH_MAX));
        element_push(task->element, 0, mbufs, count);
        worked |= count;
    }
    return worked;
}

static void changed(struct element *element)
{
    struct source *self = element->state;
    bucket_update(&self->bucket);
}

static bool link_source(struct element *element, GError **error)
{
    struct source *self = element->state;
    self->random = !self->data;
    self->rated = !strcmp(element->class->name, "RatedSource");
    if (self->stop && self->end_call)
        return fail(error, "STOP and END_CALL exclude each other");
    if (!strcmp(element->class->name, "TimedSource") && !self->interval)
        return fail(error, "INTERVAL must be above zero");
    if (self->data && self->data->len > PACKET_MAX)
        return fail(error, "DATA has more than %d bytes", PACKET_MAX);
    if (self->rated && arg_given(element, "BANDWIDTH"))
        self->bucket.rate = self->bandwidth / MAX(packet_length(self), 1);
    self->bucket.burst_duration = 10 * MILLISECOND;
    if (element->output[0].pull)
        return true;
    task_new(element, run, ANY_THREAD);
    bool only_queues = false;
    g_autoptr(GPtrArray) queues = self->rated || self->interval ? NULL : queues_near(element, true, &only_queues);
    if (only_queues && queues->len)
        self->queues = g_steal_pointer(&queues);
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct source *self = element->state;
    self->count = 0;
    self->ended = false;
    self->due = time_now() + self->interval;
    bucket_start(&self->bucket, false);
    return true;
}

static void cleanup(struct element *element)
{
    g_clear_pointer(&((struct source *)element->state)->queues, g_ptr_array_unref);
}

static bool write_reset(struct call *call)
{
    return start(call->element, call->error);
}

#define DATA_ARG ARG(source, data, "DATA", arg_bytes, POSITIONAL | WRITABLE, DEFAULT_DATA, "The packet's bytes.")
#define LENGTH_ARG                                                                                               \
    ARG(source, length, "LENGTH", arg_signed, WRITABLE, "-1", "Cuts or repeats DATA to this length.", .min = -1, \
        .max = PACKET_MAX)
#define LIMIT_ARG(how) \
    ARG(source, limit, "LIMIT", arg_signed, how | WRITABLE, "-1", "Packets to send; negative for no end.")
#define BURST_ARG(how) ARG(source, burst, "BURST", arg_unsigned, how | WRITABLE, "1", "Packets in each turn.", .min = 1)
#define ACTIVE_ARG(how) ARG(source, active, "ACTIVE", arg_bool, how | WRITABLE, "true", "If false, it sends nothing.")
#define COMMON_ARGS                                                                                          \
    ARG(source, stop, "STOP", arg_bool, KEYWORD, "false", "Asks to stop after LIMIT packets."),              \
        ARG(source, end_call, "END_CALL", arg_text, KEYWORD, NULL, "A handler to write then, instead."),     \
        ARG(source, timestamp, "TIMESTAMP", arg_bool, KEYWORD, "true", "Stamps each packet with the time."), \
        ARG(source, headroom, "HEADROOM", arg_unsigned, KEYWORD, NULL, "The least room before the data.", .max = 4096)
#define SOURCE_CLASS                                                                               \
    .ports = "0/1",                                                                                \
    HANDLERS(FIELD("count", source, count, arg_unsigned, READABLE, "Packets sent."),               \
             WRITE("reset", write_reset, "Sets the count to zero, so that LIMIT more are sent.")), \
    .link = link_source, .start = start, .changed = changed, .cleanup = cleanup, .pull = pull

ELEMENT(source, "InfiniteSource",
        .help = "Sends the same packet as fast as it can. It waits while all the Queues that it feeds are full.",
        ARGS(DATA_ARG, LIMIT_ARG(POSITIONAL), BURST_ARG(POSITIONAL), ACTIVE_ARG(POSITIONAL), LENGTH_ARG, COMMON_ARGS),
        SOURCE_CLASS);

ELEMENT_NAMED(random_source, source, "RandomSource", .help = "An InfiniteSource of random bytes.",
              ARGS(ARG(source, length, "LENGTH", arg_unsigned, REQUIRED | WRITABLE, NULL, "Bytes in a packet.", .max = PACKET_MAX),
                   LIMIT_ARG(POSITIONAL), BURST_ARG(POSITIONAL), ACTIVE_ARG(POSITIONAL), COMMON_ARGS),
              SOURCE_CLASS);

ELEMENT_NAMED(rated_source, source, "RatedSource", .help = "Sends the same packet a number of times a second.",
              ARGS(DATA_ARG,
                   ARG(source, bucket.rate, "RATE", arg_unsigned, POSITIONAL | WRITABLE, "10", "Packets a second.", .max = INT64_MAX),
                   LIMIT_ARG(POSITIONAL), ACTIVE_ARG(POSITIONAL), LENGTH_ARG, BURST_ARG(KEYWORD),
                   ARG(source, bandwidth, "BANDWIDTH", arg_bandwidth, KEYWORD, NULL, "Sets RATE from the packet's length."),
                   COMMON_ARGS),
              SOURCE_CLASS);

ELEMENT_NAMED(timed_source, source, "TimedSource", .help = "Sends the same packet at the end of each interval.",
              .processing = "h/h",
              ARGS(ARG(source, interval, "INTERVAL", arg_duration, POSITIONAL | WRITABLE, "500ms", "Time between packets."),
                   DATA_ARG, LIMIT_ARG(KEYWORD), ACTIVE_ARG(KEYWORD), LENGTH_ARG, BURST_ARG(KEYWORD), COMMON_ARGS),
              SOURCE_CLASS);
