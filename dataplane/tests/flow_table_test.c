#include <setjmp.h>
#include <stdarg.h>

#include "flow/transfer.h"
#include "flow/translate.h"

/* Last, because it makes `fail` a macro. */
#include <cmocka.h>

enum { TIMEOUT = 1000 };

struct counted {
    struct flow_translation translation;
    uint64_t packets;
};

static const struct flow_class counter_class = {.name = "counter", .version = 1, .size = sizeof(struct counted)};
static const struct flow_class mapper_class = {
    .name = "mapper", .version = 1, .size = sizeof(struct counted), .rewrites = true};

struct chain {
    struct flow_table *table;
    struct flow_function counter, mapper;
};

static void open_chain(struct chain *chain, uint32_t capacity, const struct flow_class *counter)
{
    *chain = (struct chain){
        flow_table_new(capacity), {counter, .timeout = TIMEOUT}, {&mapper_class, .timeout = 2 * TIMEOUT}};
    assert_true(flow_table_join(chain->table, &chain->counter, NULL));
    assert_true(flow_table_join(chain->table, &chain->mapper, NULL));
    assert_true(flow_table_open(chain->table, NULL));
}

/* Odd numbers are IPv6, and differ only in the far end of an address. */
static struct flow_key key_number(uint32_t number)
{
    struct flow_key key = {.source.halves = {1}, .destination.halves = {2}, .source_port = 3, .protocol = PROTO_UDP};
    key.version = number % 2 ? 6 : 4;
    key.source.halves[number % 2] = number + 10;
    return key;
}

static struct flow_key mapped(uint32_t number)
{
    struct flow_key key = key_number(number);
    key.source_port = 4;
    return key;
}

/* Returns the flow's packets so far, or 0 if it was refused. */
static uint64_t count_packet(struct flow_function *function, struct flow_key key, const struct flow_key *to,
                             uint32_t now)
{
    struct flow_visit visit;
    flow_enter_key(&visit, function, &key, now);
    struct counted *state = visit.state ? visit.state : to ? flow_create_translated(&visit, to) : flow_create(&visit);
    uint64_t packets = state ? ++state->packets : 0;
    flow_leave(&visit);
    return packets;
}

static void agrees_with_an_array(void **unused)
{
    enum { KEYS = 20000, CAPACITY = 9000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint64_t *model = g_new0(uint64_t, KEYS);
    struct chain chain;
    open_chain(&chain, CAPACITY, &counter_class);
    unsigned live = 0, refused = 0;
    for (unsigned step = 0; step < 150000; step++) {
        uint32_t number = g_rand_int_range(random, 0, KEYS);
        struct flow_key key = key_number(number);
        flow_ref ref = flow_find(chain.table, &key);
        assert_int_equal(ref != 0, model[number] != 0);
        if (ref && step % 3 == 0) {
            flow_remove(chain.table, flow_at(chain.table, ref));
            model[number] = 0;
            live--;
            continue;
        }
        bool fits = ref || live < CAPACITY;
        live += fits && !ref;
        refused += !fits;
        model[number] += fits;
        assert_int_equal(count_packet(&chain.counter, ref && step % 2 ? flow_key_reverse(&key) : key, NULL, 0),
                         model[number]);
    }
    assert_true(refused > 0);
    assert_int_equal(chain.table->refused, refused);
    assert_int_equal(chain.table->count, live);
    assert_int_equal(chain.table->index.entries, 2 * live);
    flow_table_free(chain.table);
}

static void expires_each_function_on_time_across_the_clocks_wrap(void **unused)
{
    const uint32_t start = UINT32_MAX - 500;
    struct chain chain;
    open_chain(&chain, 1000, &counter_class);
    for (uint32_t number = 0; number < 100; number++) {
        struct flow_key to = mapped(number);
        count_packet(&chain.counter, key_number(number), NULL, start);
        count_packet(&chain.mapper, key_number(number), &to, start);
    }
    flow_table_sweep(chain.table, 100, start + TIMEOUT - 1);
    assert_int_equal(chain.counter.count, 100);
    flow_table_sweep(chain.table, 30, start + TIMEOUT);
    assert_int_equal(chain.counter.count, 70);
    assert_int_equal(chain.mapper.count, 100);
    /* A packet does not wait for the sweep to see that its state has expired. */
    assert_int_equal(count_packet(&chain.counter, key_number(99), NULL, start + TIMEOUT), 1);
    flow_table_sweep(chain.table, 100, start + 2 * TIMEOUT);
    assert_int_equal(chain.table->count, 1);
    assert_int_equal(chain.table->index.entries, 2);
    flow_table_free(chain.table);
}

static GByteArray *export_number(struct chain *chain, uint32_t number, uint32_t now)
{
    struct flow_key key = key_number(number);
    GByteArray *bytes = g_byte_array_new();
    flow_export(chain->table, flow_at(chain->table, flow_find(chain->table, &key)), now, bytes);
    return bytes;
}

static void moves_a_flow_and_keeps_its_port_at_home(void **unused)
{
    for (uint32_t number = 0; number < 2; number++) {
        struct chain home, away;
        open_chain(&home, 10, &counter_class);
        open_chain(&away, 10, &counter_class);
        struct flow_key key = key_number(number), to = mapped(number), other = key_number(number + 2);
        count_packet(&home.counter, key, NULL, 50);
        count_packet(&home.mapper, key, &to, 50);
        g_autoptr(GByteArray) bytes = export_number(&home, number, 60);
        flow_lend(home.table, flow_at(home.table, flow_find(home.table, &key)));

        assert_non_null(flow_import(away.table, bytes->data, bytes->len, 7000, NULL));
        g_autoptr(GByteArray) again = export_number(&away, number, 7000);
        assert_int_equal(again->len, bytes->len);
        assert_memory_equal(again->data, bytes->data, bytes->len);
        assert_int_equal(count_packet(&away.mapper, flow_key_reverse(&to), NULL, 7001), 2);
        assert_int_equal(count_packet(&away.counter, flow_key_reverse(&key), NULL, 7001), 2);

        struct flow_visit visit;
        flow_table_sweep(home.table, 10, 100 * TIMEOUT);
        assert_int_equal(count_packet(&home.counter, key, NULL, 100 * TIMEOUT), 0);
        flow_enter_key(&visit, &home.mapper, &other, 100 * TIMEOUT);
        assert_non_null(flow_rival(&visit, &to));
        flow_leave(&visit);

        g_autoptr(GByteArray) back = export_number(&away, number, 7002);
        assert_non_null(flow_import(home.table, back->data, back->len, 100 * TIMEOUT, NULL));
        assert_int_equal(count_packet(&home.counter, key, NULL, 100 * TIMEOUT), 3);
        assert_int_equal(home.table->count, 1);
        flow_table_free(home.table);
        flow_table_free(away.table);
    }
}

static bool import_doubled(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size,
                           unsigned version)
{
    ((struct counted *)memcpy(state, bytes, size))->packets *= 2;
    return version == 1;
}

static void refuses_damaged_bytes_and_unknown_versions(void **unused)
{
    struct flow_class newer = counter_class;
    newer.version = 2;
    struct chain old, new;
    open_chain(&old, 10, &counter_class);
    open_chain(&new, 10, &newer);
    count_packet(&old.counter, key_number(1), NULL, 0);
    g_autoptr(GByteArray) bytes = export_number(&old, 1, 0);

    g_autoptr(GError) error = NULL;
    assert_null(flow_import(new.table, bytes->data, bytes->len, 0, &error));
    assert_non_null(strstr(error->message, "version 1"));
    newer.import = import_doubled;
    for (size_t size = 1; size < bytes->len; size++) {
        g_autofree uint8_t *cut = g_memdup2(bytes->data, size);
        assert_null(flow_import(new.table, cut, size, 0, NULL));
    }
    assert_int_equal(new.table->count, 0);
    assert_non_null(flow_import(new.table, bytes->data, bytes->len, 0, NULL));
    assert_int_equal(count_packet(&new.counter, key_number(1), NULL, 0), 3);
    flow_table_free(old.table);
    flow_table_free(new.table);
}

static void reads_no_byte_past_a_cut_packet(void **unused)
{
    /* IPv6, hop-by-hop options, a first fragment, then TCP. */
    const uint8_t packet[76] = {0x60, [5] = 36, [40] = PROTO_FRAGMENT, [48] = PROTO_TCP, [51] = 1, [57] = 80};
    for (uint32_t size = 1; size <= sizeof packet; size++) {
        g_autofree uint8_t *cut = g_memdup2(packet, size);
        struct flow_key key;
        struct flow_layout layout = flow_key_parse(cut, size, &key);
        assert_int_equal(layout.kind, size < 56 ? FLOW_MALFORMED : size < 76 ? FLOW_TRUNCATED : FLOW_PORTS);
        assert_int_equal(be16(key.source_port), size == 76 ? 80 : 0);
    }
}

enum { SHARED_FLOWS = 3000, ROUNDS = 10 };

/* The way packets come: a guess that races with the other thread's additions, then a visit. */
static void *send_packets(void *pointer)
{
    struct flow_function *function = pointer;
    for (uint32_t i = 0; i < ROUNDS * SHARED_FLOWS; i++) {
        struct WIRE {
            struct ip_header ip;
            struct udp_header udp;
        } packet = {{IP_PLAIN, .length = be16(sizeof packet), .protocol = PROTO_UDP, .src = 1 + i % SHARED_FLOWS}};
        const struct flow_index *index = &function->table->index;
        struct flow_key key;
        flow_key_parse((uint8_t *)&packet, sizeof packet, &key);
        uint32_t hash = flow_hash(function->table, flow_words_of(function->table, &key));
        struct flow_visit visit;
        flow_enter(&visit, function, (uint8_t *)&packet, sizeof packet,
                   flow_index_guess(index, flow_index_bucket(index, hash), hash), 0);
        ((struct counted *)(visit.state ? visit.state : flow_create(&visit)))->packets++;
        flow_leave(&visit);
    }
    return NULL;
}

static void two_threads_lose_no_count(void **unused)
{
    struct chain chain;
    open_chain(&chain, SHARED_FLOWS, &counter_class);
    chain.table->threaded = true;
    GThread *other = g_thread_new("other", send_packets, &chain.counter);
    send_packets(&chain.counter);
    g_thread_join(other);
    assert_int_equal(chain.table->count, SHARED_FLOWS);
    for (struct flow *flow = NULL; (flow = flow_next(chain.table, flow));)
        assert_int_equal(((struct counted *)flow_state(&chain.counter, flow))->packets, 2 * ROUNDS);
    flow_table_free(chain.table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
        cmocka_unit_test(expires_each_function_on_time_across_the_clocks_wrap),
        cmocka_unit_test(moves_a_flow_and_keeps_its_port_at_home),
        cmocka_unit_test(refuses_damaged_bytes_and_unknown_versions),
        cmocka_unit_test(reads_no_byte_past_a_cut_packet),
        cmocka_unit_test(two_threads_lose_no_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
