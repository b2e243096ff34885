#include "io/interface.h"

struct from_device {
    struct interface interface;
    unsigned burst;
    bool active, sniffer;
};

struct from_device_local {
    uint64_t count;
};

static bool run(struct task *task)
{
    struct from_device *self = task->element->state;
    struct rte_mbuf *mbufs[BATCH_MAX];
    unsigned count = 0;
    while (self->active && count < self->burst && (mbufs[count] = interface_receive(&self->interface)))
        count++;
    ((struct from_device_local *)element_local(task->element))->count += count;
    element_push(task->element, 0, mbufs, count);
    return count;
}

static bool configure(struct element *element, GError **error)
{
    struct from_device *self = element->state;
    if (!self->sniffer)
        return fail(error, "SNIFFER false is not supported: Weir leaves the host's firewall alone");
    if (self->interface.filter && arg_given(element, "METHOD") && self->interface.method != BY_PCAP)
        return fail(error, "BPF_FILTER needs METHOD PCAP");
    if (self->interface.filter)
        self->interface.method = BY_PCAP;
    task_new(element, run, ANY_THREAD);
    return true;
}

static bool start(struct element *element, GError **error)
{
    return interface_open(element->state, true, error);
}

/* Frames that wait in the old socket would be lost with it, and those in both would come twice. */
static void inherit(struct element *element, struct element *old)
{
    struct interface *ours = element->state, *theirs = old->state, fresh = *ours;
    if (strcmp(element->config, old->config) == 0) {
        *ours = *theirs;
        *theirs = fresh;
    }
}

static void cleanup(struct element *element)
{
    interface_close(element->state);
}

static bool read_lost(struct call *call)
{
    return reply(call, "%" G_GUINT64_FORMAT, interface_lost(call->state));
}

ELEMENT(from_device, "FromDevice",
    .help = "Receives frames from a network interface of the kernel's, which sees them too.",
    .ports = "0/1", .processing = "h/h", .polls = true,
    ARGS(ARG(from_device, interface.name, "DEVNAME", arg_string, REQUIRED, NULL, "The interface."),
         ARG(from_device, interface.promiscuous, "PROMISC", arg_bool, POSITIONAL, "false", "Receive frames for any address."),
         ARG(from_device, interface.method, "METHOD", arg_choice, KEYWORD, "LINUX", "A plain packet socket, or libpcap.",
             .choices = METHOD_NAMES),
         ARG(from_device, interface.filter, "BPF_FILTER", arg_string, KEYWORD, NULL, "A filter in tcpdump's language."),
         ARG(from_device, interface.outbound, "OUTBOUND", arg_bool, KEYWORD, "false", "Also receive what the host sends."),
         ARG(from_device, sniffer, "SNIFFER", arg_bool, KEYWORD, "true", "Must be true."),
         ARG(from_device, burst, "BURST", arg_unsigned, KEYWORD, "32", "The most frames to take at once.", .min = 1,
             .max = BATCH_MAX),
         ARG(from_device, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, nothing is read.")),
    HANDLERS(COUNTER("count", from_device_local, count, "Frames received."), RESET("reset_counts"),
             READ("kernel_drops", read_lost, "Frames lost before they were received.")),
    LOCAL(from_device_local), .configure = configure, .start = start, .inherit = inherit, .cleanup = cleanup);
