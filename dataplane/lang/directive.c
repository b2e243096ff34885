/* define(...) and require(...). */
#include <stdlib.h>
#include <string.h>

#include "lang/expand.h"
#include "lang/syntax.h"
#include "lang/text.h"

typedef bool argument_reader(struct parser *parser, const struct argument *argument, GError **error);

static bool read_arguments(struct parser *parser, argument_reader *read, GError **error)
{
    struct place place = parser->scanner.place;
    if (!scan_peek(&parser->scanner, "("))
        return scan_unexpected(&parser->scanner, "'('", error);
    const char *config = scan_config(&parser->scanner, parser->strings, error);
    if (!config)
        return false;
    g_autoptr(GArray) arguments = split_arguments(config, place);
    for (unsigned i = 0; i < arguments->len; i++) {
        const struct argument *argument = &g_array_index(arguments, struct argument, i);
        if (*argument->text && !read(parser, argument, error))
            return locate(error, argument->place);
    }
    return true;
}

static bool define(struct parser *parser, const struct argument *argument, GError **error)
{
    const char *value = argument->text;
    g_autofree char *word = shift_word(&value);
    if (word[0] != '$' || !word[1] || *skip_variable_name(word + 1))
        return fail(error, "expected a definition such as '$NAME value', not '%.80s'", argument->text);
    if (g_hash_table_contains(parser->body->variables, word + 1))
        return fail(error, "'%.80s' is defined twice", word);
    g_hash_table_insert(parser->body->variables, g_string_chunk_insert(parser->strings, word + 1),
                        g_string_chunk_insert(parser->strings, value));
    return true;
}

bool parse_define(struct parser *parser, GError **error)
{
    return read_arguments(parser, define, error);
}

/* Looks beside the file that asks for it, then in each folder of CLICKPATH and in its conf/. */
static char *find_library(const char *name, const char *asking)
{
    if (g_path_is_absolute(name))
        return g_strdup(name);
    g_autofree char *beside = g_path_get_dirname(asking);
    char *path = strcmp(beside, ".") ? g_build_filename(beside, name, NULL) : g_strdup(name);
    g_auto(GStrv) folders = g_strsplit(g_getenv("CLICKPATH") ? g_getenv("CLICKPATH") : "", ":", 0);
    for (unsigned i = 0; folders[i / 2] && !g_file_test(path, G_FILE_TEST_EXISTS); i++) {
        g_autofree char *candidate = g_build_filename(folders[i / 2], i % 2 ? "conf" : "", name, NULL);
        if (g_file_test(candidate, G_FILE_TEST_EXISTS)) {
            g_free(path);
            path = g_steal_pointer(&candidate);
        }
    }
    return path;
}

static bool include(struct parser *parser, const char *quoted_name, const char *asking, GError **error)
{
    if (parser->tunnel[INPUT] >= 0)
        return fail(error, "a library can be required only outside braces and groups");
    g_autoptr(GString) name = unquote(quoted_name);
    g_autofree char *path = find_library(name->str, asking), *real = realpath(path, NULL);
    if (real && !g_hash_table_add(parser->libraries, g_strdup(real)))
        return true;
    g_autofree char *text = read_source(path, &parser->text_budget, error);
    return text && parse_file(parser, text, path, error);
}

static bool find_parameter(void *parameters, const char *name, bool call, char **value, GError **error)
{
    *value = call ? NULL : g_strdup(g_hash_table_lookup(parameters, name));
    return true;
}

static bool require(struct parser *parser, const struct argument *argument, GError **error)
{
    const char *rest = argument->text;
    g_autofree char *kind = shift_word(&rest);
    if (!strcmp(kind, "library") && *rest) {
        g_autofree char *name = expand(rest, &(struct expander){find_parameter, parser->parameters}, error);
        return name && include(parser, name, argument->place.file, error);
    }
    if (strcmp(argument->text, "compact_config") != 0)
        return fail(error, "cannot provide '%.80s': Click's packages do not load here, only 'library FILE'",
                    argument->text);
    g_ptr_array_add(parser->requirements, g_strdup(argument->text));
    return true;
}

bool parse_require(struct parser *parser, GError **error)
{
    return read_arguments(parser, require, error);
}
