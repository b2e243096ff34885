#include "lang/environment.h"

#include <string.h>

#include "lang/expand.h"
#include "lang/text.h"

struct search {
    struct environment *environment;
    unsigned depth;
    size_t *expanded; /* bytes, over the whole search */
};

static bool look_up(void *context, const char *name, bool call, char **value, GError **error)
{
    const struct search *search = context;
    for (struct environment *environment = search->environment; environment; environment = environment->parent) {
        if ((*value = g_strdup(g_hash_table_lookup(environment->values, name))))
            return true;
        const char *definition = g_hash_table_lookup(environment->body->variables, name);
        if (!definition)
            continue;
        if (search->depth >= MAX_NESTING)
            return fail(error, "'$%.80s' is defined by itself, or through more than %d others", name, MAX_NESTING);
        struct search inner = {environment, search->depth + 1, search->expanded};
        char *expanded = expand(definition, &(struct expander){look_up, &inner}, error);
        if (!expanded)
            return false;
        g_hash_table_insert(environment->values, g_strdup(name), expanded);
        if ((*search->expanded += strlen(expanded)) > MAX_TEXT)
            return fail(error, "variables expand to more than %d MB", MAX_TEXT_MB);
        *value = g_strdup(expanded);
        return true;
    }
    return true;
}

char *environment_expand(struct environment *environment, const char *text, GError **error)
{
    struct search search = {environment, 0, &(size_t){0}};
    return expand(text, &(struct expander){look_up, &search}, error);
}

bool environment_complete(struct environment *environment, GError **error)
{
    struct search search = {environment, 0, &(size_t){0}};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, environment->body->variables);
    for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);) {
        g_autofree char *value = NULL;
        if (!look_up(&search, name, false, &value, error))
            return false;
    }
    return true;
}

static const struct formal *find_keyword(const GArray *formals, const char *keyword)
{
    for (unsigned i = 0; i < formals->len; i++)
        if (!g_strcmp0(g_array_index(formals, struct formal, i).keyword, keyword))
            return &g_array_index(formals, struct formal, i);
    return NULL;
}

static bool bind_arguments(const GArray *formals, const GArray *arguments, GHashTable *values)
{
    const struct formal *collector = find_keyword(formals, "__REST__");
    g_autoptr(GString) rest = g_string_new(NULL);
    g_hash_table_remove_all(values);
    for (unsigned i = 0; i < arguments->len; i++) {
        const char *whole = g_array_index(arguments, struct argument, i).text, *value = whole;
        const struct formal *formal = i < formals->len ? &g_array_index(formals, struct formal, i) : NULL;
        if (!formal || formal->keyword) {
            g_autofree char *keyword = shift_word(&value);
            formal = find_keyword(formals, keyword);
        }
        if (formal)
            g_hash_table_insert(values, g_strdup(formal->variable), g_strdup(value));
        else if (collector)
            g_string_append(g_string_append(rest, rest->len ? ", " : ""), whole);
        else
            return false;
    }
    if (collector)
        g_hash_table_insert(values, g_strdup(collector->variable), g_strdup(rest->str));
    return g_hash_table_size(values) == formals->len;
}

static unsigned body_ports(const struct body *body, enum side side)
{
    return node_at(body, side)->ports[!side];
}

static void explain_mismatch(const struct node *node, const char *config, GError **error)
{
    g_autoptr(GString) offers = g_string_new(NULL);
    for (const struct definition *class = node->class; class && offers->len < 1000; class = class->next) {
        g_string_append(offers, offers->len ? ", or (" : "(");
        for (unsigned i = 0; i < class->body->formals->len; i++) {
            struct formal formal = g_array_index(class->body->formals, struct formal, i);
            g_string_append_printf(offers, "%s%s%s$%s", i ? ", " : "", formal.keyword ? formal.keyword : "",
                                   formal.keyword ? " " : "", formal.variable);
        }
        g_string_append_printf(offers, ") with %u in and %u out", body_ports(class->body, INPUT),
                               body_ports(class->body, OUTPUT));
    }
    fail(error, "'%.80s' is used as (%.80s) with %u in and %u out, but is defined as %s", node->name, config,
         node->ports[INPUT], node->ports[OUTPUT], offers->str);
}

const struct definition *choose_overload(const struct node *node, const char *config, GHashTable *values, size_t *steps,
                                         GError **error)
{
    g_autoptr(GArray) arguments = split_arguments(config, node->config_place);
    for (const struct definition *class = node->class; class; class = class->next) {
        const struct body *body = class->body;
        *steps += 1 + arguments->len;
        if (!body ||
            (body_ports(body, INPUT) == node->ports[INPUT] && body_ports(body, OUTPUT) == node->ports[OUTPUT] &&
             bind_arguments(body->formals, arguments, values)))
            return class;
    }
    explain_mismatch(node, config, error);
    return NULL;
}
