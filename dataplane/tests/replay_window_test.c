#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "vpn/replay_window.h"

static void agrees_with_a_set(uint32_t width, uint64_t start)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(width);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct replay_window window;
    window_start(&window, width, start);
    uint64_t top = start;
    for (unsigned step = 0; step < 30000; step++) {
        int64_t move =
            step % 1000 == 999 ? g_rand_int_range(random, 0, 20000) : g_rand_int_range(random, -(int)width - 5, 30);
        uint64_t sequence = MAX((int64_t)top + move, 0);
        bool in_reach = sequence + width > top;
        bool fresh = sequence > start && in_reach && !g_hash_table_contains(seen, (void *)sequence);
        assert_int_equal(window_is_fresh(&window, sequence), fresh);
        assert_int_equal(window_extend(&window, sequence) == sequence, in_reach);
        if (fresh) {
            window_accept(&window, sequence);
            g_hash_table_add(seen, (void *)sequence);
            top = MAX(top, sequence);
        }
    }
}

static void from_zero(void **state)
{
    agrees_with_a_set(32, 0);
    agrees_with_a_set(WIDEST_WINDOW, 0);
}

static void across_the_32_bit_boundary(void **state)
{
    agrees_with_a_set(1000, UINT32_MAX - 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(from_zero), cmocka_unit_test(across_the_32_bit_boundary)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
