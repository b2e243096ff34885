/* The classes and global handlers that files register from their constructors. */
#include <stdlib.h>

#include "engine/internal.h"

static GHashTable *classes;
static GSList *globals;

static void add_name(const char *name, const struct element_class *class)
{
    if (!g_hash_table_insert(classes, (char *)name, (void *)class)) {
        g_printerr("weir-dp: two element classes are named %s\n", name);
        exit(2);
    }
}

void register_class(const struct element_class *class)
{
    if (!classes)
        classes = g_hash_table_new(g_str_hash, g_str_equal);
    g_assert(!class->reasons || g_strv_length((char **)class->reasons) <= OWN_REASONS_MAX);
    add_name(class->name, class);
    for (const char *const *alias = class->aliases; alias && *alias; alias++)
        add_name(*alias, class);
}

const struct element_class *class_find(const char *name)
{
    return g_hash_table_lookup(classes, name);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char **sorted_keys(GHashTable *table)
{
    unsigned count;
    const char **names = (const char **)g_hash_table_get_keys_as_array(table, &count);
    qsort(names, count, sizeof *names, compare_names);
    return names;
}

const char **class_names(void)
{
    return sorted_keys(classes);
}

void register_global_handlers(const struct handler *handlers)
{
    globals = g_slist_prepend(globals, (void *)handlers);
}

GSList *global_handler_tables(void)
{
    return globals;
}

const char *class_ports(const struct element_class *class)
{
    return class->ports ? class->ports : "1/1";
}

const char *class_processing(const struct element_class *class)
{
    return class->processing ? class->processing : "a/a";
}

const char *class_source(const struct element_class *class)
{
    const char *root = g_strrstr(class->source, "dataplane/");
    return root ? root + strlen("dataplane/") : class->source;
}
