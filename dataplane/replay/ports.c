/* The burst functions that take the place of net_null's. */
#include <jansson.h>
#include <rte_cycles.h>
#include <rte_ethdev.h>

#include "replay/hooks.h"
#include "replay/replay.h"

enum { USUAL_DESCRIPTORS = 512 }; /* ethdev's choice for a program that leaves it open */

struct rx_queue {
    _Atomic(struct stream *) stream;
    _Atomic bool polled;
    struct rte_mempool *pool;
    unsigned descriptors;
    uint64_t packets;
} __rte_cache_aligned;

struct tx_queue {
    _Atomic(struct sink *) sink;
    bool answers;
    uint64_t packets;
    struct rte_mbuf **held;
    unsigned capacity, oldest, count;
} __rte_cache_aligned;

static struct port {
    struct rx_queue rx[MAX_QUEUES];
    struct tx_queue tx[MAX_QUEUES];
    void *rx_data[MAX_QUEUES], *tx_data[MAX_QUEUES];
    unsigned rx_count, tx_count;
    bool taken;
} ports[RTE_MAX_ETHPORTS];

static GMutex setup_lock;
static struct tester *tester;
static uint64_t nanoseconds_per_cycle; /* times 2^32 */

static uint64_t read_clock(void)
{
    return (uint128)rte_rdtsc() * nanoseconds_per_cycle >> 32;
}

static bool allocate(void *pool, struct rte_mbuf **mbufs, unsigned count, unsigned longest)
{
    return rte_mempool_get_bulk(pool, (void **)mbufs, count) == 0;
}

static uint16_t receive(void *data, struct rte_mbuf **mbufs, uint16_t most)
{
    struct rx_queue *queue = data;
    struct stream *stream = queue->stream;
    if (unlikely(!stream)) {
        atomic_store_explicit(&queue->polled, true, memory_order_relaxed);
        return 0;
    }
    unsigned count = stream_send(stream, mbufs, most);
    queue->packets += count;
    return count;
}

/* A pool hands out the buffers that were freed last, so a program would use the same few, always in the L1 cache.
 * Holding sent ones back, as a NIC's rings do, makes it go through that many. */
static __rte_noinline void free_later(struct tx_queue *queue, struct rte_mbuf **mbufs, unsigned count)
{
    for (; count > 0 && queue->count < queue->capacity; count--)
        queue->held[queue->count++] = *mbufs++;
    for (unsigned run; count > 0; count -= run, mbufs += run) {
        run = MIN(count, queue->capacity - queue->oldest);
        free_mbufs(queue->held + queue->oldest, run);
        memcpy(queue->held + queue->oldest, mbufs, run * sizeof *mbufs);
        queue->oldest = (queue->oldest + run) % queue->capacity;
    }
}

static uint16_t transmit(void *data, struct rte_mbuf **mbufs, uint16_t count)
{
    struct tx_queue *queue = data;
    struct sink *sink = queue->sink;
    queue->packets += count;
    if (likely(sink && count))
        sink_receive(sink, mbufs, count, queue->answers);
    if (sink && queue->capacity)
        free_later(queue, mbufs, count);
    else
        free_mbufs(mbufs, count);
    return count;
}

void replay_queue_made(uint16_t port, uint16_t queue, uint16_t descriptors, struct rte_mempool *pool)
{
    if (queue >= MAX_QUEUES)
        return;
    ports[port].rx[queue].pool = pool;
    ports[port].rx[queue].descriptors = descriptors ? descriptors : USUAL_DESCRIPTORS;
}

void replay_port_started(uint16_t id)
{
    struct rte_eth_dev_info device;
    if (rte_eth_dev_info_get(id, &device) != 0 || strcmp(device.driver_name, "net_null") != 0)
        return;
    if (MAX(device.nb_rx_queues, device.nb_tx_queues) > MAX_QUEUES)
        rte_exit(1, "Weir's replay library serves at most %d queues of a port\n", MAX_QUEUES);

    [[maybe_unused]] g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&setup_lock);
    struct port *port = &ports[id];
    port->rx_count = device.nb_rx_queues;
    port->tx_count = device.nb_tx_queues;
    port->taken = true;
    for (unsigned i = 0; i < MAX_QUEUES; i++) {
        port->rx_data[i] = &port->rx[i];
        port->tx_data[i] = &port->tx[i];
    }
    /* rte_eth_rx_burst and rte_eth_tx_burst are inlined into the program, and call through this table. */
    rte_eth_fp_ops[id].rxq.data = port->rx_data;
    rte_eth_fp_ops[id].txq.data = port->tx_data;
    rte_eth_fp_ops[id].rx_pkt_burst = receive;
    rte_eth_fp_ops[id].tx_pkt_burst = transmit;
    if (!nanoseconds_per_cycle) {
        nanoseconds_per_cycle = (SECOND << 32) / rte_get_tsc_hz();
        control_start();
    }
}

void replay_port_stopped(uint16_t id)
{
    for (struct tx_queue *queue = ports[id].tx; queue < ports[id].tx + ports[id].tx_count; queue++) {
        free_mbufs(queue->held, queue->count);
        queue->count = queue->oldest = 0;
    }
}

void replay_add_counts(uint16_t id, struct rte_eth_stats *counts)
{
    for (unsigned i = 0; i < MAX_QUEUES; i++) {
        const struct stream *stream = ports[id].rx[i].stream;
        counts->ipackets += ports[id].rx[i].packets;
        counts->imissed += stream ? stream->missed : 0;
        counts->opackets += ports[id].tx[i].packets;
    }
}

static unsigned count_sinks(void)
{
    unsigned count = 0;
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++)
        count += ports[id].tx_count;
    return count;
}

static bool check_ports(const struct traffic_spec *spec, struct replay_settings settings, GError **error)
{
    if (tester)
        return fail(error, "the traffic is set already");
    if (ports[0].rx_count == 0)
        return fail(error, "the program does not receive from port 0, or that is not a net_null port");
    if (spec->bidirectional && ports[1].rx_count != ports[0].rx_count)
        return fail(error, "bidirectional traffic needs as many receive queues on port 1 as on port 0");
    if (settings.share_count && settings.share_count != ports[0].rx_count)
        return fail(error, "there are %u shares, but the program has %u receive queues", settings.share_count,
                    ports[0].rx_count);
    /* The other half is for the threads' caches and for what the program itself holds. */
    unsigned most = ports[0].rx[0].pool->size / 2 / MAX(count_sinks(), 1);
    return settings.buffers <= most ||
           fail(error, "buffers is %u, but the program's pool of %u mbufs can spare %u for each transmit queue",
                settings.buffers, ports[0].rx[0].pool->size, most);
}

/* The rings are divided as the load is, so that all fill in the same time. A queue without flows gets nothing. */
static void apply_shares(const struct replay_settings *settings)
{
    double total = 0;
    for (unsigned i = 0; i < tester->stream_count; i++)
        total += tester->streams[i].share > 0 ? settings->shares[i % settings->share_count] : 0;
    for (struct stream *stream = tester->streams; stream < tester->streams + tester->stream_count; stream++) {
        if (stream->share > 0 && total > 0)
            stream->share = settings->shares[stream->index % settings->share_count] / total;
        unsigned part = (unsigned)(stream->ring * stream->share * (1 + tester->spec->bidirectional));
        stream->ring = MAX(part, MIN(stream->ring, BATCH_USUAL));
    }
}

struct tester *replay_connect(const struct traffic_spec *spec, struct replay_settings settings, GError **error)
{
    [[maybe_unused]] g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&setup_lock);
    unsigned queues = ports[0].rx_count;
    if (!check_ports(spec, settings, error) || !(tester = tester_new(spec, queues, count_sinks(), read_clock, error)))
        return NULL;
    tester->frugal = true;
    tester->head_start = HEAD_START;
    for (struct stream *stream = tester->streams; stream < tester->streams + tester->stream_count; stream++) {
        stream->port = stream->index / queues;
        struct rx_queue *queue = &ports[stream->port].rx[stream->index % queues];
        stream->allocate = allocate;
        stream->pool = queue->pool;
        stream->ring = settings.ring ? settings.ring : queue->descriptors;
        queue->stream = stream;
    }
    if (settings.share_count)
        apply_shares(&settings);
    struct sink *sink = tester->sinks;
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++) {
        for (struct tx_queue *queue = ports[id].tx; queue < ports[id].tx + ports[id].tx_count; queue++) {
            queue->answers = id <= spec->bidirectional;
            queue->held = g_new(struct rte_mbuf *, queue->capacity = settings.buffers);
            queue->sink = sink++;
        }
    }
    return tester;
}

bool replay_check(GError **error)
{
    [[maybe_unused]] g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&setup_lock);
    return count_sinks() == tester->sink_count || fail(error, "the program changed its queues after it was ready");
}

json_t *replay_describe(void)
{
    [[maybe_unused]] g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&setup_lock);
    json_t *list = json_array();
    for (unsigned id = 0; id < RTE_MAX_ETHPORTS; id++) {
        const struct port *port = &ports[id];
        int polled = 0;
        for (unsigned i = 0; i < port->rx_count; i++)
            polled += port->rx[i].polled;
        if (port->taken)
            json_array_append_new(list, json_pack("{si si si si si}", "port", id, "rx_queues", port->rx_count, "polled",
                                                  polled, "tx_queues", port->tx_count, "descriptors",
                                                  port->rx[0].descriptors));
    }
    return json_pack("{sI so}", "tsc_hz", (json_int_t)rte_get_tsc_hz(), "ports", list);
}
