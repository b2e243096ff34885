#include "elements/icmp/names.h"

enum { NUMBERS = ICMP_TYPE_MASK_REPLY + 1 };

static const char *const types[NUMBERS] = {
    [0] = "echo-reply", [3] = "unreachable", "sourcequench",  "redirect",         [8] = "echo",
    "routeradvert",     "routersolicit",     "timeexceeded",  "parameterproblem", "timestamp",
    "timestamp-reply",  "inforeq",           "inforeq-reply", "maskreq",          "maskreq-reply",
};

static const char *const codes[NUMBERS][NUMBERS] = {
    [ICMP_TYPE_UNREACHABLE] = {"net", "host", "protocol", "port", "needfrag", "srcroutefail", "netunknown",
                               "hostunknown", "isolated", "netprohibited", "hostprohibited", "tosnet", "toshost",
                               "filterprohibited", "hostprecedence", "precedencecutoff"},
    [ICMP_TYPE_REDIRECT] = {"net", "host", "tosnet", "toshost"},
    [ICMP_TYPE_TIME_EXCEEDED] = {"transit", "reassembly"},
    [ICMP_TYPE_PARAMETER_PROBLEM] = {"erroratptr", "missingopt", "length"},
};

const char *icmp_type_name(uint8_t type)
{
    return type < NUMBERS ? types[type] : NULL;
}

const char *icmp_code_name(uint8_t type, uint8_t code)
{
    return type < NUMBERS && code < NUMBERS ? codes[type][code] : NULL;
}

static bool parse_named(const char *text, const char *const *table, const char *what, uint8_t *value, GError **error)
{
    const char *known[NUMBERS + 1] = {0};
    for (unsigned i = 0, count = 0; table && i < NUMBERS; i++) {
        if (table[i] && !g_ascii_strcasecmp(known[count++] = table[i], text)) {
            *value = i;
            return true;
        }
    }
    uint64_t number;
    if (!parse_unsigned(text, UINT8_MAX, &number, NULL)) {
        fail(error, "expected an ICMP %s, not '%.80s'", what, text);
        return suggest(error, text, known);
    }
    *value = number;
    return true;
}

bool parse_icmp_type(const char *text, uint8_t *type, GError **error)
{
    return parse_named(text, types, "type", type, error);
}

bool parse_icmp_code(const char *text, uint8_t type, uint8_t *code, GError **error)
{
    return parse_named(text, type < NUMBERS ? codes[type] : NULL, "code", code, error);
}
