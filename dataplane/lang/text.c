#include "lang/text.h"

#include <string.h>

/* GLib's own test leaves out the vertical tab. */
static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

const char *skip_comment(const char *text)
{
    if (text[0] != '/')
        return text;
    if (text[1] == '/')
        return text + strcspn(text, "\r\n");
    if (text[1] != '*')
        return text;
    for (text += 2; *text; text++)
        if (text[0] == '*' && text[1] == '/')
            return text + 2;
    return text;
}

const char *skip_blank(const char *text)
{
    for (;;) {
        const char *next = is_space(*text) ? text + 1 : skip_comment(text);
        if (next == text)
            return text;
        text = next;
    }
}

static bool starts_hex(const char *text)
{
    return text[0] == '\\' && text[1] == '<';
}

const char *skip_quoted(const char *text)
{
    if (*text == '\'') {
        for (text++; *text && *text != '\'';)
            text++;
    } else if (*text == '"') {
        for (text++; *text && *text != '"';)
            text = starts_hex(text) ? skip_quoted(text) : text + 1 + (text[0] == '\\' && text[1]);
    } else if (starts_hex(text)) {
        for (text = skip_blank(text + 2); *text && *text != '>';)
            text = skip_blank(text + 1);
    } else {
        return text;
    }
    return text + (*text != '\0');
}

unsigned count_lines(const char *start, const char *end)
{
    unsigned lines = 0;
    for (; start < end; start++)
        lines += *start == '\n' || (*start == '\r' && start[1] != '\n');
    return lines;
}

static const char *skip_word(const char *text, char separator)
{
    while (*text && *text != separator && !is_space(*text) && skip_comment(text) == text)
        text = MAX(skip_quoted(text), text + 1);
    return text;
}

/* Appends words up to `separator` or the end. Space between them is kept, but a gap with a comment is one space. */
static const char *append_uncommented(GString *out, const char *text, char separator)
{
    const char *pending = text, *end = text;
    while (*text && *text != separator) {
        if (memchr(end, '/', text - end)) {
            g_string_append_len(out, pending, end - pending);
            g_string_append_c(out, ' ');
            pending = text;
        }
        end = skip_word(text, separator);
        text = skip_blank(end);
    }
    g_string_append_len(out, pending, end - pending);
    return text;
}

static void clear_argument(void *argument)
{
    g_free(((struct argument *)argument)->text);
}

GArray *split_arguments(const char *config, struct place start)
{
    GArray *arguments = g_array_new(false, false, sizeof(struct argument));
    g_array_set_clear_func(arguments, clear_argument);
    g_autoptr(GString) buffer = g_string_new(NULL);
    const char *counted = config;
    for (const char *text = skip_blank(config); *text; text = skip_blank(text + (*text == ','))) {
        start.line += count_lines(counted, text);
        counted = text;
        text = append_uncommented(g_string_truncate(buffer, 0), text, ',');
        struct argument argument = {g_strndup(buffer->str, buffer->len), start};
        g_array_append_val(arguments, argument);
    }
    return arguments;
}

char *shift_word(const char **text)
{
    const char *start = skip_blank(*text), *end = skip_word(start, '\0');
    *text = skip_blank(end);
    return g_strndup(start, end - start);
}

char **split_words(const char *text)
{
    size_t count = 0;
    text = skip_blank(text);
    for (const char *word = text; *word; word = skip_blank(skip_word(word, '\0')))
        count++;
    char **words = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        words[i] = shift_word(&text);
    return words;
}

static const char *append_hex(GString *out, const char *text)
{
    int high = -1;
    for (text = skip_blank(text); *text && *text != '>'; text = skip_blank(text + 1)) {
        int digit = g_ascii_xdigit_value(*text);
        if (digit < 0)
            continue;
        if (high >= 0)
            g_string_append_c(out, high << 4 | digit);
        high = high < 0 ? digit : -1;
    }
    return text + (*text != '\0');
}

/* `text` is just past a backslash, and not at the end. */
static const char *append_escape(GString *out, const char *text)
{
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    if (*text == '<')
        return append_hex(out, text + 1);
    if (*text == '\n' || *text == '\r')
        return text + 1 + (text[0] == '\r' && text[1] == '\n');
    unsigned byte = 0;
    if (*text == 'x') {
        for (text++; g_ascii_isxdigit(*text); text++)
            byte = byte << 4 | g_ascii_xdigit_value(*text);
    } else if (*text >= '0' && *text <= '7') {
        for (int digits = 0; digits < 3 && *text >= '0' && *text <= '7'; digits++)
            byte = byte << 3 | (*text++ - '0');
    } else {
        const char *letter = strchr(letters, *text);
        byte = (unsigned char)(letter ? controls[letter - letters] : *text);
        text++;
    }
    g_string_append_c(out, (char)byte);
    return text;
}

GString *unquote(const char *text)
{
    g_autoptr(GString) bare = g_string_new(NULL);
    append_uncommented(bare, skip_blank(text), '\0');
    GString *out = g_string_sized_new(bare->len);
    char open = '\0';
    for (text = bare->str; *text;) {
        if (open ? *text == open : *text == '"' || *text == '\'') {
            open = open ? '\0' : *text;
            text++;
        } else if (open == '"' ? text[0] == '\\' && text[1] : !open && starts_hex(text)) {
            text = append_escape(out, text + 1);
        } else {
            g_string_append_c(out, *text++);
        }
    }
    return out;
}

char *quote(const char *bytes, size_t length)
{
    static const char special[] = "\\\"$\t\r\n", letters[] = "\\\"$trn";
    GString *out = g_string_new("\"");
    for (size_t i = 0; i < length; i++) {
        const char *found = memchr(special, bytes[i], sizeof special - 1);
        if (found)
            g_string_append_printf(out, "\\%c", letters[found - special]);
        else if (g_ascii_isprint(bytes[i]))
            g_string_append_c(out, bytes[i]);
        else
            g_string_append_printf(out, "\\%03o", (unsigned char)bytes[i]);
    }
    return g_string_free(g_string_append_c(out, '"'), false);
}
