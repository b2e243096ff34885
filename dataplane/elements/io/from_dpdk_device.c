#include "engine/kernel.h"
#include "io/port.h"

struct from_dpdk_device {
    bool prefetch, timestamp, rss_aggregate, paint_queue;
    bool active, promiscuous, clear, copy, numa;
    char *port_name;
    unsigned burst, queues_max, descriptors, mtu, verbose;
    int queue;
    struct reader reader;
    struct port_request *port;
};

/* A NIC's vector code receives in multiples of up to this many, and so would give nothing to a smaller burst. */
enum { FROM_DPDK_DEVICE_VECTOR = 8 };

struct from_dpdk_device_local {
    uint64_t count;
};

KERNEL from_dpdk_device_kernel(const struct from_dpdk_device *self, const struct step *step, struct packet *p)
{
    packet_clear(p);
    if (self->timestamp)
        packet_notes(p)->timestamp = time_recent();
    if (self->rss_aggregate && p->mbuf->ol_flags & RTE_MBUF_F_RX_RSS_HASH)
        packet_set_anno(p, ANNO_AGGREGATE, 4, p->mbuf->hash.rss);
    if (self->paint_queue)
        packet_set_anno_byte(p, ANNO_PAINT, step->port);
    return unlikely(p->mbuf->pkt_len != p->length) ? SLOW : 0;
}

/* A frame that came in several segments. */
static void from_dpdk_device_join(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    if (packet_make_room(&mbuf, 0, 0))
        element_push(element, 0, &mbuf, 1);
    else
        element_drop(element, NO_BUFFER, &mbuf, 1);
}

static bool from_dpdk_device_poll(struct task *task)
{
    struct element *element = task->element;
    const struct from_dpdk_device *self = element->state;
    struct rte_mbuf *mbufs[BATCH_MAX];
    unsigned most =
        self->port->virtual ? self->burst : (self->burst + FROM_DPDK_DEVICE_VECTOR - 1) & -FROM_DPDK_DEVICE_VECTOR;
    unsigned count = self->active ? port_receive(self->port->id, (uintptr_t)task->data, mbufs, most) : 0;
    if (!count)
        return false;
    for (unsigned i = 0; unlikely(self->copy) && i < count; i++)
        packet_move(&mbufs[i], 0, 0);
    for (unsigned i = 0; self->prefetch && i < count; i++)
        __builtin_prefetch((char *)mbufs[i]->buf_addr + mbufs[i]->data_off);
    ((struct from_dpdk_device_local *)element_local(element))->count += count;
    for (unsigned done = 0, part; done < count; done += part) {
        part = MIN(count - done, self->burst);
        element->entry(element, (uintptr_t)task->data, mbufs + done, part);
    }
    return true;
}

static bool from_dpdk_device_configure(struct element *element, GError **error)
{
    struct from_dpdk_device *self = element->state;
    struct port_request *port = self->port = port_request(element->router, self->port_name, error);
    if (!port)
        return false;
    self->prefetch = options.prefetch && (arg_given(element, "PREFETCH") ? self->prefetch : !port->virtual);
    port->promiscuous |= self->promiscuous;
    port->rx_descriptors = MAX(port->rx_descriptors, self->descriptors);
    port->mtu = MAX(port->mtu, self->mtu);

    struct reader *reader = &self->reader;
    reader->node = self->numa ? port->node : ANY_NODE;
    reader->queues_max = MIN(self->queues_max ?: THREADS_MAX, port->rx_queues_max);
    reader->queues = reader->queues ?: self->queue >= 0;
    port_add_reader(element->router, reader);
    return true;
}

static bool from_dpdk_device_link(struct element *element, GError **error)
{
    const struct from_dpdk_device *self = element->state;
    struct port_request *port = self->port;
    ports_allocate(element->router);
    unsigned first = MAX(self->queue, 0), queues = self->reader.queues;
    if (first + queues > port->rx_queues_max)
        return fail(error, "port %s has only %u receive queues", self->port_name, port->rx_queues_max);
    for (unsigned queue = first; queue < first + queues; queue++) {
        if (port->rx_queues_taken >> queue & 1)
            return fail(error, "another element reads queue %u of port %s", queue, self->port_name);
        port->rx_queues_taken |= UINT64_C(1) << queue;
        struct task *task = task_new(element, from_dpdk_device_poll, self->reader.thread_of_queue[queue - first]);
        task->data = (void *)(uintptr_t)queue;
        if (self->verbose > 1)
            element_warn(element, "queue %u is on thread %u", queue, task->thread);
    }
    port->rx_queues = MAX(port->rx_queues, first + queues);
    return true;
}

static bool from_dpdk_device_read_counter(struct call *call)
{
    const struct from_dpdk_device *self = call->state;
    return reply(call, "%" G_GUINT64_FORMAT, port_counter(self->port->id, call->handler->which));
}

static bool from_dpdk_device_read_mac(struct call *call)
{
    struct ether_address address = port_address(((struct from_dpdk_device *)call->state)->port->id);
    return reply(call, "%s", format_ether(&address, (char[ADDRESS_TEXT]){0}));
}

static bool from_dpdk_device_read_link(struct call *call)
{
    unsigned megabits = port_megabits(((struct from_dpdk_device *)call->state)->port->id);
    return reply(call, "%u", call->handler->which ? megabits > 0 : megabits == UINT32_MAX ? 0 : megabits);
}

KERNEL_ELEMENT(from_dpdk_device, "FromDPDKDevice",
    .help = "Receives packets from a DPDK port. By default each thread on its NUMA node gets a queue of its own.",
    .ports = "0/1", .processing = "h/h", .polls = true,
    ARGS(ARG(from_dpdk_device, port_name, "PORT", arg_string, REQUIRED, NULL, "The port's number or its device's name."),
         ARG(from_dpdk_device, queue, "QUEUE", arg_signed, POSITIONAL, "-1", "The first queue to read; -1 for automatic.",
             .min = -1, .max = THREADS_MAX - 1),
         ARG(from_dpdk_device, reader.queues, "N_QUEUES", arg_unsigned, KEYWORD, NULL, "How many queues to read.",
             .max = THREADS_MAX),
         ARG(from_dpdk_device, reader.threads_max, "MAXTHREADS", arg_unsigned, KEYWORD, NULL, "The most threads to use."),
         ARG(from_dpdk_device, queues_max, "MAXQUEUES", arg_unsigned, KEYWORD, NULL, "The most queues to read."),
         ARG(from_dpdk_device, reader.first_thread, "THREADOFFSET", arg_signed, KEYWORD, "-1",
             "The first thread to use; -1 for the least loaded on the device's NUMA node.", .min = -1, .max = THREADS_MAX - 1),
         ARG(from_dpdk_device, reader.scale, "SCALE", arg_choice, KEYWORD, "parallel",
             "Whether every thread reads every device, or the devices share the threads out.",
             .choices = NAMES("parallel", "share")),
         ARG(from_dpdk_device, numa, "NUMA", arg_bool, KEYWORD, "true", "Keep to threads on the device's node."),
         ARG(from_dpdk_device, burst, "BURST", arg_unsigned, WRITABLE, "32", "The most packets to take at once.",
             .min = 1, .max = BATCH_MAX),
         ARG(from_dpdk_device, descriptors, "NDESC", arg_unsigned, KEYWORD, NULL, "The ring's size; 1024 by default.",
             .max = 32768),
         ARG(from_dpdk_device, mtu, "MTU", arg_unsigned, KEYWORD, NULL, "The port's MTU.", .min = 68, .max = 16000),
         ARG(from_dpdk_device, promiscuous, "PROMISC", arg_bool, KEYWORD, "true", "Receive frames for any address."),
         ARG(from_dpdk_device, timestamp, "TIMESTAMP", arg_bool, KEYWORD, "false", "Stamp packets with the time."),
         ARG(from_dpdk_device, rss_aggregate, "RSS_AGGREGATE", arg_bool, KEYWORD, "false",
             "Set the aggregate annotation to the device's RSS hash, where it gives one."),
         ARG(from_dpdk_device, paint_queue, "PAINT_QUEUE", arg_bool, KEYWORD, "false", "Paint packets with their queue."),
         ARG(from_dpdk_device, prefetch, "PREFETCH", arg_bool, KEYWORD, NULL,
             "Prefetch each frame's first bytes. By default only from a NIC, since other drivers leave them in the cache."),
         ARG(from_dpdk_device, copy, "COPY", arg_bool, KEYWORD, "false", "Copy each frame, to show what zero copy saves."),
         ARG(from_dpdk_device, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, the port is not read."),
         ARG(from_dpdk_device, clear, "CLEAR", arg_bool, KEYWORD, NULL,
             "False allows stale annotations. Clearing them is free here, so they never are."),
         ARG(from_dpdk_device, verbose, "VERBOSE", arg_unsigned, KEYWORD, NULL, "Above 1, print each queue's thread.")),
    HANDLERS(COUNTER("count", from_dpdk_device_local, count, "Packets received."), RESET("reset_counts"),
             READ("mac", from_dpdk_device_read_mac, "The port's Ethernet address."),
             READ("carrier", from_dpdk_device_read_link, "1 if the link is up, and 0 if not.", .which = true),
             READ("speed", from_dpdk_device_read_link, "The link's megabits a second, or 0."),
             READ("hw_count", from_dpdk_device_read_counter, "Packets, by the device's count.", .which = RX_PACKETS),
             READ("hw_bytes", from_dpdk_device_read_counter, "Bytes, by the device's count.", .which = RX_BYTES),
             READ("hw_dropped", from_dpdk_device_read_counter, "Packets lost to a full ring.", .which = RX_MISSED),
             READ("hw_errors", from_dpdk_device_read_counter, "Faulty frames.", .which = RX_ERRORS),
             READ("nombufs", from_dpdk_device_read_counter, "Failures to get a buffer.", .which = RX_NO_MBUF)),
    LOCAL(from_dpdk_device_local), FIXED_UNTIL(from_dpdk_device, active),
    .configure = from_dpdk_device_configure, .link = from_dpdk_device_link, .slow = from_dpdk_device_join);
