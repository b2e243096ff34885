/* Rate limits on a pull path, and on a push path. */
#include "elements/queue/bucket.h"

enum { OVER_RATE };

struct shaper {
    struct bucket bucket;
};

static uint64_t cost(const struct shaper *self, const struct rte_mbuf *mbuf)
{
    return self->bucket.bytes ? mbuf->data_len : 1;
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct shaper *self = element->state;
    unsigned allowed = bucket_await(&self->bucket, most);
    if (port)
        return allowed ? 0 : element_pull(element, 0, mbufs, most);
    unsigned count = allowed ? element_pull(element, 0, mbufs, allowed) : 0;
    for (unsigned i = 0; i < count; i++)
        bucket_spend(&self->bucket, cost(self, mbufs[i]));
    return count;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct shaper *self = element->state;
    unsigned passed = 0;
    while (passed < count && bucket_allows(&self->bucket, 1))
        bucket_spend(&self->bucket, cost(self, mbufs[passed++]));
    element_push(element, 0, mbufs, passed);
    if (passed < count)
        element_reject(element, OVER_RATE, mbufs + passed, count - passed);
}

static bool start(struct element *element, GError **error)
{
    struct shaper *self = element->state;
    self->bucket.bytes = g_str_has_prefix(element->class->name, "Bandwidth");
    bucket_start(&self->bucket, element->class->push);
    return true;
}

static void changed(struct element *element)
{
    bucket_update(&((struct shaper *)element->state)->bucket);
}

static bool write_reset(struct call *call)
{
    return start(call->element, call->error);
}

#define SHAPER_CLASS \
    .ports = "1/1-2", HANDLERS(WRITE("reset", write_reset, "Forgets the past.")), .start = start, .changed = changed
#define SLACK_ARG                                                                      \
    ARG(shaper, bucket.burst_duration, "BURST_DURATION", arg_duration, KEYWORD, "4ms", \
        "How much of a lull it makes up for.")

ELEMENT(shaper, "Shaper",
        .help = "Lets a number of packets a second be pulled. Output 1 gives packets only while output 0 may not.",
        .processing = "l/l", ARGS(BUCKET_RATE_ARG(shaper, arg_unsigned, "Packets a second."), SLACK_ARG), .pull = pull,
        SHAPER_CLASS);

ELEMENT_NAMED(bandwidth_shaper, shaper, "BandwidthShaper", .help = "A Shaper that keeps to a bandwidth.", .processing = "l/l",
              ARGS(BUCKET_RATE_ARG(shaper, arg_bandwidth, "The bandwidth."), SLACK_ARG), .pull = pull, SHAPER_CLASS);

ELEMENT_NAMED(rated_splitter, shaper, "RatedSplitter",
              .help = "Passes a number of packets a second. The rest go to output 1, if there is one.", .processing = "h/h",
              ARGS(BUCKET_RATE_ARG(shaper, arg_unsigned, "Packets a second."), BUCKET_BURST_ARGS(shaper, "BURST_SIZE")),
              REASONS("over the rate"), .push = push, SHAPER_CLASS);

ELEMENT_NAMED(bandwidth_rated_splitter, shaper, "BandwidthRatedSplitter",
              .help = "A RatedSplitter that keeps to a bandwidth.", .processing = "h/h",
              ARGS(BUCKET_RATE_ARG(shaper, arg_bandwidth, "The bandwidth."), BUCKET_BURST_ARGS(shaper, "BURST_BYTES")),
              REASONS("over the rate"), .push = push, SHAPER_CLASS);
