/* A plug-in for bench/ids.py. It keeps the packets from input 0, and times two things on them in turn: the IDS between
 * its output and input 1, and Hyperscan alone on their payloads, with that IDS's own databases.
 *
 * A frame's first four bytes say how far its TCP sequence number moves in each round. One with 0 is sent only once. */
#include "engine/element.h"
#include "ids/detector.h"

enum { MOST = 1 << 14, PACKETS_IN_A_TRIAL = 1 << 15, TRIALS = 15, STEP_ONCE = 0 };

struct ids_rate {
    struct element *ids;
    bool heads;
    unsigned count;
    struct rte_mbuf *mbufs[MOST];
    struct span payloads[MOST];
    struct tcp_header *headers[MOST];
    uint32_t steps[MOST];
};

static void take(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct ids_rate *self = element->state;
    for (unsigned i = 0; port == 0 && i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        g_assert(p.network);
        struct flow_key key;
        struct datagram datagram;
        datagram_open(&datagram, p.network, &key, flow_key_parse(p.network, packet_left(&p, p.network), &key), false);
        if (load32(p.data) == STEP_ONCE || self->count == MOST) {
            element_push(element, 0, &mbufs[i], 1);
            element_drop(element, 0, &mbufs[i], 1);
            continue;
        }
        self->payloads[self->count] = (struct span){datagram.payload, datagram.length};
        self->headers[self->count] = (struct tcp_header *)datagram.tcp;
        self->steps[self->count] = load32(p.data);
        self->mbufs[self->count++] = mbufs[i];
    }
}

static void run_ids(struct element *element)
{
    struct ids_rate *self = element->state;
    for (unsigned first = 0; first < self->count; first += BATCH_USUAL) {
        unsigned count = MIN(BATCH_USUAL, self->count - first);
        element_push(element, 0, self->mbufs + first, count);
        for (unsigned i = first; i < first + count && self->headers[i]; i++)
            self->headers[i]->sequence = be32(be32(self->headers[i]->sequence) + self->steps[i]);
    }
}

static int ignore(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *context)
{
    return 0;
}

static void run_library(struct element *element)
{
    const struct ids_rate *self = element->state;
    const struct prefilter *prefilter = ((const struct detector *)self->ids->state)->prefilter;
    const hs_database_t *raw = prefilter->databases[self->headers[0] ? SCAN_TCP : SCAN_DATAGRAM];
    for (const struct span *payload = self->payloads; payload < self->payloads + self->count; payload++) {
        const char *bytes = (const char *)payload->bytes;
        hs_scan(raw, bytes, payload->length, 0, prefilter->scratch, ignore, NULL);
        if (self->heads)
            hs_scan(prefilter->databases[SCAN_HEAD], bytes, payload->length, 0, prefilter->scratch, ignore, NULL);
    }
}

static double nanoseconds_per_packet(struct element *element, void (*run)(struct element *))
{
    const struct ids_rate *self = element->state;
    uint64_t start = cycles_now(), packets = 0;
    for (; packets < PACKETS_IN_A_TRIAL; packets += self->count)
        run(element);
    return (double)(cycles_now() - start) * 1e9 / (double)cycles_per_second() / (double)packets;
}

static bool read_trials(struct call *call)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        double ids = nanoseconds_per_packet(call->element, run_ids);
        reply(call, "%f %f\n", ids, nanoseconds_per_packet(call->element, run_library));
    }
    return true;
}

static void let_go(struct element *element)
{
    struct ids_rate *self = element->state;
    for (; self->count; self->count--)
        element_drop(element, 0, &self->mbufs[self->count - 1], 1);
}

static uint64_t held(const struct element *element)
{
    return ((const struct ids_rate *)element->state)->count;
}

ELEMENT(ids_rate, "IDSRate", .help = "Times an IDS beside its library.", .ports = "2/1", .processing = "h/h",
        ARGS(ARG(ids_rate, ids, "IDS", arg_element, REQUIRED, NULL, "The IDS."),
             ARG(ids_rate, heads, "HEADS", arg_bool, KEYWORD, "false", "Whether the payloads are HTTP heads.")),
        HANDLERS(READ("trials", read_trials, "Nanoseconds a packet, for the IDS and the library.")), REASONS("used"),
        .push = take, .finish = let_go, .held = held, .sharing = PARALLEL);
