/* The tester against devices whose behaviour is known exactly, on a clock that the test moves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <jansson.h>

#include "traffic/histogram.h"
#include "traffic/random.h"
#include "traffic/tester.h"
#include "traffic/window.h"

enum { BUFFERS = 4096, ROOM = 256 };

static struct buffer {
    struct rte_mbuf mbuf;
    uint8_t bytes[RTE_PKTMBUF_HEADROOM + ROOM];
} buffers[BUFFERS];

static struct traffic_spec spec;
static struct tester *tester;
static uint64_t now;

static uint64_t read_clock(void)
{
    return now;
}

/* No test keeps BUFFERS packets at once, so they are handed out in a circle and never freed. */
static bool allocate(void *pool, struct rte_mbuf **mbufs, unsigned count, unsigned longest)
{
    static unsigned next;
    for (unsigned i = 0; i < count; i++) {
        struct buffer *buffer = &buffers[next++ % BUFFERS];
        buffer->mbuf = (struct rte_mbuf){.buf_addr = buffer->bytes, .buf_len = sizeof buffer->bytes};
        mbufs[i] = &buffer->mbuf;
    }
    return true;
}

static void begin(const char *arguments)
{
    struct traffic_load load = FLOOD;
    assert_true(traffic_set_all(NULL, &load, arguments, NULL) && tester_begin(tester, load, NULL));
}

static struct stream *connect_tester(const char *traffic, unsigned ring)
{
    traffic_spec_init(&spec);
    assert_true(traffic_set_all(&spec, NULL, traffic, NULL) && traffic_spec_complete(&spec, NULL));
    assert_non_null(tester = tester_new(&spec, 1, 2, read_clock, NULL));
    tester->streams->allocate = allocate;
    tester->streams->ring = ring;
    now = 0;
    return tester->streams;
}

static int disconnect(void **state)
{
    tester_free(tester);
    traffic_spec_clear(&spec);
    return 0;
}

static json_int_t reported(const char *key)
{
    json_auto_t *report = tester_report(tester, true);
    json_t *value = json_object_get(report, key) ?: json_object_get(json_object_get(report, "counters"), key);
    assert_non_null(value);
    return json_integer_value(value);
}

static json_int_t latency_at(double quantile)
{
    json_auto_t *report = tester_report(tester, false);
    json_t *pairs = json_object_get(report, "latency_ns");
    json_int_t left = (json_int_t)(quantile * (double)(reported("probes_received") - 1)), value = -1, count = 0;
    for (size_t i = 0; left >= 0; i++, left -= count)
        assert_int_equal(json_unpack(json_array_get(pairs, i), "[II]", &value, &count), 0);
    return value;
}

/* Takes a microsecond for each packet, and so has a capacity of 1 Mpps. Stops for `stall` at 10 ms. */
static void serve(struct stream *stream, uint64_t stall)
{
    while (!tester_finished(tester)) {
        struct rte_mbuf *mbuf;
        if (stall && now >= 10 * MILLISECOND) {
            now += stall;
            stall = 0;
        }
        if (stream_send(stream, &mbuf, 1)) {
            now += MICROSECOND;
            sink_receive(tester->sinks, &mbuf, 1, true);
        } else if (!tester_finished(tester)) {
            now = stream_next_due(stream);
        }
    }
}

static void flood_finds_the_capacity(void **state)
{
    struct stream *stream = connect_tester("", 64);
    begin("DURATION 50ms");
    serve(stream, 0);
    assert_in_range(reported("duration_ns"), 50 * MILLISECOND, 50 * MILLISECOND + 100 * MICROSECOND);
    assert_int_equal(reported("received") * MICROSECOND, reported("duration_ns"));
}

static void overload_overflows_the_ring(void **state)
{
    struct stream *stream = connect_tester("", 64);
    begin("RATE 2e6, DURATION 50ms, LATENCY true");
    serve(stream, 0);
    assert_int_equal(reported("offered"), 100000);
    assert_in_range(reported("received"), 50000 + 63, 50000 + 65);
    assert_int_equal(reported("received") + reported("ring_overflow"), 100000);
    assert_int_equal(reported("reordered"), 0);
    /* The newest are dropped, so each packet that gets in waits behind a full ring. */
    assert_in_range(latency_at(0.5), 64 * MICROSECOND, 66 * MICROSECOND);
}

/* Pollaczek and Khinchine: at 50% load, half of Poisson arrivals find the server busy. */
static void poisson_arrivals_queue_as_theory_says(void **state)
{
    struct stream *stream = connect_tester("PACING poisson", 1024);
    begin("RATE 5e5, DURATION 200ms, LATENCY true");
    serve(stream, 0);
    assert_int_equal(reported("received"), 100000);
    assert_int_equal(latency_at(0.49), MICROSECOND);
    assert_true(latency_at(0.51) > (json_int_t)MICROSECOND);
}

static void a_stall_delays_every_packet_that_was_due_in_it(void **state)
{
    struct stream *stream = connect_tester("", 0);
    begin("RATE 1e5, DURATION 100ms, LATENCY true");
    serve(stream, 10 * MILLISECOND);
    assert_int_equal(reported("received"), 10000);
    assert_int_equal(latency_at(0.88), MICROSECOND);
    assert_in_range(latency_at(0.95), 5400 * MICROSECOND, 5600 * MICROSECOND);
    assert_int_equal(reported("worst_lateness_ns"), 10 * MILLISECOND);
}

static void a_slow_generator_falls_short(void **state)
{
    struct stream *stream = connect_tester("", 0);
    begin("RATE 4e6, DURATION 10ms");
    serve(stream, 0);
    assert_in_range(reported("offered"), 10000, 10001);
    assert_int_equal(reported("received"), reported("offered"));
}

static void a_wire_goes_on_when_the_device_hangs(void **state)
{
    connect_tester("", 64);
    begin("RATE 1e6, DURATION 10ms");
    now = SECOND;
    assert_int_equal(reported("offered"), 10000);
    assert_int_equal(reported("received"), 0);
}

static void loss_reordering_and_duplicates_are_told_apart(void **state)
{
    struct rte_mbuf *sent[10], *stale;
    struct stream *stream = connect_tester("", 0);
    begin("LIMIT 1");
    assert_int_equal(stream_send(stream, &stale, 1), 1);
    begin("LIMIT 10");
    assert_int_equal(stream_send(stream, sent, 10), 10);
    sink_receive(&tester->sinks[0], (struct rte_mbuf *[]){sent[0], sent[1], sent[4], sent[5], stale}, 5, false);
    sink_receive(&tester->sinks[1], (struct rte_mbuf *[]){sent[1], sent[2], sent[2], sent[5], sent[6], sent[9]}, 6,
                 false);
    assert_int_equal(reported("received"), 7);
    assert_int_equal(reported("reordered"), 1);
    assert_int_equal(reported("duplicates"), 3);
    assert_int_equal(reported("foreign"), 1);
}

static void window_agrees_with_a_plain_set(void **state)
{
    enum { PACKETS = 3 * WINDOW_PACKETS };
    g_autofree struct window *window = g_new0(struct window, 1);
    g_autofree bool *seen = g_new0(bool, PACKETS + 1000);
    uint64_t random = 1;
    while (window->expected < PACKETS) {
        uint64_t first = window->expected + (draw(&random) % 2 ? draw(&random) % 200 : 0),
                 count = 1 + draw(&random) % 200;
        window_advance(window, first, count);
        memset(seen + first, true, count);
        uint64_t reach = RTE_MIN(window->expected, draw(&random) % 2 ? (uint64_t)WINDOW_PACKETS : 300);
        uint64_t late = window->expected - 1 - draw(&random) % reach;
        assert_int_equal(window_late(window, late), !seen[late]);
        seen[late] = true;
    }
}

static void schedule_counts_what_is_due(void **state)
{
    for (enum pacing pacing = PACING_CONSTANT; pacing <= PACING_BURST; pacing++) {
        struct rhythm rhythm = rhythm_new(&(struct traffic_spec){.pacing = pacing, .burst = 7}, NULL, 1);
        struct schedule schedule = schedule_new(rhythm, 3e6, 90000);
        uint64_t due = 0;
        for (uint64_t time = 0; time < 31 * MILLISECOND; time += 997) {
            while (due < schedule.quota && schedule_due(&schedule, due) <= time)
                due++;
            assert_int_equal(schedule_count(&schedule, time), due);
        }
        assert_in_range(schedule_due(&schedule, schedule.quota - 1), 29990 * MICROSECOND, 30 * MILLISECOND);
        g_free(rhythm.places);
    }
}

static void histogram_keeps_three_digits(void **state)
{
    for (uint64_t value = 0; value < UINT64_C(1) << HISTOGRAM_VALUE_BITS; value += value / 700 + 1) {
        assert_in_range(histogram_lowest(histogram_bucket(value)), value - value / 1024, value);
        assert_true(histogram_lowest(histogram_bucket(value) + 1) > value);
    }
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(flood_finds_the_capacity, disconnect),
        cmocka_unit_test_teardown(overload_overflows_the_ring, disconnect),
        cmocka_unit_test_teardown(poisson_arrivals_queue_as_theory_says, disconnect),
        cmocka_unit_test_teardown(a_stall_delays_every_packet_that_was_due_in_it, disconnect),
        cmocka_unit_test_teardown(a_slow_generator_falls_short, disconnect),
        cmocka_unit_test_teardown(a_wire_goes_on_when_the_device_hangs, disconnect),
        cmocka_unit_test_teardown(loss_reordering_and_duplicates_are_told_apart, disconnect),
        cmocka_unit_test(window_agrees_with_a_plain_set),
        cmocka_unit_test(schedule_counts_what_is_due),
        cmocka_unit_test(histogram_keeps_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
