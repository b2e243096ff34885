/* Messages that no sound member sends, from one that has the key. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "actor/runtime.h"

/* Last, because it makes `fail` a macro. */
#include <cmocka.h>

enum { SELF, OTHER, SWITCH = ACTOR_RUNTIMES, INCARNATION = 100 };

static unsigned delivered, mac_marks;

static void discard(void *data, unsigned to, const struct actor_frame *frame, struct byte_reader bytes)
{
}

static void count_packets(void *data, const struct actor_packet *packets, unsigned count)
{
    delivered += count;
    for (unsigned i = 0; i < count; i++)
        mac_marks += packets[i].header.marks_mac != 0;
}

static void say(struct actor_runtime *runtime, unsigned from, unsigned type, const void *body, size_t size)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct message_header header = {type, size};
    g_byte_array_append(g_byte_array_append(bytes, (const uint8_t *)&header, sizeof header), body, size);
    struct actor_frame frame = {INCARNATION, INCARNATION, from,
                                .channel.position = actor_channel(&runtime->node, from)->in.end};
    assert_true(actor_receive(&runtime->node, &frame, byte_reader_of(bytes), 0));
    actor_turn(&runtime->node, 0);
}

static int start(void **state)
{
    struct actor_runtime *runtime = *state = g_new0(struct actor_runtime, 1);
    struct actor_settings settings = {
        .name = {SELF, INCARNATION}, .frame_bytes = 1000, .heartbeat = SECOND, .timeout = SECOND, .stint = 8};
    actor_runtime_init(runtime, settings, (struct actor_host){NULL, discard, count_packets}, flow_table_new(64));
    runtime->parts = 2;
    assert_true(flow_table_open(runtime->table, NULL));
    struct actor_cluster cluster = {1, {[SELF] = INCARNATION, [OTHER] = INCARNATION, [SWITCH] = INCARNATION}};
    assert_true(actor_configure(&runtime->node, &cluster, 0, NULL));
    say(runtime, SWITCH, ACTOR_SYNCED, "", 0);
    delivered = mac_marks = 0;
    return 0;
}

static int stop(void **state)
{
    struct actor_runtime *runtime = *state;
    actor_runtime_clear(runtime);
    flow_table_free(runtime->table);
    g_free(runtime);
    return 0;
}

static void packets_come_only_from_a_switch_and_may_have_any_flag(void **state)
{
    static const uint8_t packet[] = {1, 0, 0, 0, 0, 0, 0, 2, 'x'};
    say(*state, OTHER, ACTOR_PACKETS, packet, sizeof packet);
    assert_int_equal(delivered, 0);
    say(*state, SWITCH, ACTOR_PACKETS, packet, sizeof packet);
    assert_int_equal(mac_marks, 1);
}

static void a_step_with_impossible_fields_starts_no_move(void **state)
{
    struct actor_runtime *runtime = *state;
    const struct actor_step steps[] = {
        {1, ACTOR_YES, 1, {OTHER, INCARNATION}},
        {2, ACTOR_YES, ACTOR_MOST_BATCH + 1, {SWITCH, INCARNATION}},
        {3, ACTOR_PEER_LEFT + 1, 1, {SWITCH, INCARNATION}},
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(steps); i++)
        say(runtime, OTHER, ACTOR_PREPARE, &steps[i], sizeof *steps);
    assert_int_equal(g_hash_table_size(runtime->moves), 0);
}

static void any_id_names_one_move(void **state)
{
    struct actor_runtime *runtime = *state;
    struct actor_step zero = {0, ACTOR_YES, 1, {SWITCH, INCARNATION}}, ours = zero;
    ours.id = INCARNATION + 3; /* which the runtime's own next move would get */
    say(runtime, OTHER, ACTOR_PREPARE, &zero, sizeof zero);
    say(runtime, OTHER, ACTOR_PREPARE, &ours, sizeof ours);
    actor_move_new(runtime, MOVE_GATHERING, SWITCH, OTHER, 0);
    assert_int_equal(g_hash_table_size(runtime->moves), 3);
    say(runtime, OTHER, ACTOR_CANCEL, &zero, sizeof zero);
    assert_int_equal(g_hash_table_size(runtime->moves), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(packets_come_only_from_a_switch_and_may_have_any_flag, start, stop),
        cmocka_unit_test_setup_teardown(a_step_with_impossible_fields_starts_no_move, start, stop),
        cmocka_unit_test_setup_teardown(any_id_names_one_move, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
