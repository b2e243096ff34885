/* The rules in normal form, for programs that should not need a parser of their own. */
#include <jansson.h>

#include "filter/rules.h"

enum { FORMAT_VERSION = 1 };

static json_t *field_name(struct filter_field field)
{
    static const char *const facts[] = {
        [FACT_PROTOCOL] = "protocol",        [FACT_IPV4] = "ipv4",           [FACT_IPV6] = "ipv6",
        [FACT_FRAGMENT] = "fragment",        [FACT_IP_LENGTH] = "ip_length", [FACT_TRANSPORT_LENGTH] = "transp_length",
        [FACT_LINK_LENGTH] = "ether_length",
    };
    static const char *const layers[] = {[FILTER_LINK] = "ether", [FILTER_IP] = "ip", [FILTER_TRANSPORT] = "transp"};
    return field.layer == FILTER_FACT ? json_string(facts[field.offset])
                                      : json_sprintf("%s[%u:%u]", layers[field.layer], field.offset, field.bits / 8);
}

static json_t *term_json(const struct term *term)
{
    json_t *conditions = json_array();
    for (const struct condition *each = term->conditions; each < term->conditions + term->count; each++)
        json_array_append_new(conditions, json_pack("{so sI sI sI}", "field", field_name(each->field), "mask",
                                                    (json_int_t)each->mask, "low", (json_int_t)each->low, "high",
                                                    (json_int_t)each->high));
    return conditions;
}

static int append(const char *text, size_t length, void *out)
{
    g_string_append_len(out, text, length);
    return 0;
}

void rules_print_json(const struct rules *rules, GString *out)
{
    /* One rule a line, which also keeps only one rule's JSON objects in memory. */
    g_string_append_printf(out, "{\"format\": %d, \"outputs\": %u, \"rules\": [", FORMAT_VERSION, rules->outputs);
    for (unsigned i = 0; i < rules->list->len; i++) {
        const struct rule *rule = rule_at(rules, i);
        json_t *terms = json_array();
        for (unsigned t = 0; t < rule->terms->len; t++)
            json_array_append_new(terms, term_json(rule->terms->pdata[t]));
        json_auto_t *object =
            json_pack("{ss so so}", "text", rule->text, "output",
                      rule->action == ACTION_DROP ? json_null() : json_integer(rule->action), "terms", terms);
        g_string_append(out, i ? ",\n" : "\n");
        json_dump_callback(object, append, out, 0);
    }
    g_string_append(out, "\n]}\n");
}
