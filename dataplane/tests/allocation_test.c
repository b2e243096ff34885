/* Threads, queues and port settings, on machines and devices that are only described. */
#include <rte_thash.h>

#include "io/port_settings.h"

#include <setjmp.h>

#include <cmocka.h>

static const struct machine two_sockets = {8, {0, 0, 0, 0, 1, 1, 1, 1}};
/* Many servers number the CPUs of their sockets in turn. */
static const struct machine interleaved = {6, {0, 1, 0, 1, 0, 1}};

#define NIC(on, ...) ((struct reader){.node = on, .queues_max = 16, .first_thread = -1, __VA_ARGS__})
#define EXPECT(machine, wanted, ...)                        \
    expect(machine, wanted, (struct reader[]){__VA_ARGS__}, \
           sizeof((struct reader[]){__VA_ARGS__}) / sizeof(struct reader))

/* `wanted` has a word for each reader, and in it a digit for each queue's thread. */
static void expect(struct machine machine, const char *wanted, struct reader *readers, unsigned count)
{
    struct reader *pointers[8] = {0};
    for (unsigned i = 0; i < count; i++)
        pointers[i] = &readers[i];
    allocate_readers(&machine, pointers, count);
    g_autoptr(GString) found = g_string_new(NULL);
    for (unsigned i = 0; i < count; i++)
        for (unsigned queue = 0; queue < readers[i].queues; queue++)
            g_string_append_printf(found, "%s%u", i && !queue ? " " : "", readers[i].thread_of_queue[queue]);
    assert_string_equal(found->str, wanted);
}

static void devices_keep_to_their_node(void **state)
{
    EXPECT(two_sockets, "0123 0123 4567", NIC(0), NIC(0), NIC(1));
    EXPECT(interleaved, "135 024", NIC(1), NIC(0));
    EXPECT(interleaved, "012345 012345", NIC(ANY_NODE), NIC(3));
}

static void sharing_divides_each_node(void **state)
{
    struct reader near = NIC(0, .scale = OWN_THREADS), far = NIC(1, .scale = OWN_THREADS);
    EXPECT(two_sockets, "01 45 23 67", near, far, near, far);
    EXPECT(two_sockets, "01 2 3 4567", near, near, near, far);
    EXPECT(interleaved, "0 2 4 0", near, near, near, near);
}

static void limits_and_choices_hold(void **state)
{
    struct reader single = {.node = 0, .queues_max = 1, .first_thread = -1};
    struct reader placed = {.node = 0, .queues_max = 16, .threads_max = 2, .first_thread = 7};
    EXPECT(two_sockets, "0 1 2", single, single, single);
    EXPECT(two_sockets, "1 70", single, placed);
    EXPECT(two_sockets, "45454 67", NIC(1, .queues = 5, .threads_max = 2), NIC(1, .queues = 2));
}

static const struct rte_eth_dev_info nic = {
    .min_mtu = 68,
    .max_mtu = 9702,
    .hash_key_size = 52,
    .flow_type_rss_offloads = RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_L2_PAYLOAD,
    .rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER,
    .tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
};

static void rss_is_symmetric_and_within_the_device(void **state)
{
    struct port_settings settings;
    struct port_request request = {.rx_queues = 4, .rx_queues_max = 8, .tx_queues_max = 2};
    assert_true(port_settle(&settings, &request, &nic, 4, 0, NULL));
    const struct rte_eth_rss_conf *rss = &settings.conf.rx_adv_conf.rss_conf;
    assert_int_equal(settings.tx_queues, 2);
    assert_int_equal(rss->rss_key_len, 52);
    assert_int_equal(rss->rss_hf, RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP);

    unsigned per_queue[4] = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned i = 0; i < 4000; i++) {
        uint32_t a = g_rand_int(random), b = g_rand_int(random), ports = g_rand_int(random);
        uint32_t hash = rte_softrss((uint32_t[]){a, b, ports}, 3, rss->rss_key);
        assert_int_equal(hash, rte_softrss((uint32_t[]){b, a, ports << 16 | ports >> 16}, 3, rss->rss_key));
        per_queue[hash % 4]++;
    }
    for (unsigned queue = 0; queue < 4; queue++)
        assert_in_range(per_queue[queue], 900, 1100);

    assert_true(port_settle(&settings, &request, &(struct rte_eth_dev_info){0}, 1, 0, NULL));
    assert_int_equal(settings.conf.rxmode.mq_mode, RTE_ETH_MQ_RX_NONE);
}

static void offloads_are_asked_for_only_when_frames_need_them(void **state)
{
    struct port_settings settings;
    struct port_request jumbo = {.mtu = 9000, .rx_queues_max = 1, .tx_queues_max = 1};
    assert_true(port_settle(&settings, &jumbo, &nic, 1, 0, NULL));
    assert_int_equal(settings.data_room, 9216 + PACKET_HEADROOM);
    assert_int_equal(settings.longest, 9022);
    assert_int_equal(settings.conf.rxmode.offloads | settings.conf.txmode.offloads, 0);

    assert_true(port_settle(&settings, &jumbo, &nic, 1, 2176, NULL));
    assert_int_equal(settings.conf.rxmode.offloads, RTE_ETH_RX_OFFLOAD_SCATTER);
    assert_int_equal(settings.conf.txmode.offloads, RTE_ETH_TX_OFFLOAD_MULTI_SEGS);

    assert_false(port_settle(&settings, &jumbo, &(struct rte_eth_dev_info){.max_mtu = 9000}, 1, 2176, NULL));
    assert_false(port_settle(&settings, &jumbo, &(struct rte_eth_dev_info){.max_mtu = 1500}, 1, 0, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_keep_to_their_node),
        cmocka_unit_test(sharing_divides_each_node),
        cmocka_unit_test(limits_and_choices_hold),
        cmocka_unit_test(rss_is_symmetric_and_within_the_device),
        cmocka_unit_test(offloads_are_asked_for_only_when_frames_need_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
