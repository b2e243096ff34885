/* Bodies, and the names that are visible in them. */
#include "lang/syntax.h"

struct body *body_new(struct parser *parser)
{
    struct body *body = g_new(struct body, 1);
    *body = (struct body){
        .parent = parser->body,
        .nodes = g_array_new(false, false, sizeof(struct node)),
        .connections = g_array_new(false, false, sizeof(struct connection)),
        .formals = g_array_new(false, false, sizeof(struct formal)),
        .elements = g_hash_table_new(g_str_hash, g_str_equal),
        .classes = g_hash_table_new(g_str_hash, g_str_equal),
        .variables = g_hash_table_new(g_str_hash, g_str_equal),
    };
    g_ptr_array_add(parser->bodies, body);
    return body;
}

void body_free(void *pointer)
{
    struct body *body = pointer;
    g_array_unref(body->nodes);
    g_array_unref(body->connections);
    g_array_unref(body->formals);
    g_hash_table_unref(body->elements);
    g_hash_table_unref(body->classes);
    g_hash_table_unref(body->variables);
    g_free(body);
}

bool add_node(struct parser *parser, struct node node, unsigned *index, GError **error)
{
    if (++parser->nodes > MAX_ELEMENTS) {
        fail(error, "the configuration has more than %d elements", MAX_ELEMENTS);
        return locate(error, node.place);
    }
    struct body *body = parser->body;
    *index = body->nodes->len;
    g_array_append_val(body->nodes, node);
    if (node.class && !node.anonymous)
        g_hash_table_insert(body->elements, (char *)node.name, GUINT_TO_POINTER(*index));
    return true;
}

void body_name_anonymous(struct parser *parser, struct body *body)
{
    g_autoptr(GString) name = g_string_new(NULL);
    /* Click numbers an element by its position among the others, and handlers are called by those names. */
    unsigned position = 0, number = 0;
    for (unsigned i = 0; i < body->nodes->len; i++) {
        struct node *node = node_at(body, i);
        position += node->class != NULL;
        if (!node->anonymous)
            continue;
        number = MAX(number, position - 1);
        do
            g_string_printf(name, "%s@%u", node->name, ++number);
        while (g_hash_table_contains(body->elements, name->str));
        node->name = g_string_chunk_insert(parser->strings, name->str);
    }
}

const struct definition *find_class(const struct parser *parser, const char *name)
{
    for (const struct body *body = parser->body; body; body = body->parent) {
        const struct definition *class = g_hash_table_lookup(body->classes, name);
        if (class)
            return class;
    }
    return g_hash_table_lookup(parser->primitives, name);
}

static void collect_name(void *name, void *value, void *names)
{
    g_ptr_array_add(names, name);
}

bool suggest_class(const struct parser *parser, const char *name, bool elements, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_hash_table_foreach(parser->primitives, collect_name, names);
    for (const struct body *body = parser->body; body; body = body->parent)
        g_hash_table_foreach(body->classes, collect_name, names);
    if (elements && parser->body)
        g_hash_table_foreach(parser->body->elements, collect_name, names);
    g_ptr_array_add(names, NULL);
    return suggest(error, name, (const char *const *)names->pdata);
}
