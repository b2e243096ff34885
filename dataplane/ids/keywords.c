#include "ids/keywords.h"

struct check *add_check(struct rule_reader *reader, enum check_kind kind)
{
    struct check check = {
        .kind = kind,
        .buffer = reader->sticky,
        .restarts = reader->restarts,
        .after = NO_CHECK,
        .offset.check = NO_CHECK,
        .depth.check = NO_CHECK,
        .value.check = NO_CHECK,
        .multiplier = 1,
        .align = 1,
    };
    reader->restarts = false;
    GArray *checks = g_array_append_val(reader->rule->checks, check);
    return &g_array_index(checks, struct check, checks->len - 1);
}

bool read_integer(struct rule_reader *reader, const char *text, int64_t low, int64_t high, int64_t *value)
{
    text += strspn(text, " \t");
    bool hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    if (g_ascii_string_to_signed(hex ? text + 2 : text, hex ? 16 : 10, low, high, value, NULL))
        return true;
    return fail(reader->error, "expected a number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT ", not '%s'", low,
                high, text);
}

bool read_operand(struct rule_reader *reader, const char *text, int64_t low, int64_t high, struct operand *operand)
{
    if (!g_ascii_isalpha(*text))
        return read_integer(reader, text, low, high, &operand->constant);
    GArray *checks = reader->rule->checks;
    for (int i = (int)checks->len - 2; i >= 0; i--) {
        if (g_strcmp0(g_array_index(checks, struct check, i).name, text) == 0) {
            operand->check = i;
            return true;
        }
    }
    return fail(reader->error, "no earlier byte_extract defines '%s'", text);
}

bool read_interval(struct rule_reader *reader, char *text, bool inclusive, struct interval *interval)
{
    *interval = (struct interval){0, UINT32_MAX, take_negation(&text)};
    char *between = strstr(text, "<>");
    char *middle = between ? between : strchr(text, '-');
    if (middle) {
        *middle = '\0';
        if (!read_integer(reader, g_strchomp(text), 0, UINT32_MAX, &interval->low) ||
            !read_integer(reader, middle + (between ? 2 : 1), interval->low, UINT32_MAX, &interval->high))
            return false;
        interval->low += between && !inclusive;
        interval->high -= between && !inclusive;
        return true;
    }
    size_t signs = strspn(text, "<>=");
    bool equal = signs == 0 || text[signs - 1] == '=';
    int64_t value;
    if (!read_integer(reader, text + MIN(signs, 1U + (equal && *text != '=')), 0, UINT32_MAX, &value))
        return false;
    if (*text != '<')
        interval->low = value + !equal;
    if (*text != '>')
        interval->high = value - !equal;
    return true;
}

int read_choice(struct rule_reader *reader, const char *word, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(word, choices[i]) == 0)
            return i;
    fail(reader->error, "'%s' is not supported", word);
    suggest(reader->error, word, choices);
    return -1;
}

bool take_negation(char **text)
{
    if (**text != '!')
        return false;
    *text = g_strchug(*text + 1);
    return true;
}

bool take_quotes(struct rule_reader *reader, char **text)
{
    size_t length = strlen(*text);
    if (length < 2 || **text != '"' || (*text)[length - 1] != '"')
        return fail(reader->error, "expected text in double quotes, with any ';' written as '\\;'");
    (*text)[length - 1] = '\0';
    ++*text;
    return true;
}

char **split_trimmed(const char *text, const char *separators)
{
    char **parts = g_strsplit_set(text, separators, -1);
    for (char **part = parts; *part; part++)
        g_strstrip(*part);
    return parts;
}

char *cut_word(char *text)
{
    char *rest = text + strcspn(text, " \t");
    if (*rest)
        *rest++ = '\0';
    return g_strchug(rest);
}
