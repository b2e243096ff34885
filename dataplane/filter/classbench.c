/* @SOURCE/LENGTH DESTINATION/LENGTH LOW : HIGH LOW : HIGH PROTOCOL/MASK [FLAGS/MASK] */
#include <netinet/in.h>
#include <string.h>

#include "filter/rules.h"

static const char separators[] = " \t,;";

static char *take_word(const char **line, const char *enders)
{
    size_t length = strcspn(*line, enders);
    char *word = g_strndup(*line, length);
    *line += length + strspn(*line + length, separators);
    return word;
}

static bool read_prefix(const char **line, unsigned offset, struct formula **formula, GError **error)
{
    g_autofree char *word = take_word(line, separators);
    struct ip_prefix prefix;
    if (!parse_ip_prefix(word, (struct scope){0}, &prefix, error))
        return false;
    struct filter_field field = header_field(FILTER_IP, offset, 4);
    *formula = formula_and(*formula, formula_equal(field, ntohl(prefix.mask), ntohl(prefix.address)));
    return true;
}

/* Reads two numbers with `between` between them. */
static bool read_pair(const char **line, char between, uint64_t maximum, uint64_t pair[2], GError **error)
{
    for (unsigned i = 0; i < 2; i++) {
        g_autofree char *word = take_word(line, " \t,;:/");
        /* Unlike Click's numbers, these are not octal after a zero. */
        const char *digits = word;
        while (digits[0] == '0' && g_ascii_isdigit(digits[1]))
            digits++;
        if (!parse_unsigned(digits, maximum, &pair[i], error))
            return false;
        if (i == 0 && **line != between)
            return fail(error, "expected '%c' after '%s'", between, word);
        *line += i == 0 ? 1 + strspn(*line + 1, separators) : 0;
    }
    return true;
}

static bool read_ports(const char **line, unsigned offset, struct formula **formula, GError **error)
{
    uint64_t range[2];
    if (!read_pair(line, ':', UINT16_MAX, range, error))
        return false;
    if (range[0] > range[1])
        return fail(error, "the port range %u : %u is empty", (unsigned)range[0], (unsigned)range[1]);
    struct filter_field port = header_field(FILTER_TRANSPORT, offset, 2);
    if (range[0] > 0 || range[1] < UINT16_MAX)
        *formula = formula_and(formula_and(*formula, formula_present(port)),
                               formula_range(port, UINT16_MAX, range[0], range[1]));
    return true;
}

/* The flags column's high byte is TCP's flags, or ICMP's type with its code in the low byte. */
static struct formula *flags_test(uint8_t protocol, uint16_t value, uint16_t mask)
{
    struct filter_field field = header_field(FILTER_TRANSPORT, protocol == IPPROTO_ICMP ? 0 : 13, 2);
    return formula_and(formula_present(field), formula_equal(field, mask, value));
}

struct formula *classbench_parse(const char **line, bool with_flags, GError **error)
{
    struct formula *formula = formula_fact(FACT_IPV4, 1);
    uint64_t protocol[2], flags[2] = {0};
    *line += 1 + strspn(*line + 1, separators);
    bool valid = read_prefix(line, 12, &formula, error) && read_prefix(line, 16, &formula, error) &&
                 read_ports(line, 0, &formula, error) && read_ports(line, 2, &formula, error) &&
                 read_pair(line, '/', UINT8_MAX, protocol, error) &&
                 (!strchr(*line, '/') || read_pair(line, '/', UINT16_MAX, flags, error));
    if (!valid) {
        g_prefix_error(error, "in a ClassBench rule, ");
        formula_unref(formula);
        return NULL;
    }
    formula = formula_and(formula, formula_equal(fact_field(FACT_PROTOCOL), protocol[1], protocol[0]));
    return with_flags && flags[1] ? formula_and(formula, flags_test(protocol[0], flags[0], flags[1])) : formula;
}
