#include <rte_bus.h>
#include <rte_spinlock.h>

#include "io/memif.h"
#include "io/port_settings.h"

enum { DESCRIPTORS = 1024, SPARE_MBUFS = 8192, POOL_CACHE = 2 * BATCH_MAX };

/* Ports outlive routers, so that a configuration can be replaced while packets wait in the rings. */
static struct port {
    bool started, memif;
    struct port_settings settings;
    struct rte_mempool *pool;
    rte_spinlock_t locks[THREADS_MAX];
} ports[RTE_MAX_ETHPORTS];

struct requests {
    struct port_request ports[RTE_MAX_ETHPORTS];
    struct pool_request pool;
    GPtrArray *readers; /* NULL again once they have their threads */
};

static void free_requests(void *data)
{
    struct requests *requests = data;
    g_clear_pointer(&requests->readers, g_ptr_array_unref);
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
int port_least_mtu;

static uint16_t dpdk_id(uint64_t number)
{
    if (!port_ids)
        return number;
    g_auto(GStrv) ids = g_strsplit(port_ids, ",", -1);
    bool listed = number < g_strv_length(ids) && parse_unsigned(ids[number], RTE_MAX_ETHPORTS - 1, &number, NULL);
    return listed ? number : RTE_MAX_ETHPORTS;
}

/* Some devices on the virtual bus only stand in front of NICs. */
static bool is_virtual(const struct rte_eth_dev_info *info)
{
    static const char *const fronts[] = {"net_bonding", "net_failsafe", NULL};
    return strcmp(rte_bus_name(rte_dev_bus(info->device)), "vdev") == 0 && !g_strv_contains(fronts, info->driver_name);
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
    bool virtual = exists && is_virtual(&info);
    if (!request->senders)
        *request = (struct port_request){.id = id,
                                         .rx_queues_max = MIN(info.max_rx_queues, THREADS_MAX),
                                         .tx_queues_max = MIN(info.max_tx_queues, THREADS_MAX),
                                         .virtual = virtual,
                                         .mtu = virtual ? 0 : MAX(port_least_mtu, 0),
                                         .node = exists ? rte_eth_dev_socket_id(id) : ANY_NODE,
                                         .senders = g_ptr_array_new()};
    return request;
}

void port_add_reader(struct router *router, struct reader *reader)
{
    struct requests *requests = requests_of(router);
    g_ptr_array_add(requests->readers = requests->readers ?: g_ptr_array_new(), reader);
}

void ports_allocate(struct router *router)
{
    g_autoptr(GPtrArray) readers = g_steal_pointer(&requests_of(router)->readers);
    struct machine machine = {options.threads};
    for (unsigned thread = 0; thread < options.threads; thread++) {
        machine.node[thread] = thread_node(thread);
        machine.load[thread] = router->task_counts[thread];
    }
    if (readers)
        allocate_readers(&machine, (struct reader **)readers->pdata, readers->len);
}

static uint64_t sending_threads(const struct port_request *request)
{
    uint64_t threads = 0;
    for (unsigned i = 0; i < request->senders->len; i++)
        threads |= ((const struct element *)request->senders->pdata[i])->threads;
    return threads;
}

static bool check(int result, const char *action, GError **error)
{
    return result >= 0 || fail(error, "cannot %s: %s", action, rte_strerror(-result));
}

static bool make_queues(const struct port_request *request, const struct pool_request *wanted, GError **error)
{
    uint16_t id = request->id, rx_ring = request->rx_descriptors ?: DESCRIPTORS,
             tx_ring = request->tx_descriptors ?: DESCRIPTORS;
    struct port *port = &ports[id];
    if (!check(rte_eth_dev_adjust_nb_rx_tx_desc(id, &rx_ring, &tx_ring), "size its rings", error))
        return false;

    if (!request->virtual)
        buffers_require_dma();
    /* A NIC keeps a sent buffer until its descriptor is used again, and this port's buffers may reach every NIC. */
    unsigned keepers = request->virtual ? 1 : rte_eth_dev_count_avail();
    unsigned in_rings = port->settings.rx_queues * rx_ring + options.threads * (keepers * tx_ring + 2 * POOL_CACHE);
    unsigned mbufs = wanted->mbufs ?: in_rings + SPARE_MBUFS, cache = wanted->cache ?: POOL_CACHE;
    /* The device's own node is best, but one without hugepages must not stop the run. */
    port->pool = pool_new(mbufs, port->settings.data_room, cache, request->node, !request->virtual)
                     ?: pool_new(mbufs, port->settings.data_room, cache, SOCKET_ID_ANY, !request->virtual);
    if (!port->pool)
        return fail(error, "no memory for %u buffers; raise --memory, or add hugepages", mbufs);

    int socket = port->pool->socket_id;
    for (unsigned queue = 0; queue < port->settings.rx_queues; queue++)
        if (!check(rte_eth_rx_queue_setup(id, queue, rx_ring, socket, NULL, port->pool), "set up a queue", error))
            return false;
    for (unsigned queue = 0; queue < port->settings.tx_queues; queue++)
        if (!check(rte_eth_tx_queue_setup(id, queue, tx_ring, socket, NULL), "set up a queue", error))
            return false;
    return true;
}

static bool start_port(const struct port_request *request, const struct pool_request *wanted, GError **error)
{
    uint16_t id = request->id;
    struct port *port = &ports[id];
    struct port_settings *settings = &port->settings;
    struct rte_eth_dev_info device;
    port->started = check(rte_eth_dev_info_get(id, &device), "query it", error) &&
                    port_settle(settings, request, &device, __builtin_popcountll(sending_threads(request)),
                                wanted->data_room, error) &&
                    check(rte_eth_dev_configure(id, settings->rx_queues, settings->tx_queues, &settings->conf),
                          "configure it", error) &&
                    make_queues(request, wanted, error) && check(rte_eth_dev_start(id), "start it", error);
    if (!port->started)
        return false;
    port->memif = g_str_equal(device.driver_name, "net_memif");
    /* A device that has no such mode delivers everything. */
    int result = request->promiscuous ? rte_eth_promiscuous_enable(id) : 0;
    return result == -ENOTSUP || check(result, "make it promiscuous", error);
}

static bool serve(const struct port_request *request, const struct pool_request *wanted, GError **error)
{
    const struct port *port = &ports[request->id];
    if (!port->started && !start_port(request, wanted, error))
        return false;
    return !request->rx_queues || request->rx_queues == port->settings.rx_queues ||
           fail(error, "it runs with %u receive queues, which only a restart can change", port->settings.rx_queues);
}

bool ports_start(struct router *router, GError **error)
{
    struct requests *requests = requests_of(router);
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++) {
        if (requests->ports[id].senders && !serve(&requests->ports[id], &requests->pool, error)) {
            g_prefix_error(error, "DPDK port %u: ", id);
            return false;
        }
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
    unsigned count =
        ports[port].memif ? memif_receive(port, queue, mbufs, most) : rte_eth_rx_burst(port, queue, mbufs, most);
    this_worker->ledger.received += count;
    return count;
}

static bool other_pool_is_roomier(const struct port *port)
{
    bool roomier = RTE_MBUF_DEFAULT_BUF_SIZE > port->settings.data_room;
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++)
        roomier |= ports[id].settings.data_room > port->settings.data_room;
    return roomier;
}

struct outlet port_outlet(const struct port_request *request, unsigned thread)
{
    struct port *port = &ports[request->id];
    uint64_t threads = sending_threads(request);
    unsigned senders = __builtin_popcountll(threads);
    unsigned queues = MAX(MIN(port->started ? port->settings.tx_queues : senders, request->tx_queues_max), 1);
    unsigned queue = __builtin_popcountll(threads & ((UINT64_C(1) << thread) - 1)) % queues;
    return (struct outlet){
        .port = request->id,
        .queue = queue,
        .longest = port->settings.longest,
        .inspects = !request->virtual || other_pool_is_roomier(port),
        .lock = queue + queues < senders ? &port->locks[queue] : NULL,
        .pool = port->pool,
    };
}

/* How many of the first packets are fit for the device. */
static unsigned prepare(const struct outlet *outlet, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (mbufs[i]->pkt_len > outlet->longest ||
            (RTE_MBUF_HAS_EXTBUF(mbufs[i]) && !packet_to_segments(&mbufs[i], outlet->pool)))
            return i;
    return count;
}

unsigned port_send(const struct outlet *outlet, struct rte_mbuf **mbufs, unsigned count)
{
    if (outlet->inspects || heap_buffers_used)
        count = prepare(outlet, mbufs, count);
    if (outlet->lock)
        rte_spinlock_lock(outlet->lock);
    unsigned sent = ports[outlet->port].memif ? memif_send(outlet->port, outlet->queue, mbufs, count)
                                              : rte_eth_tx_burst(outlet->port, outlet->queue, mbufs, count);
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

unsigned port_megabits(uint16_t port)
{
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status ? MAX(link.link_speed, 1) : 0;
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

void ports_print_plan(struct router *router, GString *out)
{
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++) {
        const struct port_request *request = &requests_of(router)->ports[id];
        if (!request->senders)
            continue;
        g_string_append_printf(out, "port %u", id);
        if (request->node != ANY_NODE)
            g_string_append_printf(out, ", with its pool on node %d", request->node);
        g_string_append_printf(out, ": %u receive queues\n", request->rx_queues);
        for (uint64_t threads = sending_threads(request); threads; threads &= threads - 1) {
            struct outlet outlet = port_outlet(request, __builtin_ctzll(threads));
            g_string_append_printf(out, "  thread %d sends on queue %u%s\n", __builtin_ctzll(threads), outlet.queue,
                                   outlet.lock ? ", under a lock" : "");
        }
    }
}

json_t *ports_describe(void)
{
    json_t *list = json_array();
    for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
        struct rte_eth_stats stats = {0};
        if (ports[id].started && rte_eth_stats_get(id, &stats) == 0)
            json_array_append_new(list,
                                  json_pack("{si sI sI sI sI sI sI}", "port", id, "rx", stats.ipackets, "tx",
                                            stats.opackets, "rx_missed", stats.imissed, "rx_nombuf", stats.rx_nombuf,
                                            "rx_errors", stats.ierrors, "tx_errors", stats.oerrors));
    }
    return list;
}
