/* The tester as a pair of elements. */
#include "engine/json.h"
#include "engine/router.h"
#include "traffic/tester.h"

struct traffic_generator {
    struct traffic_spec spec;
    struct traffic_load load;
    struct tester *tester;
    unsigned queues;
    bool active, stop;
    uint64_t drain, stop_time;
};

static bool allocate(void *pool, struct rte_mbuf **mbufs, unsigned count, unsigned longest)
{
    return packets_new(mbufs, count, RTE_ALIGN_CEIL(longest, SHAPE_ALIGNMENT));
}

static void stop_when_drained(struct element *element)
{
    struct traffic_generator *self = element->state;
    if (!tester_finished(self->tester))
        return;
    if (!self->stop_time)
        self->stop_time = time_now() + self->drain;
    if (time_now() < self->stop_time) {
        worker_wake_at(self->stop_time);
    } else {
        self->stop_time = UINT64_MAX;
        router_stop(element->router);
    }
}

static bool run_stream(struct task *task)
{
    struct traffic_generator *self = task->element->state;
    struct stream *stream = task->data;
    struct rte_mbuf *mbufs[BATCH_USUAL];
    unsigned count = stream_send(stream, mbufs, BATCH_USUAL);
    element_push(task->element, stream->index >= self->queues, mbufs, count);
    if (count > 0)
        return true;
    worker_wake_at(stream_next_due(stream));
    if (self->stop && stream->index == 0)
        stop_when_drained(task->element);
    return false;
}

static void set_defaults(struct traffic_generator *self)
{
    if (self->spec.lengths)
        return;
    traffic_spec_init(&self->spec);
    self->load = FLOOD;
}

static bool take_argument(struct element *element, const char *text, GError **error)
{
    struct traffic_generator *self = element->state;
    set_defaults(self);
    return traffic_set(&self->spec, &self->load, text, error);
}

static bool configure(struct element *element, GError **error)
{
    struct traffic_generator *self = element->state;
    set_defaults(self);
    if (element->outputs != 1U + self->spec.bidirectional)
        return fail(error, "output 1 carries replies, so it goes together with BIDIRECTIONAL true");
    if (!traffic_spec_complete(&self->spec, error) ||
        !(self->tester = tester_new(&self->spec, self->queues, options.threads, time_now, error)))
        return false;
    self->tester->head_start = options.simtime ? 0 : HEAD_START;
    for (unsigned i = 0; i < self->tester->stream_count; i++) {
        self->tester->streams[i].allocate = allocate;
        int thread = self->queues == 1 && !self->spec.bidirectional ? ANY_THREAD : (int)(i % options.threads);
        task_new(element, run_stream, thread)->data = &self->tester->streams[i];
    }
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct traffic_generator *self = element->state;
    return !self->active || tester_begin(self->tester, self->load, error);
}

static void cleanup(struct element *element)
{
    struct traffic_generator *self = element->state;
    g_clear_pointer(&self->tester, tester_free);
    traffic_spec_clear(&self->spec);
}

static bool write_begin(struct call *call)
{
    struct traffic_generator *self = call->state;
    struct traffic_load load = FLOOD;
    self->stop_time = 0;
    return traffic_set_all(NULL, &load, call->text, call->error) && tester_begin(self->tester, load, call->error);
}

static bool read_report(struct call *call)
{
    const struct traffic_generator *self = call->state;
    return reply_json(call, tester_report(self->tester, call->handler->which));
}

ELEMENT(traffic_generator, "TrafficGenerator",
        .help = "Sends numbered test traffic, which TrafficSink counts and times. Output 1 carries the replies of "
                "bidirectional traffic.",
        .ports = "0/1-2", .processing = "h/h", .polls = true, .sharing = PARALLEL,
        ARGS(ARG(traffic_generator, queues, "QUEUES", arg_unsigned, KEYWORD, "1",
                 "Tasks for each direction, on successive threads. They share the flows and the rate.", .min = 1,
                 .max = MAX_QUEUES),
             ARG(traffic_generator, active, "ACTIVE", arg_bool, KEYWORD, "true",
                 "Send from the start, and not only when `begin` is written."),
             ARG(traffic_generator, stop, "STOP", arg_bool, KEYWORD, "false", "End the run after the last packet."),
             ARG(traffic_generator, drain, "DRAIN", arg_duration, KEYWORD, "100ms", "How long STOP waits first.")),
        .item_help = "SETTING VALUE: the traffic (SIZE, FLOWS, CAPTURE...) or the load (RATE, DURATION, LIMIT, LATENCY, "
                     "TIMELINE), as listed in docs/traffic.md",
        .item = take_argument,
        HANDLERS(WRITE("begin", write_begin, "Begins a trial with a load such as `RATE 1e6, DURATION 2s`."),
                 READ("report", read_report, "The trial's counts, histogram and timeline, as JSON."),
                 READ("counts", read_report, "The same without the histogram and timeline.", .which = true)),
        .configure = configure, .start = start, .cleanup = cleanup);

struct traffic_sink {
    struct element *generator;
    bool answers;
    struct tester *tester;
};

static bool link_sink(struct element *element, GError **error)
{
    struct traffic_sink *self = element->state;
    if (self->generator->class != &traffic_generator_class)
        return fail(error, "'%s' is not a TrafficGenerator", self->generator->name);
    self->tester = ((struct traffic_generator *)self->generator->state)->tester;
    return true;
}

static void push_sink(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct traffic_sink *self = element->state;
    sink_receive(&self->tester->sinks[this_worker->index], mbufs, count, self->answers);
    element_drop(element, 0, mbufs, count);
}

ELEMENT(traffic_sink, "TrafficSink",
        .help = "Counts and times the packets of a TrafficGenerator, which reports on them. Several may serve one.",
        .ports = "1/0", .processing = "h/h", .sharing = PARALLEL, .terminal = true, REASONS("counted"),
        ARGS(ARG(traffic_sink, generator, "GENERATOR", arg_element, REQUIRED, NULL, "Whose packets these are."),
             ARG(traffic_sink, answers, "ANSWERS", arg_bool, KEYWORD, "true",
                 "Look out for ARP and ICMP, which a router sends back where traffic went in, and count it as foreign.")),
        .link = link_sink, .push = push_sink);
