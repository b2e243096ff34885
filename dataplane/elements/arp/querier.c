#include "elements/arp/querier.h"

#include "engine/kernel.h"

KERNEL querier_kernel(const struct querier *self, const struct step *step, struct packet *p)
{
    struct ip6_address key = querier_key(p, self->own.ip6);
    const struct querier_cached *cached = querier_slot(step->local, &key);
    /* By halves, as the key was written: memcmp() would load all of it at once, and stall. */
    bool other =
        load64(cached->key.bytes) != load64(key.bytes) || load64(cached->key.bytes + 8) != load64(key.bytes + 8);
    if (unlikely(step->port || other || time_recent() >= cached->good_until ||
                 cached->generation != __atomic_load_n(&self->table->generation, __ATOMIC_RELAXED)))
        return SLOW;
    return querier_wrap(p, cached->ether, self->ether, self->own.ip6) ? 0 : NO_ROOM;
}

#define QUERIER_ARGS                                                         \
    ARG(querier, ether, "ETH", arg_ether, POSITIONAL, NULL,                  \
        "This host's Ethernet address, unless IP is a name that has one."),  \
        ARG(querier, refresh, "POLL_TIMEOUT", arg_duration, KEYWORD, "1min", \
            "The age at which an address is asked for again; 0 for never."), \
        NEIGHBOR_ARGS(querier, own)
#define QUERIER_CLASS                                                                                            \
    .ports = "2/1-2", .processing = "h/h",                                                                       \
    HANDLERS(NEIGHBOR_HANDLERS(querier_call_table), COUNTER("queries", querier_local, queries, "Queries sent."), \
             READ("responses", querier_read, "Answers received.", .which = QUERIER_RESPONSES),                   \
             READ("drops", querier_read, "Packets that were given up.", .which = QUERIER_DROPS),                 \
             READ("stats", querier_read, "Drops and queries, in words.", .which = QUERIER_STATS),                \
             READ("ipaddr", querier_read, "This host's address.", .which = QUERIER_ADDRESS)),                    \
    REASONS("no answer", "no destination annotation", "answer", "not an answer"), LOCAL(querier_local),          \
    FIXED_UNTIL(querier, own.capacity), .configure = querier_configure, .slow = querier_slow, NEIGHBOR_OWNER

KERNEL_ELEMENT(querier, "ARPQuerier",
               .help = "Puts an Ethernet header before the IP packets of input 0, for their destination annotation. It holds them while it asks by ARP, on its last output. Answers come to input 1.",
               ARGS(ARG(querier, address_text, "IP", arg_text, REQUIRED, NULL, "This host's address or prefix."), QUERIER_ARGS,
                    ARG(querier, shared, "TABLE", arg_element, KEYWORD, NULL, "An ARPTable to use instead of its own."),
                    ARG(querier, broadcast, "BROADCAST", arg_ip, WRITABLE, NULL, "The link's broadcast address, if not the prefix's."),
                    ARG(querier, broadcast_poll, "BROADCAST_POLL", arg_bool, KEYWORD, "false", "Asks everybody, even for a known address.")),
               QUERIER_CLASS);

KERNEL_VARIANT(nd_solicitor, querier, "IP6NDSolicitor", .help = "The ARPQuerier of IPv6: it asks by neighbour solicitation.",
               ARGS(ARG(querier, address_text, "IP", arg_text, REQUIRED, NULL, "This host's address."), QUERIER_ARGS), QUERIER_CLASS);
