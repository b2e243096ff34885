#include "nat/pattern.h"

#include "engine/router.h"
#include "net/headers.h"

static void release_table(void *table)
{
    g_hash_table_unref(*(GHashTable **)table);
}

static GHashTable *named_patterns(struct router *router)
{
    GHashTable **table = router_attachment(router, "rewriter patterns", sizeof *table, release_table);
    if (!*table)
        *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_rc_box_release);
    return *table;
}

static struct pattern *find_pattern(struct router *router, const char *name, GError **error)
{
    struct pattern *pattern = g_hash_table_lookup(named_patterns(router), name);
    if (pattern)
        return g_rc_box_acquire(pattern);
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(named_patterns(router), NULL);
    fail(error, "no such pattern '%s'", name);
    suggest(error, name, names);
    return NULL;
}

/* Takes the '#' or '?' off the end, and returns the rest. */
static char *take_order(const char *word, struct pattern_range *range)
{
    range->given = true;
    range->sequential = g_str_has_suffix(word, "#");
    range->random = g_str_has_suffix(word, "?");
    return g_strndup(word, strlen(word) - (range->sequential || range->random));
}

static bool parse_addresses(const char *word, struct scope scope, struct pattern_range *range)
{
    g_autofree char *text = take_order(word, range);
    char *dash = strchr(text, '-');
    struct ip_prefix prefix;
    uint32_t first, last;
    if (parse_ip(text, scope, &first, NULL)) {
        range->first = range->last = be32(first);
        return true;
    }
    range->varies = true;
    if (dash) {
        *dash = '\0';
        if (!parse_ip(text, scope, &first, NULL) || !parse_ip(dash + 1, scope, &last, NULL))
            return false;
        range->first = be32(first);
        range->last = be32(last);
        return range->first && range->first <= range->last;
    }
    if (!parse_ip_prefix(text, scope, &prefix, NULL) || !prefix.mask)
        return false;
    uint32_t hosts = ~be32(prefix.mask);
    bool has_broadcast = hosts > 1;
    range->first = be32(prefix.address & prefix.mask) + has_broadcast;
    range->last = be32(prefix.address | ~prefix.mask) - has_broadcast;
    return !(hosts & (hosts + 1));
}

static bool parse_ports(const char *word, struct pattern_range *range)
{
    g_autofree char *text = take_order(word, range);
    char *dash = strchr(text, '-');
    uint64_t first, last;
    if (dash)
        *dash = '\0';
    if (!parse_unsigned(text, UINT16_MAX, &first, NULL) ||
        !parse_unsigned(dash ? dash + 1 : text, UINT16_MAX, &last, NULL))
        return false;
    range->first = first;
    range->last = last;
    range->varies = dash;
    return first <= last && (dash || first);
}

static bool is_dash(const char *word)
{
    return g_str_equal(word, "-");
}

/* The forms are SADDR DADDR, then SADDR DADDR IDENTIFIER for pings, and SADDR SPORT DADDR DPORT. */
static bool parse_fields(char **words, unsigned count, struct scope scope, struct pattern *pattern, GError **error)
{
    const char *source_port = count == 4 ? words[1] : count == 3 ? words[2] : "-";
    const char *destination = words[count == 4 ? 2 : 1], *destination_port = count == 4 ? words[3] : "-";
    uint64_t port = 0;
    pattern->has_ports = count > 2;
    if (!is_dash(words[0]) && !parse_addresses(words[0], scope, &pattern->source))
        return fail(error, "bad source address");
    if (!is_dash(source_port) && !parse_ports(source_port, &pattern->source_port))
        return fail(error, "bad source port");
    if (!is_dash(destination) && !parse_ip(destination, scope, &pattern->destination, NULL))
        return fail(error, "bad destination address");
    if (!is_dash(destination_port) && (!parse_unsigned(destination_port, UINT16_MAX, &port, NULL) || !port))
        return fail(error, "bad destination port");
    pattern->destination_port = be16(port);
    pattern->source.given &= pattern->source.first != 0;
    return true;
}

struct pattern *nat_pattern_parse(struct element *context, char **words, unsigned count, GError **error)
{
    struct pattern pattern = {0};
    if (count == 1)
        return find_pattern(context->router, words[0], error);
    if (count == 0 || count > 4) {
        fail(error, "a pattern is 'SADDR SPORT DADDR DPORT', 'SADDR DADDR' or a name");
        return NULL;
    }
    return parse_fields(words, count, element_scope(context), &pattern, error) ? g_rc_box_dup(sizeof pattern, &pattern)
                                                                               : NULL;
}

void pattern_release(struct pattern *pattern)
{
    if (pattern)
        g_rc_box_release(pattern);
}

void pattern_format(const struct pattern *pattern, GString *out)
{
    char text[ADDRESS_TEXT];
    const struct pattern_range *source = &pattern->source, *port = &pattern->source_port;
    g_string_append(out, source->given ? format_ip(be32(source->first), text) : "-");
    if (source->first != source->last)
        g_string_append_printf(out, "-%s", format_ip(be32(source->last), text));
    if (pattern->has_ports)
        g_string_append_printf(out, !port->given ? " -" : port->varies ? " %u-%u" : " %u", port->first, port->last);
    g_string_append_printf(out, " %s", pattern->destination ? format_ip(pattern->destination, text) : "-");
    if (pattern->has_ports)
        g_string_append_printf(out, pattern->destination_port ? " %u" : " -", be16(pattern->destination_port));
}

static bool parse_output(const char *word, uint16_t *output, GError **error)
{
    uint64_t number;
    if (!parse_unsigned(word, UINT16_MAX, &number, NULL))
        return fail(error, "'%s' is not the number of an output", word);
    *output = number;
    return true;
}

static bool parse_outputs(char **words, struct pattern_rule *rule, GError **error)
{
    return parse_output(words[0], &rule->outputs[0], error) && parse_output(words[1], &rule->outputs[1], error);
}

bool pattern_rule_parse(struct element *context, char **words, unsigned count, struct pattern_rule *rule,
                        GError **error)
{
    if (count < 3)
        return fail(error, "expected a pattern, then the outputs for its two directions");
    return parse_outputs(words + count - 2, rule, error) &&
           (rule->pattern = nat_pattern_parse(context, words, count - 2, error));
}

static bool check_outputs(const struct element *rewriter, const struct pattern_rule *rule, GError **error)
{
    unsigned highest = MAX(rule->outputs[0], rule->outputs[1]);
    return highest < rewriter->outputs || fail(error, "output %u is not connected", highest);
}

static bool parse_mapper(struct element *rewriter, const char *name, struct input_spec *spec, GError **error)
{
    struct element *element = router_find(rewriter, name, NULL);
    if (!element) {
        fail(error, "'%s' is neither drop, pass, keep, pattern nor a mapper element", name);
        return suggest(error, name, NAMES("drop", "pass", "keep", "pattern"));
    }
    if (!(spec->mapper = mapper_of(element, error)))
        return false;
    for (unsigned i = 0; i < spec->mapper->rules->len; i++)
        if (!check_outputs(rewriter, &g_array_index(spec->mapper->rules, struct pattern_rule, i), error))
            return false;
    return true;
}

static bool parse_spec(struct element *rewriter, char **words, struct input_spec *spec, GError **error)
{
    unsigned count = g_strv_length(words);
    if (count == 0)
        return fail(error, "it is empty");
    if (g_strv_contains(NAMES("drop", "discard"), words[0]))
        return count == 1 || fail(error, "nothing may follow '%s'", words[0]);
    if (g_strv_contains(NAMES("pass", "passthrough", "nochange"), words[0])) {
        spec->kind = INPUT_PASS;
        return count == 1 || (count == 2 ? parse_output(words[1], &spec->rule.outputs[0], error)
                                         : fail(error, "expected 'pass OUTPUT'"));
    }
    if (g_str_equal(words[0], "keep")) {
        spec->kind = INPUT_KEEP;
        return count == 3 ? parse_outputs(words + 1, &spec->rule, error)
                          : fail(error, "expected 'keep FOUTPUT ROUTPUT'");
    }
    if (g_str_equal(words[0], "pattern")) {
        spec->kind = INPUT_PATTERN;
        return pattern_rule_parse(rewriter, words + 1, count - 1, &spec->rule, error);
    }
    spec->kind = INPUT_MAPPER;
    return parse_mapper(rewriter, words[0], spec, error) && (count == 1 || fail(error, "nothing may follow a mapper"));
}

bool input_spec_parse(struct element *rewriter, const char *text, struct input_spec *spec, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    *spec = (struct input_spec){INPUT_DROP};
    if (parse_spec(rewriter, words, spec, error) && check_outputs(rewriter, &spec->rule, error))
        return true;
    g_clear_pointer(&spec->rule.pattern, pattern_release);
    return false;
}

void input_spec_format(const struct input_spec *spec, GString *out)
{
    static const char *const kinds[] = {"<drop>", "<nochange>", "<keep>", "", "<mapper>"};
    g_string_append(out, kinds[spec->kind]);
    if (spec->kind == INPUT_PATTERN)
        pattern_format(spec->rule.pattern, out);
    if (spec->mappings)
        g_string_append_printf(out, " [%u]", spec->mappings);
    g_string_append_c(out, '\n');
}

struct rewriter_patterns {
    char nothing;
};

static bool define_pattern(struct element *element, const char *text, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    unsigned count = g_strv_length(words);
    if (count == 0)
        return true;
    if (g_hash_table_contains(named_patterns(element->router), words[0]))
        return fail(error, "the pattern '%s' is defined twice", words[0]);
    struct pattern *pattern = nat_pattern_parse(element, words + 1, count - 1, error);
    if (pattern)
        g_hash_table_insert(named_patterns(element->router), g_strdup(words[0]), pattern);
    return pattern;
}

ELEMENT(rewriter_patterns, "IPRewriterPatterns",
        .help = "Names patterns for the rewriters. Those that use one name take turns through its ports.",
        .ports = "0/0", .phase = -50, .item = define_pattern, .item_help = "NAME PATTERN: see IPRewriter.");
