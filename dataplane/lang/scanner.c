#include "lang/scanner.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lang/bounds.h"
#include "lang/expand.h"
#include "lang/text.h"

static void move_to(struct scanner *scanner, const char *next)
{
    scanner->place.line += count_lines(scanner->next, next);
    scanner->next = next;
}

/* Obeys `# 12 "file"` and `#line 12`, which the C preprocessor leaves, and skips a first line of `#!`. */
static bool skip_directive(struct scanner *scanner)
{
    const char *text = scanner->next;
    if (*text != '#' || (text > scanner->start && text[-1] != '\n'))
        return false;
    const char *end = strchrnul(text, '\n');
    if (text > scanner->start || text[1] != '!') {
        text += 1 + strspn(text + 1, " \t");
        if (!strncmp(text, "line", 4))
            text += 4 + strspn(text + 4, " \t");
        if (!g_ascii_isdigit(*text))
            return false;
        char *rest;
        scanner->place.line = strtoul(text, &rest, 10) - 1;
        rest += strspn(rest, " \t");
        const char *close = *rest == '"' ? memchr(rest + 1, '"', end - rest - 1) : NULL;
        if (close) {
            g_autofree char *file = g_strndup(rest + 1, close - rest - 1);
            scanner->place.file = g_intern_string(file);
        }
    }
    scanner->next = end;
    return true;
}

/* Stops at a comment that never ends, which would otherwise swallow the rest of the file unnoticed. */
static void advance(struct scanner *scanner, const char *next)
{
    move_to(scanner, next);
    for (;;) {
        const char *text = scanner->next;
        next = g_ascii_isspace(*text) || *text == '\v' ? text + 1 : skip_comment(text);
        if (next > text + 1 && text[1] == '*' && (next - text < 4 || memcmp(next - 2, "*/", 2) != 0))
            return;
        if (next > text)
            move_to(scanner, next);
        else if (!skip_directive(scanner))
            return;
    }
}

struct scanner scanner_start(const char *text, const char *file)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    text += strncmp(text, byte_order_mark, 3) ? 0 : 3;
    struct scanner scanner = {text, text, {g_intern_string(file), 1}};
    advance(&scanner, text);
    return scanner;
}

bool scan_peek(const struct scanner *scanner, const char *token)
{
    return !strncmp(scanner->next, token, strlen(token));
}

bool scan_accept(struct scanner *scanner, const char *token)
{
    if (!scan_peek(scanner, token))
        return false;
    advance(scanner, scanner->next + strlen(token));
    return true;
}

static bool is_name_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '@';
}

static const char *skip_identifier(const char *start)
{
    const char *text = start;
    while (is_name_character(*text) || (*text == '/' && text > start && is_name_character(text[1])))
        text++;
    return text;
}

bool scan_unexpected(const struct scanner *scanner, const char *what, GError **error)
{
    const char *text = scanner->next;
    if (!*text) {
        fail(error, "expected %s, but the configuration ends here", what);
    } else if (scan_peek(scanner, "/*")) {
        fail(error, "this comment has no closing '*/'");
    } else if (*text == '#') {
        fail(error, "unexpected '#': comments start with '//', and files are included with require(library FILE)");
    } else {
        g_autofree char *token = g_utf8_make_valid(text, MIN(strcspn(text, " \t\r\n"), 20));
        fail(error, "expected %s, not '%s'", what, token);
    }
    return locate(error, scanner->place);
}

bool scan_at_identifier(const struct scanner *scanner)
{
    return is_name_character(*scanner->next);
}

bool scan_keyword(struct scanner *scanner, const char *keyword)
{
    return scan_peek(scanner, keyword) && skip_identifier(scanner->next) == scanner->next + strlen(keyword) &&
           scan_accept(scanner, keyword);
}

static const char *take(struct scanner *scanner, GStringChunk *strings, const char *start, const char *end)
{
    if (start == end)
        return NULL;
    advance(scanner, end);
    return g_string_chunk_insert_len(strings, start, end - start);
}

const char *scan_identifier(struct scanner *scanner, GStringChunk *strings)
{
    return take(scanner, strings, scanner->next, skip_identifier(scanner->next));
}

const char *scan_variable(struct scanner *scanner, GStringChunk *strings)
{
    const char *text = scanner->next;
    return *text == '$' ? take(scanner, strings, text + 1, skip_variable_name(text + 1)) : NULL;
}

bool scan_port(struct scanner *scanner, unsigned *port, GError **error)
{
    char *end;
    unsigned long number = strtoul(scanner->next, &end, 10);
    if (!g_ascii_isdigit(*scanner->next) || number > MAX_PORT)
        return scan_unexpected(scanner, "a port number from 0 to 65535", error);
    *port = number;
    advance(scanner, end);
    return true;
}

const char *scan_config(struct scanner *scanner, GStringChunk *strings, GError **error)
{
    const char *start = scanner->next + 1, *text = start, *last = start;
    for (size_t depth = 1; *(text += strcspn(text, "()\"'/"));) {
        depth += (*text == '(') - (*text == ')');
        if (!depth) {
            advance(scanner, text + 1);
            return g_string_chunk_insert_len(strings, start, text - start);
        }
        last = text;
        text = *text == '/' ? skip_comment(text) : skip_quoted(text);
        text += text == last;
    }
    if ((*last == '"' || *last == '\'') && !*skip_quoted(last)) {
        move_to(scanner, last);
        fail(error, "this %c has no closing quote", *last);
    } else {
        fail(error, "this '(' has no closing ')'");
    }
    locate(error, scanner->place);
    return NULL;
}

static bool read_stream(FILE *file, const char *path, size_t budget, GString *text, GError **error)
{
    char block[1 << 16];
    while (!feof(file) && !ferror(file)) {
        size_t length = fread(block, 1, sizeof block, file);
        if (memchr(block, '\0', length))
            return fail(error, "%s holds zero bytes: it is not text, or was saved as UTF-16 instead of UTF-8", path);
        if (text->len + length > budget)
            return fail(error, "%s makes the configuration larger than %d MB", path, MAX_TEXT_MB);
        g_string_append_len(text, block, length);
    }
    return !ferror(file) || fail(error, "cannot read %s: %s", path, g_strerror(errno));
}

char *read_source(const char *path, size_t *budget, GError **error)
{
    bool standard = !strcmp(path, "-");
    FILE *file = standard ? stdin : fopen(path, "re");
    if (!file) {
        fail(error, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    GString *text = g_string_new(NULL);
    bool read = read_stream(file, standard ? "standard input" : path, *budget, text, error);
    if (!standard)
        fclose(file);
    *budget -= text->len;
    return g_string_free(text, !read);
}
