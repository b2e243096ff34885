/* An ordered list of filter rules, in normal form. */
#pragma once

#include "filter/formula.h"
#include "lang/value.h"

enum { ACTION_DROP = UINT16_MAX };

struct rule {
    uint16_t action; /* an output, or ACTION_DROP */
    char *text;
    struct place place;
    GPtrArray *terms; /* the rule matches if any struct term holds */
};

struct rules {
    GArray *list; /* of struct rule */
    size_t terms;
    unsigned outputs;
    struct scope scope;
    const char *configuration; /* the file beside which rule files are also sought, or NULL */
};

struct rules *rules_new(unsigned outputs, struct scope scope);
void rules_free(struct rules *rules);

static inline const struct rule *rule_at(const struct rules *rules, unsigned index)
{
    return &g_array_index(rules->list, struct rule, index);
}

/* Appends "ACTION PATTERN", or the rules of "file PATH [ACTION...] [flags]". */
bool rules_read(struct rules *rules, const char *text, struct place place, GError **error);
bool rules_add_pattern(struct rules *rules, uint16_t action, const char *pattern, struct place place, GError **error);

/* The first rule that matches every packet, or else the number of rules. */
unsigned rules_first_catch_all(const struct rules *rules);

/* Parses a ClassBench line up to its optional action, at which it leaves *line. */
struct formula *classbench_parse(const char **line, bool with_flags, GError **error);

/* docs/firewall.md describes both forms. */
void rules_print_json(const struct rules *rules, GString *out);
void rules_print_program(const struct rules *rules, GString *out);
