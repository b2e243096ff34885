/* Truth values, numbers and quantities with units. */
#include <math.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "lang/value.h"

bool parse_bool(const char *text, bool *value, GError **error)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "f", "t", "n", "y"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (!g_ascii_strcasecmp(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return fail(error, "expected true or false, not '%.80s'", text);
}

enum scan { SCANNED, MALFORMED, TOO_LARGE };

/* As in C, 0x, 0b and 0 choose the base. An underscore may stand between digits. */
static enum scan scan_integer(const char *text, bool *negative, uint64_t *magnitude)
{
    *negative = *text == '-';
    text += *text == '-' || *text == '+';
    unsigned base = 10;
    if (text[0] == '0') {
        char mark = g_ascii_tolower(text[1]);
        base = mark == 'x' ? 16 : mark == 'b' ? 2 : 8;
        text += base == 8 ? 0 : 2;
    }
    bool overflow = false;
    *magnitude = 0;
    do {
        unsigned digit = g_ascii_xdigit_value(*text++);
        if (digit >= base)
            return MALFORMED;
        overflow |= ckd_mul(magnitude, *magnitude, base);
        overflow |= ckd_add(magnitude, *magnitude, digit);
        text += text[0] == '_' && text[1];
    } while (*text);
    return overflow ? TOO_LARGE : SCANNED;
}

bool parse_unsigned(const char *text, uint64_t maximum, uint64_t *value, GError **error)
{
    bool negative;
    uint64_t magnitude;
    enum scan scan = scan_integer(text, &negative, &magnitude);
    if (scan == MALFORMED)
        return fail(error, "expected an integer, not '%.80s'", text);
    if (scan == TOO_LARGE || magnitude > maximum || (negative && magnitude))
        return fail(error, "expected an integer from 0 to %" G_GUINT64_FORMAT ", not '%.80s'", maximum, text);
    *value = magnitude;
    return true;
}

bool parse_signed(const char *text, int64_t minimum, int64_t maximum, int64_t *value, GError **error)
{
    bool negative;
    uint64_t magnitude;
    enum scan scan = scan_integer(text, &negative, &magnitude);
    if (scan == MALFORMED)
        return fail(error, "expected an integer, not '%.80s'", text);
    __int128 number = negative ? -(__int128)magnitude : (__int128)magnitude;
    if (scan == TOO_LARGE || number < minimum || number > maximum)
        return fail(error, "expected an integer from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT ", not '%.80s'",
                    minimum, maximum, text);
    *value = (int64_t)number;
    return true;
}

bool parse_real(const char *text, double *value, GError **error)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (end == text || *end || !isfinite(number))
        return fail(error, "expected a number, not '%.80s'", text);
    *value = number;
    return true;
}

struct unit {
    const char *names; /* each between spaces */
    long double factor;
};

/* A long double has 64 bits of mantissa, so the nanoseconds of a Unix time survive. */
static const char *scan_quantity(const char *text, long double *number)
{
    char *end;
    *number = strtold(text, &end);
    return end == text || !(*number >= 0) ? NULL : end + strspn(end, " \t");
}

static bool scale(long double number, const char *name, const struct unit *units, uint64_t *value)
{
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    while (units->names && !strstr(units->names, spaced))
        units++;
    long double scaled = roundl(number * units->factor);
    if (!units->names || strchr(name, ' ') || !(scaled < 0x1p64L))
        return false;
    *value = (uint64_t)scaled;
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds, GError **error)
{
    static const struct unit units[] = {
        {"  s sec ", 1e9L}, {" ms msec ", 1e6L},      {" us usec ", 1e3L},   {" ns nsec ", 1},
        {" m min ", 60e9L}, {" h hr hour ", 3600e9L}, {" d day ", 86400e9L}, {0},
    };
    long double number;
    const char *unit = scan_quantity(text, &number);
    return (unit && scale(number, unit, units, nanoseconds)) ||
           fail(error, "expected a time such as 1.5, 20ms or 2min, not '%.80s'", text);
}

bool parse_bandwidth(const char *text, uint64_t *bytes_per_second, GError **error)
{
    static const struct unit units[] = {{"  Bps B/s ", 1}, {" bps b/s baud bit/s ", 0.125L}, {0}};
    static const char prefixes[] = "kKMGT";
    static const long double factors[] = {1e3L, 1e3L, 1e6L, 1e9L, 1e12L};
    long double number;
    const char *unit = scan_quantity(text, &number);
    const char *prefix = unit && unit[0] && unit[1] ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        number *= factors[prefix - prefixes];
        unit++;
    }
    return (unit && scale(number, unit, units, bytes_per_second)) ||
           fail(error, "expected a bandwidth such as 10Mbps or 500kBps, not '%.80s'", text);
}

void append_time(GString *out, int64_t nanoseconds)
{
    uint64_t magnitude = nanoseconds < 0 ? -(uint64_t)nanoseconds : (uint64_t)nanoseconds;
    unsigned fraction = magnitude % 1000000000;
    g_string_append_printf(out, "%s%" G_GUINT64_FORMAT ".%0*u", nanoseconds < 0 ? "-" : "", magnitude / 1000000000,
                           fraction % 1000 ? 9 : 6, fraction % 1000 ? fraction : fraction / 1000);
}
