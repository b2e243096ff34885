/* Address ranges from text: arguments, routing tables and ClassBench rules. */
#include <arpa/inet.h>

#include "lang/input.h"
#include "traffic/tuples.h"

enum { MOST_ENTRIES = 10000000 };

static bool parse_address(const char *text, uint128 *address, bool *ipv6)
{
    uint8_t bytes[16];
    *ipv6 = strchr(text, ':') != NULL;
    if (inet_pton(*ipv6 ? AF_INET6 : AF_INET, text, bytes) != 1)
        return false;
    *address = 0;
    for (unsigned i = 0; i < (*ipv6 ? 16 : 4); i++)
        *address = *address << 8 | bytes[i];
    return true;
}

bool parse_address_range(const char *text, struct range *range, bool *ipv6, GError **error)
{
    size_t split = strcspn(text, "/-");
    g_autofree char *start = g_strndup(text, split);
    bool valid = parse_address(g_strstrip(start), &range->first, ipv6);
    unsigned bits = *ipv6 ? 128 : 32;
    guint64 length = bits;
    if (valid && text[split] == '-') {
        g_autofree char *end = g_strdup(text + split + 1);
        bool ends_ipv6;
        if (parse_address(g_strstrip(end), &range->last, &ends_ipv6) && ends_ipv6 == *ipv6 &&
            range->first <= range->last)
            return true;
    } else if (valid && (!text[split] || g_ascii_string_to_unsigned(text + split + 1, 10, 0, bits, &length, NULL))) {
        uint128 hosts = length == bits ? 0 : ~(uint128)0 >> (128 - bits + length);
        *range = (struct range){range->first & ~hosts, range->first | hosts};
        return true;
    }
    return fail(error, "expected an address, a prefix or first-last, not '%.60s'", text);
}

typedef bool line_reader(char *line, void *context, GError **error);

struct entries {
    line_reader *read;
    void *context;
    unsigned count;
};

/* Comments and empty rows are skipped. Words above the first entry are a title or a header. */
static bool take_line(char *line, struct place place, void *data, GError **error)
{
    struct entries *entries = data;
    if (strchr("#;/", *line) || !line[strspn(line, ",; \t")])
        return true;
    if (entries->count == MOST_ENTRIES)
        return fail(error, "more than %d entries", MOST_ENTRIES);
    bool may_be_title = entries->count == 0 && g_ascii_isalpha(line[*line == '"']);
    bool valid = entries->read(line, entries->context, may_be_title ? NULL : error);
    entries->count += valid;
    return valid || may_be_title;
}

static bool read_lines(const char *path, line_reader *read, void *context, GError **error)
{
    return input_each_line(path, take_line, &(struct entries){read, context}, error);
}

struct destinations {
    GArray *ranges;
    bool ipv6;
    int column; /* of the last prefix that had a length, or -1 */
    bool guessed;
};

static bool is_address(const char *word)
{
    return parse_address_range(word, &(struct range){0}, &(bool){false}, NULL);
}

/* A prefix is known by its length, since a gateway may stand before it. A host route has none, and keeps to the column
 * of the others. */
static const char *find_destination(struct destinations *found, char *line, GError **error)
{
    const char *plain = "";
    int column = 0;
    for (char *rest, *word; (word = strtok_r(column ? NULL : line, " \t,;|\"", &rest)) && *word != '#'; column++) {
        if (column == MAX(found->column, 0))
            plain = word;
        if (!strchr(word, '/') || !strpbrk(word, ".:"))
            continue;
        if (column && found->guessed) {
            fail(error, "the prefix is not the first word here, as it seemed to be above; give each prefix a length");
            return NULL;
        }
        if (is_address(word))
            found->column = column;
        return word;
    }
    found->guessed |= found->column < 0 && is_address(plain);
    return plain;
}

static bool read_destination(char *line, void *context, GError **error)
{
    struct destinations *found = context;
    const char *word = find_destination(found, line, error);
    struct range range;
    bool ipv6;
    if (!word || !parse_address_range(word, &range, &ipv6, error))
        return false;
    /* A default route would bring in multicast and loopback addresses, which no router forwards. */
    if (ipv6 == found->ipv6 && !g_str_has_suffix(word, "/0"))
        g_array_append_val(found->ranges, range);
    return true;
}

bool read_destinations(const char *path, bool ipv6, GArray *ranges, GError **error)
{
    if (!read_lines(path, read_destination, &(struct destinations){ranges, ipv6, -1}, error))
        return false;
    return ranges->len > 0 ||
           fail(error, "no line of %s has an IPv%d prefix other than the default route", path, ipv6 ? 6 : 4);
}

/* @SOURCE/LENGTH DESTINATION/LENGTH LOW : HIGH LOW : HIGH PROTOCOL/MASK, and then fields that traffic ignores. */
static bool read_tuple_rule(char *line, void *rules, GError **error)
{
    char *words[8], *rest = NULL;
    unsigned count = 0;
    while (count < G_N_ELEMENTS(words) && (words[count] = strtok_r(count ? NULL : line, "@ \t:,;", &rest)))
        count++;
    char *mask = count >= 7 ? strchr(words[6], '/') : NULL;
    if (!mask)
        return fail(error, "expected a ClassBench rule, such as @10.0.0.0/8 10.1.0.0/16 0 : 65535 80 : 80 0x06/0xFF");
    *mask++ = '\0';

    struct tuple_rule rule;
    uint64_t protocol, protocol_mask, low, high;
    bool ipv6;
    for (unsigned side = 0; side < 2; side++) {
        if (!parse_address_range(words[side], &rule.ranges[side ? DESTINATION_ADDRESS : SOURCE_ADDRESS], &ipv6,
                                 error) ||
            !parse_unsigned(words[3 + 2 * side], UINT16_MAX, &high, error) ||
            !parse_unsigned(words[2 + 2 * side], high, &low, error))
            return false;
        rule.ranges[side ? DESTINATION_PORT : SOURCE_PORT] = (struct range){low, high};
    }
    if (!parse_unsigned(words[6], UINT8_MAX, &protocol, error) ||
        !parse_unsigned(mask, UINT8_MAX, &protocol_mask, error))
        return false;
    rule.tcp = (protocol ^ IPPROTO_UDP) & protocol_mask;
    if (!rule.tcp || !((protocol ^ IPPROTO_TCP) & protocol_mask))
        g_array_append_val((GArray *)rules, rule);
    return true;
}

bool read_tuple_rules(const char *path, GArray *rules, GError **error)
{
    return read_lines(path, read_tuple_rule, rules, error) &&
           (rules->len > 0 || fail(error, "%s has no ClassBench rule that TCP or UDP can match", path));
}
