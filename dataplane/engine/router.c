#include "engine/internal.h"
#include "fusion/fusion.h"
#include "io/port.h"

static const struct element_class root_class = {.name = "Router", .ports = "0/0"};
static struct declaration root_declaration = {"", "Router", "", {"", 0}};

struct element *router_find(const struct element *context, const char *name, GError **error)
{
    GHashTable *by_name = context->router->by_name;
    g_autoptr(GString) path = g_string_new(context->name);
    for (size_t length = path->len;; length--) {
        while (length && context->name[length - 1] != '/')
            length--;
        struct element *found =
            g_hash_table_lookup(by_name, g_string_append(g_string_truncate(path, length), name)->str);
        if (found)
            return found;
        if (!length)
            break;
    }
    g_autofree const char **names = error ? sorted_keys(by_name) : NULL;
    fail(error, "no element named '%s'", name);
    if (names)
        suggest(error, name, names);
    return NULL;
}

struct attachment {
    GDestroyNotify release;
    void *data;
};

static void free_attachment(void *data)
{
    struct attachment *attachment = data;
    if (attachment->release)
        attachment->release(attachment->data);
    g_aligned_free(attachment->data);
    g_free(attachment);
}

void *router_attachment(struct router *router, const char *key, size_t size, GDestroyNotify release)
{
    struct attachment *attachment = g_datalist_get_data(&router->attachments, key);
    if (!attachment) {
        attachment = g_new(struct attachment, 1);
        *attachment = (struct attachment){release, g_aligned_alloc0(size / CACHE_LINE + 1, CACHE_LINE, CACHE_LINE)};
        g_datalist_set_data_full(&router->attachments, key, attachment, free_attachment);
    }
    return attachment->data;
}

void router_stop(struct router *router)
{
    router->runcount--;
}

static int compare_phases(const void *a, const void *b, void *unused)
{
    return (*(struct element *const *)a)->class->phase - (*(struct element *const *)b)->class->phase;
}

/* The sort is stable, so elements of one phase keep the configuration's order. */
static bool in_phases(struct router *router, bool (*step)(struct element *, GError **), GError **error)
{
    g_autofree struct element **order = g_memdup2(router->elements, (router->count + 1) * sizeof *order);
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    g_qsort_with_data(order, router->count, sizeof *order, compare_phases, NULL);
    G_GNUC_END_IGNORE_DEPRECATIONS
    for (unsigned i = 0; i < router->count; i++)
        if (!step(order[i], error))
            return element_blame(order[i], order[i]->place, error);
    return true;
}

static bool configure(struct element *element, GError **error)
{
    return args_parse(element, error) && (!element->class->configure || element->class->configure(element, error));
}

static bool link_up(struct element *element, GError **error)
{
    return !element->class->link || element->class->link(element, error);
}

static bool start(struct element *element, GError **error)
{
    return element->private->started = !element->class->start || element->class->start(element, error);
}

static bool prepare(struct router *router, GError **error)
{
    if (!router_connect(router, error) || !in_phases(router, configure, error) || !in_phases(router, link_up, error))
        return false;
    for (unsigned i = 0; i < router->count; i++)
        pull_adapt(router->elements[i]);
    router_find_threads(router);
    router_find_loops(router);
    if (!router_fuse(router, error))
        return false;
    router_guard(router);
    return true;
}

struct router *router_new(struct graph *graph, GError **error)
{
    struct router *router = g_new(struct router, 1);
    *router = (struct router){
        .elements = g_new0(struct element *, graph->declarations->len + 1),
        .count = graph->declarations->len,
        .graph = graph,
        .names = names_new(),
        .tasks = g_ptr_array_new_with_free_func(g_aligned_free),
        .timers = g_ptr_array_new_with_free_func(g_free),
        .runcount = 1,
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
    };
    router->root = element_new(router, &root_class, &root_declaration);
    for (unsigned i = 0; i < router->count; i++) {
        struct declaration *declaration = &g_array_index(graph->declarations, struct declaration, i);
        router->elements[i] = element_new(router, class_find(declaration->class_name), declaration);
        router->elements[i]->index = i;
        g_hash_table_insert(router->by_name, declaration->name, router->elements[i]);
    }
    if (prepare(router, error))
        return router;
    router_free(router);
    return NULL;
}

bool router_start(struct router *router, struct router *old, GError **error)
{
    time_now();
    if (!ports_start(router, error) || !in_phases(router, start, error))
        return false;
    for (unsigned i = 0; old && i < router->count; i++) {
        struct element *element = router->elements[i], *former = g_hash_table_lookup(old->by_name, element->name);
        if (former && former->class == element->class && element->class->inherit)
            element->class->inherit(element, former);
    }
    return true;
}

void router_free(struct router *router)
{
    for (unsigned i = 0; i < router->count; i++) {
        struct element *element = router->elements[i];
        if (element->private->started && element->class->finish)
            element->class->finish(element);
    }
    for (unsigned i = 0; i < router->timers->len; i++)
        timer_cancel(router->timers->pdata[i]);
    for (unsigned i = 0; i < router->count; i++) {
        pull_finish(router->elements[i]);
        if (router->elements[i]->class->cleanup)
            router->elements[i]->class->cleanup(router->elements[i]);
    }
    g_datalist_clear(&router->attachments);
    for (unsigned i = 0; i < router->count; i++)
        element_free(router->elements[i]);
    element_free(router->root);
    g_free(router->elements);
    g_ptr_array_unref(router->tasks);
    g_ptr_array_unref(router->timers);
    g_hash_table_unref(router->by_name);
    names_free(router->names);
    graph_free(router->graph);
    g_free(router);
}
