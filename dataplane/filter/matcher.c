/* Sorts the rules' terms into groups. */
#include <stdlib.h>
#include <string.h>

#include "filter/matcher_build.h"

static enum instruction_set best_instructions(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
        return ISA_AVX2;
#endif
    return ISA_PORTABLE;
}

static void extend_reach(struct matcher *matcher, const struct term *term)
{
    unsigned reach = 0, first = 0, last = UINT8_MAX;
    for (const struct condition *each = term->conditions; each < term->conditions + term->count; each++) {
        if (each->field.layer == FILTER_TRANSPORT)
            reach = MAX(reach, each->field.offset + each->field.bits / 8U);
        else if (same_field(each->field, fact_field(FACT_PROTOCOL)) && each->mask == UINT8_MAX)
            first = each->low, last = each->high;
    }
    for (unsigned protocol = first; protocol <= last; protocol++)
        matcher->reach[protocol] = MAX(matcher->reach[protocol], reach);
}

static bool collect_rows(struct matcher *matcher, const struct rules *rules, GPtrArray *rows, GError **error)
{
    matcher->otherwise = rules_first_catch_all(rules);
    for (unsigned index = 0; index < matcher->otherwise; index++) {
        const struct rule *rule = rule_at(rules, index);
        for (unsigned i = 0; i < rule->terms->len; i++) {
            const struct term *term = rule->terms->pdata[i];
            extend_reach(matcher, term);
            if (!matcher_add_rows(matcher, rows, term, index, error))
                return locate(error, rule->place);
        }
    }
    return true;
}

/* The lanes in the order in which they usually tell rules apart. */
static unsigned telling_lane(unsigned rank)
{
    static const uint8_t first[] = {LANE_SOURCE_HIGH,     LANE_DESTINATION_HIGH, LANE_SOURCE_LOW,
                                    LANE_DESTINATION_LOW, LANE_DESTINATION_PORT, LANE_SOURCE_PORT,
                                    LANE_FACTS,           LANE_TRANSPORT_LENGTH};
    return rank < BLOCK_LANES ? first[rank] : rank;
}

static bool is_narrow(struct lane_test test)
{
    return test.mask >> 8 == UINT8_MAX && test.low >> 8 == test.high >> 8;
}

/* A group allows every byte that any of its terms allows, so one wildcard spoils a probe for all eight. Rows are
 * therefore sorted by where their wildcards are, and otherwise keep the rules' order, which lets a search end early. */
static int by_wildcards(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    unsigned lanes = MAX(a->count, b->count);
    int order = 0;
    for (unsigned rank = 0; rank < lanes && !order; rank++)
        order = is_narrow(row_lane(b, telling_lane(rank))) - is_narrow(row_lane(a, telling_lane(rank)));
    return order ? order : (int)a->rule - (int)b->rule;
}

/* Compares rows, or groups by their first row. Padding is NULL, and comes last. */
static int by_rule(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return a && b ? (int)a->rule - (int)b->rule : !a - !b;
}

static void store_group(struct matcher *matcher, size_t group, struct row *const *rows)
{
    g_assert(rows[0]);
    matcher->rule[group][GROUP_TERMS] = matcher->otherwise;
    for (unsigned term = 0; term < GROUP_TERMS; term++) {
        /* Padding repeats the first row, which adds nothing to what the group allows. */
        const struct row *row = rows[term] ? rows[term] : rows[0];
        matcher->rule[group][term] = row->rule;
        for (unsigned lane = 0; lane < row->count; lane++) {
            struct term_block *block = &matcher->terms[group * matcher->blocks + lane / BLOCK_LANES];
            block->mask[term][lane % BLOCK_LANES] = row->lanes[lane].mask;
            block->low[term][lane % BLOCK_LANES] = row->lanes[lane].low;
            block->span[term][lane % BLOCK_LANES] = row->lanes[lane].high - row->lanes[lane].low;
        }
    }
}

static void make_groups(struct matcher *matcher, GPtrArray *rows)
{
    g_ptr_array_sort(rows, by_wildcards);
    matcher->blocks = (matcher->lanes + BLOCK_LANES - 1) / BLOCK_LANES;
    matcher->groups = (rows->len + GROUP_TERMS - 1) / GROUP_TERMS;
    if (!matcher->groups)
        return;
    g_ptr_array_set_size(rows, matcher->groups * GROUP_TERMS);
    struct row *(*groups)[GROUP_TERMS] = (void *)rows->pdata;
    for (unsigned i = 0; i < matcher->groups; i++)
        qsort(groups[i], GROUP_TERMS, sizeof **groups, by_rule);
    qsort(groups, matcher->groups, sizeof *groups, by_rule);
    matcher->terms = g_aligned_alloc0((size_t)matcher->groups * matcher->blocks, sizeof *matcher->terms, 64);
    matcher->rule = g_malloc_n(matcher->groups, sizeof *matcher->rule);
    for (unsigned i = 0; i < matcher->groups; i++)
        store_group(matcher, i, groups[i]);
}

struct matcher *matcher_new(const struct rules *rules, GError **error)
{
    struct matcher *matcher = g_new(struct matcher, 1);
    *matcher = (struct matcher){.instructions = best_instructions(), .lanes = BLOCK_LANES};
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    if (!collect_rows(matcher, rules, rows, error)) {
        matcher_free(matcher);
        return NULL;
    }
    make_groups(matcher, rows);
    matcher_index(matcher);
    return matcher;
}

void matcher_free(struct matcher *matcher)
{
    if (!matcher)
        return;
    g_aligned_free(matcher->terms);
    g_aligned_free(matcher->sets);
    g_free(matcher->rule);
    g_free(matcher);
}
