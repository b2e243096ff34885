/* A configuration as it was written: what the parser hands to the flattener. Private to lang/. */
#pragma once

#include "lang/bounds.h"
#include "lang/graph.h"
#include "lang/scanner.h"

enum side { INPUT, OUTPUT };

/* An element in a body. One without a class is a tunnel, the `input` or `output` of a compound element or a group:
 * what enters its port N leaves by its port N. */
struct node {
    const char *name, *config;
    const struct definition *class;
    struct place place, config_place;
    unsigned ports[2]; /* by side: one more than the highest that is connected */
    bool anonymous;
};

struct formal {
    const char *keyword; /* NULL if positional */
    const char *variable;
};

/* The file's own statements, or one overload of a compound element. Nodes 0 and 1 of the latter are its tunnels. */
struct body {
    const struct body *parent;
    GArray *nodes;         /* of struct node */
    GArray *connections;   /* of struct connection, between nodes */
    GArray *formals;       /* of struct formal */
    GHashTable *elements;  /* name to node index */
    GHashTable *classes;   /* name to struct definition */
    GHashTable *variables; /* name to unexpanded value; a formal has NULL */
};

/* An element class. */
struct definition {
    const char *name;
    const struct body *body;       /* NULL if the dataplane implements it */
    const struct definition *next; /* the overload to try if this one does not fit */
};

struct parser {
    GHashTable *parameters; /* from the command line */
    struct scanner scanner;
    struct body *body;
    int tunnel[2]; /* the nodes that `input` and `output` mean here, or -1 */
    unsigned depth;
    size_t text_budget, nodes, connections;
    GHashTable *primitives; /* name to struct definition */
    GHashTable *libraries;  /* the paths that have been included */
    GPtrArray *requirements;
    GStringChunk *strings;
    GPtrArray *bodies, *definitions; /* their owners */
};

struct body *body_new(struct parser *parser);
void body_free(void *body);
/* Gives anonymous elements names that no other element of the body has. */
void body_name_anonymous(struct parser *parser, struct body *body);
bool add_node(struct parser *parser, struct node node, unsigned *index, GError **error);

static inline struct node *node_at(const struct body *body, unsigned index)
{
    return &g_array_index(body->nodes, struct node, index);
}

/* Statements up to the end of the text, or to a token that closes a group, an overload or a compound element. */
bool parse_statements(struct parser *parser, GError **error);
bool parse_file(struct parser *parser, const char *text, const char *file, GError **error);
/* A class name, or a compound element in braces. `name` is the class being defined, if any. */
const struct definition *parse_class(struct parser *parser, const char *name, GError **error);
const struct definition *find_class(const struct parser *parser, const char *name);
/* Adds the nearest class, or with `elements` the nearest class or element, to *error. Returns false. */
bool suggest_class(const struct parser *parser, const char *name, bool elements, GError **error);

bool parse_connection(struct parser *parser, GError **error);
bool parse_define(struct parser *parser, GError **error);
bool parse_require(struct parser *parser, GError **error);

/* Fills `graph`, whose globals hold the command line's parameters. */
bool flatten(const struct body *top, struct graph *graph, GError **error);
