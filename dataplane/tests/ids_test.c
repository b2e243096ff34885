/* A flow that moves to another detector after every packet must alert as one that stays. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <zlib.h>

#undef fail
#include "ids/detector.h"

#define TCP "alert tcp any any -> any any "
static const char *const rules[] = {
    TCP "(content:\"/secret\"; http_uri; flowbits:set,asked; flowbits:noalert; sid:1;)",
    TCP "(flowbits:isset,asked; content:\"Server\"; http_header; file_data; content:\"first\"; depth:5; "
        "content:\"last\"; distance:0; sid:2;)",
    TCP "(content:\"Host: example\"; content:\"Accept\"; distance:0; sid:3;)",
    TCP "(content:\"unseen\"; flowbits:set,other; sid:4;)",
};

struct site {
    struct detector detector;
    struct inspector inspector;
};

struct journey {
    struct site sites[2];
    unsigned at, alerts[5];
    struct detector_flow flow;
    GByteArray *exported;
    GRand *random; /* if set, every export is also imported cut short and with a byte changed */
};

static void count_alert(void *listener, unsigned rule, const struct datagram *datagram, bool dropped, uint64_t now)
{
    struct journey *journey = listener;
    journey->alerts[ruleset_rule(journey->sites[journey->at].detector.rules, rule)->sid]++;
}

/* The two sites number their rules and flowbits differently. */
static int set_up(void **state)
{
    struct journey *journey = *state = g_new0(struct journey, 1);
    journey->exported = g_byte_array_new();
    for (unsigned i = 0; i < 2; i++) {
        struct detector *detector = &journey->sites[i].detector;
        *detector = (struct detector){ruleset_new(),       .window = 256,        .inflate = 1 << 16,
                                      .budget = {1 << 20}, .alert = count_alert, .listener = journey};
        for (unsigned j = 0; j < G_N_ELEMENTS(rules); j++)
            ruleset_read_text(detector->rules, rules[i ? G_N_ELEMENTS(rules) - 1 - j : j], (struct place){"", 1}, NULL);
        ruleset_finish(detector->rules);
        assert_true(detector_open(detector, NULL));
        inspector_init(&journey->sites[i].inspector, detector);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct journey *journey = *state;
    detector_flow_release(&journey->sites[journey->at].detector, &journey->flow);
    for (struct site *site = journey->sites; site < journey->sites + 2; site++) {
        assert_int_equal(site->detector.budget.used, 0);
        inspector_clear(&site->inspector);
        detector_close(&site->detector);
    }
    g_byte_array_unref(journey->exported);
    g_free(journey);
    return 0;
}

static void try_damaged(struct journey *journey, const struct datagram *datagram)
{
    struct site *site = &journey->sites[journey->at];
    int size = (int)journey->exported->len;
    g_autofree uint8_t *bytes = g_memdup2(journey->exported->data, size);
    struct detector_flow flow = {0};
    assert_false(detector_flow_import(&site->detector, &flow, bytes, g_rand_int_range(journey->random, 0, size)));
    bytes[g_rand_int_range(journey->random, 0, size)] ^= 1 << g_rand_int_range(journey->random, 0, 8);
    if (detector_flow_import(&site->detector, &flow, bytes, size))
        inspect(&site->inspector, &flow, datagram, 0);
    detector_flow_release(&site->detector, &flow);
}

static void send_and_move(struct journey *journey, bool reply, uint32_t sequence, const uint8_t *bytes, size_t length)
{
    const struct flow_key key = {.protocol = PROTO_TCP, .version = 4};
    const struct tcp_header tcp = {.sequence = be32(sequence)};
    const struct datagram datagram = {&key, NULL, (const uint8_t *)&tcp, &tcp, bytes, length, {80, 80}, reply};
    for (int i = 0; journey->random && journey->exported->len && i < 200; i++)
        try_damaged(journey, &datagram);

    struct site *from = &journey->sites[journey->at], *to = &journey->sites[!journey->at];
    inspect(&from->inspector, &journey->flow, &datagram, 0);
    detector_flow_export(&from->detector, &journey->flow, g_byte_array_set_size(journey->exported, 0));
    detector_flow_release(&from->detector, &journey->flow);
    assert_true(detector_flow_import(&to->detector, &journey->flow, journey->exported->data, journey->exported->len));
    journey->at = !journey->at;
}

/* In pieces of three bytes, each pair of them swapped. */
static void send_all(struct journey *journey, bool reply, const GString *text)
{
    send_and_move(journey, reply, 0, (const uint8_t *)text->str, 0);
    for (size_t piece = 0; piece <= text->len / 3 + 1; piece++) {
        size_t at = (piece ^ 1) * 3;
        if (at < text->len)
            send_and_move(journey, reply, at, (const uint8_t *)text->str + at, MIN(3, text->len - at));
    }
}

static void converse(struct journey *journey)
{
    g_autoptr(GString) text = g_string_new("GET /%73ecret HTTP/1.1\r\nHost: example\r\nAccept: */*\r\n\r\n");
    send_all(journey, false, text);

    static const uint8_t body[] = "first, then a little more, and last";
    uint8_t packed[128];
    uLongf size = sizeof packed;
    assert_int_equal(compress(packed, &size, body, sizeof body), Z_OK);
    g_string_printf(text, "HTTP/1.1 200 OK\nServer: x\nTransfer-Encoding: deflate, chunked\n\n%lx\n", size);
    g_string_append(g_string_append_len(text, (const char *)packed, (gssize)size), "\n0\n\n");
    send_all(journey, true, text);
}

static void a_moving_flow_keeps_its_place(void **state)
{
    struct journey *journey = *state;
    converse(journey);
    assert_memory_equal(journey->alerts, ((unsigned[]){0, 0, 1, 1, 0}), sizeof journey->alerts);
}

static void damaged_state_is_refused_or_harmless(void **state)
{
    struct journey *journey = *state;
    g_autoptr(GRand) random = journey->random = g_rand_new_with_seed(1);
    converse(journey);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_moving_flow_keeps_its_place, set_up, tear_down),
        cmocka_unit_test_setup_teardown(damaged_state_is_refused_or_harmless, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
