/* A token bucket with a queue before it. Packets that find tokens pass in the same batch, without touching the queue.
 */
#include "elements/queue/bucket.h"
#include "engine/kernel.h"
#include "flow/function.h"

struct traffic_shaper {
    uint64_t rate, burst; /* bytes a second, and bytes */
    uint32_t capacity;
    uint16_t overhead;
    struct flow_share share;

    struct bucket bucket; /* this runtime's share */
    struct rte_mbuf **queue;
    uint32_t head, waiting;
    uint64_t count, delayed;
};

enum { TRAFFIC_SHAPER_FULL };
enum { TRAFFIC_SHAPER_LEAST_BURST = 3028 }; /* two full Ethernet frames */

/* The credit that lets a packet go. One that is longer than the bucket waits for a full one, and leaves a debt. */
INLINE __int128 traffic_shaper_price(const struct traffic_shaper *self, uint32_t length)
{
    return MIN((__int128)((length + self->overhead) * SECOND), self->bucket.capacity);
}

INLINE bool traffic_shaper_spend(struct traffic_shaper *self, uint32_t length)
{
    if (self->bucket.credit < traffic_shaper_price(self, length))
        return false;
    bucket_spend(&self->bucket, length + self->overhead);
    self->count++;
    return true;
}

KERNEL traffic_shaper_kernel(const struct traffic_shaper *copy, const struct step *step, struct packet *p)
{
    struct traffic_shaper *self = step->element->state;
    bucket_fill(&self->bucket);
    if (likely(!self->waiting && traffic_shaper_spend(self, p->length)))
        return 0;
    if (self->waiting == self->capacity)
        return REJECT(TRAFFIC_SHAPER_FULL);
    self->queue[(self->head + self->waiting++) % self->capacity] = packet_close(p);
    self->delayed++;
    return TAKEN;
}

static bool traffic_shaper_release(struct task *task)
{
    struct traffic_shaper *self = task->element->state;
    if (!self->waiting)
        return false;
    time_now();
    bucket_fill(&self->bucket);
    struct rte_mbuf *mbufs[BATCH_USUAL];
    unsigned count = 0;
    while (self->waiting && count < BATCH_USUAL && traffic_shaper_spend(self, self->queue[self->head]->data_len)) {
        mbufs[count++] = self->queue[self->head];
        self->head = (self->head + 1) % self->capacity;
        self->waiting--;
    }
    if (!count)
        bucket_wake_for(&self->bucket, traffic_shaper_price(self, self->queue[self->head]->data_len));
    element_push(task->element, 0, mbufs, count);
    return count;
}

static void traffic_shaper_divide(void *shared, struct flow_share share)
{
    struct traffic_shaper *self = shared;
    self->share = share;
    self->bucket.rate = MAX(self->rate / share.count, 1);
    self->bucket.burst_size = self->burst ? MAX(self->burst / share.count, 1)
                                          : MAX(self->bucket.rate / (SECOND / MILLISECOND), TRAFFIC_SHAPER_LEAST_BURST);
    bucket_update(&self->bucket);
}

static const struct flow_class traffic_shaper_flow = {
    .name = "TrafficShaper", .version = 1, .sharing = FLOW_SHARED_DIVIDED, .divide = traffic_shaper_divide};

static bool traffic_shaper_link(struct element *element, GError **error)
{
    struct traffic_shaper *self = element->state;
    if (!self->rate)
        return fail(error, "RATE must be at least one byte a second");
    traffic_shaper_divide(self, (struct flow_share){.count = 1});
    bucket_start(&self->bucket, true);
    self->queue = g_new(struct rte_mbuf *, self->capacity);
    if (self->capacity)
        task_new(element, traffic_shaper_release, ANY_THREAD);
    return flow_join(element, &traffic_shaper_flow, self, 0, 1, error);
}

static void traffic_shaper_changed(struct element *element)
{
    struct traffic_shaper *self = element->state;
    self->rate = MAX(self->rate, 1);
    traffic_shaper_divide(self, self->share);
}

static uint64_t traffic_shaper_held(const struct element *element)
{
    return ((const struct traffic_shaper *)element->state)->waiting;
}

static void traffic_shaper_finish(struct element *element)
{
    struct traffic_shaper *self = element->state;
    for (; self->waiting; self->waiting--)
        element_drop(element, LEFT_AT_EXIT, &self->queue[(self->head + self->waiting - 1) % self->capacity], 1);
    flow_finish(element);
}

static void traffic_shaper_cleanup(struct element *element)
{
    g_free(((struct traffic_shaper *)element->state)->queue);
}

KERNEL_ELEMENT(traffic_shaper, "TrafficShaper",
    .help = "Limits a push path to a bandwidth, keeping the order of packets. Those that come too early wait; if the queue "
            "is full, they go to output 1, if there is one.",
    .ports = "1/1-2", .processing = "h/h", .sharing = SERIAL,
    ARGS(ARG(traffic_shaper, rate, "RATE", arg_bandwidth, REQUIRED | WRITABLE, NULL, "The bandwidth, such as 100Mbps."),
         ARG(traffic_shaper, burst, "BURST", arg_unsigned, WRITABLE, "0",
             "Bytes that may pass at once after a pause. 0 means a millisecond's worth, and at least 3,028."),
         ARG(traffic_shaper, capacity, "CAPACITY", arg_unsigned, READABLE, "1000", "Packets that may wait. With 0 it is a policer.", .max = 1 << 24),
         ARG(traffic_shaper, overhead, "OVERHEAD", arg_unsigned, KEYWORD, "0",
             "Bytes to charge for each packet beyond its length; 24 gives Ethernet's line rate.")),
    HANDLERS(FIELD("count", traffic_shaper, count, arg_unsigned, READABLE, "Packets sent."),
             FIELD("delayed", traffic_shaper, delayed, arg_unsigned, READABLE, "Packets that had to wait."),
             FIELD("length", traffic_shaper, waiting, arg_unsigned, READABLE, "Packets that are waiting.")),
    REASONS("over the rate"), .link = traffic_shaper_link, .start = flow_start, .changed = traffic_shaper_changed,
    .held = traffic_shaper_held, .finish = traffic_shaper_finish, .cleanup = traffic_shaper_cleanup,
    PROFILE(.reads = FIELD_LENGTH, .drops = true, .keeps = true));
