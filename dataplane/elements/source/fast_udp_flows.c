#include "elements/queue/bucket.h"
#include "elements/queue/pump.h"
#include "elements/transport/segment.h"
#include "engine/router.h"

enum { FLOWS_MAX = 1 << 26, FLOW_TTL = 250 };

struct WIRE udp_frame {
    struct eth_header eth;
    struct ip_header ip;
    struct udp_header udp;
};

struct udp_flow {
    uint32_t ports, left;
};

struct udp_flows {
    struct bucket bucket;
    int64_t limit;
    uint64_t count;
    uint32_t length, flow_count, flow_size, addresses[2];
    struct udp_frame frame;
    bool checksum, active, sequential, stop, ended;
    struct udp_flow *flows;
};

static void fill(struct udp_flows *self, struct rte_mbuf *mbuf)
{
    struct udp_flow *flow =
        &self->flows[self->sequential ? self->count % self->flow_count : random_below(self->flow_count)];
    if (!flow->left)
        *flow = (struct udp_flow){random_next(), self->flow_size};
    flow->left--;
    self->count++;
    struct packet p = packet_open(mbuf);
    memset(mempcpy(p.data, &self->frame, sizeof self->frame), 0, p.length - sizeof self->frame);
    p.mac = p.data;
    p.dst_ip = self->frame.ip.dst;
    packet_mark_network(&p, p.data + sizeof self->frame.eth, sizeof self->frame.ip);
    const struct ip_header *ip = &self->frame.ip;
    uint16_t length = be16(self->frame.udp.length);
    udp_write_header(p.transport, be16(flow->ports), be16(flow->ports >> 16), length,
                     self->checksum ? ip_pseudo_sum(ip->src, ip->dst, PROTO_UDP, length) : 0);
    packet_close(&p);
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct udp_flows *self = element->state;
    unsigned count = MIN(most, (uint64_t)self->limit - self->count);
    if (!count && self->stop && !self->ended)
        router_stop(element->router);
    self->ended = !count;
    count = !self->active ? 0 : self->bucket.rate ? bucket_await(&self->bucket, count) : count;
    if (!count || !packets_new(mbufs, count, self->length))
        return 0;
    bucket_spend(&self->bucket, self->bucket.rate ? count : 0);
    for (unsigned i = 0; i < count; i++)
        fill(self, mbufs[i]);
    return count;
}

static bool run(struct task *task)
{
    return element_pump(task->element, pull);
}

static bool configure(struct element *element, GError **error)
{
    struct udp_flows *self = element->state;
    struct udp_frame *frame = &self->frame;
    frame->eth.type = be16(ETHER_IP);
    frame->ip = (struct ip_header){IP_PLAIN,
                                   .length = be16(self->length - sizeof frame->eth),
                                   .ttl = FLOW_TTL,
                                   .protocol = PROTO_UDP,
                                   .src = self->addresses[0],
                                   .dst = self->addresses[1]};
    ip_set_checksum(&frame->ip);
    frame->udp.length = be16(self->length - offsetof(struct udp_frame, udp));
    self->flows = g_new0(struct udp_flow, self->flow_count);
    self->bucket.burst_duration = 10 * MILLISECOND;
    if (!element->output[0].pull)
        task_new(element, run, ANY_THREAD);
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct udp_flows *self = element->state;
    self->count = 0;
    bucket_start(&self->bucket, false);
    return true;
}

static void cleanup(struct element *element)
{
    g_free(((struct udp_flows *)element->state)->flows);
}

static bool write_reset(struct call *call)
{
    return start(call->element, call->error);
}

ELEMENT(udp_flows, "FastUDPFlows", .help = "Sends UDP frames of several flows, which differ in their random ports.", .ports = "0/1",
        ARGS(ARG(udp_flows, bucket.rate, "RATE", arg_unsigned, REQUIRED | READABLE, NULL, "Packets a second; 0 for no limit.", .max = INT64_MAX),
             ARG(udp_flows, limit, "LIMIT", arg_signed, REQUIRED | READABLE, NULL, "Packets to send; -1 for no end.", .min = -1),
             ARG(udp_flows, length, "LENGTH", arg_unsigned, REQUIRED, NULL, "Bytes in a frame.", .min = 60, .max = PACKET_MAX),
             ARG(udp_flows, frame.eth.src, "SRCETH", arg_ether, REQUIRED, NULL, "The source."),
             ARG(udp_flows, addresses[0], "SRCIP", arg_ip, REQUIRED, NULL, "Its IP address."),
             ARG(udp_flows, frame.eth.dst, "DSTETH", arg_ether, REQUIRED, NULL, "The destination."),
             ARG(udp_flows, addresses[1], "DSTIP", arg_ip, REQUIRED, NULL, "Its IP address."),
             ARG(udp_flows, flow_count, "FLOWS", arg_unsigned, REQUIRED, NULL, "Flows at a time.", .min = 1, .max = FLOWS_MAX),
             ARG(udp_flows, flow_size, "FLOWSIZE", arg_unsigned, REQUIRED, NULL, "Packets after which a flow is replaced."),
             ARG(udp_flows, checksum, "CHECKSUM", arg_bool, POSITIONAL, "true", "Sets the UDP checksum."),
             ARG(udp_flows, active, "ACTIVE", arg_bool, POSITIONAL | WRITABLE, "true", "If false, it sends nothing."),
             ARG(udp_flows, sequential, "SEQUENTIAL", arg_bool, KEYWORD, "false", "Takes the flows in turn, not at random."),
             ARG(udp_flows, stop, "STOP", arg_bool, KEYWORD, "false", "Asks to stop after LIMIT packets.")),
        HANDLERS(FIELD("count", udp_flows, count, arg_unsigned, READABLE, "Packets sent."),
                 WRITE("reset", write_reset, "Sets the count to zero.")),
        .configure = configure, .start = start, .cleanup = cleanup, .pull = pull);
