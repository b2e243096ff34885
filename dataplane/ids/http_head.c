#include "ids/http_head.h"

enum { MAX_METHOD = 24 };

static const char protocol[] = "HTTP/";

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static bool names_protocol(struct span word)
{
    return word.length > strlen(protocol) && span_is((struct span){word.bytes, strlen(protocol)}, protocol);
}

bool http_may_begin(const uint8_t *bytes, size_t length, bool strict)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '/')
            return span_is((struct span){bytes, i + 1}, protocol);
        if (is_blank(bytes[i]))
            return i >= 3;
        bool letter = strict ? g_ascii_isupper(bytes[i]) : g_ascii_isalpha(bytes[i]);
        if (i == MAX_METHOD || !(letter || (i && (bytes[i] == '-' || bytes[i] == '_'))))
            return false;
    }
    return true;
}

static struct span take_word(struct span *line)
{
    struct span word = {line->bytes, 0};
    while (word.length < line->length && !is_blank(word.bytes[word.length]))
        word.length++;
    *line = span_trim((struct span){line->bytes + word.length, line->length - word.length});
    return word;
}

bool http_head_parse(const uint8_t *bytes, size_t length, struct http_head *head)
{
    const uint8_t *feed = length ? memchr(bytes, '\n', length) : NULL;
    if (!feed)
        return false;
    *head = (struct http_head){.fields = {feed + 1, bytes + length - feed - 1}};
    head->notable = head->fields;
    struct span line = span_trim((struct span){bytes, feed - bytes}), first = take_word(&line);
    if (names_protocol(first)) {
        head->code = take_word(&line);
        head->reason = line;
        for (size_t i = 0; head->code.length == 3 && i < 3 && g_ascii_isdigit(head->code.bytes[i]); i++)
            head->status = head->status * 10 + (head->code.bytes[i] - '0');
        return head->status >= 100;
    }
    /* Servers accept spaces in a target, so the version is the last word and not the third. */
    size_t split = line.length;
    while (split && !is_blank(line.bytes[split - 1]))
        split--;
    head->method = first;
    head->simple = !split || !names_protocol((struct span){line.bytes + split, line.length - split});
    head->target = head->simple ? line : span_trim((struct span){line.bytes, split});
    return head->target.length && (!head->simple || (span_is(first, "GET") && !split && *line.bytes == '/'));
}

bool http_next_field(struct span *fields, struct span *name, struct span *value)
{
    const uint8_t *start = fields->bytes, *end = start + fields->length, *next = start;
    do {
        const uint8_t *feed = memchr(next, '\n', end - next);
        if (!feed)
            return false;
        next = feed + 1;
    } while (next < end && is_blank(*next));
    const uint8_t *colon = memchr(start, ':', next - start);
    *name = span_trim((struct span){start, colon ? colon - start : 0});
    start = colon ? colon + 1 : start;
    *value = span_trim((struct span){start, next - start});
    *fields = (struct span){next, end - next};
    return true;
}
