/* ParaBox: a switch that mirrors packets to functions which know nothing of it, and merges what comes back. */
#include <pcap/dlt.h>

#include "engine/router.h"
#include "net/checksum.h"
#include "net/link.h"
#include "parallel/anatomy.h"
#include "parallel/identity.h"

enum { FUNCTIONS_MAX = 31, STEPS_MAX = 32 };

/* A row of the steering table. Each step has a bit for each of its functions' ports. */
struct route {
    uint32_t steps[STEPS_MAX];
    unsigned length;
};

/* A row of the packet-state table: one packet at one step. */
struct entry {
    struct identity identity;
    uint32_t awaited; /* the functions that have not answered; zero once the row is free */
    uint8_t route, step, merged_port;
    bool conflict, expired;
    struct rte_mbuf *original, *merged; /* NULL at a step of one function */
    uint64_t due;
};

struct parabox {
    uint64_t timeout;
    unsigned capacity;
    bool hashes;
    GArray *routes;
    struct entry *entries;
    uint64_t oldest, next, count, lost;
    struct timer *timer;
};

/* What one push sends, by output. */
struct outbox {
    unsigned counts[FUNCTIONS_MAX + 1];
    struct rte_mbuf *mbufs[FUNCTIONS_MAX + 1][BATCH_USUAL];
};

enum { TIMED_OUT, TABLE_FULL, CONFLICT, UNKNOWN, NO_ROUTE, MERGED, TTL_EXPIRED };

static struct entry *entry_at(const struct parabox *self, uint64_t number)
{
    return &self->entries[number & (self->capacity - 1)];
}

static struct packet open_frame(struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    int offset = link_ip_offset(DLT_EN10MB, p.data, p.length);
    p.mac = p.data;
    p.network = p.transport = NULL;
    if (offset >= 0)
        packet_mark_network(&p, p.data + offset, ip_any_header_length(p.data + offset));
    return p;
}

static void abandon(struct element *element, struct entry *entry, unsigned reason)
{
    element_drop(element, reason, &entry->original, entry->original != NULL);
    element_drop(element, MERGED, &entry->merged, entry->merged != NULL);
    *entry = (struct entry){0};
}

/* Frees the rows that are due by then, and any that are done before them. */
static void expire(struct element *element, uint64_t time, unsigned reason)
{
    struct parabox *self = element->state;
    for (struct entry *entry; self->oldest < self->next; self->oldest++) {
        if (!(entry = entry_at(self, self->oldest))->awaited)
            continue;
        if (entry->due > time)
            return;
        self->lost++;
        abandon(element, entry, reason);
    }
}

static void on_timer(struct timer *timer)
{
    const struct parabox *self = timer->element->state;
    expire(timer->element, time_recent(), TIMED_OUT);
    if (self->oldest < self->next)
        timer_set(timer, MAX(entry_at(self, self->oldest)->due, time_recent() + self->timeout / 8));
}

static void post(struct outbox *outbox, unsigned port, struct rte_mbuf *mbuf)
{
    outbox->mbufs[port][outbox->counts[port]++] = mbuf;
}

static void mirror(struct element *element, struct outbox *outbox, struct packet *p, unsigned route, unsigned step)
{
    struct parabox *self = element->state;
    const struct route *row = &g_array_index(self->routes, struct route, route);
    struct rte_mbuf *mbuf = packet_close(p);
    if (step == row->length) {
        self->count++;
        post(outbox, 0, mbuf);
        return;
    }
    expire(element, 0, TIMED_OUT);
    if (self->next - self->oldest == self->capacity) {
        self->lost++;
        abandon(element, entry_at(self, self->oldest++), TABLE_FULL);
    }
    uint32_t ports = row->steps[step];
    struct entry *entry = entry_at(self, self->next);
    *entry = (struct entry){.identity = identity_give(p, self->next, self->hashes),
                            .awaited = ports,
                            .route = route,
                            .step = step,
                            .due = time_recent() + self->timeout};
    self->next++;
    if (!self->timer->pending)
        timer_set(self->timer, entry->due);
    if (!(ports & (ports - 1))) {
        post(outbox, __builtin_ctz(ports), mbuf);
        return;
    }
    entry->original = mbuf;
    for (; ports; ports &= ports - 1) {
        struct rte_mbuf *copy = packet_copy(mbuf);
        if (!copy) {
            abandon(element, entry, NO_BUFFER);
            return;
        }
        post(outbox, __builtin_ctz(ports), copy);
    }
}

/* Functions keep the order of packets, so a search from the oldest row is short, and pairs equal packets in order. */
static struct entry *find(const struct parabox *self, const struct packet *p, unsigned port)
{
    struct identity identity = identity_read(p, self->hashes);
    uint64_t first = identity.stamped ? identity.id : self->oldest, end = identity.stamped ? first + 1 : self->next;
    for (uint64_t number = first; number < end; number++) {
        struct entry *entry = entry_at(self, number);
        if (entry->awaited >> port & 1 && entry->identity.id == identity.id &&
            entry->identity.stamped == identity.stamped)
            return entry;
    }
    return NULL;
}

static uint32_t extent(const struct anatomy *anatomy)
{
    return anatomy->parts[PART_PAYLOAD].bytes + anatomy->parts[PART_PAYLOAD].length - anatomy->parts[PART_LINK].bytes;
}

static int ttl_of(const struct anatomy *anatomy)
{
    return *anatomy->parts[PART_TTL].bytes;
}

static void set_ttl(const struct anatomy *anatomy, uint8_t ttl)
{
    uint8_t *checksum = anatomy->parts[PART_IP_CHECKSUM].bytes;
    if (checksum && ttl != ttl_of(anatomy)) {
        uint16_t value = checksum_replace(load16(checksum), ttl_of(anatomy), ttl);
        memcpy(checksum, &value, sizeof value);
    }
    *anatomy->parts[PART_TTL].bytes = ttl;
}

/* In a chain each router takes one from the TTL, which XOR would do only once. So the other's hops are taken out of it,
 * and of its checksum, which the merge may adopt. They are added afterwards. */
static void combine(struct entry *entry, const struct anatomy *merged, const struct anatomy *other,
                    const struct anatomy *original)
{
    int hops = merged->network && other->network && original->network ? ttl_of(original) - ttl_of(other) : 0;
    if (hops)
        set_ttl(other, ttl_of(original));
    /* Every router writes its own link addresses, and the last one's stand. */
    entry->conflict |= anatomy_combine(merged, other, original, FIELD_ALL & ~FIELD_TTL) & ~FIELD_ETHER;
    if (hops) {
        entry->expired |= ttl_of(merged) <= hops;
        set_ttl(merged, CLAMP(ttl_of(merged) - hops, 0, UINT8_MAX));
    }
}

/* One version takes the other's changes: the one with inserted bytes, or else the one from the higher port. */
static void merge(struct element *element, struct entry *entry, struct packet *p, unsigned port)
{
    struct packet kept = packet_open(entry->merged), first = packet_open(entry->original);
    struct anatomy versions[2], original;
    anatomy_parse(&versions[0], &kept);
    anatomy_parse(&versions[1], p);
    anatomy_parse(&original, &first);
    bool resized[2] = {extent(&versions[0]) != extent(&original), extent(&versions[1]) != extent(&original)};
    unsigned base = resized[0] != resized[1] ? resized[1] : port > entry->merged_port;
    combine(entry, &versions[base], &versions[!base], &original);
    entry->conflict |= resized[0] && resized[1];
    entry->merged_port = MAX(entry->merged_port, port);
    struct rte_mbuf *mbufs[2] = {entry->merged, packet_close(p)};
    entry->merged = mbufs[base];
    element_drop(element, MERGED, &mbufs[!base], 1);
}

static void take_back(struct element *element, struct outbox *outbox, struct packet *p, unsigned port)
{
    struct entry *entry = find(element->state, p, port);
    if (!entry) {
        element_drop(element, UNKNOWN, &p->mbuf, 1);
        return;
    }
    if (entry->merged) {
        merge(element, entry, p, port);
    } else {
        entry->merged = packet_close(p);
        entry->merged_port = port;
    }
    if ((entry->awaited &= ~(1U << port)))
        return;
    if (entry->conflict || entry->expired) {
        abandon(element, entry, entry->conflict ? CONFLICT : TTL_EXPIRED);
        return;
    }
    struct entry done = *entry;
    struct packet merged = packet_open(g_steal_pointer(&entry->merged));
    abandon(element, entry, MERGED);
    identity_remove(&merged, done.identity);
    mirror(element, outbox, &merged, done.route, done.step + 1);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct parabox *self = element->state;
    for (unsigned first = 0; first < count; first += BATCH_USUAL) {
        struct outbox outbox;
        memset(outbox.counts, 0, sizeof outbox.counts);
        for (unsigned i = first; i < MIN(count, first + BATCH_USUAL); i++) {
            struct packet p = open_frame(mbufs[i]);
            unsigned route = self->routes->len > 1 ? packet_anno_byte(&p, ANNO_PAINT) : 0;
            if (port)
                take_back(element, &outbox, &p, port);
            else if (route < self->routes->len)
                mirror(element, &outbox, &p, route, 0);
            else
                element_drop(element, NO_ROUTE, &mbufs[i], 1);
        }
        /* The highest first: a function that runs on this thread would hold up those after it. */
        for (unsigned output = element->outputs; output-- > 0;)
            element_push(element, output, outbox.mbufs[output], outbox.counts[output]);
    }
}

static bool add_route(struct element *element, const char *text, GError **error)
{
    struct parabox *self = element->state;
    struct route route = {0};
    g_auto(GStrv) steps = g_regex_split_simple("(?<![+\\s])\\s+(?![+\\s])", text, 0, 0);
    for (char **step = steps; *step; step++, route.length++) {
        if (route.length == STEPS_MAX)
            return fail(error, "a chain has at most %d steps", STEPS_MAX);
        g_auto(GStrv) ports = g_strsplit(*step, "+", -1);
        for (char **word = ports; *word; word++) {
            uint64_t port;
            if (!parse_unsigned(g_strstrip(*word), MIN(element->outputs - 1, FUNCTIONS_MAX), &port, NULL) || !port)
                return fail(error, "'%.40s' is not the port of a function, from 1 to %u", *word, element->outputs - 1);
            route.steps[route.length] |= 1U << port;
        }
    }
    self->routes = self->routes ?: g_array_new(false, false, sizeof route);
    g_array_append_val(self->routes, route);
    return self->routes->len <= UINT8_MAX + 1 || fail(error, "there can be at most 256 chains");
}

static bool configure(struct element *element, GError **error)
{
    struct parabox *self = element->state;
    if (!self->routes || element->outputs > FUNCTIONS_MAX + 1)
        return fail(error, "it needs a chain, such as 1+2, of at most %d functions", FUNCTIONS_MAX);
    self->capacity = 1U << g_bit_storage(self->capacity - 1);
    self->entries = g_new0(struct entry, self->capacity);
    self->timer = timer_new(element, on_timer);
    return true;
}

static uint64_t held(const struct element *element)
{
    const struct parabox *self = element->state;
    uint64_t count = 0;
    for (uint64_t number = self->oldest; number < self->next; number++)
        count += !!entry_at(self, number)->original + !!entry_at(self, number)->merged;
    return count;
}

static void finish(struct element *element)
{
    expire(element, UINT64_MAX, LEFT_AT_EXIT);
}

static void cleanup(struct element *element)
{
    struct parabox *self = element->state;
    g_clear_pointer(&self->routes, g_array_unref);
    g_free(self->entries);
}

ELEMENT(parabox, "ParaBox",
    .help = "Steers Ethernet frames through functions that need no change, such as those of another host or namespace, "
            "some of them side by side. Traffic comes and goes by port 0. Function N is fed from output N, and returns "
            "to input N. It drops a packet by not returning it.",
    .ports = "2-/=", .processing = "h/h", .sharing = SERIAL,
    .item_help = "CHAIN: the functions' ports in order, with + between those that run side by side, as in `1 2+3 4`. "
                 "With several chains, a packet's paint annotation chooses.",
    .item = add_route,
    ARGS(ARG(parabox, timeout, "TIMEOUT", arg_duration, KEYWORD, "1s", "How long to wait for a function."),
         ARG(parabox, capacity, "CAPACITY", arg_unsigned, KEYWORD, "2048",
             "Most packets under way, rounded up to a power of two. The oldest gives way.", .min = 2, .max = 1 << 15),
         ARG(parabox, hashes, "UNSAFE_HASH", arg_bool, KEYWORD, "false",
             "Know packets by a hash of their content, as the paper does. It confuses packets that are alike.")),
    HANDLERS(FIELD("count", parabox, count, arg_unsigned, READABLE, "Packets that have passed their chain."),
             FIELD("lost", parabox, lost, arg_unsigned, READABLE, "Packets that some function did not return in time.")),
    REASONS("timed out", "table full", "conflicting writes", "unknown packet", "no such chain", "merged", "TTL expired"),
    .configure = configure, .push = push, .held = held, .finish = finish, .cleanup = cleanup);
