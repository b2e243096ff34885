/* Loading, replacing and showing the rules of IPFilter and IPClassifier. */
#include "filter/ip_filter.h"
#include "filter/rules.h"

static bool is_classifier(const struct element *element)
{
    return !strcmp(element->class->name, "IPClassifier");
}

static struct rules *new_rules(const struct element *element)
{
    struct rules *rules = rules_new(element->outputs, element_scope(element));
    rules->configuration = element->place.file;
    return rules;
}

static bool add_argument(const struct element *element, struct rules *rules, const char *text, GError **error)
{
    if (!is_classifier(element))
        return rules_read(rules, text, (struct place){0}, error);
    g_autoptr(GString) pattern = unquote(text);
    return rules_add_pattern(rules, rules->list->len, pattern->str, (struct place){0}, error);
}

static struct ip_filter *begin_loading(struct element *element)
{
    struct ip_filter *self = element->state;
    if (!self->arguments) {
        self->arguments = g_ptr_array_new_with_free_func(g_free);
        self->loading = new_rules(element);
    }
    return self;
}

bool ip_filter_item(struct element *element, const char *text, GError **error)
{
    struct ip_filter *self = begin_loading(element);
    g_ptr_array_add(self->arguments, g_strdup(text));
    return add_argument(element, self->loading, text, error);
}

/* The old rules stay in force unless all the new ones load. */
static bool replace_rules(struct element *element, GPtrArray *arguments, GError **error)
{
    struct ip_filter *self = element->state;
    if (is_classifier(element) && arguments->len != element->outputs)
        return fail(error, "expected %u patterns, one for each output", element->outputs);
    struct rules *rules = new_rules(element);
    for (unsigned i = 0; i < arguments->len; i++) {
        if (!add_argument(element, rules, arguments->pdata[i], error)) {
            rules_free(rules);
            return false;
        }
    }
    struct filter *filter = filter_new(rules, error);
    if (!filter)
        return false;
    filter_free(self->filter);
    self->filter = filter;
    g_ptr_array_unref(self->arguments);
    self->arguments = g_ptr_array_ref(arguments);
    return true;
}

static bool read_pattern(struct call *call)
{
    const struct ip_filter *self = call->state;
    return reply(call, "%s", (const char *)self->arguments->pdata[call->handler->which]);
}

static bool write_pattern(struct call *call)
{
    const struct ip_filter *self = call->state;
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < self->arguments->len; i++)
        g_ptr_array_add(arguments, g_strdup(i == call->handler->which ? call->text : self->arguments->pdata[i]));
    return replace_rules(call->element, arguments, call->error);
}

static bool write_rules(struct call *call)
{
    g_autoptr(GArray) parts = split_arguments(call->text, (struct place){0});
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < parts->len; i++)
        g_ptr_array_add(arguments, g_strdup(g_array_index(parts, struct argument, i).text));
    return replace_rules(call->element, arguments, call->error);
}

static void warn_of_dead_rules(const struct element *element, const struct rules *rules)
{
    for (unsigned i = 0; i < rules->list->len; i++) {
        const struct rule *rule = rule_at(rules, i);
        if (!rule->terms->len && g_ascii_strcasecmp(rule->text, "false"))
            element_warn(element, "warning: no packet can match '%.200s'", rule->text);
    }
}

bool ip_filter_configure(struct element *element, GError **error)
{
    struct ip_filter *self = begin_loading(element);
    if (self->tracks && self->reply_output >= (int)element->outputs)
        return fail(error, "REPLY_OUTPUT %d is not connected", self->reply_output);
    if (is_classifier(element) && self->arguments->len != element->outputs)
        return fail(error, "it has %u patterns and %u outputs, but needs one for each", self->arguments->len,
                    element->outputs);
    for (unsigned i = 0; is_classifier(element) && i < element->outputs; i++) {
        g_autofree char *name = g_strdup_printf("pattern%u", i);
        element_add_handler(element, &(struct handler)READ_WRITE(name, read_pattern, write_pattern,
                                                                 "The pattern of that output.", .which = i));
    }
    warn_of_dead_rules(element, self->loading);
    self->filter = filter_new(g_steal_pointer(&self->loading), error);
    return self->filter;
}

void ip_filter_cleanup(struct element *element)
{
    struct ip_filter *self = element->state;
    rules_free(self->loading);
    filter_free(self->filter);
    g_clear_pointer(&self->arguments, g_ptr_array_unref);
}

static struct filter *filter_of(const struct call *call)
{
    return ((const struct ip_filter *)call->state)->filter;
}

static bool read_rules(struct call *call)
{
    const struct ip_filter *self = call->state;
    for (unsigned i = 0; i < self->arguments->len; i++)
        reply(call, "%s%s", i ? ",\n" : "", (const char *)self->arguments->pdata[i]);
    return true;
}

static bool read_json(struct call *call)
{
    rules_print_json(filter_of(call)->rules, call->out);
    return true;
}

static bool read_program(struct call *call)
{
    rules_print_program(filter_of(call)->rules, call->out);
    return true;
}

static bool read_rule_count(struct call *call)
{
    return reply(call, "%u", filter_of(call)->rules->list->len);
}

/* Without knowing the IP version or the protocol, a byte counts for everything that it could belong to. */
static unsigned fields_under(struct filter_field field, bool ipv4)
{
    unsigned fields = 0;
    for (unsigned byte = field.offset; byte < field.offset + field.bits / 8U; byte++) {
        if (field.layer == FILTER_TRANSPORT)
            fields |= byte < 2 ? FIELD_SRC_PORT : byte < 4 ? FIELD_DST_PORT : FIELD_TRANSPORT_OTHER | FIELD_PAYLOAD;
        else if (field.layer == FILTER_LINK)
            fields |= byte < sizeof(struct eth_header) ? FIELD_ETHER : FIELD_ALL & ~FIELD_ANNOTATIONS;
        else if (byte >= (ipv4 ? sizeof(struct ip_header) : sizeof(struct ip6_header)))
            fields |= FIELD_ALL & ~(FIELD_ETHER | FIELD_ANNOTATIONS);
        else if (ipv4 && byte >= offsetof(struct ip_header, src))
            fields |= byte < offsetof(struct ip_header, dst) ? FIELD_SRC_IP : FIELD_DST_IP;
        else
            fields |= FIELD_IP;
    }
    return fields;
}

static unsigned fields_of_term(const struct term *term)
{
    unsigned fields = 0;
    bool ipv4 = false;
    const struct condition *end = term->conditions + term->count;
    for (const struct condition *each = term->conditions; each < end; each++)
        ipv4 |= same_field(each->field, fact_field(FACT_IPV4)) && each->low;
    for (const struct condition *each = term->conditions; each < end; each++)
        fields |= each->field.layer == FILTER_FACT ? 0 : fields_under(each->field, ipv4);
    return fields;
}

static bool read_fields(struct call *call)
{
    const struct ip_filter *self = call->state;
    const struct rules *rules = self->filter->rules;
    unsigned fields = FIELD_PROTOCOL | FIELD_IP_OTHER | FIELD_LENGTH;
    fields |= self->tracks ? FIELD_TUPLE | FIELD_TRANSPORT_OTHER | FIELD_PAYLOAD : 0;
    for (unsigned i = 0; i < rules->list->len; i++)
        for (unsigned t = 0; t < rule_at(rules, i)->terms->len; t++)
            fields |= fields_of_term(rule_at(rules, i)->terms->pdata[t]);
    for (unsigned bit = 0; field_names[bit]; bit++)
        if (fields >> bit & 1)
            reply(call, "%s\n", field_names[bit]);
    return true;
}

static bool read_hits(struct call *call)
{
    const struct filter *filter = filter_of(call);
    for (unsigned i = 0; i < filter->rules->list->len; i++)
        reply(call, "%" G_GUINT64_FORMAT "\t%s\n", filter_hits(filter, i), rule_at(filter->rules, i)->text);
    return true;
}

static bool reset_hits(struct call *call)
{
    filter_reset_hits(filter_of(call));
    return true;
}

const struct handler ip_filter_handlers[] = {
    READ_WRITE("rules", read_rules, write_rules, "The rules, between commas. A write replaces all of them, or none."),
    READ("rule_count", read_rule_count, "How many rules there are, with those from files."),
    READ("rules_json", read_json, "The rules in normal form, as JSON."),
    READ("program", read_program, "The rules as a list of comparisons, in Click's notation."),
    READ("reads", read_fields, "The fields that these rules depend on, one a line, as profiles name them."),
    READ("hits", read_hits, "A line for each rule: the packets that it decided, and its pattern."),
    WRITE("reset_hits", reset_hits, "Sets those counts to zero."),
    {0},
};
