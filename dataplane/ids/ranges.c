#include "ids/ranges.h"

/* Variables may name each other, so a short text can expand without end. */
enum { MAX_DEPTH = 32, MAX_TERMS = 1 << 18 };

struct reader {
    enum range_kind kind;
    GHashTable *variables;
    unsigned depth, terms;
    GError **error;
};

static GArray *set_new(void)
{
    return g_array_new(false, false, sizeof(struct range));
}

static void add(GArray *set, point first, point last)
{
    g_array_append_vals(set, &(struct range){first, last}, 1);
}

static point top(const struct reader *reader)
{
    return reader->kind == RANGE_PORTS ? UINT16_MAX : ~(point)0;
}

static int by_first(const void *a, const void *b)
{
    point left = ((const struct range *)a)->first, right = ((const struct range *)b)->first;
    return (left > right) - (left < right);
}

/* Appends to `set` all that is not in `others`, whose ranges may overlap. */
static void add_complement(GArray *set, GArray *others, point last)
{
    g_array_sort(others, by_first);
    point next = 0;
    for (unsigned i = 0; i < others->len; i++) {
        struct range range = g_array_index(others, struct range, i);
        if (range.first > next)
            add(set, next, range.first - 1);
        if (range.last == last)
            return;
        next = MAX(next, range.last + 1);
    }
    add(set, next, last);
}

static bool read_ports(char *word, GArray *set, GError **error)
{
    uint64_t first = 0, last = UINT16_MAX;
    char *colon = strchr(word, ':');
    if (colon)
        *colon = '\0';
    if ((*word || !colon) && !g_ascii_string_to_unsigned(word, 10, 0, UINT16_MAX, &first, error))
        return false;
    if (!colon)
        last = first;
    else if (colon[1] && !g_ascii_string_to_unsigned(colon + 1, 10, first, UINT16_MAX, &last, error))
        return false;
    add(set, first, last);
    return true;
}

static bool read_prefix(const char *word, GArray *set, GError **error)
{
    point address, hosts;
    if (strchr(word, ':')) {
        struct ip6_prefix prefix;
        if (!parse_ip6_prefix(word, (struct scope){0}, &prefix, error))
            return false;
        address = point_of_ip6(&prefix.address);
        hosts = prefix.length == 128 ? 0 : ~(point)0 >> prefix.length;
    } else {
        struct ip_prefix prefix;
        if (!g_ascii_isdigit(*word))
            return fail(error, "expected an address, not '%s'", word);
        if (!parse_ip_prefix(word, (struct scope){0}, &prefix, error))
            return false;
        address = point_of_ip(prefix.address);
        hosts = (uint32_t)~GUINT32_FROM_BE(prefix.mask);
        if (hosts & (hosts + 1))
            return fail(error, "the mask of '%s' is not a prefix", word);
    }
    add(set, address & ~hosts, address | hosts);
    return true;
}

static bool read_term(struct reader *reader, const char **text, GArray *included, GArray *excluded);

static bool read_whole(struct reader *reader, const char *text, GArray *included, GArray *excluded)
{
    return read_term(reader, &text, included, excluded) && (!*text || fail(reader->error, "unexpected '%s'", text));
}

static bool read_word(struct reader *reader, const char **text, GArray *included, GArray *excluded)
{
    size_t length = strcspn(*text, ",] \t");
    g_autofree char *word = g_strndup(*text, length);
    *text += length;
    if (*word == '$') {
        const char *value = g_hash_table_lookup(reader->variables, word + 1);
        if (value)
            return read_whole(reader, value, included, excluded);
        g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(reader->variables, NULL);
        fail(reader->error, "%s is not defined", word);
        return suggest(reader->error, word + 1, names);
    }
    if (g_ascii_strcasecmp(word, "any") == 0) {
        add(included, 0, top(reader));
        return true;
    }
    return (reader->kind == RANGE_PORTS) ? read_ports(word, included, reader->error)
                                         : read_prefix(word, included, reader->error);
}

/* A set is what its terms include, or everything if they only exclude, less what they exclude. */
static void resolve(const struct reader *reader, GArray *included, GArray *excluded, GArray *set)
{
    if (included->len)
        add_complement(excluded, included, top(reader));
    add_complement(set, excluded, top(reader));
}

static bool read_term(struct reader *reader, const char **text, GArray *included, GArray *excluded)
{
    if (++reader->depth > MAX_DEPTH || ++reader->terms > MAX_TERMS)
        return fail(reader->error, "a set has over %d levels or %d terms; does a variable name itself?", MAX_DEPTH,
                    MAX_TERMS);
    *text += strspn(*text, " \t");
    if (**text == '!') {
        g_autoptr(GArray) inner_included = set_new();
        g_autoptr(GArray) inner_excluded = set_new();
        ++*text;
        if (!read_term(reader, text, inner_included, inner_excluded))
            return false;
        resolve(reader, inner_included, inner_excluded, excluded);
    } else if (**text == '[') {
        do {
            ++*text;
            if (!read_term(reader, text, included, excluded))
                return false;
        } while (**text == ',');
        if (**text != ']')
            return fail(reader->error, "a list lacks its ']'");
        ++*text;
    } else if (!read_word(reader, text, included, excluded)) {
        return false;
    }
    *text += strspn(*text, " \t");
    reader->depth--;
    return true;
}

GArray *ranges_parse(const char *text, enum range_kind kind, GHashTable *variables, GError **error)
{
    struct reader reader = {.kind = kind, .variables = variables, .error = error};
    g_autoptr(GArray) included = set_new();
    g_autoptr(GArray) excluded = set_new();
    g_autoptr(GArray) set = set_new();
    if (!read_whole(&reader, text, included, excluded))
        return NULL;
    resolve(&reader, included, excluded, set);
    if (set->len)
        return g_steal_pointer(&set);
    fail(error, "'%s' leaves no %s", text, kind == RANGE_PORTS ? "port" : "address");
    return NULL;
}
