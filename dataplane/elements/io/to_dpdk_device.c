#include "io/port.h"

/* A device that takes nothing for this long is down or has no peer, and waiting would starve the handlers. */
#define PATIENCE (10 * MILLISECOND)

struct to_dpdk_device {
    char *port_name;
    bool blocking, copy;
    unsigned burst, queues_max, mtu, descriptors, verbose;
    struct port_request *port;
};

struct to_dpdk_device_local {
    struct outlet outlet;
    uint64_t count;
    bool stuck, down;
};

enum { RING_FULL, LINK_DOWN, TOO_LONG };

static COLD void send_rest(struct element *element, struct rte_mbuf **mbufs, unsigned count)
{
    const struct to_dpdk_device *self = element->state;
    struct to_dpdk_device_local *local = element_local(element);
    uint64_t patience = self->blocking && !local->stuck ? cycles_per_second() / (SECOND / PATIENCE) : 0;
    for (uint64_t since = cycles_now(); count;) {
        unsigned sent = port_send(&local->outlet, mbufs, MIN(count, self->burst));
        local->count += sent;
        mbufs += sent;
        count -= sent;
        if (count && mbufs[0]->pkt_len > local->outlet.longest) {
            element_drop(element, TOO_LONG, mbufs++, 1);
            count--;
        } else if (sent)
            since = cycles_now();
        else if (cycles_now() - since >= patience)
            break;
    }
    /* Asking for the link can take a NIC a millisecond, so only a wait in vain does it. */
    if (count && patience)
        local->down = !port_megabits(self->port->id);
    local->stuck = count;
    element_drop(element, local->down ? LINK_DOWN : RING_FULL, mbufs, count);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct to_dpdk_device *self = element->state;
    struct to_dpdk_device_local *local = element_local(element);
    for (unsigned i = 0; unlikely(self->copy) && i < count; i++)
        packet_move(&mbufs[i], 0, 0);
    while (count) {
        unsigned offered = MIN(count, self->burst), sent = port_send(&local->outlet, mbufs, offered);
        local->count += sent;
        local->stuck &= !sent;
        mbufs += sent;
        count -= sent;
        if (unlikely(sent < offered)) {
            send_rest(element, mbufs, count);
            return;
        }
    }
}

static bool configure(struct element *element, GError **error)
{
    struct to_dpdk_device *self = element->state;
    if (!(self->port = port_request(element->router, self->port_name, error)))
        return false;
    self->port->tx_descriptors = MAX(self->port->tx_descriptors, self->descriptors);
    self->port->tx_queues_max = MIN(self->port->tx_queues_max, self->queues_max ?: THREADS_MAX);
    self->port->mtu = MAX(self->port->mtu, self->mtu);
    g_ptr_array_add(self->port->senders, element);
    return true;
}

static bool start(struct element *element, GError **error)
{
    const struct to_dpdk_device *self = element->state;
    for (unsigned thread = 0; thread < options.threads; thread++) {
        struct to_dpdk_device_local *local = element_local_of(element, thread);
        local->outlet = port_outlet(self->port, thread);
        if (self->verbose > 1 && element->threads >> thread & 1)
            element_warn(element, "thread %u sends on queue %u", thread, local->outlet.queue);
    }
    return true;
}

static bool read_counter(struct call *call)
{
    const struct to_dpdk_device *self = call->state;
    return reply(call, "%" G_GUINT64_FORMAT, port_counter(self->port->id, call->handler->which));
}

static bool read_dropped(struct call *call)
{
    return reply(call, "%" G_GUINT64_FORMAT, element_refused(call->element, RING_FULL));
}

ELEMENT(to_dpdk_device, "ToDPDKDevice",
    .help = "Sends packets through a DPDK port. Each thread has a queue of its own, unless the device has too few.",
    .ports = "1/0", .sharing = PARALLEL, .terminal = true,
    ARGS(ARG(to_dpdk_device, port_name, "PORT", arg_string, REQUIRED, NULL, "The port's number or its device's name."),
         ARG(to_dpdk_device, blocking, "BLOCKING", arg_bool, KEYWORD, "true",
             "Wait for room in the ring, unless the device has taken nothing for 10 ms."),
         ARG(to_dpdk_device, burst, "BURST", arg_unsigned, KEYWORD, "256", "The most packets to give the driver at once.",
             .min = 1, .max = BATCH_MAX),
         ARG(to_dpdk_device, descriptors, "NDESC", arg_unsigned, KEYWORD, NULL, "The ring's size; 1024 by default.",
             .max = 32768),
         ARG(to_dpdk_device, queues_max, "MAXQUEUES", arg_unsigned, KEYWORD, NULL,
             "The most queues to use. Threads that share one take a lock."),
         ARG(to_dpdk_device, mtu, "MTU", arg_unsigned, KEYWORD, NULL, "The port's MTU.", .min = 68, .max = 16000),
         ARG(to_dpdk_device, copy, "COPY", arg_bool, KEYWORD, "false", "Copy each frame, to show what zero copy saves."),
         ARG(to_dpdk_device, verbose, "VERBOSE", arg_unsigned, KEYWORD, NULL, "Above 1, print each thread's queue.")),
    HANDLERS(COUNTER("count", to_dpdk_device_local, count, "Packets sent."), RESET("reset_counts"),
             READ("dropped", read_dropped, "Packets for which the ring had no room."),
             READ("hw_count", read_counter, "Packets, by the device's count.", .which = TX_PACKETS),
             READ("hw_bytes", read_counter, "Bytes, by the device's count.", .which = TX_BYTES),
             READ("hw_errors", read_counter, "Frames that the device could not send.", .which = TX_ERRORS)),
    REASONS("ring full", "link down", "too long"), LOCAL(to_dpdk_device_local), .configure = configure, .start = start, .push = push);
