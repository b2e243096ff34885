#include "lang/expand.h"

#include <string.h>

#include "lang/bounds.h"
#include "lang/text.h"
#include "lang/value.h"

static char *expand_nested(const char *text, const struct expander *expander, unsigned depth, GError **error);

const char *skip_variable_name(const char *text)
{
    while (g_ascii_isalnum(*text) || *text == '_')
        text++;
    return text;
}

/* `text` is at an opening bracket. Returns its partner, or the end of the string. */
static const char *find_closing(const char *text, char close)
{
    char open = *text;
    for (unsigned depth = 0; *text; text = MAX(skip_quoted(text), text + 1)) {
        depth += (*text == open) - (*text == close);
        if (!depth)
            break;
    }
    return text;
}

static char *nth_word(const char *text, uint64_t index)
{
    for (; index && *text; index--)
        g_free(shift_word(&text));
    return shift_word(&text);
}

/* `inside` is what stands between the braces of ${...}. */
static bool look_up_braced(const char *inside, const struct expander *expander, char **value, GError **error)
{
    const char *start = skip_blank(inside), *end = skip_variable_name(start), *rest = skip_blank(end);
    const char *bracket = *rest == '[' ? strchr(rest, ']') : NULL;
    uint64_t index = 0;
    if (bracket) {
        g_autofree char *number = g_strstrip(g_strndup(rest + 1, bracket - rest - 1));
        if (!parse_unsigned(number, UINT32_MAX, &index, NULL))
            return true;
        rest = skip_blank(bracket + 1);
    }
    if (*rest && *rest != '-')
        return true;
    g_autofree char *name = g_strndup(start, end - start), *whole = NULL;
    if (!expander->lookup(expander->context, name, false, &whole, error))
        return false;
    if (whole)
        *value = bracket ? nth_word(whole, index) : g_steal_pointer(&whole);
    else if (*rest)
        *value = g_strdup(rest + 1);
    return true;
}

static void append_value(GString *out, const char *value, bool inside_quotes, bool add_quotes)
{
    if (!inside_quotes && !add_quotes) {
        g_string_append(out, value);
        return;
    }
    g_autofree char *quoted = quote(value, strlen(value));
    g_string_append_len(out, quoted + inside_quotes, strlen(quoted) - 2 * inside_quotes);
}

/* Appends what the reference at *text stands for, and moves *text past it. */
static bool substitute(GString *out, const char **text, bool inside_quotes, const struct expander *expander,
                       unsigned depth, GError **error)
{
    const char *start = *text + 1;
    g_autofree char *name = NULL, *value = NULL;
    char close = *start == '(' ? ')' : *start == '{' ? '}' : '\0';
    if (close) {
        const char *end = find_closing(start, close);
        if (!*end)
            return fail(error, "'$%c' has no closing '%c'", *start, close);
        g_autofree char *inside = g_strndup(start + 1, end - start - 1);
        struct expander plain = {expander->lookup, expander->context};
        if (!(name = expand_nested(inside, &plain, depth + 1, error)))
            return false;
        *text = end + 1;
    } else {
        *text = *start && strchr("?#$", *start) ? start + 1 : skip_variable_name(start);
        name = g_strndup(start, *text - start);
    }
    if (close == '}' ? !look_up_braced(name, expander, &value, error)
                     : *name && !expander->lookup(expander->context, name, close, &value, error))
        return false;
    if (value)
        append_value(out, value, inside_quotes, expander->quote);
    else if (close)
        g_string_append_printf(out, "$%c%s%c", *start, name, close);
    else
        g_string_append_printf(out, "$%s", name);
    return out->len <= MAX_TEXT || fail(error, "variables expand to more than %d MB", MAX_TEXT_MB);
}

static char *expand_nested(const char *text, const struct expander *expander, unsigned depth, GError **error)
{
    if (!strchr(text, '$'))
        return g_strdup(text);
    if (depth > MAX_NESTING) {
        fail(error, "variables are nested more than %d deep", MAX_NESTING);
        return NULL;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    bool inside_quotes = false;
    while (*text) {
        if (*text == '$') {
            if (!substitute(out, &text, inside_quotes, expander, depth, error))
                return NULL;
            continue;
        }
        const char *end = text + 1;
        if (*text == '"')
            inside_quotes = !inside_quotes;
        else if (inside_quotes && *text == '\\')
            end += text[1] != '\0';
        else if (!inside_quotes)
            end = MAX(end, *text == '\'' ? skip_quoted(text) : skip_comment(text));
        end += strcspn(end, "$\"'\\/");
        g_string_append_len(out, text, end - text);
        text = end;
    }
    return g_string_free(g_steal_pointer(&out), false);
}

char *expand(const char *text, const struct expander *expander, GError **error)
{
    return expand_nested(text, expander, 0, error);
}
