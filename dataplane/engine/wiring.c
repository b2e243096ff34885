/* Counts each element's ports, settles which are push and which pull, and connects them. */
#include <stdlib.h>

#include "engine/internal.h"

enum side { INPUT, OUTPUT };
static const char *const side_names[] = {"input", "output"};

struct end {
    struct element *element;
    unsigned port;
};

static struct end end_of(const struct router *router, const struct connection *connection, enum side side)
{
    return side == INPUT ? (struct end){router->elements[connection->to], connection->to_port}
                         : (struct end){router->elements[connection->from], connection->from_port};
}

static unsigned *count_of(struct element *element, enum side side)
{
    return side == INPUT ? &element->inputs : &element->outputs;
}

static struct link **links_of(struct element *element, enum side side)
{
    return side == INPUT ? &element->input : &element->output;
}

static const char *half(const char *text, enum side side)
{
    const char *slash = strchr(text, '/');
    return side == OUTPUT && slash ? slash + 1 : text;
}

struct range {
    unsigned least, most;
};

static struct range allowed_ports(const struct element *element, enum side side)
{
    const char *text = half(class_ports(element->class), side);
    if (*text == '=') {
        unsigned count = element->inputs + strspn(text + 1, "+");
        return (struct range){count, count};
    }
    char *rest = (char *)text;
    unsigned least = g_ascii_isdigit(*text) ? strtoul(text, &rest, 10) : 0;
    if (*rest != '-')
        return (struct range){least, least};
    return (struct range){least, g_ascii_isdigit(rest[1]) ? strtoul(rest + 1, NULL, 10) : UINT_MAX};
}

static char declared_mode(struct end end, enum side side)
{
    const char *text = half(class_processing(end.element->class), side);
    size_t length = strcspn(text, "/");
    return length ? text[MIN(end.port, length - 1)] : 'a';
}

static bool count_ports(struct router *router, enum side side, GError **error)
{
    const GArray *connections = router->graph->connections;
    for (unsigned i = 0; i < connections->len; i++) {
        const struct connection *connection = &g_array_index(connections, struct connection, i);
        struct end end = end_of(router, connection, side);
        if (end.port >= allowed_ports(end.element, side).most) {
            fail(error, "there is no %s %u", side_names[side], end.port);
            return element_blame(end.element, connection->place, error);
        }
        /* A port past the number of connections leaves a gap below it, which is reported later. */
        *count_of(end.element, side) = MAX(*count_of(end.element, side), MIN(end.port, connections->len) + 1);
    }
    for (unsigned i = 0; i < router->count; i++) {
        struct element *element = router->elements[i];
        *count_of(element, side) = MAX(*count_of(element, side), allowed_ports(element, side).least);
        *links_of(element, side) = g_new0(struct link, *count_of(element, side));
    }
    return true;
}

/* Elements joined by agnostic ports share a mode. They form disjoint sets, whose roots hold it. */
struct group {
    unsigned parent;
    char mode;
};

static struct group *root_of(struct group *groups, unsigned index)
{
    while (groups[index].parent != index)
        index = groups[index].parent = groups[groups[index].parent].parent;
    return &groups[index];
}

static char mode_of(struct group *groups, struct end end, enum side side)
{
    char mode = declared_mode(end, side);
    return mode == 'a' ? root_of(groups, end.element->index)->mode : mode;
}

static bool join_modes(struct router *router, struct group *groups, const struct connection *connection, GError **error)
{
    struct end from = end_of(router, connection, OUTPUT), to = end_of(router, connection, INPUT);
    char out = mode_of(groups, from, OUTPUT), in = mode_of(groups, to, INPUT);
    if (out != in && out != 'a' && in != 'a') {
        fail(error, "'%s' %s output %u is connected to '%s' %s input %u; put %s between them", from.element->name,
             out == 'h' ? "push" : "pull", from.port, to.element->name, in == 'h' ? "push" : "pull", to.port,
             out == 'h' ? "a Queue" : "an Unqueue");
        return locate(error, connection->place);
    }
    struct group *upstream = root_of(groups, from.element->index), *downstream = root_of(groups, to.element->index);
    if (out == 'a' && in == 'a')
        upstream->parent = downstream->parent;
    else if (out == 'a')
        upstream->mode = in;
    else if (in == 'a')
        downstream->mode = out;
    return true;
}

static bool attach(struct router *router, struct group *groups, const struct connection *connection, enum side side,
                   GError **error)
{
    struct end end = end_of(router, connection, side), other = end_of(router, connection, !side);
    if (end.port >= *count_of(end.element, side))
        return true;
    struct link *link = &(*links_of(end.element, side))[end.port];
    bool pull = mode_of(groups, end, side) == 'l';
    if (!link->element) {
        *link = (struct link){other.element, other.port, pull};
        end.element->private->pulled |= pull && (declared_mode(end, side) == 'a' || end.element->class->kernel);
    } else if (pull == (side == INPUT)) {
        fail(error, "%s %s %u is connected twice; use %s", pull ? "pull" : "push", side_names[side], end.port,
             pull ? "a scheduler" : "a Tee");
        return element_blame(end.element, connection->place, error);
    }
    return true;
}

static bool check_connected(struct element *element, enum side side, GError **error)
{
    for (unsigned port = 0; port < *count_of(element, side); port++) {
        if (!(*links_of(element, side))[port].element) {
            fail(error, "%s %u is not connected", side_names[side], port);
            return element_blame(element, element->place, error);
        }
    }
    return true;
}

bool router_connect(struct router *router, GError **error)
{
    if (!count_ports(router, INPUT, error) || !count_ports(router, OUTPUT, error))
        return false;

    g_autofree struct group *groups = g_new0(struct group, router->count);
    for (unsigned i = 0; i < router->count; i++)
        groups[i] = (struct group){i, 'a'};
    const struct connection *connections = (void *)router->graph->connections->data;
    unsigned count = router->graph->connections->len;
    for (unsigned i = 0; i < count; i++)
        if (!join_modes(router, groups, &connections[i], error))
            return false;
    for (unsigned i = 0; i < count; i++)
        if (!attach(router, groups, &connections[i], OUTPUT, error) ||
            !attach(router, groups, &connections[i], INPUT, error))
            return false;
    for (unsigned i = 0; i < router->count; i++)
        if (!check_connected(router->elements[i], INPUT, error) || !check_connected(router->elements[i], OUTPUT, error))
            return false;
    return true;
}
