/* The declarations of all classes as JSON, from which the element reference is made. */
#include "engine/internal.h"
#include "engine/json.h"

static json_t *describe_names(const char *const *names, unsigned chosen)
{
    json_t *list = json_array();
    for (unsigned i = 0; names && names[i]; i++)
        if (chosen == UINT_MAX || chosen >> i & 1)
            json_array_append_new(list, json_string(names[i]));
    return list;
}

static json_t *describe_args(const struct arg *args)
{
    json_t *list = json_array();
    for (const struct arg *arg = args; arg && arg->keyword; arg++)
        json_array_append_new(list, json_pack("{ss ss sb sb sb sb ss? ss so}", "keyword", arg->keyword, "type",
                                              arg->type->name, "positional", arg->flags & POSITIONAL, "mandatory",
                                              arg->flags & MANDATORY, "readable", arg->flags & READABLE, "writable",
                                              (arg->flags & WRITABLE) == WRITABLE, "default", arg->fallback, "help",
                                              arg->help, "choices", describe_names(arg->choices, UINT_MAX)));
    return list;
}

static json_t *describe_handlers(json_t *list, const struct handler *handlers)
{
    for (const struct handler *handler = handlers; handler && handler->name; handler++)
        json_array_append_new(list, json_pack("{ss sb sb ss?}", "name", handler->name, "read", handler->read != NULL,
                                              "write", handler->write != NULL, "help", handler->help));
    return list;
}

json_t *describe_profile(const struct profile *profile, bool delays)
{
    if (!profile->declared)
        return json_null();
    return json_pack("{so so sb sb sb sb}", "reads", describe_names(field_names, profile->reads), "writes",
                     describe_names(field_names, profile->writes), "drops", profile->drops, "resizes", profile->resizes,
                     "keeps", profile->keeps, "delays", delays);
}

static json_t *describe_class(const struct element_class *class)
{
    return json_pack("{ss so ss? ss ss so ss? so so so sb ss}", "name", class->name, "aliases",
                     describe_names(class->aliases, UINT_MAX), "help", class->help, "ports", class_ports(class),
                     "processing", class_processing(class), "args", describe_args(class->args), "items",
                     class->item_help, "handlers", describe_handlers(json_array(), class->handlers), "reasons",
                     describe_names(class->reasons, UINT_MAX), "profile",
                     describe_profile(&class->profile, class->held), "kernel", class->kernel, "source",
                     class_source(class));
}

char *describe_classes(void)
{
    json_t *classes = json_array(), *globals = json_array();
    g_autofree const char **names = class_names();
    for (const char **name = names; *name; name++)
        if (strcmp(class_find(*name)->name, *name) == 0)
            json_array_append_new(classes, describe_class(class_find(*name)));
    for (GSList *tables = global_handler_tables(); tables; tables = tables->next)
        describe_handlers(globals, tables->data);
    json_auto_t *all = json_pack("{so so so}", "classes", classes, "element_handlers",
                                 describe_handlers(json_array(), common_handlers), "global_handlers", globals);
    return json_dumps(all, JSON_INDENT(1));
}
