/* A flat graph as Click text. */
#include "lang/graph.h"

#define NONE UINT_MAX

static const struct declaration *declaration_at(const struct graph *graph, unsigned index)
{
    return &g_array_index(graph->declarations, struct declaration, index);
}

static const struct connection *connection_at(const struct graph *graph, unsigned index)
{
    return &g_array_index(graph->connections, struct connection, index);
}

/* Follows the connection `index`, and then each element's output 0 for as long as input 0 leads to it. */
static void append_chain(GString *out, const struct graph *graph, unsigned index, const unsigned *onward, bool *written)
{
    const struct connection *connection = connection_at(graph, index);
    g_string_append(out, declaration_at(graph, connection->from)->name);
    if (connection->from_port)
        g_string_append_printf(out, " [%u]", connection->from_port);
    for (const char *arrow = " -> "; index != NONE && !written[index]; arrow = "\n    -> ") {
        connection = connection_at(graph, index);
        written[index] = true;
        g_string_append(out, arrow);
        if (connection->to_port)
            g_string_append_printf(out, "[%u] ", connection->to_port);
        g_string_append(out, declaration_at(graph, connection->to)->name);
        index = connection->to_port ? NONE : onward[connection->to];
    }
    g_string_append(out, ";\n");
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not know g_autofree */
static void append_connections(GString *out, const struct graph *graph)
{
    unsigned count = graph->connections->len;
    g_autofree unsigned *onward = g_new(unsigned, graph->declarations->len);
    g_autofree bool *fed = g_new0(bool, graph->declarations->len), *written = g_new0(bool, count);
    for (unsigned i = 0; i < graph->declarations->len; i++)
        onward[i] = NONE;
    for (unsigned i = count; i--;) {
        const struct connection *connection = connection_at(graph, i);
        fed[connection->to] |= !connection->to_port;
        if (!connection->from_port)
            onward[connection->from] = i;
    }
    /* Chains start where nothing leads in; what is left after those lies on cycles. */
    for (int pass = 0; pass < 2; pass++) {
        for (unsigned i = 0; i < count; i++) {
            unsigned from = connection_at(graph, i)->from;
            if (!written[i] && (pass || !fed[from] || onward[from] != i))
                append_chain(out, graph, i, onward, written);
        }
    }
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

char *graph_format(const struct graph *graph)
{
    GString *out = g_string_new(NULL);
    for (unsigned i = 0; i < graph->requirements->len; i++)
        g_string_append_printf(out, "require(%s);\n\n", (char *)graph->requirements->pdata[i]);
    for (unsigned i = 0; i < graph->declarations->len; i++) {
        const struct declaration *element = declaration_at(graph, i);
        g_string_append_printf(out, *element->config ? "%s :: %s(%s);\n" : "%s :: %s%s;\n", element->name,
                               element->class_name, element->config);
    }
    if (graph->connections->len)
        append_connections(g_string_append_c(out, '\n'), graph);
    return g_string_free(out, false);
}
