/* The arguments are parsed here and not by the engine, because the replay library takes the same ones. */
#include "traffic/spec.h"

#include "lang/text.h"
#include "traffic/shapes.h"
#include "traffic/tuples.h"

enum { MOST_LENGTHS = 1024, MOST_CONTENT = 64 << 20 };

struct setting {
    const char *keyword;
    bool (*parse)(const struct setting *setting, const char *text, void *owner, GError **error);
    size_t offset;
    double min, max;
    const char *const *choices;
};

#define FIELD_OF(type) ((type *)((char *)owner + setting->offset))

static bool set_real(const struct setting *setting, const char *text, void *owner, GError **error)
{
    if (!parse_real(text, FIELD_OF(double), error))
        return false;
    return (*FIELD_OF(double) >= setting->min && *FIELD_OF(double) <= setting->max) ||
           fail(error, "expected a number from %g to %g, not %s", setting->min, setting->max, text);
}

static bool set_count(const struct setting *setting, const char *text, void *owner, GError **error)
{
    return parse_signed(text, (int64_t)setting->min, (int64_t)setting->max, FIELD_OF(int64_t), error);
}

static bool set_duration(const struct setting *setting, const char *text, void *owner, GError **error)
{
    return parse_duration(text, FIELD_OF(uint64_t), error) &&
           ((*FIELD_OF(uint64_t) > 0 && *FIELD_OF(uint64_t) < UNLIMITED) ||
            fail(error, "expected a time above zero and below a century"));
}

static bool set_bool(const struct setting *setting, const char *text, void *owner, GError **error)
{
    return parse_bool(text, FIELD_OF(bool), error);
}

static bool set_choice(const struct setting *setting, const char *text, void *owner, GError **error)
{
    for (*FIELD_OF(unsigned) = 0; setting->choices[*FIELD_OF(unsigned)]; ++*FIELD_OF(unsigned))
        if (g_ascii_strcasecmp(text, setting->choices[*FIELD_OF(unsigned)]) == 0)
            return true;
    g_autofree char *choices = g_strjoinv(", ", (char **)setting->choices);
    return fail(error, "expected one of %s, not '%s'", choices, text);
}

static bool set_path(const struct setting *setting, const char *text, void *owner, GError **error)
{
    g_free(*FIELD_OF(char *));
    *FIELD_OF(char *) = g_string_free(unquote(text), false);
    return true;
}

static bool set_ether(const struct setting *setting, const char *text, void *owner, GError **error)
{
    return parse_ether(text, (struct scope){0}, FIELD_OF(struct ether_address), error);
}

/* For these two, the offset is the field of the tuple. */
static bool set_addresses(const struct setting *setting, const char *text, void *owner, GError **error)
{
    struct traffic_spec *spec = owner;
    bool valid = parse_address_range(text, &spec->ranges[setting->offset], &spec->ipv6, error);
    spec->address_versions[setting->offset] = spec->ipv6 ? 6 : 4;
    return valid;
}

static bool set_ports(const struct setting *setting, const char *text, void *owner, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    uint64_t first, last;
    if (!parse_unsigned(g_strstrip(ends[1] ? ends[1] : ends[0]), UINT16_MAX, &last, error) ||
        !parse_unsigned(g_strstrip(ends[0]), last, &first, error))
        return false;
    ((struct traffic_spec *)owner)->ranges[setting->offset] = (struct range){first, last};
    return true;
}

static bool set_sizes(const struct setting *setting, const char *text, void *owner, GError **error)
{
    GArray *lengths = g_array_set_size(((struct traffic_spec *)owner)->lengths, 0);
    g_auto(GStrv) words = split_words(text);
    for (char **word = words; *word; word++) {
        int64_t size;
        if (!parse_signed(*word, MIN_FRAME + FCS_BYTES, MAX_FRAME + FCS_BYTES, &size, error))
            return false;
        g_array_append_vals(lengths, &(unsigned){size - FCS_BYTES}, 1);
    }
    return lengths->len <= MOST_LENGTHS || fail(error, "more than %d sizes", MOST_LENGTHS);
}

static bool take_content(struct traffic_spec *spec, GString *content, GError **error)
{
    if (spec->content)
        g_string_free(spec->content, true);
    spec->content = content;
    return content->len > 0 || fail(error, "it is empty");
}

static bool set_text(const struct setting *setting, const char *text, void *owner, GError **error)
{
    return take_content(owner, unquote(text), error);
}

static bool set_content_file(const struct setting *setting, const char *text, void *owner, GError **error)
{
    g_autoptr(GString) path = unquote(text);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path->str, false, error);
    return file && take_content(owner,
                                g_string_new_len(g_mapped_file_get_contents(file),
                                                 MIN(g_mapped_file_get_length(file), MOST_CONTENT)),
                                error);
}

#define SPEC(field) offsetof(struct traffic_spec, field)
#define LOAD(field) offsetof(struct traffic_load, field)

static const struct setting spec_settings[] = {
    {"SIZE", set_sizes},
    {"TCP", set_bool, SPEC(tcp)},
    {"SRC", set_addresses, SOURCE_ADDRESS},
    {"DST", set_addresses, DESTINATION_ADDRESS},
    {"SRC_PORT", set_ports, SOURCE_PORT},
    {"DST_PORT", set_ports, DESTINATION_PORT},
    {"SRC_MAC", set_ether, SPEC(source_mac[0])},
    {"DST_MAC", set_ether, SPEC(destination_mac[0])},
    {"REPLY_SRC_MAC", set_ether, SPEC(source_mac[1])},
    {"REPLY_DST_MAC", set_ether, SPEC(destination_mac[1])},
    {"TTL", set_count, SPEC(ttl), 1, UINT8_MAX},
    {"FLOWS", set_count, SPEC(flows), 1, MAX_FLOWS},
    {"DISTRIBUTION", set_choice, SPEC(distribution), .choices = NAMES("uniform", "zipf", "trains")},
    {"ZIPF", set_real, SPEC(zipf), 0, 4},
    {"CHURN", set_real, SPEC(churn), 0, 1},
    {"ROUTES", set_path, SPEC(routes)},
    {"RULES", set_path, SPEC(rules)},
    {"PAYLOAD", set_choice, SPEC(payload), .choices = NAMES("random", "zeros", "untouched")},
    {"PAYLOAD_TEXT", set_text},
    {"PAYLOAD_FILE", set_content_file},
    {"CAPTURE", set_path, SPEC(capture)},
    {"PACING", set_choice, SPEC(pacing), .choices = NAMES("constant", "poisson", "burst", "capture")},
    {"BURST", set_count, SPEC(burst), 1, 1e6},
    {"BIDIRECTIONAL", set_bool, SPEC(bidirectional)},
    {"TRACK", set_bool, SPEC(track)},
    {"SEED", set_count, SPEC(seed), 0, UINT32_MAX},
    {0},
};

static const struct setting load_settings[] = {
    {"RATE", set_real, LOAD(rate), 1e-3, 1e11}, {"DURATION", set_duration, LOAD(duration)},
    {"LIMIT", set_count, LOAD(limit), 1, 1e15}, {"LATENCY", set_bool, LOAD(latency)},
    {"TIMELINE", set_duration, LOAD(interval)}, {0},
};

bool traffic_set(struct traffic_spec *spec, struct traffic_load *load, const char *argument, GError **error)
{
    g_autofree char *keyword = shift_word(&argument);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    void *owners[] = {spec, load};
    for (unsigned i = 0; i < G_N_ELEMENTS(owners); i++) {
        for (const struct setting *setting = i ? load_settings : spec_settings; owners[i] && setting->keyword;
             setting++) {
            g_ptr_array_add(known, (char *)setting->keyword);
            if (strcmp(keyword, setting->keyword) != 0)
                continue;
            if (*argument ? setting->parse(setting, argument, owners[i], error) : fail(error, "expected a value"))
                return true;
            g_prefix_error(error, "%s: ", keyword);
            return false;
        }
    }
    g_ptr_array_add(known, NULL);
    fail(error, "unknown argument '%s'", keyword);
    return suggest(error, keyword, (const char *const *)known->pdata);
}

bool traffic_set_all(struct traffic_spec *spec, struct traffic_load *load, const char *arguments, GError **error)
{
    g_autoptr(GArray) list = split_arguments(arguments, (struct place){0});
    for (unsigned i = 0; i < list->len; i++)
        if (!traffic_set(spec, load, g_array_index(list, struct argument, i).text, error))
            return false;
    return true;
}

void traffic_spec_init(struct traffic_spec *spec)
{
    *spec = (struct traffic_spec){.lengths = g_array_new(false, false, sizeof(unsigned))};
    traffic_set_all(spec, NULL,
                    "SRC_PORT 1024-65535, DST_PORT 1024-65535, SRC_MAC 02:00:00:00:00:aa, DST_MAC 02:00:00:00:00:01, "
                    "REPLY_SRC_MAC 02:00:00:00:00:bb, REPLY_DST_MAC 02:00:00:00:00:02, TTL 64, FLOWS 1024, ZIPF 1, "
                    "BURST 32, TRACK true, SEED 1",
                    NULL);
}

void traffic_spec_clear(struct traffic_spec *spec)
{
    g_clear_pointer(&spec->lengths, g_array_unref);
    if (spec->content)
        g_string_free(spec->content, true);
    g_free(spec->routes);
    g_free(spec->rules);
    g_free(spec->capture);
}

bool traffic_spec_complete(struct traffic_spec *spec, GError **error)
{
    /* Ranges set aside for benchmarks (RFC 2544 appendix C.2.2, RFC 5180 section 8). */
    const char *defaults[2][2] = {{"SRC 198.18.0.0/16", "DST 198.19.0.0/16"},
                                  {"SRC 2001:2::/64", "DST 2001:2:0:1::/64"}};
    for (unsigned side = 0; side < 2; side++)
        if (!spec->address_versions[side ? DESTINATION_ADDRESS : SOURCE_ADDRESS])
            traffic_set(spec, NULL, defaults[spec->ipv6][side], NULL);
    if (spec->address_versions[SOURCE_ADDRESS] != spec->address_versions[DESTINATION_ADDRESS])
        return fail(error, "SRC and DST are of different IP versions");
    if (spec->rules && (spec->ipv6 || spec->routes))
        return fail(error, "RULES give IPv4 addresses of their own, so they exclude IPv6 and ROUTES");
    if (spec->capture && spec->bidirectional)
        return fail(error, "a CAPTURE cannot be BIDIRECTIONAL");
    if (spec->pacing == PACING_CAPTURE && !spec->capture)
        return fail(error, "PACING capture needs a CAPTURE");

    unsigned smallest = MAX(MIN_FRAME, header_bytes(spec->ipv6, spec->tcp) + TAG_BYTES);
    if (spec->lengths->len == 0)
        g_array_append_val(spec->lengths, smallest);
    for (unsigned i = 0; i < spec->lengths->len; i++)
        if (g_array_index(spec->lengths, unsigned, i) < smallest)
            return fail(error, "SIZE: these headers and a sequence number need %u bytes", smallest + FCS_BYTES);
    return true;
}
