#include "ids/http_buffers.h"

static uint8_t *put(uint8_t *out, struct span span)
{
    return span.bytes ? mempcpy(out, span.bytes, span.length) : NULL;
}

static int hex_value(const uint8_t *digits, const uint8_t *end, int count)
{
    int value = end - digits < count ? -1 : 0;
    for (int i = 0; i < count && value >= 0; i++)
        value = g_ascii_isxdigit(digits[i]) ? value << 4 | g_ascii_xdigit_value((char)digits[i]) : -1;
    return value;
}

/* Decodes %XX, and the %u00XX that some servers accept. In a query, + is a space. */
static uint8_t *decode(uint8_t *out, const uint8_t *in, const uint8_t *end, bool query)
{
    for (int value; in < end; in++) {
        if (*in == '%' && (value = hex_value(in + 1, end, 2)) >= 0)
            in += 2;
        else if (*in == '%' && (value = hex_value(in + 2, end, 4)) >= 0 && value < 256 && (in[1] | 0x20) == 'u')
            in += 5;
        else
            value = query && *in == '+' ? ' ' : *in;
        *out++ = value;
    }
    return out;
}

/* Resolves ".", ".." and repeated slashes in a path that starts with a slash. A backslash counts as one. */
static uint8_t *resolve(uint8_t *path, const uint8_t *end)
{
    uint8_t *out = path;
    for (const uint8_t *in = path; in < end;) {
        struct span name = {++in, 0};
        for (; in < end && *in != '/' && *in != '\\'; in++)
            name.length++;
        if (span_is(name, ".."))
            while (out > path && *--out != '/')
                continue;
        if (span_is(name, ".") || span_is(name, ".."))
            name.length = 0;
        if (name.length || in == end)
            *out++ = '/';
        out = (uint8_t *)memmove(out, name.bytes, name.length) + name.length;
    }
    return out;
}

static uint8_t *put_uri(uint8_t *out, struct span target)
{
    if (!target.bytes)
        return NULL;
    const uint8_t *end = target.bytes + target.length, *query = memchr(target.bytes, '?', target.length);
    query = query ? query : end;
    uint8_t *path = out;
    out = decode(out, target.bytes, query, false);
    if (out > path && *path != '/') { /* a request to a proxy keeps its scheme and host */
        uint8_t *host = memmem(path, out - path, "://", 3);
        path = host ? memchr(host + 3, '/', out - host - 3) : NULL;
    }
    return decode(path ? resolve(path, out) : out, query, end, true);
}

static bool is_cookie(const struct http_head *head, struct span name)
{
    return head->status ? span_is(name, "Set-Cookie") : span_is(name, "Cookie");
}

/* Ends the line with CR LF, and joins its continuation lines with one space. */
static uint8_t *put_line(uint8_t *out, const uint8_t *in, const uint8_t *end)
{
    for (const uint8_t *feed; (feed = memchr(in, '\n', end - in));) {
        out = mempcpy(out, in, feed - in - (feed > in && feed[-1] == '\r'));
        for (in = feed + 1; in < end && (*in == ' ' || *in == '\t');)
            in++;
        if (in < end)
            *out++ = ' ';
    }
    return mempcpy(mempcpy(out, in, end - in), "\r\n", 2);
}

/* As in Snort, cookies lose their values, the blank line stays, and a response's fields start with CR LF. */
static uint8_t *put_header(uint8_t *out, const struct http_head *head)
{
    if (head->status)
        out = mempcpy(out, "\r\n", 2);
    struct span fields = head->notable, name, value;
    out = mempcpy(out, head->fields.bytes, fields.bytes - head->fields.bytes);
    for (const uint8_t *line = fields.bytes; http_next_field(&fields, &name, &value); line = fields.bytes)
        out = put_line(out, line, is_cookie(head, name) && value.length ? value.bytes : fields.bytes);
    return mempcpy(out, fields.bytes, head->fields.bytes + head->fields.length - fields.bytes);
}

static uint8_t *put_cookies(uint8_t *out, const struct http_head *head)
{
    bool any = false;
    for (struct span fields = head->notable, name, value; http_next_field(&fields, &name, &value);) {
        if (!is_cookie(head, name))
            continue;
        out = mempcpy(any ? mempcpy(out, "; ", 2) : out, value.bytes, value.length);
        any = true;
    }
    return any ? out : NULL;
}

/* Returns the end of the buffer, or NULL if the message has none. */
static uint8_t *put_buffer(uint8_t *out, const struct http_head *head, enum buffer buffer)
{
    switch (buffer) {
    case BUFFER_METHOD:
        return put(out, head->method);
    case BUFFER_URI:
        return put_uri(out, head->target);
    case BUFFER_RAW_URI:
        return put(out, head->target);
    case BUFFER_HEADER:
        return put_header(out, head);
    case BUFFER_RAW_HEADER:
        return put(head->status ? mempcpy(out, "\r\n", 2) : out, head->fields);
    case BUFFER_COOKIE:
        return put_cookies(out, head);
    case BUFFER_STATUS_CODE:
        return put(out, head->code);
    default:
        return put(out, head->reason);
    }
}

size_t http_buffers_build(const struct http_head *head, unsigned wanted, uint8_t *room, struct view views[BUFFERS])
{
    uint8_t *out = room;
    for (enum buffer buffer = BUFFER_METHOD; buffer < BUFFERS; buffer++) {
        uint8_t *end = wanted & 1U << buffer ? put_buffer(out, head, buffer) : NULL;
        views[buffer] = end ? (struct view){out, end - out} : (struct view){0};
        out = end ? end : out;
    }
    return out - room;
}
