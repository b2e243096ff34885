#include <errno.h>

#include "io/interface.h"

struct to_device_local {
    uint64_t count;
};

enum { FULL, LINK_DOWN, TOO_LONG, REFUSED };

static unsigned reason_for(int error)
{
    return error == EAGAIN || error == ENOBUFS ? FULL
           : error == ENETDOWN                 ? LINK_DOWN
           : error == EMSGSIZE                 ? TOO_LONG
                                               : REFUSED;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    unsigned sent = 0;
    for (unsigned i = 0; i < count; i++) {
        int error = interface_send(element->state, mbufs[i]);
        if (error)
            element_drop(element, reason_for(error), &mbufs[i], 1);
        else
            mbufs[sent++] = mbufs[i];
    }
    ((struct to_device_local *)element_local(element))->count += sent;
    this_worker->ledger.sent += sent;
    packets_free(mbufs, sent);
}

static bool start(struct element *element, GError **error)
{
    return interface_open(element->state, false, error);
}

static void cleanup(struct element *element)
{
    interface_close(element->state);
}

ELEMENT(interface, "ToDevice",
    .help = "Sends frames through a network interface of the kernel's. It can be pushed to, or pull from a Queue.",
    .ports = "1/0", .sharing = PARALLEL, .terminal = true,
    ARGS(ARG(interface, name, "DEVNAME", arg_string, REQUIRED, NULL, "The interface."),
         ARG(interface, method, "METHOD", arg_choice, KEYWORD, "LINUX", "A plain packet socket, or libpcap.",
             .choices = METHOD_NAMES)),
    HANDLERS(COUNTER("count", to_device_local, count, "Frames sent."), RESET("reset_counts")),
    REASONS("queue full", "link down", "too long", "refused"), LOCAL(to_device_local),
    .start = start, .cleanup = cleanup, .push = push);
