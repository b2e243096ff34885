/* Elements that hold packets until a time, which is kept in the packet's timestamp. */
#include "elements/queue/pump.h"

struct delay {
    uint64_t delay, bandwidth;
    bool is_link, backlogged;
    uint64_t busy_until; /* while a link sends its last packet's bits */
    GQueue waiting;
};

static uint64_t due_at(struct rte_mbuf *mbuf)
{
    return annotations_of(mbuf)->notes.timestamp;
}

static bool admit(struct element *element)
{
    struct delay *self = element->state;
    uint64_t now = time_recent();
    if (now < self->busy_until)
        worker_wake_at(self->busy_until);
    struct rte_mbuf *mbuf;
    if (self->is_link ? now < self->busy_until : self->waiting.length)
        return false;
    bool was_backlogged = self->backlogged;
    if (!(self->backlogged = element_pull(element, 0, &mbuf, 1)))
        return false;
    struct packet p = packet_open(mbuf);
    uint64_t sent = !self->is_link && packet_timestamp(&p) ? packet_timestamp(&p) : now;
    if (self->bandwidth) {
        /* A poll comes a little late, which must not slow a link that has packets waiting. */
        uint64_t begun = now - self->busy_until < MILLISECOND && was_backlogged ? self->busy_until : now;
        uint64_t bytes = p.length + packet_anno(&p, ANNO_EXTRA_LENGTH, 4);
        sent = self->busy_until = begun + bytes * SECOND / self->bandwidth;
    }
    packet_notes(&p)->timestamp = sent + self->delay;
    g_queue_push_tail(&self->waiting, packet_close(&p));
    return true;
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct delay *self = element->state;
    unsigned count = 0, admitted = 0;
    while (count < most) {
        bool fresh = admitted < most && admit(element);
        admitted += fresh;
        struct rte_mbuf *first = g_queue_peek_head(&self->waiting);
        if (first && due_at(first) <= time_recent()) {
            mbufs[count++] = g_queue_pop_head(&self->waiting);
            if (!self->is_link)
                annotations_of(first)->notes.timestamp = time_recent();
        } else if (!fresh) {
            if (first)
                worker_wake_at(admitted < most ? due_at(first) : time_recent());
            break;
        }
    }
    return count;
}

static bool run(struct task *task)
{
    return element_pump(task->element, pull);
}

static bool configure(struct element *element, GError **error)
{
    struct delay *self = element->state;
    self->is_link = arg_given(element, "LATENCY");
    if (!element->class->pull)
        task_new(element, run, ANY_THREAD);
    return true;
}

static void inherit(struct element *element, struct element *old)
{
    struct delay *self = element->state, *previous = old->state;
    self->waiting = previous->waiting;
    self->busy_until = previous->busy_until;
    g_queue_init(&previous->waiting);
}

static void finish(struct element *element)
{
    struct delay *self = element->state;
    for (struct rte_mbuf *mbuf; (mbuf = g_queue_pop_head(&self->waiting));)
        element_drop(element, LEFT_AT_EXIT, &mbuf, 1);
}

static uint64_t held(const struct element *element)
{
    return ((const struct delay *)element->state)->waiting.length;
}

#define DELAY_CLASS .configure = configure, .inherit = inherit, .finish = finish, .held = held
#define DELAY_ARGS \
    ARGS(ARG(delay, delay, "DELAY", arg_duration, REQUIRED | WRITABLE, NULL, "Time after the timestamp."))

ELEMENT(delay, "DelayShaper",
        .help = "Lets a packet be pulled only some time after its timestamp, which then becomes the present.",
        .processing = "l/l", DELAY_ARGS, .pull = pull, DELAY_CLASS);

ELEMENT_NAMED(delay_unqueue, delay, "DelayUnqueue", .help = "A DelayShaper that pushes each packet on when it is due.",
              .processing = "l/h", DELAY_ARGS, DELAY_CLASS);

ELEMENT_NAMED(link_unqueue, delay, "LinkUnqueue",
              .help = "Acts as a serial link. It pulls a packet when the link is free, and pushes it on when its last "
                      "bit would arrive.",
              .processing = "l/h",
              ARGS(ARG(delay, delay, "LATENCY", arg_duration, REQUIRED | WRITABLE, NULL, "The propagation delay."),
                   ARG(delay, bandwidth, "BANDWIDTH", arg_bandwidth, REQUIRED | WRITABLE, NULL, "Zero for no limit.")),
              HANDLERS(FIELD("size", delay, waiting.length, arg_unsigned, READABLE, "Packets on the link.")), DELAY_CLASS);
