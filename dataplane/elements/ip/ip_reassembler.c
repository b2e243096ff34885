#include "elements/secret_hash.h"
#include "engine/element.h"
#include "net/checksum.h"

enum { MERGED, BAD_FRAGMENT, EXPIRED, EVICTED, OVERLAP, DUPLICATE };
#define PATIENCE (30 * SECOND)
/* A fragment takes a whole buffer however short it is, so it counts for at least this much. */
enum { LEAST_CHARGE = 256 };

struct datagram {
    uint64_t addresses, id_and_protocol; /* the key */
    GPtrArray *fragments;                /* by offset, without overlaps */
    uint32_t received, total, charge;
    uint64_t touched;
    GList age;
};

struct reassembler {
    uint32_t most, charge;
    uint64_t held;
    GHashTable *datagrams;
    GQueue ages;
    struct timer *timer;
};

struct extent {
    uint32_t start, end;
};

static struct extent extent_of(struct rte_mbuf *mbuf)
{
    const struct ip_header *ip = (const void *)packet_open(mbuf).network;
    g_assert(ip);
    uint32_t start = (be16(ip->fragment) & IP_OFFSET_MASK) * 8;
    return (struct extent){start, start + be16(ip->length) - ip_header_length(ip)};
}

static unsigned hash_key(const void *pointer)
{
    const struct datagram *datagram = pointer;
    return secret_hash(datagram->addresses, datagram->id_and_protocol);
}

static gboolean same_key(const void *a, const void *b)
{
    return !memcmp(a, b, offsetof(struct datagram, fragments));
}

static void discard(struct element *element, struct datagram *datagram, unsigned reason)
{
    struct reassembler *self = element->state;
    g_hash_table_remove(self->datagrams, datagram);
    g_queue_unlink(&self->ages, &datagram->age);
    self->charge -= datagram->charge;
    self->held -= datagram->fragments->len;
    element_drop(element, reason, (struct rte_mbuf **)datagram->fragments->pdata, datagram->fragments->len);
    g_ptr_array_unref(datagram->fragments);
    g_free(datagram);
}

/* The first fragment grows into the whole datagram, so that keeps its link header and annotations. */
static void complete(struct element *element, struct datagram *datagram)
{
    struct reassembler *self = element->state;
    struct rte_mbuf **first = (struct rte_mbuf **)datagram->fragments->pdata;
    struct packet p = packet_open(*first);
    g_assert(p.network);
    uint32_t header = ip_header_length((const void *)p.network), have = extent_of(*first).end;
    p.length = p.network + header + have - p.data;
    packet_close(&p);
    if (header + datagram->total > UINT16_MAX || !packet_make_room(first, 0, datagram->total - have)) {
        discard(element, datagram, NO_BUFFER);
        return;
    }
    p = packet_open(g_ptr_array_steal_index(datagram->fragments, 0));
    self->held--;
    for (unsigned i = 0; i < datagram->fragments->len; i++) {
        struct packet piece = packet_open(datagram->fragments->pdata[i]);
        uint32_t length = extent_of(piece.mbuf).end - extent_of(piece.mbuf).start;
        g_assert(piece.network);
        memcpy(p.data + p.length, piece.network + ip_header_length((const void *)piece.network), length);
        p.length += length;
    }
    struct ip_header *ip = (void *)p.network;
    g_assert(ip);
    ip->length = be16(header + datagram->total);
    ip->fragment &= ~be16(IP_MORE_FRAGMENTS | IP_OFFSET_MASK);
    ip_set_checksum(ip);
    discard(element, datagram, MERGED);
    element_push(element, 0, &(struct rte_mbuf *){packet_close(&p)}, 1);
}

static struct datagram *find_datagram(struct reassembler *self, const struct ip_header *ip)
{
    struct datagram wanted = {ip->src | (uint64_t)ip->dst << 32, ip->id | ip->protocol << 16};
    struct datagram *datagram = g_hash_table_lookup(self->datagrams, &wanted);
    if (datagram) {
        g_queue_unlink(&self->ages, &datagram->age);
    } else {
        datagram = g_memdup2(&wanted, sizeof wanted);
        datagram->fragments = g_ptr_array_new();
        datagram->age.data = datagram;
        g_hash_table_add(self->datagrams, datagram);
    }
    g_queue_push_tail_link(&self->ages, &datagram->age);
    datagram->touched = time_recent();
    if (!self->timer->pending)
        timer_set(self->timer, time_recent() + PATIENCE);
    return datagram;
}

static void add_fragment(struct element *element, struct rte_mbuf *mbuf, const struct ip_header *ip)
{
    struct reassembler *self = element->state;
    struct datagram *datagram = find_datagram(self, ip);
    GPtrArray *fragments = datagram->fragments;
    struct extent extent = extent_of(mbuf), before = {0};
    unsigned at = fragments->len;
    while (at && (before = extent_of(fragments->pdata[at - 1])).start >= extent.end)
        at--;
    if (at && before.start == extent.start && before.end == extent.end) {
        element_drop(element, DUPLICATE, &mbuf, 1);
        return;
    }
    bool last = !(ip->fragment & be16(IP_MORE_FRAGMENTS));
    /* Receivers differ on which of two overlapping fragments wins, so neither does (RFC 5722's rule). */
    if ((at && before.end > extent.start) || (last && at < fragments->len) ||
        (datagram->total && extent.end > datagram->total)) {
        element_drop(element, OVERLAP, &mbuf, 1);
        discard(element, datagram, OVERLAP);
        return;
    }
    g_ptr_array_insert(fragments, at, mbuf);
    uint32_t charge = MAX(mbuf->data_len, LEAST_CHARGE);
    self->held++;
    self->charge += charge;
    datagram->charge += charge;
    datagram->received += extent.end - extent.start;
    datagram->total = last ? extent.end : datagram->total;
    if (datagram->received == datagram->total)
        complete(element, datagram);
    while (self->charge > self->most)
        discard(element, g_queue_peek_head(&self->ages), EVICTED);
}

static bool is_sound(const struct packet *p, const struct ip_header *ip)
{
    struct extent extent = extent_of(p->mbuf);
    return ip_header_length(ip) >= sizeof *ip && be16(ip->length) > ip_header_length(ip) && p->network >= p->data &&
           packet_left(p, p->network) >= be16(ip->length) && extent.end + sizeof *ip <= UINT16_MAX &&
           (extent.end % 8 == 0 || !(ip->fragment & be16(IP_MORE_FRAGMENTS)));
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    unsigned sent = 0;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        const struct ip_header *ip = packet_network(&p, sizeof *ip);
        if (ip && !ip_is_fragment(ip))
            continue;
        element_push(element, 0, mbufs + sent, i - sent);
        sent = i + 1;
        if (ip && is_sound(&p, ip))
            add_fragment(element, mbufs[i], ip);
        else
            element_drop(element, BAD_FRAGMENT, &mbufs[i], 1);
    }
    element_push(element, 0, mbufs + sent, count - sent);
}

static void expire(struct timer *timer)
{
    struct reassembler *self = timer->element->state;
    for (struct datagram *oldest; (oldest = g_queue_peek_head(&self->ages));) {
        if (oldest->touched + PATIENCE > time_recent()) {
            timer_set(timer, oldest->touched + PATIENCE);
            return;
        }
        struct rte_mbuf *first = oldest->fragments->pdata[0];
        bool report = timer->element->outputs > 1 && !extent_of(first).start;
        if (report) {
            g_ptr_array_steal_index(oldest->fragments, 0);
            self->held--;
        }
        discard(timer->element, oldest, EXPIRED);
        element_push(timer->element, 1, &first, report);
    }
}

static bool configure(struct element *element, GError **error)
{
    struct reassembler *self = element->state;
    self->datagrams = g_hash_table_new(hash_key, same_key);
    self->timer = timer_new(element, expire);
    return true;
}

static void inherit(struct element *element, struct element *old)
{
    struct reassembler *self = element->state, *previous = old->state, fresh = *self;
    *self = (struct reassembler){fresh.most,          previous->charge, previous->held,
                                 previous->datagrams, previous->ages,   fresh.timer};
    *previous = (struct reassembler){.datagrams = fresh.datagrams};
    timer_set(self->timer, time_now());
}

static void finish(struct element *element)
{
    struct reassembler *self = element->state;
    while (self->ages.head)
        discard(element, g_queue_peek_head(&self->ages), LEFT_AT_EXIT);
}

static void cleanup(struct element *element)
{
    g_clear_pointer(&((struct reassembler *)element->state)->datagrams, g_hash_table_unref);
}

static uint64_t held(const struct element *element)
{
    return ((const struct reassembler *)element->state)->held;
}

ELEMENT(reassembler, "IPReassembler",
        .help = "Puts fragments together. Overlapping ones void their datagram. After 30 seconds without news a datagram is "
                "given up, and its first fragment goes to output 1, if there is one.",
        .ports = "1/1-2", .processing = "a/ah",
        ARGS(ARG(reassembler, most, "HIMEM", arg_unsigned, KEYWORD, "262144", "Bytes to hold, past which the oldest go.", .max = INT32_MAX)),
        REASONS("merged", "bad fragment", "timed out", "out of memory", "overlap", "duplicate"), .configure = configure,
        .inherit = inherit, .finish = finish, .cleanup = cleanup, .push = push, .held = held);
