/* IP and TCP options, as summary dumps write them. */
#include "elements/dump/summary.h"

enum { END = 0, NOP = 1 };
enum { MSS = 2, WINDOW_SCALE = 3, SACK_PERMITTED = 4, SACK = 5, TCP_TIMESTAMP = 8 };
enum { RECORD_ROUTE = 7, IP_TIMESTAMP = 68, LOOSE_ROUTE = 131, STRICT_ROUTE = 137 };
enum { ONLY_TIMES = 0, WITH_ADDRESSES = 1, GIVEN_ADDRESSES = 3 };

/* A TCP option of one or two numbers. */
static const struct numeric {
    const char *name;
    uint8_t kind, bytes;
    char separator;
} numerics[] = {{"mss", MSS, 2},
                {"wscale", WINDOW_SCALE, 1},
                {"sackok", SACK_PERMITTED},
                {"sack", SACK, 4, '-'},
                {"ts", TCP_TIMESTAMP, 4, ':'}};

/* An IP option that is a list with a pointer into it. */
static const struct listed {
    const char *name;
    uint8_t kind, flavor;
    bool addresses, times;
} lists[] = {
    {"rr{", RECORD_ROUTE, 0, true},
    {"lsrr{", LOOSE_ROUTE, 0, true},
    {"ssrr{", STRICT_ROUTE, 0, true},
    {"ts{", IP_TIMESTAMP, ONLY_TIMES, false, true},
    {"ts.ip{", IP_TIMESTAMP, WITH_ADDRESSES, true, true},
    {"ts.preip{", IP_TIMESTAMP, GIVEN_ADDRESSES, true, true},
};

static bool accept_text(const char **text, const char *prefix)
{
    bool found = g_str_has_prefix(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

static void put_number(GByteArray *out, uint32_t value, unsigned bytes)
{
    g_byte_array_append(out, (uint8_t *)&(uint32_t){be32(value)} + 4 - bytes, bytes);
}

static bool scan_number(const char **text, unsigned bytes, uint32_t *value)
{
    char *end;
    uint64_t number = g_ascii_strtoull(*text, &end, 10);
    bool valid = g_ascii_isdigit(**text) && !(number >> 8 * bytes);
    *text = end;
    *value = number;
    return valid;
}

static bool copy_number(const char **text, unsigned bytes, GByteArray *out)
{
    uint32_t value;
    bool valid = scan_number(text, bytes, &value);
    put_number(out, value, bytes);
    return valid;
}

static bool parse_entry(const struct listed *list, const char **text, GByteArray *out)
{
    for (int i = 0; list->addresses && i < 4; i++)
        if ((i && !accept_text(text, ".")) || !copy_number(text, 1, out))
            return false;
    uint32_t time = 0;
    bool timed = list->times && (!list->addresses || accept_text(text, "=")), nonstandard = accept_text(text, "!");
    if (timed && !scan_number(text, 4, &time))
        return false;
    if (list->times)
        put_number(out, time | (uint32_t)nonstandard << 31, 4);
    return true;
}

static bool parse_list(const struct listed *list, const char **text, GByteArray *out)
{
    unsigned start = out->len, pointer = 0;
    g_byte_array_append(out, (uint8_t[]){list->kind, 0, 0, list->flavor}, list->times ? 4 : 3);
    while (!accept_text(text, "}")) {
        if (accept_text(text, "^"))
            pointer = out->len - start + 1;
        else if (!accept_text(text, ",") && (out->len > OPTIONS_MAX || !parse_entry(list, text, out)))
            return false;
    }
    out->data[start + 2] = pointer ? pointer : out->len - start + 1;
    uint32_t spare = 0, overflows = 0;
    if (!g_str_has_prefix(*text, "++") && accept_text(text, "+") && !scan_number(text, 1, &spare))
        return false;
    for (unsigned i = 0; i < spare * (list->addresses + list->times); i++)
        put_number(out, 0, 4);
    if (list->times && accept_text(text, "++") && (!scan_number(text, 1, &overflows) || overflows > 15))
        return false;
    if (list->times)
        out->data[start + 3] |= overflows << 4;
    return true;
}

static bool parse_option(enum layer layer, const char **text, GByteArray *out)
{
    for (size_t i = 0; layer == IN_IP && i < G_N_ELEMENTS(lists); i++)
        if (accept_text(text, lists[i].name))
            return parse_list(&lists[i], text, out);
    for (const struct numeric *option = numerics; layer == IN_TCP && option < numerics + G_N_ELEMENTS(numerics);
         option++) {
        if (accept_text(text, option->name)) {
            put_number(out, option->kind << 8, 2);
            return (!option->bytes || copy_number(text, option->bytes, out)) &&
                   (!option->separator ||
                    ((accept_text(text, "-") || accept_text(text, ":")) && copy_number(text, option->bytes, out)));
        }
    }
    bool nop = accept_text(text, "nop");
    if (nop || accept_text(text, "eol")) {
        put_number(out, nop ? NOP : END, 1);
        return true;
    }
    bool valid = copy_number(text, 1, out);
    put_number(out, 0, 1);
    for (const char *mark = "="; valid && accept_text(text, mark); mark = ":")
        valid = copy_number(text, 1, out);
    return valid;
}

bool summary_parse_options(enum layer layer, const char *whole, GByteArray *bytes, GError **error)
{
    for (const char *text = strcmp(whole, ".") ? whole : ""; *text; text += *text == ';' || *text == ',') {
        unsigned start = bytes->len;
        if (!parse_option(layer, &text, bytes))
            return fail(error, "cannot read the options '%.80s'", whole);
        if (bytes->len > OPTIONS_MAX)
            return fail(error, "the options take more than %d bytes", OPTIONS_MAX);
        if (bytes->len > start + 1)
            bytes->data[start + 1] = bytes->len - start;
    }
    while (bytes->len % 4)
        put_number(bytes, END, 1);
    return true;
}

static bool print_list(const struct listed *list, const uint8_t *option, GString *out)
{
    unsigned first = list->times ? 4 : 3, size = 4 * (list->addresses + list->times), length = option[1],
             pointer = option[2] - 1;
    if (pointer < first || (pointer - first) % size)
        return false;
    /* Entries past the pointer mean something only where the sender filled them in. */
    bool given = list->kind == LOOSE_ROUTE || list->kind == STRICT_ROUTE || list->flavor == GIVEN_ADDRESSES;
    unsigned at = first;
    g_string_append(out, list->name);
    for (char address[ADDRESS_TEXT]; at + size <= length && (given || at < pointer); at += size) {
        g_string_append(out, at == pointer ? "^" : at > first ? "," : "");
        if (list->addresses)
            g_string_append(out, format_ip(load32(option + at), address));
        uint32_t time = be32(load32(option + at + size - 4));
        if (list->times && at < pointer)
            g_string_append_printf(out, "%s%s%u", list->addresses ? "=" : "", time >> 31 ? "!" : "", time & INT32_MAX);
    }
    g_string_append(out, given && at == pointer ? "^}" : "}");
    if (at + size <= length)
        g_string_append_printf(out, "+%u", (length - at) / size);
    if (list->times && option[3] >> 4)
        g_string_append_printf(out, "++%u", option[3] >> 4);
    return true;
}

static bool print_numeric(const struct numeric *numeric, const uint8_t *option, GString *out)
{
    unsigned size = numeric->bytes * (numeric->separator ? 2 : 1), length = option[1] - 2;
    if (numeric->kind == SACK ? !length || length % size : length != size)
        return false;
    g_string_append(out, numeric->name);
    for (unsigned at = 0; at < length; at += numeric->bytes) {
        if (at % size)
            g_string_append_c(out, numeric->separator);
        else if (at)
            g_string_append_printf(out, ";%s", numeric->name);
        g_string_append_printf(out, "%u",
                               summary_field_get(&(struct summary_field){.bytes = numeric->bytes}, option + 2 + at));
    }
    return true;
}

static bool print_option(enum layer layer, const uint8_t *option, GString *out)
{
    for (const struct listed *list = lists; layer == IN_IP && list < lists + G_N_ELEMENTS(lists); list++)
        if (option[0] == list->kind && option[1] >= 3 + list->times &&
            (!list->times || (option[3] & 15) == list->flavor))
            return print_list(list, option, out);
    for (size_t i = 0; layer == IN_TCP && i < G_N_ELEMENTS(numerics); i++)
        if (option[0] == numerics[i].kind)
            return print_numeric(&numerics[i], option, out);
    g_string_append_printf(out, "%u", option[0]);
    for (unsigned i = 2; i < option[1]; i++)
        g_string_append_printf(out, "%c%u", i == 2 ? '=' : ':', option[i]);
    return true;
}

void summary_print_options(const struct summary_field *field, const uint8_t *bytes, size_t length, GString *out)
{
    size_t start = out->len;
    for (size_t at = 0; at < length && bytes[at] != END; at += bytes[at] == NOP ? 1 : bytes[at + 1]) {
        const uint8_t *option = bytes + at;
        if (*option == NOP)
            continue;
        bool valid = at + 2 <= length && option[1] >= 2 && at + option[1] <= length;
        bool wanted = field->style == AS_SACK_OPTIONS ? *option == SACK || *option == SACK_PERMITTED
                                                      : field->style == AS_OPTIONS || *option != TCP_TIMESTAMP;
        if (!valid ||
            (wanted && !print_option(field->layer, option, g_string_append(out, out->len > start ? ";" : "")))) {
            g_string_append_c(g_string_truncate(out, start), '?');
            return;
        }
    }
    if (out->len == start)
        g_string_append_c(out, '.');
}
