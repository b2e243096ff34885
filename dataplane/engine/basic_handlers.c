/* The handlers of every element, and those that describe the configuration. */
#include <inttypes.h>

#include "engine/internal.h"

static bool read_class(struct call *call)
{
    return reply(call, "%s", call->element->class_name);
}

static bool read_name(struct call *call)
{
    return reply(call, "%s", call->element->name);
}

static bool read_config(struct call *call)
{
    return reply(call, "%s", call->element->config);
}

static void list_ports(struct call *call, const char *side, const struct link *links, unsigned count)
{
    reply(call, "%u %s%s\n", count, side, count == 1 ? "" : "s");
    for (unsigned i = 0; i < count; i++)
        reply(call, "%s\t-\t%s [%u]\n", links[i].pull ? "pull" : "push", links[i].element->name, links[i].port);
}

static bool read_ports(struct call *call)
{
    list_ports(call, "input", call->element->input, call->element->inputs);
    list_ports(call, "output", call->element->output, call->element->outputs);
    return true;
}

static bool read_handlers(struct call *call)
{
    g_autofree const char **names = element_handler_names(call->element);
    for (const char **name = names; *name; name++) {
        const struct handler *handler = element_handler(call->element, *name);
        reply(call, "%s\t%s%s%s\n", *name, handler->read ? "r" : "", handler->parameter ? "+" : "",
              handler->write ? "w" : "");
    }
    return true;
}

static bool read_drops(struct call *call)
{
    uint64_t sum = 0;
    for (unsigned reason = 0; call->element->class->reasons[reason]; reason++)
        sum += element_refused(call->element, reason);
    return reply(call, "%" PRIu64, sum);
}

static bool read_drop_details(struct call *call)
{
    const char *const *reasons = call->element->class->reasons;
    for (unsigned reason = 0; reasons && reasons[reason]; reason++)
        reply(call, "%" PRIu64 "\t%s\n", element_refused(call->element, reason), reasons[reason]);
    return true;
}

const struct handler common_handlers[] = {
    READ("class", read_class, "The element's class."),
    READ("name", read_name, "The element's name."),
    READ("config", read_config, "The element's arguments."),
    READ("ports", read_ports, "Each port, and what it is connected to."),
    READ("handlers", read_handlers, "The handlers, and whether each reads or writes."),
    READ("drop_details", read_drop_details, "Packets dropped or rejected, by reason."),
    {0},
};

const struct handler drops_handler = READ("drops", read_drops, "Packets dropped or rejected.");

static bool read_list(struct call *call)
{
    const struct router *router = call->element->router;
    reply(call, "%u\n", router->count);
    for (unsigned i = 0; i < router->count; i++)
        reply(call, "%s\n", router->elements[i]->name);
    return true;
}

static bool read_flat_config(struct call *call)
{
    g_autofree char *text = graph_format(call->element->router->graph);
    return reply(call, "%s", text);
}

static bool read_classes(struct call *call)
{
    g_autofree const char **names = class_names();
    for (const char **name = names; *name; name++)
        reply(call, "%s\n", *name);
    return true;
}

static bool read_version(struct call *call)
{
    return reply(call, "%s", weir_version);
}

static bool write_stop(struct call *call)
{
    int64_t count = 1;
    if (*call->text && !parse_signed(call->text, 0, INT16_MAX, &count, call->error))
        return false;
    while (count--)
        router_stop(call->element->router);
    return true;
}

GLOBAL_HANDLERS(basic,
                READ("list", read_list, "The number of elements, and their names."),
                READ("config", read_flat_config, "The configuration, with compound elements expanded."),
                READ("flatconfig", read_flat_config, "The same as `config`."),
                READ("classes", read_classes, "The element classes."),
                READ("handlers", read_handlers, "The global handlers."),
                READ("version", read_version, "Weir's version."),
                WRITE("stop", write_stop, "Asks the router to stop, as many times as the value says."));
