/* Elements that choose among several patterns for a rewriter's input. */
#include "flow/key.h"
#include "nat/pattern.h"

static bool add_text(struct element *element, const char *text, GError **error)
{
    struct mapper *self = element->state;
    if (!self->texts)
        self->texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(self->texts, g_strdup(text));
    return true;
}

static bool configure_round_robin(struct element *element, GError **error)
{
    const struct mapper *self = element->state;
    return self->texts || fail(error, "it needs at least one pattern");
}

static bool configure_by_source(struct element *element, GError **error)
{
    struct mapper *self = element->state;
    if (!self->texts || self->texts->len < 2)
        return fail(error, "it needs 'NNODES SEED', and then at least one pattern");
    g_auto(GStrv) words = split_words(self->texts->pdata[0]);
    uint64_t nodes;
    int64_t seed;
    if (g_strv_length(words) != 2 || !parse_unsigned(words[0], INT32_MAX, &nodes, NULL) ||
        !parse_signed(words[1], INT32_MIN, UINT32_MAX, &seed, NULL))
        return fail(error, "expected the two numbers 'NNODES SEED', not '%s'", (char *)self->texts->pdata[0]);
    g_ptr_array_remove_index(self->texts, 0);
    self->seed = seed;
    self->by_source = true;
    return true;
}

static bool parse_rule(struct element *element, const char *text, struct pattern_rule *rule, GError **error)
{
    const struct mapper *self = element->state;
    g_auto(GStrv) words = split_words(text);
    unsigned count = g_strv_length(words);
    uint64_t id = 0;
    if (self->by_source && count > 0 && !parse_unsigned(words[--count], UINT32_MAX, &id, error))
        return false;
    rule->id = id;
    return pattern_rule_parse(element, words, count, rule, error);
}

static void clear_rule(void *rule)
{
    pattern_release(((struct pattern_rule *)rule)->pattern);
}

struct mapper *mapper_of(struct element *element, GError **error)
{
    if (element->class->item != add_text) {
        fail(error, "'%s' is a %s, not a mapper", element->name, element->class->name);
        return NULL;
    }
    struct mapper *self = element->state;
    if (self->rules)
        return self;
    g_autoptr(GArray) rules = g_array_new(false, true, sizeof(struct pattern_rule));
    g_array_set_clear_func(rules, clear_rule);
    g_array_set_size(rules, self->texts->len);
    for (unsigned i = 0; i < rules->len; i++) {
        if (!parse_rule(element, self->texts->pdata[i], &g_array_index(rules, struct pattern_rule, i), error)) {
            g_prefix_error(error, "in '%s': ", (char *)self->texts->pdata[i]);
            return NULL;
        }
    }
    self->rules = g_steal_pointer(&rules);
    return self;
}

struct pattern_rule *mapper_choose(struct mapper *mapper, uint32_t source)
{
    struct pattern_rule *rules = (struct pattern_rule *)mapper->rules->data, *best = rules;
    if (!mapper->by_source)
        return &rules[__atomic_fetch_add(&mapper->next, 1, __ATOMIC_RELAXED) % mapper->rules->len];

    /* Rendezvous hashing: a source moves only if its own server leaves, or a new one wins it. */
    uint64_t highest = 0;
    for (unsigned i = 0; i < mapper->rules->len; i++) {
        uint64_t score = flow_key_hash(&(struct flow_key){.source.halves = {source, rules[i].id}}, mapper->seed);
        if (score > highest) {
            highest = score;
            best = &rules[i];
        }
    }
    return best;
}

static bool link_mapper(struct element *element, GError **error)
{
    return mapper_of(element, error);
}

static void cleanup(struct element *element)
{
    struct mapper *self = element->state;
    g_clear_pointer(&self->texts, g_ptr_array_unref);
    g_clear_pointer(&self->rules, g_array_unref);
}

ELEMENT_NAMED(round_robin_mapper, mapper, "RoundRobinIPMapper",
              .help = "Gives a rewriter's new flows to its patterns in turn. Name it as the rewriter's input.",
              .ports = "0/0", .item = add_text, .item_help = "PATTERN FOUTPUT ROUTPUT: see IPRewriter.",
              .configure = configure_round_robin, .link = link_mapper, .cleanup = cleanup);

ELEMENT_NAMED(source_hash_mapper, mapper, "SourceIPHashMapper",
              .help = "Gives a rewriter's new flows to its patterns by a consistent hash of the source address. Name it "
                      "as the rewriter's input. A source keeps its pattern while that pattern's ID stays in the list.",
              .ports = "0/0", .item = add_text,
              .item_help = "First 'NNODES SEED', of which only the seed matters; then each PATTERN FOUTPUT ROUTPUT ID.",
              .configure = configure_by_source, .link = link_mapper, .cleanup = cleanup);
