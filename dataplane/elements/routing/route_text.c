/* Routes from arguments and from files. */
#include "elements/routing/routes.h"
#include "lang/input.h"

/* Past this many routes, the entries that traffic touches are taken to outgrow the second-level cache. */
enum { LARGE_TABLE = 8192 };

bool route_parse_address(struct element *element, const char *text, struct ip6_address *address, GError **error)
{
    if (((struct routes *)element->state)->ip6)
        return parse_ip6(text, element_scope(element), address, error);
    uint32_t ip = 0;
    bool good = parse_ip(text, element_scope(element), &ip, error);
    memcpy(memset(address, 0, sizeof *address), &ip, sizeof ip);
    return good;
}

void route_format_address(const struct routes *routes, const struct ip6_address *address, GString *out)
{
    (routes->ip6 ? arg_ip6 : arg_ip).format(NULL, address, out);
}

static bool parse_prefix(struct element *element, const char *text, struct route *route, GError **error)
{
    struct ip6_prefix prefix = {0};
    struct ip_prefix ip;
    if (((struct routes *)element->state)->ip6) {
        if (!parse_ip6_prefix(text, element_scope(element), &prefix, error))
            return false;
    } else {
        if (!parse_ip_prefix(text, element_scope(element), &ip, error))
            return false;
        prefix.length = __builtin_popcount(ip.mask);
        if (prefix.length && GUINT32_FROM_BE(ip.mask) != UINT32_MAX << (32 - prefix.length))
            return fail(error, "the mask of '%s' is not a prefix", text);
        memcpy(&prefix.address, &ip.address, sizeof ip.address);
    }
    route_mask(&prefix.address, prefix.length);
    *route = (struct route){prefix.address, prefix.length, {.verdict = -1}};
    return true;
}

static bool parse_hop(struct element *element, const char *text, struct hop *hop, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    unsigned count = g_strv_length(words);
    uint64_t output;
    *hop = (struct hop){0};
    if (count < 1 || count > 2 || !parse_unsigned(words[count - 1], INT_MAX, &output, NULL))
        return fail(error, "expected [GATEWAY] OUTPUT after the prefix, not '%s'", text);
    if (output >= element->outputs)
        return fail(error, "there is no output %s", words[count - 1]);
    if (count == 2 && strcmp(words[0], "-") != 0 && !route_parse_address(element, words[0], &hop->gateway, error))
        return false;
    hop->verdict = (int)output;
    hop->indirect = memcmp(&hop->gateway, &(struct ip6_address){0}, sizeof hop->gateway) != 0;
    return true;
}

bool route_parse(struct element *element, const char *text, bool partial, struct route *route, GError **error)
{
    g_autofree char *prefix = shift_word(&text);
    return parse_prefix(element, prefix, route, error) &&
           ((partial && !*text) || parse_hop(element, text, &route->hop, error));
}

static bool add_first(struct routes *routes, const struct route *route, GError **error)
{
    struct route existing = *route;
    return routes_get(routes, &existing) || routes_set(routes, route, error);
}

bool routes_add_text(struct element *element, const char *text, GError **error)
{
    struct route route;
    return routes_init(element->state, error) && route_parse(element, text, false, &route, error) &&
           add_first(element->state, &route, error);
}

struct reader {
    struct element *element;
    GArray *hops; /* from HOPS */
    bool began;
};

/* A title or a row of column names, as opposed to a route with a mistake in it. */
static bool is_heading(const char *line)
{
    return !g_regex_match_simple("^\\S*(\\d\\.\\d|:\\S*[:/]|/\\d)", line, G_REGEX_RAW, 0);
}

static bool add_line(char *line, struct place place, void *data, GError **error)
{
    struct reader *reader = data;
    if (*line == ';' || g_str_has_prefix(line, "//"))
        return true;
    line[strcspn(line, "#")] = '\0';
    const char *text = g_strstrip(g_strdelimit(line, ",;|\"", ' '));
    struct route route;
    if (!*text || (!reader->began && is_heading(text) && !route_parse(reader->element, text, false, &route, NULL)))
        return true;
    reader->began = true;
    if (!reader->hops->len)
        return routes_add_text(reader->element, text, error);

    g_autofree char *prefix = shift_word(&text);
    uint64_t number;
    if (!parse_prefix(reader->element, prefix, &route, error) || !parse_unsigned(text, UINT64_MAX, &number, error))
        return false;
    route.hop = g_array_index(reader->hops, struct hop, number % reader->hops->len);
    return add_first(reader->element->state, &route, error);
}

static bool read_file(struct element *element, GError **error)
{
    const struct routes *routes = element->state;
    g_autoptr(GArray) hops = g_array_new(false, false, sizeof(struct hop));
    g_auto(GStrv) texts = g_strsplit(routes->spread ?: "", "|", -1);
    for (char **text = texts; *text; text++) {
        struct hop hop;
        if (!parse_hop(element, *text, &hop, error))
            return false;
        g_array_append_val(hops, hop);
    }
    struct reader reader = {element, hops};
    return input_each_line(routes->file, add_line, &reader, error) &&
           (reader.began || fail(error, "%s holds no routes; each is a line of PREFIX [GATEWAY] OUTPUT", routes->file));
}

bool routes_configure(struct element *element, GError **error)
{
    struct routes *routes = element->state;
    if (routes->spread && !routes->file)
        return fail(error, "HOPS needs FILE");
    if (!routes_init(routes, error) || (routes->file && !read_file(element, error)))
        return false;
    routes->large = options.prefetch && g_hash_table_size(routes->by_prefix) > LARGE_TABLE;
    element->skips_prepare = !routes->large;
    return true;
}
