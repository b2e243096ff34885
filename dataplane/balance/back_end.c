/* Back ends as text. */
#include "balance/pool.h"
#include "net/headers.h"

enum { HEAVIEST = 1000 * 1000 };

bool endpoint_parse(const char *text, struct scope scope, struct flow_key *key, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    char *address = copy, *port = strchr(copy, ':'), *bracket = strchr(copy, ']');
    bool six = port && strchr(port + 1, ':');
    if (copy[0] == '[' && bracket && (bracket[1] == ':' || !bracket[1])) {
        address++;
        *bracket = '\0';
        port = bracket[1] ? bracket + 1 : NULL;
        six = true;
    } else if (six) {
        port = NULL;
    }
    uint16_t number = 0;
    if (port)
        *port++ = '\0';
    if (!(six ? parse_ip6(address, scope, (struct ip6_address *)key->destination.bytes, error)
              : parse_ip(address, scope, &key->destination.ip, error)) ||
        (port && !parse_port(port, scope, PROTO_TCP, &number, error)))
        return false;
    key->version = six ? 6 : 4;
    key->destination_port = be16(number);
    return true;
}

bool back_end_parse(const char *text, struct scope scope, struct back_end *back_end, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    uint64_t output = 0, weight = 1;
    bool named = false;
    memset(back_end, 0, sizeof *back_end);
    for (char **word = words; *word; word++) {
        bool is_output = !g_ascii_strcasecmp(*word, "output"), is_weight = !g_ascii_strcasecmp(*word, "weight");
        if (word == words && !is_output && !is_weight) {
            if (!endpoint_parse(*word, scope, &back_end->target, error))
                return false;
        } else if (!is_output && !is_weight) {
            fail(error, "expected 'output' or 'weight', not '%s'", *word);
            return suggest(error, *word, NAMES("output", "weight"));
        } else if (!*++word) {
            return fail(error, "a number must follow '%s'", word[-1]);
        } else if (!parse_unsigned(*word, is_output ? UINT16_MAX : HEAVIEST, is_output ? &output : &weight, error)) {
            return false;
        }
        named |= !is_weight;
    }
    if (!named)
        return fail(error, "a back end needs an address or an output");
    if (weight == 0)
        return fail(error, "a weight is at least 1; to drain a back end, remove it");
    back_end->output = output;
    back_end->weight = weight;
    back_end->id = flow_key_hash(&back_end->target, output);
    return true;
}

void back_end_format(const struct back_end *back_end, GString *out)
{
    const struct flow_key *target = &back_end->target;
    char address[INET6_ADDRSTRLEN];
    flow_address_format(&target->destination, target->version, address);
    if (target->destination_port)
        g_string_append_printf(out, target->version == 6 ? "[%s]:%u " : "%s:%u ", address,
                               be16(target->destination_port));
    else if (target->version)
        g_string_append_printf(out, "%s ", address);
    g_string_append_printf(out, "output %u weight %u", back_end->output, back_end->weight);
}
