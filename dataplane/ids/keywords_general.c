/* Options about the rule itself, the packet's headers and the flow. */
#include <netinet/in.h>

#include "ids/keywords.h"

static bool read_nothing(struct rule_reader *reader, char *value, int variant)
{
    return true;
}

static bool read_text(struct rule_reader *reader, char *value, int offset)
{
    if (*value == '"' && !take_quotes(reader, &value))
        return false;
    char *end = value;
    for (const char *c = value; *c; c++)
        *end++ = (*c == '\\' && c[1]) ? *++c : *c;
    char **text = G_STRUCT_MEMBER_P(reader->rule, offset);
    g_free(*text);
    *text = g_utf8_make_valid(value, end - value);
    return true;
}

static bool read_number(struct rule_reader *reader, char *value, int offset)
{
    int64_t number;
    if (!read_integer(reader, value, 0, UINT32_MAX, &number))
        return false;
    G_STRUCT_MEMBER(uint32_t, reader->rule, offset) = number;
    return true;
}

static bool read_field(struct rule_reader *reader, char *value, int field)
{
    struct field_test test = {.field = field};
    char *name = value + (*value == '!');
    if (field == HEADER_IP_PROTO && g_ascii_isalpha(*name)) {
        uint8_t protocol;
        if (!parse_ip_protocol(name, &protocol, reader->error))
            return false;
        test.interval = (struct interval){protocol, protocol, name != value};
    } else if (!read_interval(reader, value, field == HEADER_DSIZE, &test.interval)) {
        return false;
    }
    g_array_append_val(reader->rule->fields, test);
    reader->rule->packet_only |= field != HEADER_IP_PROTO;
    return true;
}

static bool read_same_ip(struct rule_reader *reader, char *value, int variant)
{
    reader->rule->same_ip = true;
    return true;
}

static bool read_flags(struct rule_reader *reader, char *value, int variant)
{
    static const char letters[] = "FSRPAUEC";
    struct rule *rule = reader->rule;
    if (rule->flags_mode || !*value)
        return fail(reader->error, "expected once, with a value");
    uint8_t *bits = &rule->flags;
    rule->flags_mode = '=';
    rule->packet_only = true;
    for (const char *c = value; *c; c++) {
        const char *letter = strchr(letters, *c == '1' ? 'C' : *c == '2' ? 'E' : g_ascii_toupper(*c));
        if (letter)
            *bits |= 1 << (letter - letters);
        else if (strchr("+*!", *c))
            rule->flags_mode = *c;
        else if (*c == ',')
            bits = &rule->ignored_flags;
        else if (!strchr("0 \t", *c))
            return fail(reader->error, "'%c' is not a TCP flag", *c);
    }
    return true;
}

static bool read_flow(struct rule_reader *reader, char *value, int variant)
{
    static const char *const words[] = {"to_server",       "from_client", "to_client", "from_server", "established",
                                        "not_established", "stateless",   "no_stream", "only_stream", NULL};
    static const uint8_t bits[G_N_ELEMENTS(words)] = {TO_SERVER, TO_SERVER,   TO_CLIENT,
                                                      TO_CLIENT, ESTABLISHED, NOT_ESTABLISHED};
    struct rule *rule = reader->rule;
    g_auto(GStrv) parts = split_trimmed(value, ",");
    for (char **part = parts; *part; part++) {
        int choice = read_choice(reader, *part, words);
        if (choice < 0)
            return false;
        rule->flow |= bits[choice];
        rule->packet_only |= g_str_equal(words[choice], "no_stream");
        rule->stream_only |= g_str_equal(words[choice], "only_stream");
    }
    if (rule->flow & rule->flow >> 1 & (TO_SERVER | ESTABLISHED))
        return fail(reader->error, "'%s' contradicts itself", value);
    return true;
}

static bool read_flowbits(struct rule_reader *reader, char *value, int variant)
{
    /* A third part names a group, which matters only to the verbs that are refused here. */
    g_auto(GStrv) parts = split_trimmed(value, ",");
    int verb =
        read_choice(reader, *parts ? *parts : "", CHOICES("set", "unset", "toggle", "isset", "isnotset", "noalert"));
    if (verb < 0)
        return false;
    if (verb > FLOWBIT_ISNOTSET) {
        reader->rule->silent = true;
        return true;
    }
    if (!parts[1] || !*parts[1])
        return fail(reader->error, "expected the name of a bit");
    if (parts[2] && verb != FLOWBIT_SET)
        return fail(reader->error, "groups are not supported");
    bool any = strchr(parts[1], '|');
    if (any && (strchr(parts[1], '&') || verb < FLOWBIT_ISSET))
        return fail(reader->error, "'|' joins bits only in a test, and never together with '&'");
    struct flowbit_option option = {verb, any, split_trimmed(parts[1], "|&")};
    option.bits = g_new0(unsigned, g_strv_length(option.names));
    g_array_append_val(reader->rule->flowbits, option);
    return true;
}

static bool read_rate(struct rule_reader *reader, char *value, int kind)
{
    enum { TYPE, TRACK, COUNT, SECONDS };
    int64_t settings[] = {[TYPE] = kind == RATE_DETECTION ? kind - RATE_LIMIT : -1, -1, -1, -1};
    g_auto(GStrv) parts = split_trimmed(value, ",");
    for (char **part = parts; *part; part++) {
        const char *argument = cut_word(*part);
        int key = read_choice(reader, *part, CHOICES("type", "track", "count", "seconds"));
        if (key < 0)
            return false;
        if (settings[key] >= 0)
            return fail(reader->error, "'%s' is already settled", *part);
        if (key == TYPE)
            settings[key] = read_choice(reader, argument, CHOICES("limit", "threshold", "both"));
        else if (key == TRACK)
            settings[key] = read_choice(reader, argument, CHOICES("by_src", "by_dst"));
        else if (!read_integer(reader, argument, 1, INT32_MAX, &settings[key]))
            return false;
        if (settings[key] < 0)
            return false;
    }
    if ((settings[TYPE] | settings[TRACK] | settings[COUNT] | settings[SECONDS]) < 0)
        return fail(reader->error, "expected %strack, count and seconds", kind == RATE_DETECTION ? "" : "type, ");
    *(kind == RATE_DETECTION ? &reader->rule->detection_filter : &reader->rule->threshold) =
        (struct rate){RATE_LIMIT + settings[TYPE], settings[TRACK], settings[COUNT], settings[SECONDS]};
    return true;
}

const struct keyword general_keywords[] = {
    {"msg", read_text, offsetof(struct rule, message)},
    {"classtype", read_text, offsetof(struct rule, classtype)},
    {"sid", read_number, offsetof(struct rule, sid)},
    {"gid", read_number, offsetof(struct rule, gid)},
    {"rev", read_number, offsetof(struct rule, rev)},
    {"priority", read_number, offsetof(struct rule, priority)},
    {"reference", read_nothing},
    {"metadata", read_nothing},
    {"dsize", read_field, HEADER_DSIZE},
    {"ttl", read_field, HEADER_TTL},
    {"ip_proto", read_field, HEADER_IP_PROTO},
    {"itype", read_field, HEADER_ITYPE},
    {"icode", read_field, HEADER_ICODE},
    {"icmp_id", read_field, HEADER_ICMP_ID},
    {"icmp_seq", read_field, HEADER_ICMP_SEQ},
    {"seq", read_field, HEADER_SEQ},
    {"ack", read_field, HEADER_ACK},
    {"window", read_field, HEADER_WINDOW},
    {"sameip", read_same_ip},
    {"flags", read_flags},
    {"flow", read_flow},
    {"flowbits", read_flowbits},
    {"threshold", read_rate, RATE_THRESHOLD},
    {"detection_filter", read_rate, RATE_DETECTION},
    {NULL},
};
