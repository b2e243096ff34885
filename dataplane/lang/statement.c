/* Statements, element classes and compound elements. */
#include <string.h>

#include "lang/syntax.h"

static bool check_formal(const struct body *body, struct formal formal, GError **error)
{
    if (g_hash_table_contains(body->variables, formal.variable))
        return fail(error, "parameter '$%s' is named twice", formal.variable);
    if (body->formals->len >= MAX_FORMALS)
        return fail(error, "a compound element has more than %d parameters", MAX_FORMALS);
    const char *previous =
        body->formals->len ? g_array_index(body->formals, struct formal, body->formals->len - 1).keyword : NULL;
    if (previous && (!formal.keyword || !strcmp(previous, "__REST__")))
        return fail(error, "positional parameters come first, then keywords, and __REST__ last");
    return true;
}

static bool parse_formals(struct parser *parser, GError **error)
{
    struct scanner *scanner = &parser->scanner, ahead = *scanner;
    scan_identifier(&ahead, parser->strings);
    if (!scan_peek(&ahead, "$")) {
        if (!scan_peek(scanner, "||"))
            scan_accept(scanner, "|");
        return true;
    }
    do {
        struct place place = scanner->place;
        struct formal formal = {.keyword = scan_identifier(scanner, parser->strings)};
        if (!(formal.variable = scan_variable(scanner, parser->strings)))
            return scan_unexpected(scanner, "a parameter such as $name", error);
        if (!check_formal(parser->body, formal, error))
            return locate(error, place);
        g_array_append_val(parser->body->formals, formal);
        g_hash_table_insert(parser->body->variables, (char *)formal.variable, NULL);
    } while (scan_accept(scanner, ","));
    return scan_accept(scanner, "|") || scan_unexpected(scanner, "',' or '|' after the parameter", error);
}

static struct definition *parse_overload(struct parser *parser, const char *name, GError **error)
{
    struct body *outer = parser->body, *body = body_new(parser);
    int outer_input = parser->tunnel[INPUT], outer_output = parser->tunnel[OUTPUT];
    parser->body = body;
    parser->tunnel[INPUT] = INPUT;
    parser->tunnel[OUTPUT] = OUTPUT;
    unsigned index;
    bool parsed = add_node(parser, (struct node){"input", .place = parser->scanner.place}, &index, error) &&
                  add_node(parser, (struct node){"output", .place = parser->scanner.place}, &index, error) &&
                  parse_formals(parser, error) && parse_statements(parser, error);
    parser->body = outer;
    parser->tunnel[INPUT] = outer_input;
    parser->tunnel[OUTPUT] = outer_output;
    if (!parsed)
        return NULL;
    body_name_anonymous(parser, body);
    struct definition *class = g_new(struct definition, 1);
    *class = (struct definition){name, body};
    g_ptr_array_add(parser->definitions, class);
    return class;
}

/* The scanner is past the opening brace. */
static bool parse_compound(struct parser *parser, const char *name, const struct definition **first, GError **error)
{
    struct scanner *scanner = &parser->scanner;
    const struct definition **link = first;
    unsigned opened = scanner->place.line;
    do {
        if (scan_accept(scanner, "...")) {
            if (!(*link = find_class(parser, name))) {
                fail(error, "'...' extends an earlier class of the same name, and there is none");
                return locate(error, scanner->place);
            }
            break;
        }
        struct definition *overload = parse_overload(parser, name, error);
        if (!overload)
            return false;
        *link = overload;
        link = &overload->next;
    } while (scan_accept(scanner, "||"));
    if (scan_accept(scanner, "}"))
        return true;
    g_autofree char *what = g_strdup_printf("'}' to close the compound element of line %u", opened);
    return scan_unexpected(scanner, what, error);
}

const struct definition *parse_class(struct parser *parser, const char *name, GError **error)
{
    struct place place = parser->scanner.place;
    const struct definition *class = NULL;
    if (scan_accept(&parser->scanner, "{"))
        return parse_compound(parser, name ? name : "", &class, error) ? class : NULL;
    if (!(name = scan_identifier(&parser->scanner, parser->strings))) {
        scan_unexpected(&parser->scanner, "an element class", error);
    } else if (!(class = find_class(parser, name))) {
        fail(error, "unknown element class '%.80s'", name);
        suggest_class(parser, name, false, error);
        locate(error, place);
    }
    return class;
}

static bool parse_elementclass(struct parser *parser, GError **error)
{
    const char *name = scan_identifier(&parser->scanner, parser->strings);
    if (!name)
        return scan_unexpected(&parser->scanner, "the name of the new class", error);
    const struct definition *class = parse_class(parser, name, error);
    if (class)
        g_hash_table_insert(parser->body->classes, (char *)name, (void *)class);
    return class;
}

static bool parse_statement(struct parser *parser, GError **error)
{
    struct scanner *scanner = &parser->scanner;
    if (scan_keyword(scanner, "elementclass"))
        return parse_elementclass(parser, error);
    if (scan_keyword(scanner, "define"))
        return parse_define(parser, error);
    if (scan_keyword(scanner, "require"))
        return parse_require(parser, error);
    return scan_accept(scanner, ";") || parse_connection(parser, error);
}

bool parse_statements(struct parser *parser, GError **error)
{
    if (parser->depth++ > MAX_NESTING) {
        fail(error, "braces, groups and libraries are nested more than %d deep", MAX_NESTING);
        return locate(error, parser->scanner.place);
    }
    while (!strchr(")}|", *parser->scanner.next))
        if (!parse_statement(parser, error))
            return false;
    parser->depth--;
    return true;
}

bool parse_file(struct parser *parser, const char *text, const char *file, GError **error)
{
    struct scanner outer = parser->scanner;
    parser->scanner = scanner_start(text, file);
    bool parsed = parse_statements(parser, error) &&
                  (!*parser->scanner.next || scan_unexpected(&parser->scanner, "an element", error));
    parser->scanner = outer;
    return parsed;
}
