#include "filter/formula.h"

#include <string.h>

/* Bounds the time spent on a formula whose terms cancel as fast as they multiply. */
enum { MOST_STEPS = 1 << 24 };

enum connective { CONDITION, NOT, AND, OR };

struct formula {
    enum connective connective;
    struct condition condition;
    GPtrArray *operands;
    grefcount references;
};

static struct formula *formula_new(enum connective connective)
{
    struct formula *formula = g_new0(struct formula, 1);
    formula->connective = connective;
    if (connective != CONDITION)
        formula->operands = g_ptr_array_new_with_free_func((GDestroyNotify)formula_unref);
    g_ref_count_init(&formula->references);
    return formula;
}

struct formula *formula_ref(struct formula *formula)
{
    g_ref_count_inc(&formula->references);
    return formula;
}

void formula_unref(struct formula *formula)
{
    if (formula && g_ref_count_dec(&formula->references)) {
        g_clear_pointer(&formula->operands, g_ptr_array_unref);
        g_free(formula);
    }
}

struct formula *formula_constant(bool value)
{
    return formula_new(value ? AND : OR);
}

struct formula *formula_range(struct filter_field field, uint32_t mask, uint32_t low, uint32_t high)
{
    struct formula *formula = formula_new(CONDITION);
    formula->condition = (struct condition){field, mask & field_maximum(field), low, high};
    return formula;
}

struct formula *formula_equal(struct filter_field field, uint32_t mask, uint32_t value)
{
    return formula_range(field, mask, value & mask, value & mask);
}

struct formula *formula_fact(enum filter_fact fact, uint32_t value)
{
    return formula_equal(fact_field(fact), UINT32_MAX, value);
}

struct formula *formula_present(struct filter_field field)
{
    static const enum filter_fact lengths[] = {
        [FILTER_LINK] = FACT_LINK_LENGTH, [FILTER_IP] = FACT_IP_LENGTH, [FILTER_TRANSPORT] = FACT_TRANSPORT_LENGTH};
    if (field.layer == FILTER_FACT)
        return formula_constant(true);
    return formula_range(fact_field(lengths[field.layer]), UINT32_MAX, field.offset + field.bits / 8, UINT16_MAX);
}

struct formula *formula_not(struct formula *operand)
{
    struct formula *formula = formula_new(NOT);
    g_ptr_array_add(formula->operands, operand);
    return formula;
}

/* Extends `left` where it can, so that a long list makes a wide formula and not a deep one. */
static struct formula *join(enum connective connective, struct formula *left, struct formula *right)
{
    struct formula *formula = left;
    if (left->connective != connective || !g_ref_count_compare(&left->references, 1)) {
        formula = formula_new(connective);
        g_ptr_array_add(formula->operands, left);
    }
    g_ptr_array_add(formula->operands, right);
    return formula;
}

struct formula *formula_and(struct formula *left, struct formula *right)
{
    return join(AND, left, right);
}

struct formula *formula_or(struct formula *left, struct formula *right)
{
    return join(OR, left, right);
}

/* The largest number up to `limit` that has only bits of `mask`. */
static uint32_t round_down(uint32_t limit, uint32_t mask)
{
    uint32_t stray = limit & ~mask;
    return stray ? (limit | UINT32_MAX >> __builtin_clz(stray)) & mask : limit;
}

bool condition_tighten(struct condition *condition)
{
    uint32_t mask = condition->mask;
    if (condition->low > mask)
        return false;
    condition->low = mask - round_down(mask - condition->low, mask);
    condition->high = round_down(condition->high, mask);
    return condition->low <= condition->high;
}

/* A test of a field's leading bits is a range of the whole field, and ranges intersect. */
static void widen_prefix(struct condition *condition)
{
    uint32_t rest = field_maximum(condition->field) & ~condition->mask;
    if (!(rest & (rest + 1))) {
        condition->mask |= rest;
        condition->high |= rest;
    }
}

enum merge { SEPARATE, MERGED, CONTRADICTORY };

static enum merge merge(struct condition *into, struct condition other)
{
    if (!same_field(into->field, other.field))
        return SEPARATE;
    if (into->mask == other.mask) {
        into->low = MAX(into->low, other.low);
        into->high = MIN(into->high, other.high);
        return into->low <= into->high ? MERGED : CONTRADICTORY;
    }
    if (into->low != into->high || other.low != other.high)
        return SEPARATE;
    if ((into->low ^ other.low) & into->mask & other.mask)
        return CONTRADICTORY;
    into->mask |= other.mask;
    into->low = into->high = into->low | other.low;
    return MERGED;
}

static bool claims_both_versions(const struct term *term)
{
    unsigned versions = 0;
    for (const struct condition *each = term->conditions; each < term->conditions + term->count; each++)
        if (same_field(each->field, fact_field(FACT_IPV4)) || same_field(each->field, fact_field(FACT_IPV6)))
            versions += each->low;
    return versions > 1;
}

static struct term *copy_term(const struct term *term, unsigned room)
{
    size_t size = sizeof *term + term->count * sizeof *term->conditions;
    return memcpy(g_malloc(size + room * sizeof *term->conditions), term, size);
}

/* Adds the conjunction of the two to `terms`, unless nothing satisfies it. */
static void add_conjunction(GPtrArray *terms, const struct term *term, struct condition condition)
{
    if (!condition_tighten(&condition))
        return;
    enum merge outcome = condition.low == 0 && condition.high == condition.mask ? MERGED : SEPARATE;
    widen_prefix(&condition);
    struct term *result = copy_term(term, 1);
    for (unsigned i = 0; i < result->count && outcome == SEPARATE; i++)
        outcome = merge(&result->conditions[i], condition);
    if (outcome == SEPARATE)
        result->conditions[result->count++] = condition;
    if (outcome == CONTRADICTORY || claims_both_versions(result))
        g_free(result);
    else
        g_ptr_array_add(terms, result);
}

static void restrict_terms(GPtrArray *result, const GPtrArray *terms, struct condition condition, bool holds)
{
    struct condition below = condition, above = condition;
    below.low = 0, below.high = condition.low - 1;
    above.low = condition.high + 1, above.high = condition.mask;
    for (unsigned i = 0; i < terms->len; i++) {
        if (holds)
            add_conjunction(result, terms->pdata[i], condition);
        if (!holds && condition.low > 0)
            add_conjunction(result, terms->pdata[i], below);
        if (!holds && condition.high < condition.mask)
            add_conjunction(result, terms->pdata[i], above);
    }
}

/* Returns the parts of `terms` in which the formula has the given value. Passing the terms down, and not multiplying
 * them out on the way up, discards contradictions at once. Returns nothing useful once *steps is over the limit. */
static GPtrArray *expand(const struct formula *formula, bool value, GPtrArray *terms, size_t *steps)
{
    if (formula->connective == NOT)
        return expand(formula->operands->pdata[0], !value, terms, steps);
    GPtrArray *result = g_ptr_array_new_with_free_func(g_free);
    *steps += terms->len > MOST_TERMS ? MOST_STEPS : terms->len;
    if (*steps > MOST_STEPS || !terms->len)
        return result;
    if (formula->connective == CONDITION) {
        restrict_terms(result, terms, formula->condition, value);
        return result;
    }
    bool needs_all = (formula->connective == AND) == value;
    g_autoptr(GPtrArray) rest = g_ptr_array_ref(terms);
    for (unsigned i = 0; i < formula->operands->len && result->len <= MOST_TERMS; i++) {
        const struct formula *operand = formula->operands->pdata[i];
        if (!needs_all)
            g_ptr_array_extend_and_steal(result, expand(operand, value, rest, steps));
        /* "Not (a and b)" becomes "not a, or a and not b": disjoint terms do not multiply later. */
        if (needs_all || (!value && i + 1 < formula->operands->len)) {
            g_autoptr(GPtrArray) previous = rest;
            rest = expand(operand, needs_all ? value : true, previous, steps);
        }
    }
    for (unsigned i = 0; needs_all && i < rest->len; i++)
        g_ptr_array_add(result, copy_term(rest->pdata[i], 0));
    *steps += result->len > MOST_TERMS ? MOST_STEPS : 0;
    return result;
}

GPtrArray *formula_terms(struct formula *formula, GError **error)
{
    g_autoptr(GPtrArray) everything = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(everything, g_new0(struct term, 1));
    size_t steps = 0;
    g_autoptr(GPtrArray) terms = expand(formula, true, everything, &steps);
    formula_unref(formula);
    if (steps > MOST_STEPS) {
        fail(error, "the pattern has too many alternatives (the limit is %d); split it over two filters", MOST_TERMS);
        return NULL;
    }
    return g_steal_pointer(&terms);
}
