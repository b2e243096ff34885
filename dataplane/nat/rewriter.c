/* A rewriter's life cycle. */
#include "nat/rewriter.h"

#include "engine/router.h"

struct rewriter *rewriter_of(struct element *element, GError **error)
{
    if (element->class->link == rewriter_link)
        return element->state;
    fail(error, "'%s' is a %s, not a rewriter", element->name, element->class->name);
    return NULL;
}

bool rewriter_add_spec(struct element *element, const char *text, GError **error)
{
    struct rewriter *self = element->state;
    if (!self->spec_texts)
        self->spec_texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(self->spec_texts, g_strdup(text));
    return true;
}

bool rewriter_configure(struct element *element, enum rewriter_kind kind, GError **error)
{
    struct rewriter *self = element->state;
    unsigned given = self->spec_texts ? self->spec_texts->len : 0;
    if (given != element->inputs)
        return fail(error, "it needs one specification for each of its %u inputs, and has %u", element->inputs, given);
    self->kind = kind;
    self->inputs = element->inputs;
    self->outputs = element->outputs;
    self->share.count = 1;
    if (!arg_given(element, "REPLY_ANNO"))
        self->reply_anno = REWRITER_NO_ANNO;
    if (!self->timeouts[AGE_STREAM])
        self->timeouts[AGE_STREAM] = self->timeouts[AGE_DATAGRAM];
    for (enum mapping_age age = 0; age < AGES; age++)
        self->lifetimes[age] = flow_milliseconds(MAX(self->timeouts[age], self->guarantees[age >= AGE_DATAGRAM]));
    rewriter_add_pattern_handlers(element);
    return true;
}

/* Reports every bad one, each on a line as Click does. */
static bool parse_specs(struct element *element, GError **error)
{
    struct rewriter *self = element->state;
    g_autoptr(GString) texts = g_string_new(NULL);
    g_autoptr(GString) causes = g_string_new(NULL);
    self->specs = g_new0(struct input_spec, self->inputs);
    for (unsigned i = 0; i < self->inputs; i++) {
        g_autoptr(GError) cause = NULL;
        if (input_spec_parse(element, self->spec_texts->pdata[i], &self->specs[i], &cause))
            continue;
        g_string_append_printf(texts, "%s'%s'", texts->len ? ", " : "", (char *)self->spec_texts->pdata[i]);
        g_string_append_printf(causes, "\n  input spec %u: %s", i, cause->message);
    }
    return !causes->len || fail(error, "cannot use %s:%s", texts->str, causes->str);
}

static uint64_t shortest_lifetime(const struct rewriter *self)
{
    enum mapping_age first = self->kind <= REWRITER_TCP ? AGE_TCP_OPENING : AGE_DATAGRAM;
    enum mapping_age last = self->kind == REWRITER_TCP ? AGE_TCP_DONE : AGE_STREAM;
    uint32_t shortest = UINT32_MAX;
    for (enum mapping_age age = first; age <= last; age++)
        shortest = MIN(shortest, self->lifetimes[age]);
    return shortest * MILLISECOND;
}

static struct rewriter *find_leader(struct element *element, GError **error)
{
    const struct rewriter *self = element->state;
    struct element *named = router_find(element, self->capacity_text, error);
    struct rewriter *other = named ? rewriter_of(named, error) : NULL;
    if (other && rewriter_link(named, error) && !other->leader)
        fail(error, "the rewriters that share it name each other, and none gives a number");
    if (!other || !other->leader) {
        g_prefix_error(error, "MAPPING_CAPACITY: ");
        return NULL;
    }
    return other->leader;
}

bool rewriter_link(struct element *element, GError **error)
{
    struct rewriter *self = element->state;
    if (self->specs)
        return true;
    if (!parse_specs(element, error))
        return false;

    uint64_t limit = REWRITER_UNLIMITED;
    bool follows = self->capacity_text && !g_ascii_isdigit(self->capacity_text[0]);
    if (self->capacity_text && !follows && !parse_unsigned(self->capacity_text, REWRITER_UNLIMITED, &limit, error))
        return false;
    if (!(self->leader = follows ? find_leader(element, error) : self))
        return false;
    if (!follows) {
        self->limit = limit;
        self->group = g_ptr_array_new();
    }
    g_ptr_array_add(self->leader->group, self);
    self->evicts = self->leader->limit != REWRITER_UNLIMITED;

    uint32_t capacity =
        self->evicts ? CLAMP(self->leader->limit, FLOW_DEFAULT_CAPACITY, FLOW_MOST_CAPACITY) : FLOW_DEFAULT_CAPACITY;
    /* Keys that are bare addresses would mean nothing to the other functions of a chain. */
    self->flows = (self->kind >= REWRITER_ADDRESS ? flow_join_alone : flow_join)(
        element, &rewriter_flow, self, shortest_lifetime(self), capacity, error);
    if (!self->flows)
        return false;
    if (follows)
        self->flows->table->lock = self->leader->flows->table->lock =
            router_attachment(element->router, "rewriters' lock", sizeof(bool), NULL);
    self->extra_bytes = ((size_t)self->flows->table->capacity + 1) * sizeof *self->extras;
    self->extras = table_new(self->extra_bytes);
    return self->extras || fail(error, "no address space for the mappings");
}

void rewriter_cleanup(struct element *element)
{
    struct rewriter *self = element->state;
    for (unsigned i = 0; self->specs && i < self->inputs; i++)
        pattern_release(self->specs[i].rule.pattern);
    g_free(self->specs);
    g_clear_pointer(&self->spec_texts, g_ptr_array_unref);
    g_clear_pointer(&self->group, g_ptr_array_unref);
    g_clear_pointer(&self->crowds, g_hash_table_unref);
    if (self->extras)
        table_free(self->extras, self->extra_bytes);
}
