#include <netinet/in.h>

#include "ids/keywords.h"

enum { ACTION, PROTOCOL, SOURCE, SOURCE_PORTS, ARROW, DESTINATION, DESTINATION_PORTS, HEADER_WORDS };

/* Splits at space outside brackets. */
static bool split_header(char *text, char *words[HEADER_WORDS])
{
    unsigned count = 0;
    while (*(text += strspn(text, " \t"))) {
        if (count == HEADER_WORDS)
            return false;
        words[count++] = text;
        for (int depth = 0; *text && (depth > 0 || !strchr(" \t", *text)); text++)
            depth += (*text == '[') - (*text == ']');
        if (*text)
            *text++ = '\0';
    }
    return count == HEADER_WORDS;
}

static bool read_header(struct rule_reader *reader, char *text, GHashTable *variables)
{
    static const char *const actions[] = {"pass", "alert", "log", "drop", "block", "sdrop", "reject", NULL};
    static const unsigned protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP, ANY_PROTOCOL};
    struct rule *rule = reader->rule;
    char *words[HEADER_WORDS];
    if (!split_header(text, words))
        return fail(reader->error, "expected ACTION PROTOCOL ADDRESSES PORTS -> ADDRESSES PORTS (OPTIONS)");
    int action, protocol, arrow;
    if ((action = read_choice(reader, words[ACTION], actions)) < 0 ||
        (protocol = read_choice(reader, words[PROTOCOL], CHOICES("tcp", "udp", "icmp", "ip"))) < 0 ||
        (arrow = read_choice(reader, words[ARROW], CHOICES("->", "<>"))) < 0)
        return false;
    rule->action = action == 0 ? ACTION_PASS : action <= 2 ? ACTION_ALERT : ACTION_DROP;
    rule->sdrop = g_str_equal(actions[action], "sdrop");
    rule->rejects = g_str_equal(actions[action], "reject");
    rule->protocol = protocols[protocol];
    rule->both_ways = arrow;
    for (int end = 0; end < 2; end++) {
        char **pair = &words[end ? DESTINATION : SOURCE];
        if (!(rule->addresses[end] = ranges_parse(pair[0], RANGE_ADDRESSES, variables, reader->error)) ||
            !(rule->ports[end] = ranges_parse(pair[1], RANGE_PORTS, variables, reader->error)))
            return false;
    }
    return true;
}

static bool read_option(struct rule_reader *reader, char *name)
{
    static const struct keyword *const tables[] = {content_keywords, general_keywords, byte_keywords};
    char *value = name + strcspn(name, ":");
    if (*value)
        *value++ = '\0';
    g_strstrip(name);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(64, NULL, true);
    for (unsigned i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const struct keyword *keyword = tables[i]; keyword->name; keyword++) {
            g_ptr_array_add(names, (char *)keyword->name);
            if (g_ascii_strcasecmp(keyword->name, name) != 0)
                continue;
            if (keyword->read(reader, g_strstrip(value), keyword->variant))
                return true;
            g_prefix_error(reader->error, "%s: ", keyword->name);
            return false;
        }
    }
    fail(reader->error, "the option '%s' is not supported", name);
    return suggest(reader->error, name, (const char *const *)names->pdata);
}

/* Reads on after an error, and reports the first. */
static bool read_options(struct rule_reader *reader, char *text)
{
    bool good = true;
    while (*(text += strspn(text, " \t;"))) {
        char *option = text;
        for (; *text && *text != ';'; text++)
            text += *text == '\\' && text[1];
        if (*text)
            *text++ = '\0';
        g_autoptr(GError) later = NULL;
        GError **first = reader->error;
        reader->error = good ? first : &later;
        good &= read_option(reader, option);
        reader->error = first;
    }
    return good;
}

static uint64_t bit_of(int check)
{
    return check == NO_CHECK ? 0 : UINT64_C(1) << check;
}

/* Works out where each relative check starts, and which checks are worth another try when it fails. */
static void link_checks(struct rule *rule)
{
    struct check *checks = (struct check *)rule->checks->data;
    int cursors[BUFFERS], latest = NO_CHECK;
    for (int buffer = 0; buffer < BUFFERS; buffer++)
        cursors[buffer] = NO_CHECK;
    rule->floating = true;
    for (int i = 0; i < (int)rule->checks->len; i++) {
        struct check *check = &checks[i];
        if (check->restarts)
            latest = cursors[BUFFER_PAYLOAD] = cursors[BUFFER_FILE_DATA] = NO_CHECK;
        if (check->relative && !check->names_buffer && latest != NO_CHECK)
            check->buffer = checks[latest].buffer;
        if (check->relative)
            check->after = cursors[check->buffer];

        /* A search to the end of the buffer finds nothing new by starting later. */
        bool open = check->kind == CHECK_CONTENT && !check->negated && !check->bounded;
        if (open && check->after != NO_CHECK && checks[check->after].kind == CHECK_CONTENT)
            check->blame = checks[check->after].blame;
        else
            check->blame = bit_of(check->after);
        check->blame |= bit_of(check->offset.check) | bit_of(check->depth.check) | bit_of(check->value.check);

        bool anchored = check->after == NO_CHECK && (!open || check->offset.constant || check->blame);
        if (anchored || check->negated || check->from_beginning)
            rule->floating = false;
        if (check_moves_cursor(check))
            latest = cursors[check->buffer] = i;
        rule->buffers |= 1U << check->buffer;
    }
}

static bool check_whole(struct rule *rule, GError **error)
{
    if (!rule->sid)
        return fail(error, "it has no sid");
    if (rule->gid != 1)
        return fail(error, "gid %u belongs to a preprocessor or a compiled rule", rule->gid);
    if (rule->checks->len > MAX_CHECKS)
        return fail(error, "it has over %d payload options", MAX_CHECKS);
    for (int i = 0; i < (int)rule->checks->len; i++) {
        const struct check *check = &g_array_index(rule->checks, struct check, i);
        if (check->offset.check >= i || check->depth.check >= i)
            return fail(error, "a content uses a value that is extracted after it");
    }
    link_checks(rule);
    bool http = rule->buffers & HTTP_BUFFERS, tcp = rule->protocol == IPPROTO_TCP || rule->protocol == ANY_PROTOCOL;
    if ((http || rule->stream_only) && !tcp)
        return fail(error, "HTTP buffers and only_stream need TCP");
    if ((http || rule->stream_only) && rule->packet_only)
        return fail(error, "it tests a single packet and reassembled data at once");
    if ((rule->buffers & 1 << BUFFER_FILE_DATA) && (rule->flow & TO_SERVER))
        return fail(error, "file_data is supported for HTTP responses, not for mail or uploads");
    rule->packet_only |= !rule->checks->len && !rule->stream_only;
    return true;
}

static void clear_check(void *data)
{
    struct check *check = data;
    g_clear_pointer(&check->bytes, g_byte_array_unref);
    pcre2_code_free(check->pcre);
    g_free(check->name);
}

static void clear_flowbit_option(void *data)
{
    struct flowbit_option *option = data;
    g_strfreev(option->names);
    g_free(option->bits);
}

bool rule_parse(struct rule *rule, const char *text, GHashTable *variables, GError **error)
{
    rule->gid = 1;
    rule->fields = g_array_new(false, false, sizeof(struct field_test));
    rule->checks = g_array_new(false, false, sizeof(struct check));
    rule->flowbits = g_array_new(false, false, sizeof(struct flowbit_option));
    g_array_set_clear_func(rule->checks, clear_check);
    g_array_set_clear_func(rule->flowbits, clear_flowbit_option);

    g_autofree char *header = g_strdup(text);
    char *open = strchr(header, '('), *close = strrchr(header, ')');
    if (!open || close < open || !strchr("#", close[1 + strspn(close + 1, " \t")]))
        return fail(error, "expected a rule that ends with its options in parentheses");
    *open = *close = '\0';
    struct rule_reader reader = {.rule = rule, .error = error};
    return read_options(&reader, open + 1) && read_header(&reader, header, variables) && check_whole(rule, error);
}

void rule_free(struct rule *rule)
{
    GArray *arrays[] = {rule->addresses[0], rule->addresses[1], rule->ports[0], rule->ports[1],
                        rule->fields,       rule->checks,       rule->flowbits};
    for (unsigned i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_array_unref);
    g_free(rule->message);
    g_free(rule->classtype);
    g_free(rule->inactive);
    g_free(rule);
}
