#include <inttypes.h>

#include "elements/arp/arp.h"
#include "elements/arp/querier.h"
#include "elements/ip6/icmp6.h"

static const struct ether_address everybody = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static void send_to(struct element *element, struct ether_address dst, struct rte_mbuf *mbuf)
{
    const struct querier *self = element->state;
    if (!packet_make_room(&mbuf, sizeof(struct eth_header), 0)) {
        element_drop(element, NO_BUFFER, &mbuf, 1);
        return;
    }
    struct packet p = packet_open(mbuf);
    querier_wrap(&p, dst, self->ether, self->own.ip6);
    element_push(element, 0, &(struct rte_mbuf *){packet_close(&p)}, 1);
}

static struct rte_mbuf *make_query(const struct querier *self, const struct ip6_address *key,
                                   struct resolution resolution)
{
    bool directed = resolution.known && !self->broadcast_poll;
    if (!self->own.ip6)
        return arp_packet(ARP_REQUEST, directed ? resolution.ether : everybody,
                          (struct arp_header){.sender_ether = self->ether,
                                              .sender_ip = load32(&self->address),
                                              .target_ip = load32(key)});
    /* RFC 4291, section 2.7.1. */
    struct ip6_address group = {{0xff, 2, [11] = 1, 0xff, key->bytes[13], key->bytes[14], key->bytes[15]}};
    return nd_packet((struct nd_frame){{directed ? resolution.ether : ip6_multicast_ether(&group), self->ether},
                                       {.src = self->address, .dst = directed ? *key : group},
                                       ICMP6_SOLICITATION,
                                       .target = *key,
                                       .option = ND_SOURCE_ETHER});
}

static void ask(struct element *element, const struct ip6_address *key, struct resolution resolution,
                uint64_t timestamp, uint16_t vlan)
{
    struct rte_mbuf *query = make_query(element->state, key, resolution);
    if (!query)
        return;
    struct packet p = packet_open(query);
    packet_notes(&p)->timestamp = timestamp;
    packet_set_anno(&p, ANNO_VLAN_TCI, 2, vlan);
    ((struct querier_local *)element_local(element))->queries++;
    element_push(element, element->outputs - 1, &(struct rte_mbuf *){packet_close(&p)}, 1);
}

/* Broadcasts and multicasts need no asking (RFC 1112, section 6.4). */
static bool find_group(const struct querier *self, const struct ip6_address *key, struct ether_address *ether)
{
    const uint8_t *bytes = key->bytes;
    uint32_t ip = load32(key);
    if (self->own.ip6)
        *ether = ip6_multicast_ether(key);
    else
        *ether =
            ip_is_multicast(ip) ? (struct ether_address){{1, 0, 0x5e, bytes[1] & 0x7f, bytes[2], bytes[3]}} : everybody;
    return self->own.ip6 ? bytes[0] == 0xff : ip_is_multicast(ip) || ip == UINT32_MAX || ip == self->broadcast;
}

static void forward(struct element *element, struct rte_mbuf *mbuf)
{
    const struct querier *self = element->state;
    struct packet p = packet_open(mbuf);
    struct ip6_address key = querier_key(&p, self->own.ip6);
    struct ether_address group;
    if (ip6_is_unspecified(&key))
        return element_drop(element, QUERIER_NO_ADDRESS, &mbuf, 1);
    if (find_group(self, &key, &group))
        return send_to(element, group, mbuf);

    /* These are read first, since the table may take the packet, and another thread change the table. */
    uint64_t timestamp = packet_timestamp(&p);
    uint16_t vlan = packet_anno(&p, ANNO_VLAN_TCI, 2);
    uint32_t generation = __atomic_load_n(&self->table->generation, __ATOMIC_RELAXED);
    struct resolution resolution = neighbors_resolve(self->table, &key, self->refresh, mbuf);
    if (resolution.known)
        *querier_slot(element_local(element), &key) =
            (struct querier_cached){key, resolution.good_until, generation, resolution.ether};
    if (resolution.ask)
        ask(element, &key, resolution, timestamp, vlan);
    if (resolution.known)
        send_to(element, resolution.ether, mbuf);
}

static void hear(struct element *element, struct rte_mbuf *mbuf)
{
    const struct querier *self = element->state;
    struct packet p = packet_open(mbuf);
    struct ip6_address key = {0};
    struct ether_address ether = everybody;
    const struct arp_header *arp = self->own.ip6 ? NULL : arp_parse(&p, ARP_REPLY);
    const struct nd_frame *nd = self->own.ip6 ? nd_parse(p, ICMP6_ADVERTISEMENT, ND_TARGET_ETHER, &ether) : NULL;
    if (arp) {
        memcpy(&key, &arp->sender_ip, sizeof arp->sender_ip);
        ether = arp->sender_ether;
    } else if (nd) {
        key = nd->target;
    }
    bool valid = !ip6_is_unspecified(&key) && !(ether.bytes[0] & 1);
    element_drop(element, valid ? QUERIER_ANSWER : QUERIER_NOT_ANSWER, &mbuf, 1);
    if (!valid)
        return;
    GQueue waiting = neighbors_learn(self->table, &key, ether);
    while (waiting.length)
        send_to(element, ether, g_queue_pop_head(&waiting));
}

void querier_slow(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    if (port)
        hear(element, mbuf);
    else
        forward(element, mbuf);
}

static bool configure_ip(struct querier *self, struct scope scope, GError **error)
{
    struct ip_prefix prefix;
    g_autofree char *network = g_strconcat(self->address_text, ":ipnet", NULL);
    if (!parse_ip_prefix(network, scope, &prefix, NULL) && !parse_ip_prefix(self->address_text, scope, &prefix, error))
        return false;
    memcpy(&self->address, &prefix.address, sizeof prefix.address);
    /* A link of two addresses has no broadcast (RFC 3021). */
    if (!self->broadcast && be32(~prefix.mask) > 1)
        self->broadcast = prefix.address | ~prefix.mask;
    return true;
}

bool querier_configure(struct element *element, GError **error)
{
    struct querier *self = element->state;
    struct scope scope = element_scope(element);
    if (self->shared && strcmp(self->shared->class->name, "ARPTable") != 0)
        return fail(error, "TABLE: '%s' is not an ARPTable", self->shared->name);
    self->table = self->shared ? self->shared->state : &self->own;
    self->own.ip6 = strcmp(element->class->name, "ARPQuerier") != 0;
    if (self->own.ip6 ? !parse_ip6(self->address_text, scope, &self->address, error)
                      : !configure_ip(self, scope, error))
        return false;
    if (!arg_given(element, "ETH") && !parse_ether(self->address_text, scope, &self->ether, NULL))
        return fail(error, "ETH is required");
    return neighbors_configure(element, error);
}

bool querier_call_table(struct call *call)
{
    return neighbors_call(((struct querier *)call->state)->table, call);
}

bool querier_read(struct call *call)
{
    const struct querier *self = call->state;
    uint64_t queries = 0, drops = element_refused(self->table->owner, NEIGHBOR_UNRESOLVED) +
                                  element_refused(call->element, QUERIER_NO_ADDRESS);
    for (unsigned thread = 0; thread < options.threads; thread++)
        queries += ((struct querier_local *)element_local_of(call->element, thread))->queries;
    char address[ADDRESS_TEXT];
    switch (call->handler->which) {
    case QUERIER_ADDRESS:
        return reply(call, "%s",
                     self->own.ip6 ? format_ip6(&self->address, address) : format_ip(load32(&self->address), address));
    case QUERIER_STATS:
        return reply(call, "%" PRIu64 " packets killed\n%" PRIu64 " ARP queries sent\n", drops, queries);
    default:
        return reply(call, "%" PRIu64,
                     call->handler->which == QUERIER_DROPS ? drops : element_refused(call->element, QUERIER_ANSWER));
    }
}
