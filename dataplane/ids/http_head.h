/* The start line and fields of an HTTP/1 message (RFC 9112). */
#pragma once

#include "engine/base.h"
#include "net/headers.h"

struct span {
    const uint8_t *bytes; /* NULL if absent */
    size_t length;
};

struct http_head {
    unsigned status;            /* 0 in a request */
    struct span method, target; /* of a request */
    struct span code, reason;   /* of a response */
    struct span fields;         /* all after the start line */
    /* The fields outside this run are single lines that end in CR LF, and say nothing of cookies or the body. */
    struct span notable;
    bool simple; /* HTTP/0.9, which has no fields */
};

/* Whether a message might begin so. `strict` wants a method in capitals. */
bool http_may_begin(const uint8_t *bytes, size_t length, bool strict);
/* Needs the start line, with its line feed. */
bool http_head_parse(const uint8_t *bytes, size_t length, struct http_head *head);
/* Takes one field off the front of `fields`. The value is trimmed, and includes any continuation lines. */
bool http_next_field(struct span *fields, struct span *name, struct span *value);

static inline bool is_http_space(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n');
}

static inline struct span span_trim(struct span span)
{
    for (; span.length && is_http_space(*span.bytes); span.length--)
        span.bytes++;
    while (span.length && is_http_space(span.bytes[span.length - 1]))
        span.length--;
    return span;
}

/* In any letter case. */
static inline bool span_is(struct span span, const char *text)
{
    return span.length == strlen(text) && (memcmp(span.bytes, text, strlen(text)) == 0 ||
                                           g_ascii_strncasecmp((const char *)span.bytes, text, span.length) == 0);
}

/* Whether a field's line might be about cookies, or the body's length or coding. */
static inline bool http_may_be_notable(struct span line)
{
    uint32_t start = line.length < 4 ? 0 : load32(line.bytes) | 0x20202020;
    return start == load32("cont") || start == load32("tran") || start == load32("cook") || start == load32("set-");
}
