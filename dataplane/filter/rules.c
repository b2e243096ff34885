#include "filter/rules.h"

#include <string.h>

#include "filter/pattern.h"
#include "lang/input.h"
#include "lang/text.h"

/* ClassBench lines name no action, so they take those of `actions` in turn. */
struct rule_file {
    struct rules *rules;
    GArray *actions;
    unsigned next;
    bool with_flags;
};

static void clear_rule(void *pointer)
{
    struct rule *rule = pointer;
    g_free(rule->text);
    g_ptr_array_unref(rule->terms);
}

struct rules *rules_new(unsigned outputs, struct scope scope)
{
    struct rules *rules = g_new(struct rules, 1);
    *rules = (struct rules){g_array_new(false, false, sizeof(struct rule)), 0, outputs, scope};
    g_array_set_clear_func(rules->list, clear_rule);
    return rules;
}

void rules_free(struct rules *rules)
{
    if (rules)
        g_array_unref(rules->list);
    g_free(rules);
}

unsigned rules_first_catch_all(const struct rules *rules)
{
    for (unsigned i = 0; i < rules->list->len; i++) {
        const GPtrArray *terms = rule_at(rules, i)->terms;
        for (unsigned t = 0; t < terms->len; t++)
            if (!((const struct term *)terms->pdata[t])->count)
                return i;
    }
    return rules->list->len;
}

static bool add(struct rules *rules, uint16_t action, struct formula *formula, const char *text, struct place place,
                GError **error)
{
    GPtrArray *terms = formula ? formula_terms(formula, error) : NULL;
    if (!terms)
        return locate(error, place);
    struct rule rule = {action, g_utf8_make_valid(text, -1), place, terms};
    g_array_append_val(rules->list, rule);
    rules->terms += terms->len;
    if (rules->terms <= MOST_TERMS)
        return true;
    fail(error, "the rules have more than %d alternatives in all; split them over two filters", MOST_TERMS);
    return locate(error, place);
}

bool rules_add_pattern(struct rules *rules, uint16_t action, const char *pattern, struct place place, GError **error)
{
    return add(rules, action, pattern_parse(pattern, rules->scope, error), pattern, place, error);
}

static bool parse_action(const struct rules *rules, const char *word, uint16_t *action, GError **error)
{
    uint64_t output = 0;
    *action = ACTION_DROP;
    if (word_is(word, "deny", "drop"))
        return true;
    if (!word_is(word, "allow", NULL) && !parse_unsigned(word, ACTION_DROP - 1, &output, NULL)) {
        fail(error, "expected allow, deny, drop or an output number, not '%.80s'", word);
        return suggest(error, word, (const char *const[]){"allow", "deny", "drop", "file", NULL});
    }
    *action = output;
    return output < rules->outputs ||
           fail(error, "'%s' needs output %u, which is not connected", word, (unsigned)output);
}

static bool read_click_rule(struct rules *rules, const char *text, struct place place, GError **error)
{
    /* The action may touch its pattern, as in "deny(tcp)". */
    size_t length = strcspn(text, " \t\r\n(!");
    g_autofree char *word = g_strndup(text, length);
    uint16_t action;
    return parse_action(rules, word, &action, error)
               ? rules_add_pattern(rules, action, skip_blank(text + length), place, error)
               : locate(error, place);
}

static bool read_classbench_rule(struct rule_file *file, const char *line, struct place place, GError **error)
{
    struct rules *rules = file->rules;
    const char *rest = line;
    struct formula *formula = classbench_parse(&rest, file->with_flags, error);
    uint16_t action = 0;
    if (file->actions->len)
        action = g_array_index(file->actions, uint16_t, file->next++ % file->actions->len);
    if (formula && (*rest || !file->actions->len) && !parse_action(rules, *rest ? rest : "allow", &action, error))
        g_clear_pointer(&formula, formula_unref);
    return add(rules, action, formula, line, place, error);
}

/* Cuts off a comment, surrounding space, and the comma of a line that was copied from a configuration. */
static char *trim_line(char *line)
{
    line[strcspn(line, "#")] = '\0';
    char *comment = strstr(line, "//");
    if (comment)
        *comment = '\0';
    line = g_strstrip(line);
    if (g_str_has_suffix(line, ","))
        line[strlen(line) - 1] = '\0';
    return line;
}

static bool read_line(char *line, struct place place, void *data, GError **error)
{
    struct rule_file *file = data;
    line = trim_line(line);
    return !*line || (*line == '@' ? read_classbench_rule(file, line, place, error)
                                   : read_click_rule(file->rules, line, place, error));
}

static bool read_file_argument(struct rules *rules, const char *text, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    if (!words[0])
        return fail(error, "expected a path after 'file'");
    g_autoptr(GArray) actions = g_array_new(false, false, sizeof(uint16_t));
    struct rule_file file = {rules, actions};
    for (char **word = words + 1; *word; word++) {
        uint16_t action;
        if (word_is(*word, "flags", NULL))
            file.with_flags = true;
        else if (parse_action(rules, *word, &action, error))
            g_array_append_val(actions, action);
        else
            return false;
    }
    g_autoptr(GString) path = unquote(words[0]);
    g_autofree char *found = input_find(path->str, rules->configuration);
    unsigned before = rules->list->len;
    return input_each_line(found, read_line, &file, error) &&
           (rules->list->len > before || fail(error, "%s holds no rules", found));
}

bool rules_read(struct rules *rules, const char *text, struct place place, GError **error)
{
    const char *rest = text;
    g_autofree char *first = shift_word(&rest);
    if (word_is(first, "file", NULL))
        return read_file_argument(rules, rest, error) || locate(error, place);
    g_autoptr(GString) plain = unquote(text);
    return read_click_rule(rules, plain->str, place, error);
}
