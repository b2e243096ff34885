/* How each type of argument is parsed, shown and freed. */
#include <inttypes.h>
#include <netinet/in.h>

#include "engine/internal.h"
#include "lang/input.h"

#define PARSER(name) \
    static bool name(struct element *element, const struct arg *arg, const char *text, void *field, GError **error)
#define FORMATTER(name) static void name(const struct arg *arg, const void *field, GString *out)

static bool store_integer(const struct arg *arg, void *field, uint64_t value)
{
    memcpy(field, &value, arg->size);
    return true;
}

static uint64_t load_integer(const struct arg *arg, const void *field)
{
    uint64_t value = 0;
    memcpy(&value, field, arg->size);
    return value;
}

static unsigned spare_bits(const struct arg *arg)
{
    return 64 - 8 * arg->size;
}

PARSER(read_bool)
{
    return parse_bool(text, field, error);
}

FORMATTER(show_bool)
{
    g_string_append(out, *(const bool *)field ? "true" : "false");
}

PARSER(read_unsigned)
{
    uint64_t value;
    if (!parse_unsigned(text, arg->max ? arg->max : UINT64_MAX >> spare_bits(arg), &value, error))
        return false;
    if (value < (uint64_t)arg->min)
        return fail(error, "expected at least %" PRId64 ", not %s", arg->min, text);
    return store_integer(arg, field, value);
}

FORMATTER(show_unsigned)
{
    g_string_append_printf(out, "%" PRIu64, load_integer(arg, field));
}

PARSER(read_signed)
{
    int64_t value, most = INT64_MAX >> spare_bits(arg);
    return parse_signed(text, arg->min ? arg->min : -most - 1, arg->max ? (int64_t)arg->max : most, &value, error) &&
           store_integer(arg, field, value);
}

FORMATTER(show_signed)
{
    g_string_append_printf(out, "%" PRId64, (int64_t)(load_integer(arg, field) << spare_bits(arg)) >> spare_bits(arg));
}

PARSER(read_real)
{
    double value;
    if (!parse_real(text, &value, error))
        return false;
    if (arg->max && (value < (double)arg->min || value > (double)arg->max))
        return fail(error, "expected a number from %" PRId64 " to %" PRIu64 ", not %s", arg->min, arg->max, text);
    *(double *)field = value;
    return true;
}

FORMATTER(show_real)
{
    g_string_append_printf(out, "%.12g", *(const double *)field);
}

PARSER(read_duration)
{
    return parse_duration(text, field, error);
}

FORMATTER(show_duration)
{
    g_string_append_printf(out, "%.12g", (double)*(const uint64_t *)field / SECOND);
}

PARSER(read_bandwidth)
{
    return parse_bandwidth(text, field, error);
}

FORMATTER(show_bandwidth)
{
    g_string_append_printf(out, "%.12gkbps", (double)*(const uint64_t *)field * 8 / 1000);
}

PARSER(read_choice)
{
    for (unsigned i = 0; arg->choices[i]; i++)
        if (g_ascii_strcasecmp(text, arg->choices[i]) == 0)
            return store_integer(arg, field, i);
    g_autofree char *choices = g_strjoinv(", ", (char **)arg->choices);
    fail(error, "expected one of %s, not '%s'", choices, text);
    return suggest(error, text, arg->choices);
}

FORMATTER(show_choice)
{
    g_string_append(out, arg->choices[load_integer(arg, field)]);
}

PARSER(read_anno)
{
    static const struct {
        const char *name;
        unsigned offset;
    } places[] = {
        {"DST_IP", ANNO_DST_IP},
        {"DST_IP6", ANNO_DST_IP6},
        {"ICMP_PARAMPROB", ANNO_ICMP_POINTER},
        {"IP6_NXT", ANNO_IP6_NEXT},
        {"PAINT", ANNO_PAINT},
        {"PAINT2", ANNO_TAGS},
        {"FIX_IP_SRC", ANNO_FIX_IP_SRC},
        {"VLAN_TCI", ANNO_VLAN_TCI},
        {"VLAN", ANNO_VLAN_TCI},
        {"AGGREGATE", ANNO_AGGREGATE},
        {"MISC_IP", ANNO_AGGREGATE},
        {"EXTRA_PACKETS", ANNO_EXTRA_PACKETS},
        {"EXTRA_LENGTH", ANNO_EXTRA_LENGTH},
        {"FIRST_TIMESTAMP", ANNO_FIRST_TIMESTAMP},
    };
    const char *names[G_N_ELEMENTS(places) + 1] = {NULL};
    for (unsigned i = 0; i < G_N_ELEMENTS(places); i++)
        if (strcmp(text, names[i] = places[i].name) == 0)
            return store_integer(arg, field, places[i].offset);
    uint64_t offset;
    if (!parse_unsigned(text, ANNO_BYTES - MAX(arg->width, 1), &offset, error))
        return suggest(error, text, names);
    return store_integer(arg, field, offset);
}

static void free_text(void *field)
{
    g_clear_pointer((char **)field, g_free);
}

static bool store_text(void *field, char *text)
{
    free_text(field);
    *(char **)field = text;
    return true;
}

PARSER(read_text)
{
    return store_text(field, g_strdup(text));
}

PARSER(read_string)
{
    return store_text(field, g_string_free(unquote(text), false));
}

FORMATTER(show_text)
{
    const char *text = *(char *const *)field;
    g_string_append(out, text ? text : "");
}

static void free_bytes(void *field)
{
    GString *bytes = g_steal_pointer((GString **)field);
    if (bytes)
        g_string_free(bytes, true);
}

PARSER(read_bytes)
{
    free_bytes(field);
    *(GString **)field = unquote(text);
    return true;
}

FORMATTER(show_bytes)
{
    const GString *bytes = *(GString *const *)field;
    if (bytes)
        g_string_append_len(out, bytes->str, bytes->len);
}

PARSER(read_input_file)
{
    g_autoptr(GString) path = unquote(text);
    return store_text(field, input_find(path->str, element->place.file));
}

PARSER(read_element)
{
    return (*(struct element **)field = router_find(element, text, error)) != NULL;
}

FORMATTER(show_element)
{
    const struct element *element = *(struct element *const *)field;
    g_string_append(out, element ? element->name : "");
}

PARSER(read_ip)
{
    return parse_ip(text, element_scope(element), field, error);
}

FORMATTER(show_ip)
{
    g_string_append(out, format_ip(*(const uint32_t *)field, (char[ADDRESS_TEXT]){0}));
}

static void free_list(void *field)
{
    g_clear_pointer((GArray **)field, g_array_unref);
}

PARSER(read_ip_list)
{
    g_auto(GStrv) words = split_words(text);
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(uint32_t));
    for (char **word = words; *word; word++) {
        uint32_t address;
        if (!parse_ip(*word, element_scope(element), &address, error))
            return false;
        g_array_append_val(list, address);
    }
    free_list(field);
    *(GArray **)field = g_steal_pointer(&list);
    return true;
}

FORMATTER(show_ip_list)
{
    const GArray *list = *(GArray *const *)field;
    for (unsigned i = 0; list && i < list->len; i++)
        show_ip(arg, &g_array_index(list, uint32_t, i), g_string_append(out, i ? " " : ""));
}

PARSER(read_ip_prefix)
{
    return parse_ip_prefix(text, element_scope(element), field, error);
}

FORMATTER(show_ip_prefix)
{
    g_string_append(out, format_ip_prefix(*(const struct ip_prefix *)field, (char[ADDRESS_TEXT]){0}));
}

PARSER(read_ip6)
{
    return parse_ip6(text, element_scope(element), field, error);
}

FORMATTER(show_ip6)
{
    g_string_append(out, format_ip6(field, (char[ADDRESS_TEXT]){0}));
}

PARSER(read_ip6_prefix)
{
    return parse_ip6_prefix(text, element_scope(element), field, error);
}

FORMATTER(show_ip6_prefix)
{
    const struct ip6_prefix *prefix = field;
    g_string_append_printf(out, "%s/%u", format_ip6(&prefix->address, (char[ADDRESS_TEXT]){0}), prefix->length);
}

PARSER(read_ether)
{
    return parse_ether(text, element_scope(element), field, error);
}

FORMATTER(show_ether)
{
    g_string_append(out, format_ether(field, (char[ADDRESS_TEXT]){0}));
}

PARSER(read_port)
{
    return parse_port(text, element_scope(element), IPPROTO_UDP, field, NULL) ||
           parse_port(text, element_scope(element), IPPROTO_TCP, field, error);
}

PARSER(read_protocol)
{
    return parse_ip_protocol(text, field, error);
}

const struct arg_type arg_bool = {"boolean", sizeof(bool), read_bool, show_bool};
const struct arg_type arg_unsigned = {"whole number", 0, read_unsigned, show_unsigned};
const struct arg_type arg_signed = {"integer", 0, read_signed, show_signed};
const struct arg_type arg_real = {"number", sizeof(double), read_real, show_real};
const struct arg_type arg_duration = {"duration", sizeof(uint64_t), read_duration, show_duration};
const struct arg_type arg_bandwidth = {"bandwidth", sizeof(uint64_t), read_bandwidth, show_bandwidth};
const struct arg_type arg_choice = {"choice", 0, read_choice, show_choice};
const struct arg_type arg_anno = {"annotation", 0, read_anno, show_unsigned};
const struct arg_type arg_text = {"text", sizeof(char *), read_text, show_text, free_text};
const struct arg_type arg_string = {"string", sizeof(char *), read_string, show_text, free_text};
const struct arg_type arg_bytes = {"bytes", sizeof(GString *), read_bytes, show_bytes, free_bytes};
const struct arg_type arg_input_file = {"file", sizeof(char *), read_input_file, show_text, free_text};
const struct arg_type arg_element = {"element", sizeof(struct element *), read_element, show_element};
const struct arg_type arg_ip = {"IPv4 address", sizeof(uint32_t), read_ip, show_ip};
const struct arg_type arg_ip_list = {"IPv4 addresses", sizeof(GArray *), read_ip_list, show_ip_list, free_list};
const struct arg_type arg_ip_prefix = {"IPv4 prefix", sizeof(struct ip_prefix), read_ip_prefix, show_ip_prefix};
const struct arg_type arg_ip6 = {"IPv6 address", sizeof(struct ip6_address), read_ip6, show_ip6};
const struct arg_type arg_ip6_prefix = {"IPv6 prefix", sizeof(struct ip6_prefix), read_ip6_prefix, show_ip6_prefix};
const struct arg_type arg_ether = {"Ethernet address", sizeof(struct ether_address), read_ether, show_ether};
const struct arg_type arg_port = {"port", sizeof(uint16_t), read_port, show_unsigned};
const struct arg_type arg_protocol = {"IP protocol", sizeof(uint8_t), read_protocol, show_unsigned};
