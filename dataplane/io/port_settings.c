#include "io/port_settings.h"

/* The Ethernet header and two VLAN tags. A receive buffer may also get the FCS. */
enum { FRAME_OVERHEAD = 22, FCS = 4, USUAL_KEY = 40 };
/* Several NICs round the size of a buffer down to this. */
enum { BUFFER_UNIT = 1024 };

/* A Toeplitz key with a period of 16 bits hashes both directions of a flow alike (Woo and Park, 2012). */
static void spread_symmetrically(struct port_settings *settings, const struct rte_eth_dev_info *device)
{
    uint64_t hashed = (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP) & device->flow_type_rss_offloads;
    if (settings->rx_queues < 2 || !hashed)
        return;
    for (unsigned i = 0; i < sizeof settings->rss_key; i++)
        settings->rss_key[i] = i % 2 ? 0x5a : 0x6d;
    settings->conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    settings->conf.rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
        .rss_key = settings->rss_key, .rss_key_len = device->hash_key_size ?: USUAL_KEY, .rss_hf = hashed};
}

static bool fit_frames(struct port_settings *settings, const struct port_request *request,
                       const struct rte_eth_dev_info *device, unsigned data_room, GError **error)
{
    unsigned mtu = request->mtu ?: RTE_ETHER_MTU, frame = mtu + FRAME_OVERHEAD;
    if (request->mtu && (mtu < device->min_mtu || mtu > device->max_mtu))
        return fail(error, "its MTU can be %u to %u, not %u", device->min_mtu, device->max_mtu, mtu);
    settings->conf.rxmode.mtu = request->mtu;
    settings->data_room =
        data_room ?: PACKET_HEADROOM + RTE_ALIGN_CEIL(MAX(frame + FCS, RTE_MBUF_DEFAULT_DATAROOM), BUFFER_UNIT);

    if (settings->data_room < PACKET_HEADROOM + frame + FCS) {
        if (!(device->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER))
            return fail(error, "a frame of MTU %u does not fit MBUF_SIZE %u, and the device cannot scatter it", mtu,
                        data_room);
        settings->conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_SCATTER;
    }

    /* A virtual device has no wire whose MTU could bind it. Chains cost a NIC its fastest path, so it gets them only if
     * a frame may need one. */
    unsigned one_segment = settings->data_room - PACKET_HEADROOM;
    settings->longest = request->virtual ? PACKET_MAX : frame;
    if (!(device->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS))
        settings->longest = MIN(settings->longest, one_segment);
    else if (settings->longest > one_segment)
        settings->conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
    return true;
}

bool port_settle(struct port_settings *settings, const struct port_request *request,
                 const struct rte_eth_dev_info *device, unsigned sending_threads, unsigned data_room, GError **error)
{
    /* Several drivers refuse a port without queues in both directions. */
    *settings = (struct port_settings){
        .rx_queues = MIN(MAX(request->rx_queues, 1), request->rx_queues_max),
        .tx_queues = MIN(MAX(sending_threads, 1), request->tx_queues_max),
    };
    spread_symmetrically(settings, device);
    return fit_frames(settings, request, device, data_room, error);
}
