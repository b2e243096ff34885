#include <rte_bus.h>
#include <rte_ethdev.h>
#include <rte_spinlock.h>

#include "io/port.h"

enum { DESCRIPTORS = 1024, SPARE_MBUFS = 8192, POOL_CACHE = 256, FRAME_OVERHEAD = 26 };

/* Ports outlive routers, so that a configuration can be replaced while packets wait in the rings. */
static struct port {
    bool started;
    unsigned rx_queues, tx_queues;
    struct rte_mempool *pool;
    rte_spinlock_t locks[THREADS_MAX];
} ports[RTE_MAX_ETHPORTS];

struct requests {
    struct port_request ports[RTE_MAX_ETHPORTS];
    struct pool_request pool;
};

static void free_requests(void *data)
{
    struct requests *requests = data;
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++)
        g_clear_pointer(&requests->ports[id].senders, g_ptr_array_unref);
}

static struct requests *requests_of(struct router *router)
{
    return router_attachment(router, "ports", sizeof(struct requests), free_requests);
}

struct pool_request *pool_request(struct router *router)
{
    return &requests_of(router)->pool;
}

char *port_ids;

static uint16_t dpdk_id(uint64_t number)
{
    if (!port_ids)
        return number;
    g_auto(GStrv) ids = g_strsplit(port_ids, ",", -1);
    bool listed = number < g_strv_length(ids) && parse_unsigned(ids[number], RTE_MAX_ETHPORTS - 1, &number, NULL);
    return listed ? number : RTE_MAX_ETHPORTS;
}

struct port_request *port_request(struct router *router, const char *name, GError **error)
{
    uint64_t number = 0;
    uint16_t id = 0;
    if (parse_unsigned(name, RTE_MAX_ETHPORTS - 1, &number, NULL))
        id = options.check ? number : dpdk_id(number);
    else if (rte_eth_dev_get_port_by_name(name, &id) != 0 && !options.check)
        id = RTE_MAX_ETHPORTS;

    struct rte_eth_dev_info info = {.max_rx_queues = THREADS_MAX, .max_tx_queues = THREADS_MAX};
    bool exists = rte_eth_dev_is_valid_port(id) && rte_eth_dev_info_get(id, &info) == 0;
    if (!exists && !options.check) {
        fail(error, "there is no DPDK port '%s' (%u found); add one with --vdev, or with --dpdk for a NIC", name,
             rte_eth_dev_count_avail());
        return NULL;
    }
    struct port_request *request = &requests_of(router)->ports[id];
    if (!request->senders)
        *request =
            (struct port_request){.id = id,
                                  .rx_queues_max = MIN(info.max_rx_queues, THREADS_MAX),
                                  .tx_queues_max = MIN(info.max_tx_queues, THREADS_MAX),
                                  .virtual = exists && strcmp(rte_bus_name(rte_dev_bus(info.device)), "vdev") == 0,
                                  .senders = g_ptr_array_new()};
    return request;
}

static uint64_t sending_threads(const struct port_request *request)
{
    uint64_t threads = 0;
    for (unsigned i = 0; i < request->senders->len; i++)
        threads |= ((const struct element *)request->senders->pdata[i])->threads;
    return threads;
}

static bool check(int result, uint16_t id, const char *action, GError **error)
{
    return result >= 0 || fail(error, "DPDK port %u: cannot %s: %s", id, action, rte_strerror(-result));
}

static bool configure(const struct port_request *request, const struct rte_eth_dev_info *info, GError **error)
{
    struct port *port = &ports[request->id];
    /* Several drivers refuse a port without queues in both directions. */
    port->rx_queues = MIN(MAX(request->rx_queues, 1), request->rx_queues_max);
    port->tx_queues = MIN(MAX((unsigned)__builtin_popcountll(sending_threads(request)), 1), request->tx_queues_max);

    struct rte_eth_conf conf = {.rxmode.mtu = request->mtu};
    uint64_t hashed = (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP) & info->flow_type_rss_offloads;
    if (port->rx_queues > 1 && hashed) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashed;
    }
    return check(rte_eth_dev_configure(request->id, port->rx_queues, port->tx_queues, &conf), request->id,
                 "configure it", error);
}

static bool start_port(const struct port_request *request, const struct pool_request *wanted, GError **error)
{
    uint16_t id = request->id;
    struct port *port = &ports[id];
    struct rte_eth_dev_info info;
    uint16_t rx_ring = request->rx_descriptors ?: DESCRIPTORS, tx_ring = request->tx_descriptors ?: DESCRIPTORS;
    if (!check(rte_eth_dev_info_get(id, &info), id, "query it", error) || !configure(request, &info, error) ||
        !check(rte_eth_dev_adjust_nb_rx_tx_desc(id, &rx_ring, &tx_ring), id, "size its rings", error))
        return false;

    int socket = rte_eth_dev_socket_id(id);
    if (!request->virtual)
        buffers_require_dma();
    unsigned mbufs =
        wanted->mbufs ?: port->rx_queues * rx_ring + options.threads * (tx_ring + 2 * POOL_CACHE) + SPARE_MBUFS;
    unsigned room =
        wanted->data_room ?: MAX(RTE_MBUF_DEFAULT_BUF_SIZE, PACKET_HEADROOM + request->mtu + FRAME_OVERHEAD);
    if (!(port->pool = pool_new(mbufs, room, wanted->cache ?: POOL_CACHE, socket, !request->virtual)))
        return fail(error, "DPDK port %u: no memory for %u buffers; raise --memory, or add hugepages", id, mbufs);

    for (unsigned queue = 0; queue < port->rx_queues; queue++)
        if (!check(rte_eth_rx_queue_setup(id, queue, rx_ring, socket, NULL, port->pool), id, "set up a queue", error))
            return false;
    for (unsigned queue = 0; queue < port->tx_queues; queue++)
        if (!check(rte_eth_tx_queue_setup(id, queue, tx_ring, socket, NULL), id, "set up a queue", error))
            return false;
    if (!(port->started = check(rte_eth_dev_start(id), id, "start it", error)))
        return false;
    /* A device that has no such mode delivers everything. */
    int result = request->promiscuous ? rte_eth_promiscuous_enable(id) : 0;
    return result == -ENOTSUP || check(result, id, "make it promiscuous", error);
}

bool ports_start(struct router *router, GError **error)
{
    struct requests *requests = requests_of(router);
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++) {
        const struct port_request *request = &requests->ports[id];
        if (!request->senders)
            continue;
        if (!ports[id].started && !start_port(request, &requests->pool, error))
            return false;
        if (request->rx_queues && request->rx_queues != ports[id].rx_queues)
            return fail(error, "DPDK port %u runs with %u receive queues, which only a restart can change", id,
                        ports[id].rx_queues);
    }
    return true;
}

void ports_close(void)
{
    for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
        if (ports[id].started)
            rte_eth_dev_stop(id);
        if (rte_eth_dev_is_valid_port(id))
            rte_eth_dev_close(id);
    }
}

unsigned port_receive(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, unsigned most)
{
    unsigned count = rte_eth_rx_burst(port, queue, mbufs, most);
    this_worker->ledger.received += count;
    return count;
}

struct outlet port_outlet(const struct port_request *request, unsigned thread)
{
    struct port *port = &ports[request->id];
    uint64_t threads = sending_threads(request);
    unsigned queues = MAX(port->tx_queues, 1);
    unsigned queue = __builtin_popcountll(threads & ((UINT64_C(1) << thread) - 1)) % queues;
    bool shared = queue + queues < (unsigned)__builtin_popcountll(threads);
    return (struct outlet){request->id, queue, shared ? &port->locks[queue] : NULL, port->pool};
}

unsigned port_send(const struct outlet *outlet, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; unlikely(heap_buffers_used) && i < count; i++)
        if (RTE_MBUF_HAS_EXTBUF(mbufs[i]) && !packet_to_segments(&mbufs[i], outlet->pool))
            count = i;
    if (outlet->lock)
        rte_spinlock_lock(outlet->lock);
    unsigned sent = rte_eth_tx_burst(outlet->port, outlet->queue, mbufs, count);
    if (outlet->lock)
        rte_spinlock_unlock(outlet->lock);
    this_worker->ledger.sent += sent;
    return sent;
}

uint64_t port_counter(uint16_t port, enum port_counter which)
{
    struct rte_eth_stats stats = {0};
    rte_eth_stats_get(port, &stats);
    return (uint64_t[]){stats.ipackets,  stats.ibytes,   stats.imissed, stats.ierrors,
                        stats.rx_nombuf, stats.opackets, stats.obytes,  stats.oerrors}[which];
}

struct ether_address port_address(uint16_t port)
{
    union {
        struct rte_ether_addr theirs;
        struct ether_address ours;
    } address = {0};
    rte_eth_macaddr_get(port, &address.theirs);
    return address.ours;
}

json_t *ports_describe(void)
{
    json_t *list = json_array();
    for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
        struct rte_eth_stats stats = {0};
        if (ports[id].started && rte_eth_stats_get(id, &stats) == 0)
            json_array_append_new(list, json_pack("{si sI sI sI sI sI}", "port", id, "rx", stats.ipackets, "tx",
                                                  stats.opackets, "rx_missed", stats.imissed, "rx_nombuf",
                                                  stats.rx_nombuf, "tx_errors", stats.oerrors));
    }
    return list;
}
