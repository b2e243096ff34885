#include "ids/ruleset.h"

/* The names that public rule sets expect. Until HOME_NET is defined, every host is both inside and outside. */
static const char *const default_variables[][2] = {
    {"HOME_NET", "any"},
    {"EXTERNAL_NET", "any"},
    {"DNS_SERVERS", "$HOME_NET"},
    {"FTP_SERVERS", "$HOME_NET"},
    {"HTTP_SERVERS", "$HOME_NET"},
    {"SIP_SERVERS", "$HOME_NET"},
    {"SMTP_SERVERS", "$HOME_NET"},
    {"SQL_SERVERS", "$HOME_NET"},
    {"SSH_SERVERS", "$HOME_NET"},
    {"TELNET_SERVERS", "$HOME_NET"},
    {"AIM_SERVERS", "$EXTERNAL_NET"},
    {"HTTP_PORTS", "[80,81,3128,8000,8008,8080,8888]"},
    {"FILE_DATA_PORTS", "[$HTTP_PORTS,110,143]"},
    {"FTP_PORTS", "21"},
    {"ORACLE_PORTS", "1521"},
    {"SHELLCODE_PORTS", "!80"},
    {"SIP_PORTS", "[5060,5061]"},
    {"SSH_PORTS", "22"},
};

struct ruleset *ruleset_new(void)
{
    struct ruleset *set = g_new0(struct ruleset, 1);
    set->all = g_ptr_array_new_with_free_func((GDestroyNotify)rule_free);
    set->active = g_ptr_array_new();
    set->flowbits = g_ptr_array_new();
    set->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    set->fixed_variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    set->bit_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    set->number_of_sid = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < G_N_ELEMENTS(default_variables); i++)
        g_hash_table_insert(set->variables, g_strdup(default_variables[i][0]), g_strdup(default_variables[i][1]));
    return set;
}

void ruleset_free(struct ruleset *set)
{
    g_hash_table_unref(set->number_of_sid);
    g_hash_table_unref(set->bit_of_name);
    g_hash_table_unref(set->fixed_variables);
    g_hash_table_unref(set->variables);
    g_ptr_array_unref(set->flowbits);
    g_ptr_array_unref(set->active);
    g_ptr_array_unref(set->all);
    g_free(set);
}

void ruleset_define(struct ruleset *set, const char *name, const char *value)
{
    g_hash_table_insert(set->variables, g_strdup(name), g_strdup(value));
    g_hash_table_add(set->fixed_variables, g_strdup(name));
}

/* Both tables hold their numbers plus one, so that absence is -1. */
int ruleset_find_sid(const struct ruleset *set, uint32_t sid)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(set->number_of_sid, GUINT_TO_POINTER(sid))) - 1;
}

int ruleset_find_flowbit(const struct ruleset *set, const char *name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(set->bit_of_name, name)) - 1;
}

/* Of the rules with one sid, the highest revision holds, and then the first. */
static void retire_duplicates(struct ruleset *set)
{
    g_autoptr(GHashTable) by_sid = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < set->all->len; i++) {
        struct rule *rule = set->all->pdata[i];
        if (rule->inactive)
            continue;
        struct rule *other = g_hash_table_lookup(by_sid, GUINT_TO_POINTER(rule->sid));
        struct rule *kept = other && other->rev >= rule->rev ? other : rule;
        if (other)
            (kept == rule ? other : rule)->inactive =
                g_strdup_printf("the rule at %s:%u has the same sid", kept->place.file, kept->place.line);
        g_hash_table_insert(by_sid, GUINT_TO_POINTER(rule->sid), kept);
    }
}

static GHashTable *bits_set_by(const struct ruleset *set, bool active)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < set->all->len; i++) {
        const struct rule *rule = set->all->pdata[i];
        for (unsigned j = 0; !rule->inactive == active && j < rule->flowbits->len; j++) {
            const struct flowbit_option *option = &g_array_index(rule->flowbits, struct flowbit_option, j);
            for (char **name = option->names; *name; name++)
                if (option->verb == FLOWBIT_SET || option->verb == FLOWBIT_TOGGLE)
                    g_hash_table_add(names, *name);
        }
    }
    return names;
}

/* Returns why `option` cannot mean what it says, or NULL. */
static char *orphaned(const struct flowbit_option *option, GHashTable *live, GHashTable *lost)
{
    unsigned unset = 0, count = g_strv_length(option->names);
    const char *example = NULL;
    for (char **name = option->names; option->verb >= FLOWBIT_ISSET && *name; name++) {
        if (g_hash_table_contains(live, *name))
            continue;
        if (g_hash_table_contains(lost, *name))
            return g_strdup_printf("only inactive rules set the flowbit '%s'", *name);
        example = *name;
        unset++;
    }
    if (option->verb == FLOWBIT_ISSET && unset >= (option->any ? count : 1))
        return g_strdup_printf("no rule sets the flowbit '%s'", example);
    return NULL;
}

static bool retire_orphans(struct ruleset *set)
{
    g_autoptr(GHashTable) live = bits_set_by(set, true);
    g_autoptr(GHashTable) lost = bits_set_by(set, false);
    bool any = false;
    for (unsigned i = 0; i < set->all->len; i++) {
        struct rule *rule = set->all->pdata[i];
        for (unsigned j = 0; !rule->inactive && j < rule->flowbits->len; j++) {
            rule->inactive = orphaned(&g_array_index(rule->flowbits, struct flowbit_option, j), live, lost);
            any |= rule->inactive != NULL;
        }
    }
    return any;
}

/* Pass rules act first. Rules that change flowbits act before those that only test them. */
static int rank(const struct rule *rule)
{
    if (rule->action == ACTION_PASS)
        return 0;
    return rule_has_flowbits(rule, false) ? 1 + rule_has_flowbits(rule, true) : 3;
}

static int by_rank(const void *a, const void *b)
{
    return rank(*(struct rule *const *)a) - rank(*(struct rule *const *)b);
}

static void number_flowbits(struct ruleset *set, struct flowbit_option *option)
{
    for (unsigned i = 0; option->names[i]; i++) {
        if (ruleset_find_flowbit(set, option->names[i]) < 0) {
            g_ptr_array_add(set->flowbits, option->names[i]);
            g_hash_table_insert(set->bit_of_name, option->names[i], GUINT_TO_POINTER(set->flowbits->len));
        }
        option->bits[i] = ruleset_find_flowbit(set, option->names[i]);
    }
}

void ruleset_finish(struct ruleset *set)
{
    retire_duplicates(set);
    while (retire_orphans(set))
        continue;
    for (unsigned i = 0; i < set->all->len; i++)
        if (!((struct rule *)set->all->pdata[i])->inactive)
            g_ptr_array_add(set->active, set->all->pdata[i]);
    g_ptr_array_sort(set->active, by_rank); /* stable */
    for (unsigned i = 0; i < set->active->len; i++) {
        const struct rule *rule = ruleset_rule(set, i);
        g_hash_table_insert(set->number_of_sid, GUINT_TO_POINTER(rule->sid), GUINT_TO_POINTER(i + 1));
        for (unsigned j = 0; j < rule->flowbits->len; j++)
            number_flowbits(set, &g_array_index(rule->flowbits, struct flowbit_option, j));
    }
}

char *ruleset_report(const struct ruleset *set)
{
    GString *report = g_string_new(NULL);
    g_string_printf(report, "%u of %u rules are active", set->active->len, set->all->len);
    for (unsigned i = 0; i < set->all->len; i++) {
        const struct rule *rule = set->all->pdata[i];
        if (!rule->inactive && !rule->rejects)
            continue;
        g_string_append_printf(report, "\n%s:%u: ", rule->place.file, rule->place.line);
        if (rule->sid)
            g_string_append_printf(report, "sid %u ", rule->sid);
        else
            g_string_append(report, "this line ");
        if (rule->inactive)
            g_string_append_printf(report, "is inactive: %s", rule->inactive);
        else
            g_string_append(report, "drops, but sends no reset or ICMP error");
    }
    return g_string_free(report, false);
}
