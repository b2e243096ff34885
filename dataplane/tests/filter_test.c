/* The matcher, with every instruction set that this CPU has, against a scan of the rules' terms. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "filter/matcher.h"
#include "filter/rules.h"

/* Last, since it makes `fail` a macro. */
#include <cmocka.h>

/* A packet's transport bytes, which random rules test in overlapping fields. */
enum { BYTES = 8 };

static uint32_t field_value(const uint8_t *bytes, struct filter_field field)
{
    if (field.layer == FILTER_FACT)
        return field.offset == FACT_TRANSPORT_LENGTH ? BYTES : 0;
    uint32_t value = 0;
    for (unsigned i = 0; i < field.bits / 8U; i++)
        value = value << 8 | bytes[field.offset + i];
    return value;
}

static bool holds(const struct term *term, const uint8_t *bytes)
{
    for (const struct condition *each = term->conditions; each < term->conditions + term->count; each++) {
        uint32_t value = field_value(bytes, each->field) & each->mask;
        if (value < each->low || value > each->high)
            return false;
    }
    return true;
}

static uint32_t scan(const struct rules *rules, const uint8_t *bytes)
{
    for (unsigned i = 0; i < rules->list->len; i++)
        for (unsigned t = 0; t < rule_at(rules, i)->terms->len; t++)
            if (holds(rule_at(rules, i)->terms->pdata[t], bytes))
                return i;
    return rules->list->len;
}

/* Few values, at the edges, so that rules and packets often meet. */
static uint8_t draw_byte(GRand *random)
{
    static const uint8_t values[] = {0, 1, 2, 0x55, 0x7f, 0x80, 0xfe, 0xff};
    return values[g_rand_int_range(random, 0, sizeof values)];
}

static uint32_t draw_number(GRand *random, unsigned bytes)
{
    uint32_t number = 0;
    while (bytes--)
        number = number << 8 | draw_byte(random);
    return number;
}

static struct rules *draw_rules(GRand *random, unsigned count, unsigned span)
{
    static const char *const operators[] = {"==", "!=", "<", ">="};
    struct rules *rules = rules_new(1, (struct scope){0});
    while (count--) {
        unsigned size = span == BYTES ? g_rand_int_range(random, 1, 5) : 2;
        unsigned offset = span == BYTES ? g_rand_int_range(random, 0, BYTES - size + 1) : 2;
        uint32_t mask = g_rand_boolean(random) ? UINT32_MAX >> (32 - 8 * size) : draw_number(random, size);
        g_autofree char *text =
            g_strdup_printf("transp[0:2] %u and transp[%u:%u] & %u %s %u", draw_number(random, 2), offset, size, mask,
                            operators[g_rand_int_range(random, 0, G_N_ELEMENTS(operators))], draw_number(random, size));
        assert_true(rules_add_pattern(rules, 0, text, (struct place){0}, NULL));
    }
    return rules;
}

static void check(unsigned count, unsigned span)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(count);
    struct rules *rules = draw_rules(random, count, span);
    struct matcher *matcher = matcher_new(rules, NULL);
    assert_non_null(matcher);
    enum instruction_set best = matcher->instructions;
    for (unsigned trial = 0; trial < 1000; trial++) {
        uint8_t bytes[BYTES];
        for (unsigned i = 0; i < BYTES; i++)
            bytes[i] = draw_byte(random);
        uint16_t key[MOST_LANES] = {[LANE_SOURCE_PORT] = bytes[0] << 8 | bytes[1],
                                    [LANE_DESTINATION_PORT] = bytes[2] << 8 | bytes[3],
                                    [LANE_TRANSPORT_LENGTH] = BYTES};
        for (unsigned lane = BLOCK_LANES; lane < matcher->lanes; lane++)
            key[lane] = field_value(bytes, matcher->source[lane]);
        uint32_t expected = scan(rules, bytes), found;
        for (matcher->instructions = ISA_PORTABLE; matcher->instructions <= best; matcher->instructions++) {
            matcher_find(matcher, key, 1, &found);
            assert_int_equal(found, expected);
        }
    }
    matcher_free(matcher);
    rules_free(rules);
}

static void ports_only(void **state)
{
    check(0, 4);
    check(1, 4);
    check(200, 4);
}

static void overlapping_fields(void **state)
{
    check(9, BYTES);
    check(150, BYTES);
}

static void more_groups_than_a_chunk(void **state)
{
    check(1800, BYTES);
}

static void tightening_keeps_every_value(void **state)
{
    for (uint32_t mask = 0; mask < 32; mask++) {
        for (uint32_t bounds = 0; bounds < 32 * 32; bounds++) {
            struct condition condition = {header_field(FILTER_IP, 0, 1), mask, bounds % 32, bounds / 32};
            uint32_t least = UINT32_MAX, most = 0;
            for (uint32_t value = condition.low; value <= condition.high; value++)
                if (!(value & ~mask))
                    least = MIN(least, value), most = value;
            assert_int_equal(condition_tighten(&condition), least <= most);
            assert_true(least > most || (condition.low == least && condition.high == most));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_only),
        cmocka_unit_test(overlapping_fields),
        cmocka_unit_test(more_groups_than_a_chunk),
        cmocka_unit_test(tightening_keeps_every_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
