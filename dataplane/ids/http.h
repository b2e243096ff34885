/* Splits the two streams of a connection into HTTP/1 messages, on any port. It takes bytes in pieces of any size. */
#pragma once

#include "ids/http_head.h"
#include "ids/pack.h"

enum { HTTP_MAX_HEAD = 1 << 16, HTTP_FIRST_ROOM = 2048 };

enum http_coding { CODING_IDENTITY, CODING_GZIP, CODING_DEFLATE, CODING_OTHER };

struct http_stream {
    struct span head;                    /* from a message's first byte until its end */
    GByteArray *copy;                    /* holds the head once its input is used up. Until then it is read in place */
    uint64_t count;                      /* bytes left in the body or chunk; within a head, where the line began */
    uint32_t notable_start, notable_end; /* in the head; see http_head. Zeros if there are no such fields */
    uint8_t phase;
    uint8_t coding; /* an enum http_coding */
    bool chunked;
};

/* Starts as zeros. */
struct http_parser {
    struct http_stream streams[2];
    uint64_t bodiless; /* a bit for each unanswered request, oldest first: whether it was HEAD */
    uint8_t unanswered;
};

enum http_event {
    HTTP_MORE,      /* the input is used up */
    HTTP_HEAD,      /* the stream's `head` is whole */
    HTTP_BODY,      /* `body` is the next piece, without its chunk framing */
    HTTP_END,       /* of a message */
    HTTP_MALFORMED, /* a message ends because its length is unreadable; the next may start with any later input */
    HTTP_TOO_LONG,  /* the same for a head that is over the limit */
};

/* Consumes `input` up to the next event. Call it until HTTP_MORE, and keep the input until then. */
enum http_event http_next(struct http_parser *parser, bool side, struct span *input, struct span *body);
/* Passes over lost bytes. Returns whether the message goes on. */
bool http_skip(struct http_parser *parser, bool side, uint32_t length);
void http_restart(struct http_parser *parser, bool side);
void http_clear(struct http_parser *parser);
void http_export(const struct http_parser *parser, GByteArray *out);
void http_import(struct http_parser *parser, struct unpacker *in);

/* From HTTP_HEAD until the message ends. */
struct http_head http_current(const struct http_stream *stream);

static inline size_t http_memory(const struct http_stream *stream)
{
    return stream->copy ? MAX(2 * stream->copy->len, HTTP_FIRST_ROOM) : 0; /* the array doubles as it grows */
}
