/* Between the protocol and the engine: frames, mbufs and the task. */
#include "actor/member.h"

#include <sys/random.h>

enum { ETHERNET_HEADER = 14, LONG_PACKET = 1600, STINT = 256 };
#define QUIET (20 * MICROSECOND)

static void push_frames(struct member *self)
{
    unsigned count = self->frame_count;
    self->frame_count = 0;
    if (!count)
        return;
    /* The link may lead straight to another member, whose work is not ours. */
    uint64_t start = cycles_now();
    element_push(self->element, 0, self->frames, count);
    self->link_cycles += cycles_now() - start;
}

static void send_frame(void *data, unsigned to, const struct actor_frame *frame, struct byte_reader bytes)
{
    struct member *self = data;
    struct rte_mbuf *mbuf = packet_new(NULL, SEAL_OVERHEAD + (bytes.end - bytes.next));
    if (!mbuf)
        return; /* as if it were lost */
    seal_frame(&self->seal, to, frame, bytes, packet_open(mbuf).data);
    self->frames[self->frame_count++] = mbuf;
    if (self->frame_count == G_N_ELEMENTS(self->frames))
        push_frames(self);
}

/* The thread's other tasks take a burst of packets in each round. After work on many flows they get a round for each
 * burst of those, or else a migration would keep the ports waiting until their rings overflowed. */
static bool run(struct task *task)
{
    struct member *self = task->element->state;
    if (self->rounds_off) {
        self->rounds_off--;
        return true;
    }
    uint64_t now = time_recent();
    if (now < self->quiet_until) {
        worker_wake_at(now + MIN(self->heartbeat, MILLISECOND));
        return false;
    }
    uint64_t start = cycles_now();
    self->link_cycles = 0;
    if (!actor_turn(self->node, now)) {
        self->quiet_until = now + QUIET;
        worker_wake_at(now + MIN(self->heartbeat, MILLISECOND));
        return false;
    }
    push_frames(self);
    self->rounds_off = self->node->chores / BATCH_USUAL;
    self->busy_cycles += cycles_now() - start - self->link_cycles;
    return true;
}

bool member_configure(struct element *element, struct actor_node *node, unsigned first_slot,
                      struct actor_settings *settings, struct actor_host *host, GError **error)
{
    struct member *self = element->state;
    if (!self->heartbeat || !self->timeout)
        return fail(error, "HEARTBEAT and TIMEOUT must be above zero");
    self->element = element;
    self->node = node;
    *settings = (struct actor_settings){
        .name.slot = self->seal.own = first_slot + self->id,
        .frame_bytes = self->mtu + ETHERNET_HEADER - SEAL_OVERHEAD,
        .buffer = self->buffer,
        .heartbeat = self->heartbeat,
        .timeout = self->timeout,
        .stint = STINT,
    };
    /* Not from --seed, since the key for its frames depends on it. */
    if (getrandom(&settings->name.incarnation, sizeof(uint64_t), 0) != sizeof(uint64_t))
        return fail(error, "the kernel gave no random bytes");
    settings->name.incarnation |= 1;
    *host = (struct actor_host){.data = self, .send = send_frame};
    task_new(element, run, (int)self->thread);
    return seal_read_secret(&self->seal, self->key_file, error);
}

bool member_start(struct element *element, GError **error)
{
    struct member *self = element->state;
    if (element->threads & (element->threads - 1))
        return fail(error, "packets come to it from a thread other than its THREAD");
    return seal_admit(&self->seal, self->node->settings.name, error);
}

void member_consume(struct rte_mbuf **mbufs, unsigned count)
{
    this_worker->ledger.sent += count;
    packets_free(mbufs, count);
}

void member_receive(struct element *element, struct rte_mbuf **mbufs, unsigned count)
{
    struct member *self = element->state;
    unsigned taken = 0;
    uint64_t start = cycles_now();
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        struct actor_frame frame;
        struct byte_reader bytes;
        enum seal_verdict verdict = seal_open(&self->seal, p.data, p.length, &frame, &bytes);
        if (verdict == SEAL_OPENED && !actor_receive(self->node, &frame, bytes, time_recent()))
            verdict = SEAL_STRANGER;
        if (verdict == SEAL_OPENED)
            mbufs[taken++] = mbufs[i];
        else
            element_drop(element, verdict - SEAL_NOT_OURS, &mbufs[i], 1);
    }
    member_consume(mbufs, taken);
    self->busy_cycles += cycles_now() - start;
}

/* A mark that lies outside the packet does not travel. */
INLINE uint16_t place_within(const struct rte_mbuf *mbuf, uint16_t place)
{
    unsigned inside = place - mbuf->data_off;
    return inside - 1 <= mbuf->data_len ? inside : 0;
}

void member_describe(struct rte_mbuf **mbufs, unsigned count, unsigned port, struct actor_packet *packets)
{
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *mbuf = mbufs[i];
        const struct annotations *marks = annotations_of(mbuf);
        packets[i] = (struct actor_packet){
            .data = (const uint8_t *)mbuf->buf_addr + mbuf->data_off,
            .header = {mbuf->data_len, place_within(mbuf, marks->network), place_within(mbuf, marks->transport), port,
                       place_within(mbuf, marks->mac) == 1},
            .flow = marks->flow,
        };
    }
}

INLINE void fill(struct rte_mbuf *mbuf, const struct actor_packet *packet)
{
    enum { IP_HEADER = 20, IP_DESTINATION = 16 };
    struct actor_packet_header header = packet->header;
    struct annotations *marks = annotations_of(mbuf);
    actor_copy_bytes((uint8_t *)mbuf->buf_addr + PACKET_HEADROOM, packet->data, header.length);
    mbuf->pkt_len = mbuf->data_len = header.length;
    marks->mac = header.marks_mac ? PACKET_HEADROOM + 1 : 0;
    marks->network = header.network ? PACKET_HEADROOM + header.network : 0;
    marks->transport = header.transport ? PACKET_HEADROOM + header.transport : 0;
    ptrdiff_t available;
    const uint8_t *ip = actor_packet_ip(packet, &available);
    if (available >= IP_HEADER && ip[0] >> 4 == 4)
        memcpy(&marks->dst_ip, ip + IP_DESTINATION, sizeof marks->dst_ip);
}

void member_deliver(struct member *self, const struct actor_packet *packets, unsigned count,
                    void (*prepare)(struct member *self, struct rte_mbuf **mbufs, unsigned count))
{
    enum { MOST = 2 * BATCH_USUAL }; /* more would push their mbufs out of the first-level cache */
    for (unsigned run_length; count; packets += run_length, count -= run_length) {
        unsigned port = packets->header.port, longest = packets->header.length;
        for (run_length = 1; run_length < MIN(count, MOST) && longest <= LONG_PACKET; run_length++) {
            if (packets[run_length].header.port != port || packets[run_length].header.length > LONG_PACKET)
                break;
            longest = MAX(longest, packets[run_length].header.length);
        }
        struct rte_mbuf *mbufs[MOST];
        if (!packets_new(mbufs, run_length, longest)) {
            self->unbuffered += run_length;
            continue;
        }
        for (unsigned i = 0; i < run_length; i++)
            fill(mbufs[i], &packets[i]);
        if (prepare)
            prepare(self, mbufs, run_length);
        element_push(self->element, port + 1, mbufs, run_length);
    }
}
