/* Replaces each compound element by its contents, then joins the connections that meet in tunnels. */
#include <string.h>

#include "lang/environment.h"

/* In `links`, an element with this bit is a tunnel's number. */
#define TUNNEL 0x80000000U
enum { MAX_STEPS = 10 * MAX_CONNECTIONS };

/* One use of a body. */
struct instance {
    struct environment environment;
    char *prefix;
    unsigned tunnel[2], depth;
};

struct flattener {
    struct graph *graph;
    GPtrArray *instances;
    GArray *links;     /* of struct connection */
    GHashTable *names; /* of the declarations */
    unsigned tunnels;
    size_t text, steps;
};

static void free_instance(void *pointer)
{
    struct instance *instance = pointer;
    g_hash_table_unref(instance->environment.values);
    g_free(instance->prefix);
    g_free(instance);
}

static bool check_size(const struct flattener *flattener, GError **error)
{
    if (flattener->graph->declarations->len + flattener->tunnels / 2 > MAX_ELEMENTS)
        return fail(error, "compound elements expand to more than %d elements", MAX_ELEMENTS);
    if (MAX(flattener->links->len, flattener->graph->connections->len) > MAX_CONNECTIONS ||
        flattener->steps > MAX_STEPS)
        return fail(error, "compound elements expand to more than %d connections", MAX_CONNECTIONS);
    return flattener->text <= MAX_TEXT || fail(error, "the configuration expands to more than %d MB", MAX_TEXT_MB);
}

/* Sets ends[] to what stands for the node's inputs and outputs in the flat graph. */
static bool place_element(struct flattener *flattener, struct instance *outer, const struct node *node,
                          unsigned ends[2], GError **error)
{
    g_autofree char *config = environment_expand(&outer->environment, node->config, error);
    if (!config)
        return false;
    g_autofree char *name = g_strconcat(outer->prefix, node->name, NULL);
    flattener->text += strlen(config) + strlen(name);
    g_autoptr(GHashTable) values = NULL;
    const struct definition *class = node->class;
    if (class->body) {
        values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        if (!(class = choose_overload(node, config, values, &flattener->steps, error)))
            return false;
    }
    if (!class->body) {
        if (g_hash_table_contains(flattener->names, name))
            return fail(error, "two elements are named '%.80s'", name);
        g_hash_table_add(flattener->names, name);
        struct declaration declaration = {g_steal_pointer(&name), g_strdup(class->name), g_steal_pointer(&config),
                                          node->place, node->config_place};
        ends[INPUT] = ends[OUTPUT] = flattener->graph->declarations->len;
        g_array_append_val(flattener->graph->declarations, declaration);
        return true;
    }

    if (outer->depth >= MAX_NESTING)
        return fail(error, "compound elements are nested more than %d deep", MAX_NESTING);
    struct environment *parent = &outer->environment;
    while (parent->body != class->body->parent)
        parent = parent->parent;
    ends[INPUT] = TUNNEL | flattener->tunnels++;
    ends[OUTPUT] = TUNNEL | flattener->tunnels++;
    struct instance inner = {{class->body, parent, g_steal_pointer(&values)},
                             g_strconcat(name, "/", NULL),
                             {ends[INPUT], ends[OUTPUT]},
                             outer->depth + 1};
    g_ptr_array_add(flattener->instances, g_memdup2(&inner, sizeof inner));
    return true;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not know g_autofree */
static bool place_body(struct flattener *flattener, struct instance *instance, GError **error)
{
    const struct body *body = instance->environment.body;
    g_autofree unsigned *ends = g_new0(unsigned, 2 * body->nodes->len + 1);
    for (unsigned i = 0; i < body->nodes->len; i++) {
        const struct node *node = node_at(body, i);
        if (!node->class)
            ends[2 * i] = ends[2 * i + 1] = body->parent && i < 2 ? instance->tunnel[i] : TUNNEL | flattener->tunnels++;
        if ((node->class && !place_element(flattener, instance, node, &ends[2 * i], error)) ||
            !check_size(flattener, error))
            return locate(error, node->place);
    }
    for (unsigned i = 0; i < body->connections->len; i++) {
        struct connection link = g_array_index(body->connections, struct connection, i);
        link.from = ends[2 * link.from + OUTPUT];
        link.to = ends[2 * link.to + INPUT];
        g_array_append_val(flattener->links, link);
    }
    return true;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* The links that leave one port of a tunnel. */
struct junction {
    uint64_t key;
    unsigned first; /* then through `next`, until NONE */
    unsigned visit;
    bool entered;
};

#define NONE UINT_MAX

static unsigned hash_junction(const void *key)
{
    return (*(const uint64_t *)key * 0x9e3779b97f4a7c15) >> 32;
}

static struct junction *find_junction(GHashTable *junctions, unsigned tunnel, unsigned port)
{
    return g_hash_table_lookup(junctions, &(uint64_t){(uint64_t)tunnel << 32 | port});
}

static GHashTable *index_junctions(const GArray *links, unsigned *next)
{
    GHashTable *junctions = g_hash_table_new_full(hash_junction, g_int64_equal, g_free, NULL);
    for (unsigned i = links->len; i--;) {
        const struct connection *link = &g_array_index(links, struct connection, i);
        if (!(link->from & TUNNEL))
            continue;
        struct junction *junction = find_junction(junctions, link->from, link->from_port);
        if (!junction) {
            junction = g_new(struct junction, 1);
            *junction = (struct junction){(uint64_t)link->from << 32 | link->from_port, NONE, NONE};
            g_hash_table_add(junctions, junction);
        }
        next[i] = junction->first;
        junction->first = i;
    }
    return junctions;
}

static bool check_junctions(const GArray *links, GHashTable *junctions, GError **error)
{
    for (unsigned i = 0; i < links->len; i++) {
        const struct connection *link = &g_array_index(links, struct connection, i);
        if (!(link->to & TUNNEL))
            continue;
        struct junction *junction = find_junction(junctions, link->to, link->to_port);
        if (!junction) {
            fail(error, "this connection to port %u of a compound element or group leads nowhere", link->to_port);
            return locate(error, link->place);
        }
        junction->entered = true;
    }
    for (unsigned i = 0; i < links->len; i++) {
        const struct connection *link = &g_array_index(links, struct connection, i);
        if (link->from & TUNNEL && !find_junction(junctions, link->from, link->from_port)->entered) {
            fail(error, "nothing leads to this connection from port %u of a compound element or group",
                 link->from_port);
            return locate(error, link->place);
        }
    }
    return true;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not know g_autofree */
static bool join_links(struct flattener *flattener, GError **error)
{
    const GArray *links = flattener->links;
    g_autofree unsigned *next = g_new(unsigned, links->len + 1);
    g_autoptr(GHashTable) junctions = index_junctions(links, next);
    if (!check_junctions(links, junctions, error))
        return false;
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(unsigned));
    for (unsigned i = 0; i < links->len; i++) {
        struct connection joined = g_array_index(links, struct connection, i);
        if (joined.from & TUNNEL)
            continue;
        g_array_append_val(g_array_set_size(pending, 0), i);
        for (unsigned done = 0; done < pending->len; done++, flattener->steps++) {
            const struct connection *link =
                &g_array_index(links, struct connection, g_array_index(pending, unsigned, done));
            struct junction *junction = link->to & TUNNEL ? find_junction(junctions, link->to, link->to_port) : NULL;
            if (!junction) {
                joined.to = link->to;
                joined.to_port = link->to_port;
                g_array_append_val(flattener->graph->connections, joined);
            } else if (junction->visit != i) {
                junction->visit = i;
                for (unsigned onward = junction->first; onward != NONE; onward = next[onward])
                    g_array_append_val(pending, onward);
            }
        }
        if (!check_size(flattener, error))
            return locate(error, joined.place);
    }
    return true;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static int compare_connections(const void *a, const void *b)
{
    const struct connection *x = a, *y = b;
    const unsigned left[] = {x->from, x->from_port, x->to, x->to_port};
    const unsigned right[] = {y->from, y->from_port, y->to, y->to_port};
    for (size_t i = 0; i < G_N_ELEMENTS(left); i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

static void drop_repeats(GArray *connections)
{
    g_array_sort(connections, compare_connections);
    struct connection *all = (struct connection *)connections->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < connections->len; i++)
        if (!kept || compare_connections(&all[kept - 1], &all[i]))
            all[kept++] = all[i];
    g_array_set_size(connections, kept);
}

bool flatten(const struct body *top, struct graph *graph, GError **error)
{
    g_autoptr(GPtrArray) instances = g_ptr_array_new_with_free_func(free_instance);
    g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct connection));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    struct flattener flattener = {graph, instances, links, names};
    struct instance *file = g_new(struct instance, 1);
    *file = (struct instance){{top, NULL, g_hash_table_ref(graph->globals)}, g_strdup("")};
    g_ptr_array_add(instances, file);

    /* Breadth first, as in Click, where this order is also the order in which elements first run. */
    for (unsigned i = 0; i < instances->len; i++)
        if (!place_body(&flattener, instances->pdata[i], error))
            return false;
    if (!environment_complete(&file->environment, error) || !join_links(&flattener, error))
        return false;
    drop_repeats(graph->connections);
    return true;
}
