/* Finding handlers and calling them. */
#include <inttypes.h>

#include "engine/internal.h"

bool reply(struct call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(call->out, format, arguments);
    va_end(arguments);
    return true;
}

bool handler_read_field(struct call *call)
{
    const struct arg *arg = call->handler->arg;
    arg->type->format(arg, (char *)call->state + arg->offset, call->out);
    return true;
}

bool handler_write_field(struct call *call)
{
    const struct arg *arg = call->handler->arg;
    g_autofree char *text = g_strstrip(g_strdup(call->text));
    if (!arg->type->parse(call->element, arg, text, (char *)call->state + arg->offset, call->error))
        return false;
    if (call->element->class->changed)
        call->element->class->changed(call->element);
    return true;
}

static uint64_t *counter_of(const struct element *element, const struct handler *handler, unsigned thread)
{
    return (uint64_t *)((char *)element_local_of(element, thread) + handler->which);
}

bool handler_read_counter(struct call *call)
{
    uint64_t sum = 0;
    for (unsigned thread = 0; thread < options.threads; thread++)
        sum += *counter_of(call->element, call->handler, thread);
    return reply(call, "%" PRIu64, sum);
}

bool handler_reset_counters(struct call *call)
{
    for (const struct handler *handler = call->element->class->handlers; handler->name; handler++)
        for (unsigned thread = 0; handler->read == handler_read_counter && thread < options.threads; thread++)
            *counter_of(call->element, handler, thread) = 0;
    return true;
}

static void add(GHashTable *table, const struct handler *handler)
{
    struct handler *copy = g_memdup2(handler, sizeof *handler);
    copy->name = g_intern_string(handler->name);
    g_hash_table_replace(table, (char *)copy->name, copy);
}

static void add_all(GHashTable *table, const struct handler *handlers)
{
    for (; handlers && handlers->name; handlers++)
        add(table, handlers);
}

static void add_arguments(GHashTable *table, const struct arg *args)
{
    for (const struct arg *arg = args; arg && arg->keyword; arg++) {
        if (!(arg->flags & READABLE))
            continue;
        g_autofree char *name = g_ascii_strdown(arg->keyword, -1);
        bool writable = (arg->flags & WRITABLE) == WRITABLE;
        add(table,
            &(struct handler){name, handler_read_field, writable ? handler_write_field : NULL, arg->help, .arg = arg});
    }
}

/* Made on first use, since most elements' handlers are never called. */
static GHashTable *handlers_of(struct element *element)
{
    if (element->private->handlers)
        return element->private->handlers;
    GHashTable *table = element->private->handlers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if (element == element->router->root) {
        for (GSList *tables = global_handler_tables(); tables; tables = tables->next)
            add_all(table, tables->data);
        return table;
    }
    add_all(table, common_handlers);
    if (element->class->reasons)
        add(table, &drops_handler);
    add_arguments(table, element->class->args);
    add_all(table, element->class->handlers);
    return table;
}

void element_add_handler(struct element *element, const struct handler *handler)
{
    add(handlers_of(element), handler);
}

const struct handler *element_handler(struct element *element, const char *name)
{
    return g_hash_table_lookup(handlers_of(element), name);
}

const char **element_handler_names(struct element *element)
{
    return sorted_keys(handlers_of(element));
}

bool handler_find(struct element *context, const char *path, struct handler_target *target, GError **error)
{
    const char *dot = strchr(path, '.'), *name = dot ? dot + 1 : path;
    struct element *element = context->router->root;
    if (dot && dot != path) {
        g_autofree char *element_name = g_strndup(path, dot - path);
        if (!(element = router_find(context, element_name, error)))
            return false;
    }
    *target = (struct handler_target){element, element_handler(element, name)};
    if (target->handler)
        return true;
    g_autofree const char **names = element_handler_names(element);
    fail(error, "no handler named '%s'", path);
    return suggest(error, name, names);
}

/* The caller stands in for the element's own thread, so that a handler which pushes finds that thread's queues. */
static bool call_handler(struct handler_target target, bool (*function)(struct call *), const char *text, GString *out,
                         GError **error)
{
    struct worker *caller = this_worker;
    uint64_t threads = target.element->threads;
    world_stop();
    if (threads && !(threads >> caller->index & 1))
        this_worker = &workers[__builtin_ctzll(threads)];
    bool done =
        function(&(struct call){target.element, target.element->state, target.handler, text ? text : "", out, error});
    this_worker = caller;
    world_resume();
    if (!done && error && !*error)
        fail(error, "the handler '%s' failed", target.handler->name);
    return done;
}

bool handler_read(struct handler_target target, const char *parameter, GString *out, GError **error)
{
    if (!target.handler->read)
        return fail(error, "the handler '%s' cannot be read", target.handler->name);
    if (parameter && *parameter && !target.handler->parameter)
        return fail(error, "the handler '%s' takes no parameter", target.handler->name);
    return call_handler(target, target.handler->read, parameter, out, error);
}

bool handler_write(struct handler_target target, const char *value, GError **error)
{
    if (!target.handler->write)
        return fail(error, "the handler '%s' cannot be written", target.handler->name);
    g_autoptr(GString) ignored = g_string_new(NULL);
    return call_handler(target, target.handler->write, value, ignored, error);
}

void handler_run(struct element *context, const char *command)
{
    g_autofree char *path = shift_word(&command);
    g_autoptr(GError) error = NULL;
    struct handler_target target;
    if (!handler_find(context, path, &target, &error) || !handler_write(target, command, &error))
        element_warn(context, "%s", error->message);
}
