#include "elements/arg_types.h"

#include "net/headers.h"

static bool parse_ip_or_anno(struct element *element, const struct arg *arg, const char *text, void *field,
                             GError **error)
{
    struct ip_or_anno value = {.from_anno = !strcmp(text, "DST_ANNO")};
    if (!value.from_anno && !parse_ip(text, element_scope(element), &value.address, error))
        return false;
    *(struct ip_or_anno *)field = value;
    return true;
}

static void format_ip_or_anno(const struct arg *arg, const void *field, GString *out)
{
    const struct ip_or_anno *value = field;
    g_string_append(out, value->from_anno ? "DST_ANNO" : format_ip(value->address, (char[ADDRESS_TEXT]){0}));
}

const struct arg_type arg_ip_or_anno = {"IP address or DST_ANNO", sizeof(struct ip_or_anno), parse_ip_or_anno,
                                        format_ip_or_anno};

static bool parse_udp_port(struct element *element, const struct arg *arg, const char *text, void *field,
                           GError **error)
{
    return parse_port(text, element_scope(element), PROTO_UDP, field, error);
}

static void format_udp_port(const struct arg *arg, const void *field, GString *out)
{
    g_string_append_printf(out, "%u", *(const uint16_t *)field);
}

const struct arg_type arg_udp_port = {"UDP port", sizeof(uint16_t), parse_udp_port, format_udp_port};

bool parse_time(const char *text, int64_t *nanoseconds, GError **error)
{
    uint64_t magnitude = 0;
    if (!parse_duration(text + (*text == '-'), &magnitude, error))
        return false;
    *nanoseconds = *text == '-' ? -magnitude : magnitude;
    return true;
}

static bool parse_signed_duration(struct element *element, const struct arg *arg, const char *text, void *field,
                                  GError **error)
{
    return parse_time(text, field, error);
}

static void format_signed_duration(const struct arg *arg, const void *field, GString *out)
{
    append_time(out, *(const int64_t *)field);
}

const struct arg_type arg_signed_duration = {"signed time", sizeof(int64_t), parse_signed_duration,
                                             format_signed_duration};
