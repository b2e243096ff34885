#include "elements/queue/queue.h"

#include "engine/router.h"

enum { FULL, EMPTIED };
enum { CAPACITY_MAX = 1 << 24 };
enum kind { HOLDS_BACK, DROPS_TAIL, DROPS_FRONT };

struct queue {
    struct rte_mbuf **ring;
    unsigned mask, head, length, highwater;
    unsigned capacity;
    enum kind kind;
    uint64_t forgotten_drops;
};

static unsigned take(struct queue *self, struct rte_mbuf **mbufs, unsigned most)
{
    unsigned count = MIN(most, self->length);
    for (unsigned i = 0; i < count; i++)
        mbufs[i] = self->ring[(self->head + i) & self->mask];
    self->head += count;
    self->length -= count;
    return count;
}

static unsigned put(struct queue *self, struct rte_mbuf **mbufs, unsigned most)
{
    unsigned count = MIN(most, self->capacity - self->length), tail = self->head + self->length;
    for (unsigned i = 0; i < count; i++)
        self->ring[(tail + i) & self->mask] = mbufs[i];
    self->length += count;
    self->highwater = MAX(self->highwater, self->length);
    return count;
}

static struct rte_mbuf *take_last(struct queue *self)
{
    return self->ring[(self->head + --self->length) & self->mask];
}

/* Makes room by giving up the packet at the other end. */
static void push_displacing(struct element *element, bool at_front, struct rte_mbuf *mbuf)
{
    struct queue *self = element->state;
    struct rte_mbuf *displaced = self->capacity ? NULL : mbuf;
    if (self->capacity && self->length == self->capacity) {
        if (at_front)
            displaced = take_last(self);
        else
            take(self, &displaced, 1);
    }
    if (self->capacity && at_front) {
        self->ring[--self->head & self->mask] = mbuf;
        self->length++;
        self->highwater = MAX(self->highwater, self->length);
    } else {
        put(self, &mbuf, 1);
    }
    if (displaced)
        element_reject(element, FULL, &displaced, 1);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct queue *self = element->state;
    unsigned stored = port ? 0 : put(self, mbufs, count);
    if (port || self->kind == DROPS_FRONT)
        while (stored < count)
            push_displacing(element, port, mbufs[stored++]);
    else if (unlikely(stored < count))
        element_reject(element, FULL, mbufs + stored, count - stored);
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    return take(element->state, mbufs, most);
}

static void shorten(struct element *element, unsigned length, unsigned reason)
{
    struct queue *self = element->state;
    while (self->length > length) {
        struct rte_mbuf *mbuf;
        if (self->kind == DROPS_FRONT)
            take(self, &mbuf, 1);
        else
            mbuf = take_last(self);
        element_drop(element, reason, &mbuf, 1);
    }
}

static void resize(struct element *element)
{
    struct queue *self = element->state;
    shorten(element, self->capacity, FULL);
    unsigned slots = 1U << g_bit_storage(MAX(self->capacity, 2) - 1);
    struct rte_mbuf **ring = g_new(struct rte_mbuf *, slots);
    self->length = take(self, ring, self->length);
    g_free(self->ring);
    self->ring = ring;
    self->mask = slots - 1;
    self->head = 0;
}

static bool configure(struct element *element, GError **error)
{
    struct queue *self = element->state;
    const char *name = element->class->name;
    self->kind = !strcmp(name, "Queue") ? HOLDS_BACK : !strcmp(name, "FrontDropQueue") ? DROPS_FRONT : DROPS_TAIL;
    resize(element);
    return true;
}

static void inherit(struct element *element, struct element *old)
{
    for (struct rte_mbuf *mbuf; take(old->state, &mbuf, 1);)
        if (!put(element->state, &mbuf, 1))
            element_drop(element, FULL, &mbuf, 1);
}

static void finish(struct element *element)
{
    shorten(element, 0, LEFT_AT_EXIT);
}

static void cleanup(struct element *element)
{
    g_free(((struct queue *)element->state)->ring);
}

unsigned queue_length(const struct element *element)
{
    return __atomic_load_n(&((const struct queue *)element->state)->length, __ATOMIC_RELAXED);
}

unsigned queue_demand(const struct element *element)
{
    const struct queue *self = element->state;
    return self->kind == HOLDS_BACK ? self->capacity - queue_length(element) : UINT_MAX;
}

static uint64_t held(const struct element *element)
{
    return queue_length(element);
}

bool is_queue(const struct element *element)
{
    return element->class->pull == pull;
}

GPtrArray *queues_near(struct element *element, bool downstream, bool *only)
{
    GPtrArray *queues = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, element);
    *only = true;
    for (unsigned i = 0; i < pending->len; i++) {
        const struct element *current = pending->pdata[i];
        unsigned ports = downstream ? current->outputs : current->inputs;
        *only &= ports > 0;
        for (unsigned port = 0; port < ports; port++) {
            struct element *next = (downstream ? current->output : current->input)[port].element;
            if (g_hash_table_add(seen, next))
                g_ptr_array_add(is_queue(next) ? queues : pending, next);
        }
    }
    return queues;
}

static bool write_reset(struct call *call)
{
    struct queue *self = call->state;
    if (call->handler->which)
        shorten(call->element, 0, EMPTIED);
    self->highwater = self->length;
    self->forgotten_drops = element_refused(call->element, FULL);
    return true;
}

static bool read_drops(struct call *call)
{
    const struct queue *self = call->state;
    return reply(call, "%" G_GUINT64_FORMAT, element_refused(call->element, FULL) - self->forgotten_drops);
}

#define QUEUE_CLASS                                                                                              \
    .processing = "h/lh",                                                                                        \
    ARGS(ARG(queue, capacity, "CAPACITY", arg_unsigned, POSITIONAL | WRITABLE, "1000", "Packets that it holds.", \
             .max = CAPACITY_MAX)),                                                                              \
    HANDLERS(FIELD("length", queue, length, arg_unsigned, READABLE, "Packets in the queue."),                    \
             FIELD("highwater_length", queue, highwater, arg_unsigned, READABLE, "The most that it has held."),  \
             READ("drops", read_drops, "Packets that did not fit."),                                             \
             WRITE("reset_counts", write_reset, "Forgets the drops and the high-water mark."),                   \
             WRITE("reset", write_reset, "Also drops every packet in the queue.", .which = true)),               \
    REASONS("queue full", "queue reset"), .configure = configure, .changed = resize, .inherit = inherit,         \
    .finish = finish, .cleanup = cleanup, .push = push, .pull = pull, .held = held

ELEMENT(queue, "Queue", .aliases = NAMES("FullNoteQueue", "ThreadSafeQueue", "QuickNoteQueue"),
        .help = "Stores packets until they are pulled, first in, first out. What does not fit goes to output 1, if "
                "there is one. An InfiniteSource waits while it is full. Any threads may push and pull.",
        .ports = "1/1-2", QUEUE_CLASS);

ELEMENT_NAMED(simple_queue, queue, "SimpleQueue", .aliases = NAMES("NotifierQueue"),
              .help = "A Queue that does not make its sources wait.", .ports = "1/1-2", QUEUE_CLASS);

ELEMENT_NAMED(front_drop_queue, queue, "FrontDropQueue", .help = "A queue that gives up its oldest packet when it is full.",
              .ports = "1/1-2", QUEUE_CLASS);

ELEMENT_NAMED(mixed_queue, queue, "MixedQueue",
              .help = "A queue whose input 1 puts packets at the front. If it is full, that displaces the last one.",
              .ports = "2/1-2", QUEUE_CLASS);
