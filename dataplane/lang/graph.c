#include "lang/graph.h"

#include <stdlib.h>
#include <string.h>

#include "lang/expand.h"
#include "lang/syntax.h"

static void clear_declaration(void *pointer)
{
    struct declaration *declaration = pointer;
    g_free(declaration->name);
    g_free(declaration->class_name);
    g_free(declaration->config);
}

static struct graph *graph_new(void)
{
    struct graph *graph = g_new(struct graph, 1);
    *graph = (struct graph){
        .declarations = g_array_new(false, false, sizeof(struct declaration)),
        .connections = g_array_new(false, false, sizeof(struct connection)),
        .globals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .requirements = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(graph->declarations, clear_declaration);
    return graph;
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    g_array_unref(graph->declarations);
    g_array_unref(graph->connections);
    g_hash_table_unref(graph->globals);
    g_ptr_array_unref(graph->requirements);
    g_free(graph);
}

static bool set_parameters(struct graph *graph, const char *const *parameters, GError **error)
{
    for (; parameters && *parameters; parameters++) {
        const char *name = *parameters, *end = skip_variable_name(name);
        if (end == name || *end != '=')
            return fail(error, "expected a parameter such as NAME=value, not '%.80s'", name);
        g_hash_table_insert(graph->globals, g_strndup(name, end - name), g_strdup(end + 1));
    }
    return true;
}

struct graph *graph_parse(const char *text, const char *file, const char *const *parameters, const char *const *classes,
                          GError **error)
{
    struct graph *graph = graph_new();
    g_autoptr(GHashTable) primitives = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (; *classes; classes++)
        g_hash_table_insert(primitives, (char *)*classes,
                            g_memdup2(&(struct definition){*classes}, sizeof(struct definition)));
    g_autoptr(GHashTable) libraries = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
    g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(body_free);
    g_autoptr(GPtrArray) definitions = g_ptr_array_new_with_free_func(g_free);
    struct parser parser = {
        .parameters = graph->globals,
        .tunnel = {-1, -1},
        .text_budget = MAX_TEXT - MIN(strlen(text), MAX_TEXT),
        .primitives = primitives,
        .libraries = libraries,
        .requirements = graph->requirements,
        .strings = strings,
        .bodies = bodies,
        .definitions = definitions,
    };
    parser.body = body_new(&parser);
    char *own_path = realpath(file, NULL);
    if (own_path)
        g_hash_table_add(libraries, own_path);

    if (set_parameters(graph, parameters, error) && parse_file(&parser, text, file, error)) {
        body_name_anonymous(&parser, parser.body);
        if (flatten(parser.body, graph, error))
            return graph;
    }
    graph_free(graph);
    return NULL;
}

struct graph *graph_load(const char *path, const char *const *parameters, const char *const *classes, GError **error)
{
    g_autofree char *text = read_source(path, &(size_t){MAX_TEXT}, error);
    return text ? graph_parse(text, strcmp(path, "-") ? path : "<stdin>", parameters, classes, error) : NULL;
}
