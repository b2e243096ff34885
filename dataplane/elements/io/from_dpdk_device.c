#include "engine/kernel.h"
#include "io/port.h"

struct from_dpdk_device {
    bool prefetch, timestamp;
    bool active, promiscuous, clear;
    char *port_name;
    unsigned burst, queues, threads, thread_offset, descriptors, mtu, verbose;
    int queue;
    struct port_request *port;
};

struct from_dpdk_device_local {
    uint64_t count;
};

KERNEL from_dpdk_device_kernel(const struct from_dpdk_device *self, const struct step *step, struct packet *p)
{
    packet_clear(p);
    if (self->timestamp)
        packet_notes(p)->timestamp = time_recent();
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
    unsigned count = self->active ? port_receive(self->port->id, (uintptr_t)task->data, mbufs, self->burst) : 0;
    if (!count)
        return false;
    for (unsigned i = 0; self->prefetch && i < count; i++)
        __builtin_prefetch((char *)mbufs[i]->buf_addr + mbufs[i]->data_off);
    ((struct from_dpdk_device_local *)element_local(element))->count += count;
    element->entry(element, 0, mbufs, count);
    return true;
}

static bool from_dpdk_device_configure(struct element *element, GError **error)
{
    struct from_dpdk_device *self = element->state;
    struct port_request *port = self->port = port_request(element->router, self->port_name, error);
    if (!port)
        return false;
    self->prefetch = options.prefetch && !port->virtual;
    port->promiscuous |= self->promiscuous;
    port->rx_descriptors = MAX(port->rx_descriptors, self->descriptors);
    port->mtu = MAX(port->mtu, self->mtu);

    unsigned threads = MIN(self->threads ?: options.threads, options.threads), first = MAX(self->queue, 0);
    unsigned queues = self->queues ?: self->queue >= 0 ? 1 : MAX(MIN(threads, port->rx_queues_max), 1);
    if (first + queues > port->rx_queues_max)
        return fail(error, "port %s has only %u receive queues", self->port_name, port->rx_queues_max);
    unsigned offset = arg_given(element, "THREADOFFSET") ? self->thread_offset : element->router->tasks->len;
    for (unsigned queue = first; queue < first + queues; queue++) {
        if (port->rx_queues_taken >> queue & 1)
            return fail(error, "another element reads queue %u of port %s", queue, self->port_name);
        port->rx_queues_taken |= UINT64_C(1) << queue;
        struct task *task = task_new(element, from_dpdk_device_poll, offset + (queue - first) % threads);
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

KERNEL_ELEMENT(from_dpdk_device, "FromDPDKDevice",
    .help = "Receives packets from a DPDK port. By default each thread gets a queue of its own.",
    .ports = "0/1", .processing = "h/h", .polls = true,
    ARGS(ARG(from_dpdk_device, port_name, "PORT", arg_string, REQUIRED, NULL, "The port's number or its device's name."),
         ARG(from_dpdk_device, queue, "QUEUE", arg_signed, POSITIONAL, "-1", "The first queue to read; -1 for automatic.",
             .min = -1, .max = THREADS_MAX - 1),
         ARG(from_dpdk_device, queues, "N_QUEUES", arg_unsigned, KEYWORD, NULL, "How many queues to read.",
             .max = THREADS_MAX),
         ARG(from_dpdk_device, threads, "MAXTHREADS", arg_unsigned, KEYWORD, NULL, "The most threads to use."),
         ARG(from_dpdk_device, thread_offset, "THREADOFFSET", arg_unsigned, KEYWORD, NULL, "The first of those threads.",
             .max = THREADS_MAX - 1),
         ARG(from_dpdk_device, burst, "BURST", arg_unsigned, WRITABLE, "32", "The most packets to take at once.",
             .min = 1, .max = BATCH_MAX),
         ARG(from_dpdk_device, descriptors, "NDESC", arg_unsigned, KEYWORD, NULL, "The ring's size; 1024 by default.",
             .max = 32768),
         ARG(from_dpdk_device, mtu, "MTU", arg_unsigned, KEYWORD, NULL, "The port's MTU.", .min = 68, .max = 16000),
         ARG(from_dpdk_device, promiscuous, "PROMISC", arg_bool, KEYWORD, "true", "Receive frames for any address."),
         ARG(from_dpdk_device, timestamp, "TIMESTAMP", arg_bool, KEYWORD, "false", "Stamp packets with the time."),
         ARG(from_dpdk_device, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, the port is not read."),
         ARG(from_dpdk_device, clear, "CLEAR", arg_bool, KEYWORD, NULL,
             "False allows stale annotations. Clearing them is free here, so they never are."),
         ARG(from_dpdk_device, verbose, "VERBOSE", arg_unsigned, KEYWORD, NULL, "Above 1, print each queue's thread.")),
    HANDLERS(COUNTER("count", from_dpdk_device_local, count, "Packets received."), RESET("reset_counts"),
             READ("mac", from_dpdk_device_read_mac, "The port's Ethernet address."),
             READ("hw_count", from_dpdk_device_read_counter, "Packets, by the device's count.", .which = RX_PACKETS),
             READ("hw_bytes", from_dpdk_device_read_counter, "Bytes, by the device's count.", .which = RX_BYTES),
             READ("hw_dropped", from_dpdk_device_read_counter, "Packets lost to a full ring.", .which = RX_MISSED),
             READ("hw_errors", from_dpdk_device_read_counter, "Faulty frames.", .which = RX_ERRORS),
             READ("nombufs", from_dpdk_device_read_counter, "Failures to get a buffer.", .which = RX_NO_MBUF)),
    LOCAL(from_dpdk_device_local), FIXED_UNTIL(from_dpdk_device, active),
    .configure = from_dpdk_device_configure, .slow = from_dpdk_device_join);
