/* A Click configuration, parsed and flattened: no compound elements, variables or includes remain. */
#pragma once

#include "lang/error.h"

struct declaration {
    char *name;       /* "outer/inner" inside a compound element, "Class@3" if anonymous */
    char *class_name; /* one of the `classes` given to graph_parse */
    char *config;     /* the text between the parentheses, with variables expanded and line breaks kept */
    struct place place;
    struct place config_place;
};

struct connection {
    unsigned from, from_port, to, to_port; /* `from` and `to` index the declarations */
    struct place place;
};

struct graph {
    GArray *declarations;    /* of struct declaration */
    GArray *connections;     /* of struct connection, sorted by `from` and its port, without repeats */
    GHashTable *globals;     /* parameters and top-level definitions, name to value */
    GPtrArray *requirements; /* of strings: what require() names, other than libraries */
};

/* `parameters` holds NAME=value strings and `classes` the element classes; both are NULL-terminated. */
struct graph *graph_parse(const char *text, const char *file, const char *const *parameters, const char *const *classes,
                          GError **error);
/* The path "-" is standard input. */
struct graph *graph_load(const char *path, const char *const *parameters, const char *const *classes, GError **error);
void graph_free(struct graph *graph);

/* The graph as a configuration that parses to the same graph. */
char *graph_format(const struct graph *graph);
