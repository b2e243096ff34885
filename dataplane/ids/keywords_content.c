/* content, its modifiers, pcre, and the options that choose a buffer. */
#include "ids/keywords.h"

enum { MAX_OFFSET = 65535 };

static bool decode_content(struct rule_reader *reader, const char *text, GByteArray *bytes)
{
    bool hex = false;
    for (const char *c = text; *c; c++) {
        uint8_t byte = *c;
        if (*c == '|') {
            hex = !hex;
            continue;
        }
        if (hex) {
            if (g_ascii_isspace(*c))
                continue;
            if (!g_ascii_isxdigit(c[0]) || !g_ascii_isxdigit(c[1]))
                return fail(reader->error, "expected pairs of hex digits between '|' and '|', not '%.8s'", c);
            byte = g_ascii_xdigit_value(c[0]) << 4 | g_ascii_xdigit_value(c[1]);
            c++;
        } else if (*c == '"') {
            return fail(reader->error, "a '\"' in the text needs a '\\'; is a ';' missing?");
        } else if (*c == '\\') {
            if (!g_ascii_ispunct(c[1]))
                return fail(reader->error, "'%.2s' is not an escape; write such bytes in hex, as in |0d 0a|", c);
            byte = *++c;
        }
        g_byte_array_append(bytes, &byte, 1);
    }
    if (hex)
        return fail(reader->error, "a '|' is not closed");
    return bytes->len || fail(reader->error, "the text is empty");
}

static void name_buffer(struct check *check, enum buffer buffer)
{
    check->buffer = buffer;
    check->names_buffer = true;
}

static bool read_content(struct rule_reader *reader, char *value, int buffer)
{
    struct check *check = add_check(reader, CHECK_CONTENT);
    if (buffer != BUFFER_PAYLOAD)
        name_buffer(check, buffer);
    check->bytes = g_byte_array_new();
    check->negated = take_negation(&value);
    return take_quotes(reader, &value) && decode_content(reader, value, check->bytes);
}

static struct check *last_content(struct rule_reader *reader)
{
    GArray *checks = reader->rule->checks;
    for (unsigned i = checks->len; i-- > 0;)
        if (g_array_index(checks, struct check, i).kind == CHECK_CONTENT)
            return &g_array_index(checks, struct check, i);
    fail(reader->error, "needs a content before it");
    return NULL;
}

static bool read_nocase(struct rule_reader *reader, char *value, int variant)
{
    struct check *check = last_content(reader);
    if (check)
        check->nocase = true;
    return check;
}

static bool read_buffer(struct rule_reader *reader, char *value, int buffer)
{
    struct check *check = last_content(reader);
    if (!check)
        return false;
    if (*value || (check->names_buffer && check->buffer != (enum buffer)buffer))
        return fail(reader->error, "a content takes one buffer, which takes no value");
    name_buffer(check, buffer);
    return true;
}

enum { RELATIVE = 1, LIMIT = 2 };

static bool read_position(struct rule_reader *reader, char *value, int variant)
{
    struct check *check = last_content(reader);
    if (!check)
        return false;
    *(variant & RELATIVE ? &check->relative : &check->absolute) = true;
    if (check->relative && check->absolute)
        return fail(reader->error, "offset and depth do not go with distance and within");
    if (!(variant & LIMIT))
        return read_operand(reader, value, -MAX_OFFSET, MAX_OFFSET, &check->offset);
    check->bounded = true;
    return read_operand(reader, value, check->negated ? 1 : check->bytes->len, MAX_OFFSET, &check->depth);
}

static bool read_fast_pattern(struct rule_reader *reader, char *value, int variant)
{
    struct check *check = last_content(reader);
    if (!check)
        return false;
    check->fast_pattern = true;
    if (g_ascii_strcasecmp(value, "only") == 0) {
        /* Snort leaves such a content to its first pass, which ignores case. */
        check->fast_only = check->nocase = true;
    } else if (*value) {
        g_auto(GStrv) parts = split_trimmed(value, ",");
        int64_t offset, length;
        if (g_strv_length(parts) != 2)
            return fail(reader->error, "expected 'only', or an offset and a length");
        if (!read_integer(reader, parts[0], 0, (int64_t)check->bytes->len - 1, &offset) ||
            !read_integer(reader, parts[1], 1, check->bytes->len - offset, &length))
            return false;
        check->fast_offset = offset;
        check->fast_length = length;
    }
    return true;
}

static bool read_sticky(struct rule_reader *reader, char *value, int buffer)
{
    reader->sticky = buffer;
    reader->restarts = true;
    return !*value || fail(reader->error, "'%s' is not supported", value);
}

static bool read_pcre_flag(struct rule_reader *reader, char flag, struct check *check, uint32_t *options)
{
    static const char option_letters[] = "ismxAEG", buffer_letters[] = "BPMUIHDCKSY";
    static const uint32_t option_bits[] = {PCRE2_CASELESS, PCRE2_DOTALL,         PCRE2_MULTILINE, PCRE2_EXTENDED,
                                           PCRE2_ANCHORED, PCRE2_DOLLAR_ENDONLY, PCRE2_UNGREEDY};
    static const enum buffer buffers[] = {BUFFER_PAYLOAD, BUFFER_CLIENT_BODY, BUFFER_METHOD,     BUFFER_URI,
                                          BUFFER_RAW_URI, BUFFER_HEADER,      BUFFER_RAW_HEADER, BUFFER_COOKIE,
                                          BUFFER_COOKIE,  BUFFER_STATUS_CODE, BUFFER_STATUS_TEXT};
    const char *found;
    if ((found = strchr(option_letters, flag)))
        *options |= option_bits[found - option_letters];
    else if ((found = strchr(buffer_letters, flag)) && !check->names_buffer)
        name_buffer(check, buffers[found - buffer_letters]);
    else if (flag == 'R')
        check->relative = true;
    else if (flag != 'O') /* O lifts Snort's limits; here a search that hits a limit counts as a match anyway */
        return fail(reader->error, "the flag '%c' is unknown, or names a second buffer", flag);
    return true;
}

static bool read_pcre(struct rule_reader *reader, char *value, int variant)
{
    struct check *check = add_check(reader, CHECK_PCRE);
    check->negated = take_negation(&value);
    if (!take_quotes(reader, &value))
        return false;
    bool own_delimiter = *value == 'm' && value[1];
    value += own_delimiter;
    char *end = (own_delimiter || *value == '/') ? strrchr(value + 1, *value) : NULL;
    if (!end)
        return fail(reader->error, "expected /EXPRESSION/FLAGS");
    uint32_t options = PCRE2_NEVER_UTF;
    for (const char *flag = end + 1; *flag; flag++)
        if (!read_pcre_flag(reader, *flag, check, &options))
            return false;
    check->pinned = options & PCRE2_ANCHORED;
    int code;
    size_t offset;
    check->pcre = pcre2_compile((PCRE2_SPTR)value + 1, end - value - 1, options, &code, &offset, NULL);
    if (!check->pcre) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(code, message, sizeof message);
        return fail(reader->error, "%s, at character %zu", (char *)message, offset);
    }
    /* Where the host forbids compiling, PCRE2 interprets. */
    pcre2_jit_compile(check->pcre, PCRE2_JIT_COMPLETE);
    return true;
}

static bool read_urilen(struct rule_reader *reader, char *value, int variant)
{
    struct check *check = add_check(reader, CHECK_LENGTH);
    g_auto(GStrv) parts = split_trimmed(value, ",");
    if (!parts[0] || g_strv_length(parts) > 2)
        return fail(reader->error, "expected a length, and perhaps 'raw' or 'norm'");
    int normalized = parts[1] ? read_choice(reader, parts[1], CHOICES("raw", "norm")) : 0;
    name_buffer(check, normalized ? BUFFER_URI : BUFFER_RAW_URI);
    return normalized >= 0 && read_interval(reader, parts[0], true, &check->length);
}

const struct keyword content_keywords[] = {
    {"content", read_content, BUFFER_PAYLOAD},
    {"uricontent", read_content, BUFFER_URI},
    {"nocase", read_nocase},
    {"offset", read_position, 0},
    {"depth", read_position, LIMIT},
    {"distance", read_position, RELATIVE},
    {"within", read_position, RELATIVE | LIMIT},
    {"fast_pattern", read_fast_pattern},
    {"rawbytes", read_buffer, BUFFER_PAYLOAD},
    {"http_client_body", read_buffer, BUFFER_CLIENT_BODY},
    {"http_method", read_buffer, BUFFER_METHOD},
    {"http_uri", read_buffer, BUFFER_URI},
    {"http_raw_uri", read_buffer, BUFFER_RAW_URI},
    {"http_header", read_buffer, BUFFER_HEADER},
    {"http_raw_header", read_buffer, BUFFER_RAW_HEADER},
    {"http_cookie", read_buffer, BUFFER_COOKIE},
    {"http_raw_cookie", read_buffer, BUFFER_COOKIE},
    {"http_stat_code", read_buffer, BUFFER_STATUS_CODE},
    {"http_stat_msg", read_buffer, BUFFER_STATUS_TEXT},
    {"file_data", read_sticky, BUFFER_FILE_DATA},
    {"pkt_data", read_sticky, BUFFER_PAYLOAD},
    {"pcre", read_pcre},
    {"urilen", read_urilen},
    {NULL},
};
