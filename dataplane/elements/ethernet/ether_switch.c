#include "elements/switch/flood.h"
#include "engine/kernel.h"
#include "net/headers.h"

/* A table of fixed size, as in hardware: a station that loses its place is flooded to until it speaks again. */
enum {
    ETHER_SWITCH_SET_BITS = 14,
    ETHER_SWITCH_WAYS = 4,
    ETHER_SWITCH_STATIONS = ETHER_SWITCH_WAYS << ETHER_SWITCH_SET_BITS
};
enum { ETHER_SWITCH_TINY, ETHER_SWITCH_SAME_PORT };

struct ether_switch_station {
    struct ether_address address;
    uint16_t port;
    uint64_t seen; /* zero if the place is free */
};

struct ether_switch {
    uint64_t timeout, multiplier;
    struct ether_switch_station *stations;
};

/* The station's place, or else the stalest of its set. */
INLINE struct ether_switch_station *ether_switch_find(const struct ether_switch *self,
                                                      const struct ether_address *address, bool *found)
{
    uint64_t bits = load32(address->bytes) | (uint64_t)load16(address->bytes + 4) << 32;
    struct ether_switch_station *set = self->stations +
                                       (bits * self->multiplier >> (64 - ETHER_SWITCH_SET_BITS)) * ETHER_SWITCH_WAYS,
                                *stalest = set;
    for (struct ether_switch_station *station = set; station < set + ETHER_SWITCH_WAYS; station++) {
        if ((*found = station->seen && !memcmp(&station->address, address, sizeof *address)))
            return station;
        stalest = station->seen < stalest->seen ? station : stalest;
    }
    return stalest;
}

KERNEL ether_switch_kernel(const struct ether_switch *self, const struct step *step, struct packet *p)
{
    const struct eth_header *eth = packet_at(p, 0, sizeof *eth);
    if (!eth)
        return DROP(ETHER_SWITCH_TINY);
    bool found = false;
    if (!(eth->src.bytes[0] & 1))
        *ether_switch_find(self, &eth->src, &found) =
            (struct ether_switch_station){eth->src, step->port, time_recent()};
    const struct ether_switch_station *station = ether_switch_find(self, &eth->dst, &found);
    if (!found || station->seen + self->timeout <= time_recent())
        return SLOW;
    return station->port == step->port ? DROP(ETHER_SWITCH_SAME_PORT) : station->port;
}

static void ether_switch_flood(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    element_flood(element, port, &mbuf, 1);
}

static bool ether_switch_start(struct element *element, GError **error)
{
    struct ether_switch *self = element->state;
    self->multiplier = random_next() | 1;
    self->stations = g_new0(struct ether_switch_station, ETHER_SWITCH_STATIONS);
    return true;
}

static void ether_switch_cleanup(struct element *element)
{
    g_free(((struct ether_switch *)element->state)->stations);
}

static bool ether_switch_read_table(struct call *call)
{
    const struct ether_switch *self = call->state;
    for (unsigned i = 0; self->stations && i < ETHER_SWITCH_STATIONS; i++)
        if (self->stations[i].seen && self->stations[i].seen + self->timeout > time_recent())
            reply(call, "%s %u\n", format_ether(&self->stations[i].address, (char[ADDRESS_TEXT]){0}),
                  self->stations[i].port);
    return true;
}

KERNEL_ELEMENT(ether_switch, "EtherSwitch",
               .help = "A learning switch for up to 65,536 stations. Each input and the output of its number are one link.",
               .ports = "2-/=", .processing = "h/h",
               ARGS(ARG(ether_switch, timeout, "TIMEOUT", arg_duration, WRITABLE, "300", "How long it remembers a station.")),
               HANDLERS(READ("table", ether_switch_read_table, "Each station and its port.")), REASONS("tiny packet", "same port"),
               .sharing = SERIAL, .slow = ether_switch_flood, .start = ether_switch_start, .cleanup = ether_switch_cleanup);
