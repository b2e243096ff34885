/* Boolean formulas over conditions, and their normal form: a list of terms, any of which may hold. */
#pragma once

#include "filter/field.h"
#include "lang/error.h"

enum { MOST_TERMS = 1 << 18 };

/* Holds if all its conditions do. */
struct term {
    unsigned count;
    struct condition conditions[];
};

/* Formulas are reference-counted. Each function that builds one takes over the references to its operands. */
struct formula;
struct formula *formula_ref(struct formula *formula);
void formula_unref(struct formula *formula);

struct formula *formula_constant(bool value);
struct formula *formula_range(struct filter_field field, uint32_t mask, uint32_t low, uint32_t high);
struct formula *formula_equal(struct filter_field field, uint32_t mask, uint32_t value);
struct formula *formula_fact(enum filter_fact fact, uint32_t value);
/* Holds if the packet is long enough to have the field. */
struct formula *formula_present(struct filter_field field);
struct formula *formula_not(struct formula *operand);
struct formula *formula_and(struct formula *left, struct formula *right);
struct formula *formula_or(struct formula *left, struct formula *right);

/* Returns an array that owns its struct terms, or NULL past MOST_TERMS. Takes over the reference. */
GPtrArray *formula_terms(struct formula *formula, GError **error);

/* Shrinks the bounds to values that the masked field can take. Returns false if there are none. */
bool condition_tighten(struct condition *condition);
