#include "engine/element.h"

struct spend_cycles {
    double cycles;
};

/* Reading the clock takes dozens of cycles, so what a wait overshoots is taken off the next one. */
struct spend_cycles_local {
    double credit;
};

enum { CREDIT_MAX = 200 };

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct spend_cycles_local *local = element_local(element);
    double owed = ((const struct spend_cycles *)element->state)->cycles * count - local->credit;
    uint64_t spent = owed >= 1 ? cycles_spend((uint64_t)owed) : 0;
    local->credit = MIN((double)spent - owed, CREDIT_MAX);
    element_push(element, port, mbufs, count);
}

ELEMENT(spend_cycles, "SpendCycles",
    .help = "Keeps the CPU busy for each packet, to stand for a function of known cost.",
    .sharing = PARALLEL,
    ARGS(ARG(spend_cycles, cycles, "CYCLES", arg_real, REQUIRED | WRITABLE, NULL,
             "Cycles of the time-stamp counter. Under --simtime, a cycle is a nanosecond.", .max = 1000000000)),
    LOCAL(spend_cycles_local), PROFILE(.reads = 0), .push = push);
