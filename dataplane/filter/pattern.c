/*   choice  := either [ "?" choice ":" choice ]
 *   either  := both { "or" both }
 *   both    := factor { ["and"] factor }
 *   factor  := "not" factor | "(" choice ")" | "true" | "false" | test
 */
#include "filter/pattern.h"

#include <string.h>

enum { DEEPEST_NESTING = 500 };

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte & 0x80 || (byte && strchr("-./@_:", byte));
}

static char **split_pattern(const char *text)
{
    GPtrArray *words = g_ptr_array_new();
    for (size_t length; *text; text += length) {
        length = 1;
        if (g_ascii_isspace(*text))
            continue;
        if (is_word_byte(*text))
            while (is_word_byte(text[length]))
                length++;
        else if ((strchr("&|", *text) && text[1] == *text) || (strchr("<>!=", *text) && text[1] == '='))
            length = 2;
        g_ptr_array_add(words, g_strndup(text, length));
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

static struct formula *abandon(struct formula *formula)
{
    formula_unref(formula);
    return NULL;
}

static bool expect(struct pattern_reader *reader, const char *word, GError **error)
{
    if (pattern_accept(reader, word, NULL))
        return true;
    return *reader->words ? fail(error, "expected '%s', not '%.80s'", word, *reader->words)
                          : fail(error, "expected '%s' before the end of the pattern", word);
}

static bool ends_conjunction(const char *word)
{
    return !word || word_is(word, "or", "||") || word_is(word, "?", ":") || word_is(word, ")", NULL);
}

static struct formula *read_choice(struct pattern_reader *reader, GError **error);

static struct formula *read_factor(struct pattern_reader *reader, GError **error)
{
    bool negated = false;
    while (pattern_accept(reader, "not", "!"))
        negated = !negated;
    struct formula *formula = NULL;
    if (!*reader->words) {
        fail(error, "the pattern ends where a test should follow");
    } else if (ends_conjunction(*reader->words) || word_is(*reader->words, "and", "&&")) {
        fail(error, "expected a test before '%s'", *reader->words);
    } else if (pattern_accept(reader, "(", NULL)) {
        formula = read_choice(reader, error);
        if (formula && !expect(reader, ")", error))
            return abandon(formula);
    } else if (word_is(*reader->words, "true", "false")) {
        formula = formula_constant(word_is(*reader->words++, "true", NULL));
    } else {
        formula = pattern_read_test(reader, error);
    }
    return formula && negated ? formula_not(formula) : formula;
}

static struct formula *read_both(struct pattern_reader *reader, GError **error)
{
    struct formula *formula = read_factor(reader, error);
    while (formula && !ends_conjunction(*reader->words)) {
        pattern_accept(reader, "and", "&&");
        struct formula *next = read_factor(reader, error);
        formula = next ? formula_and(formula, next) : abandon(formula);
    }
    return formula;
}

static struct formula *read_either(struct pattern_reader *reader, GError **error)
{
    struct formula *formula = read_both(reader, error);
    while (formula && pattern_accept(reader, "or", "||")) {
        struct formula *next = read_both(reader, error);
        formula = next ? formula_or(formula, next) : abandon(formula);
    }
    return formula;
}

static struct formula *read_branches(struct pattern_reader *reader, struct formula *question, GError **error)
{
    struct formula *yes = read_choice(reader, error);
    struct formula *no = yes && expect(reader, ":", error) ? read_choice(reader, error) : NULL;
    if (!no) {
        formula_unref(yes);
        return abandon(question);
    }
    struct formula *otherwise = formula_and(formula_not(formula_ref(question)), no);
    return formula_or(formula_and(question, yes), otherwise);
}

static struct formula *read_choice(struct pattern_reader *reader, GError **error)
{
    if (++reader->depth > DEEPEST_NESTING) {
        fail(error, "the pattern is nested more than %d deep", DEEPEST_NESTING);
        return NULL;
    }
    struct formula *formula = read_either(reader, error);
    if (formula && pattern_accept(reader, "?", NULL))
        formula = read_branches(reader, formula, error);
    reader->depth--;
    return formula;
}

struct formula *pattern_parse(const char *text, struct scope scope, GError **error)
{
    g_auto(GStrv) words = split_pattern(text);
    if (!words[0] || (!words[1] && (word_is(words[0], "all", "any") || word_is(words[0], "-", NULL))))
        return formula_constant(true);
    struct pattern_reader reader = {words, scope, .previous.protocol = PROTOCOL_UNSAID};
    struct formula *formula = read_choice(&reader, error);
    if (formula && *reader.words) {
        fail(error, "unexpected '%.80s'", *reader.words);
        return abandon(formula);
    }
    return formula;
}
