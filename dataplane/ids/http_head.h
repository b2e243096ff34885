/* The start line and fields of an HTTP/1 message (RFC 9112). */
#pragma once

#include "engine/base.h"

struct span {
    const uint8_t *bytes; /* NULL if absent */
    size_t length;
};

struct http_head {
    unsigned status;            /* 0 in a request */
    struct span method, target; /* of a request */
    struct span code, reason;   /* of a response */
    struct span fields;         /* all after the start line */
    bool simple;                /* HTTP/0.9, which has no fields */
};

/* Whether a message might begin so. `strict` wants a method in capitals. */
bool http_may_begin(const uint8_t *bytes, size_t length, bool strict);
/* Needs the start line, with its line feed. */
bool http_head_parse(const uint8_t *bytes, size_t length, struct http_head *head);
/* Takes one field off the front of `fields`. The value is trimmed, and includes any continuation lines. */
bool http_next_field(struct span *fields, struct span *name, struct span *value);

struct span span_trim(struct span span);

/* In any letter case. */
static inline bool span_is(struct span span, const char *text)
{
    return span.length == strlen(text) && g_ascii_strncasecmp((const char *)span.bytes, text, span.length) == 0;
}
