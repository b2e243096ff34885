/* Reading and changing routes while packets are forwarded. */
#include "elements/routing/routes.h"

static const char *const commands[] = {"add", "set", "remove", NULL};

/* Appends to `undo` the route as it was. */
static bool run_command(struct element *element, enum route_command command, const char *text, GArray *undo,
                        GError **error)
{
    struct route route;
    if (!route_parse(element, text, command == ROUTE_REMOVE, &route, error))
        return false;
    struct route old = route;
    bool exists = routes_get(element->state, &old);
    if (command == ROUTE_ADD && exists)
        return fail(error, "the prefix of '%s' has a route already", text);
    if (command == ROUTE_REMOVE) {
        bool same = route.hop.verdict == old.hop.verdict &&
                    memcmp(&route.hop.gateway, &old.hop.gateway, sizeof old.hop.gateway) == 0;
        if (!exists || (route.hop.verdict >= 0 && !same))
            return fail(error, "there is no route '%s'", text);
        route.hop.verdict = -1;
    }
    g_array_append_val(undo, old);
    return routes_set(element->state, &route, error);
}

static bool run_lines(struct element *element, const char *text, GArray *undo, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *rest = skip_blank(g_strstrip(*line));
        g_autofree char *word = shift_word(&rest);
        uint8_t command;
        if (*word &&
            (!arg_choice.parse(element, &(struct arg){.size = 1, .choices = commands}, word, &command, error) ||
             !run_command(element, command, rest, undo, error)))
            return false;
    }
    return true;
}

bool routes_write(struct call *call)
{
    g_autoptr(GArray) undo = g_array_new(false, false, sizeof(struct route));
    bool done = call->handler->which == ROUTE_SEVERAL
                    ? run_lines(call->element, call->text, undo, call->error)
                    : run_command(call->element, call->handler->which, call->text, undo, call->error);
    for (unsigned i = undo->len; !done && i-- > 0;)
        routes_set(call->state, &g_array_index(undo, struct route, i), NULL);
    return done;
}

/* Click's columns: a second tab follows a short field. */
static void end_column(GString *out, size_t start, size_t width)
{
    g_string_append(out, out->len - start < width ? "\t\t" : "\t");
}

bool routes_read_table(struct call *call)
{
    g_autoptr(GArray) list = routes_list(call->state);
    for (unsigned i = 0; i < list->len; i++) {
        const struct route *route = &g_array_index(list, struct route, i);
        size_t start = call->out->len;
        route_format_address(call->state, &route->prefix, call->out);
        reply(call, "/%u", route->length);
        end_column(call->out, start, 16);
        start = call->out->len;
        if (route->hop.indirect)
            route_format_address(call->state, &route->hop.gateway, call->out);
        else
            reply(call, "-");
        end_column(call->out, start, 8);
        reply(call, "%d\n", route->hop.verdict);
    }
    return true;
}

bool routes_read_lookup(struct call *call)
{
    const struct routes *routes = call->state;
    struct ip6_address address;
    if (!route_parse_address(call->element, call->text, &address, call->error))
        return false;
    const struct hop *hop = &routes->hops[trie_find(&routes->trie, address.bytes)];
    reply(call, "%d", MAX(hop->verdict, -1));
    if (hop->indirect)
        route_format_address(routes, &hop->gateway, g_string_append_c(call->out, ' '));
    return true;
}

bool routes_read_count(struct call *call)
{
    return reply(call, "%u", g_hash_table_size(((struct routes *)call->state)->by_prefix));
}
