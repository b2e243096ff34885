/* The -h option, in Click's format: a value alone, or each under its name if there may be several. */
#include <fnmatch.h>
#include <stdio.h>

#include "cli/command.h"

static bool print_one(struct handler_target target, const char *parameter, bool labelled, GError **error)
{
    g_autoptr(GString) value = g_string_new(NULL);
    if (!handler_read(target, parameter, value, error))
        return false;
    if (value->len && !target.handler->raw && value->str[value->len - 1] != '\n')
        g_string_append_c(value, '\n');
    if (labelled)
        printf("%s%s%s:\n", target.element->name, *target.element->name ? "." : "", target.handler->name);
    fwrite(value->str, 1, value->len, stdout);
    if (labelled)
        putchar('\n');
    return true;
}

/* The element's part of `path` is a class or a shell pattern. Returns false, with no error, if nothing matches. */
static bool print_matching(struct router *router, const char *path, const char *parameter, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(path, ".", 2);
    bool any = false;
    for (unsigned i = 0; parts[0] && parts[1] && i < router->count; i++) {
        struct element *element = router->elements[i];
        if (strcmp(parts[0], element->class_name) != 0 && fnmatch(parts[0], element->name, 0) != 0)
            continue;
        const struct handler *handler = element_handler(element, parts[1]);
        if (handler && !(any = print_one((struct handler_target){element, handler}, parameter, true, error)))
            break;
    }
    return any;
}

bool print_handlers(struct router *router, char **patterns, GError **error)
{
    for (char **pattern = patterns; pattern && *pattern; pattern++) {
        const char *parameter = *pattern;
        g_autofree char *path = shift_word(&parameter);
        struct handler_target target;
        bool printed = handler_find(router->root, path, &target, NULL)
                           ? print_one(target, parameter, patterns[1] != NULL, error)
                           : print_matching(router, path, parameter, error);
        if (!printed)
            return !*error && handler_find(router->root, path, &target, error);
    }
    return true;
}
