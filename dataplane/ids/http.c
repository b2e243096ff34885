#include "ids/http.h"

/* Exported state holds these numbers. */
enum phase {
    BETWEEN, /* a message is due */
    LOST,    /* this is not HTTP, or no longer: only the start of an input is tried */
    START_LINE,
    FIELDS,
    SIZED_BODY, /* from here on the head is whole */
    ENDLESS_BODY,
    CHUNK_START,
    CHUNK_SIZE,
    CHUNK_EXTENSION,
    CHUNK_DATA,
    CHUNK_END,
    TRAILER_START,
    TRAILER,
    UNFRAMED,
    COMPLETE,
};

static struct span take(struct span *input, size_t length)
{
    struct span taken = {input->bytes, MIN(length, input->length)};
    input->bytes += taken.length;
    input->length -= taken.length;
    return taken;
}

/* Returns whether the line is complete. */
static bool take_line(struct span *input, struct span *line)
{
    const uint8_t *feed = memchr(input->bytes, '\n', input->length);
    *line = take(input, feed ? (size_t)(feed + 1 - input->bytes) : input->length);
    return feed;
}

static void reset(struct http_stream *stream, enum phase phase)
{
    g_clear_pointer(&stream->copy, g_byte_array_unref);
    *stream = (struct http_stream){.phase = phase};
}

static enum http_event give_up(struct http_stream *stream, struct span *input, enum http_event event)
{
    reset(stream, LOST);
    take(input, input->length);
    return event;
}

struct http_head http_current(const struct http_stream *stream)
{
    struct http_head head = {0};
    http_head_parse(stream->head.bytes, stream->head.length, &head);
    const uint8_t *start = stream->head.bytes + stream->notable_start;
    const uint8_t *end = stream->head.bytes + MIN(stream->notable_end, stream->head.length);
    start = MAX(start, head.fields.bytes);
    head.notable = (struct span){start, MAX(end - start, 0)};
    return head;
}

static void read_codings(struct http_stream *stream, struct span list, bool transfer)
{
    while (list.length) {
        const uint8_t *comma = memchr(list.bytes, ',', list.length);
        struct span name = span_trim(take(&list, comma ? (size_t)(comma - list.bytes) : list.length));
        take(&list, 1);
        if (transfer && span_is(name, "chunked"))
            stream->chunked = true;
        else if (!stream->coding && (span_is(name, "gzip") || span_is(name, "x-gzip")))
            stream->coding = CODING_GZIP;
        else if (!stream->coding && span_is(name, "deflate"))
            stream->coding = CODING_DEFLATE;
        else if (name.length && !span_is(name, "identity"))
            stream->coding = CODING_OTHER;
    }
}

/* Returns -1 if it is no length. */
static int64_t read_length(struct span text)
{
    int64_t length = 0;
    size_t i = 0;
    for (; i < text.length && g_ascii_isdigit(text.bytes[i]) && length < (int64_t)MAX_POSITION / 16; i++)
        length = length * 10 + (text.bytes[i] - '0');
    return i && (i == text.length || text.bytes[i] == ',') ? length : -1;
}

/* Keeps requests and final responses in step, and returns whether this is a response that can have no body. */
static bool pair_up(struct http_parser *parser, const struct http_head *head)
{
    if (!head->status && parser->unanswered < 64)
        parser->bodiless |= (uint64_t)span_is(head->method, "HEAD") << parser->unanswered++;
    if (head->status < 200)
        return head->status;
    bool bodiless = parser->bodiless & 1;
    parser->bodiless >>= 1;
    parser->unanswered -= parser->unanswered > 0;
    return bodiless || head->status == 204 || head->status == 304;
}

/* RFC 9112, 6.3 */
static enum phase frame_body(struct http_parser *parser, struct http_stream *stream)
{
    struct http_head head = http_current(stream);
    bool sized = false, unreadable = false;
    stream->count = 0;
    for (struct span name, value; http_next_field(&head.notable, &name, &value);) {
        if (span_is(name, "Content-Length")) {
            int64_t length = read_length(value);
            unreadable |= length < 0 || (sized && (uint64_t)length != stream->count);
            stream->count = MAX(length, 0);
            sized = true;
        } else if (span_is(name, "Transfer-Encoding") || span_is(name, "Content-Encoding")) {
            read_codings(stream, value, g_ascii_toupper(*name.bytes) == 'T');
        }
    }
    if (pair_up(parser, &head))
        return COMPLETE;
    if (stream->chunked)
        return CHUNK_START;
    if (head.status && (!sized || unreadable))
        return ENDLESS_BODY;
    return unreadable ? UNFRAMED : stream->count ? SIZED_BODY : COMPLETE;
}

static void copy_head(struct http_stream *stream)
{
    stream->copy = g_byte_array_sized_new(MAX(stream->head.length, 1));
    stream->head.bytes = g_byte_array_append(stream->copy, stream->head.bytes, stream->head.length)->data;
}

static void extend_head(struct http_stream *stream, const uint8_t *bytes, size_t length)
{
    if (stream->copy)
        stream->head.bytes = g_byte_array_append(stream->copy, bytes, length)->data;
    stream->head.length += length;
}

/* Looks at the field line that the head now ends with, and returns whether it is the blank one. */
static bool note_line(struct http_stream *stream)
{
    struct span line = {stream->head.bytes + stream->count, stream->head.length - stream->count};
    bool blank = line.bytes[*line.bytes == '\r'] == '\n';
    if (line.length < 2 || line.bytes[line.length - 2] != '\r' || (*line.bytes <= ' ' && !blank)) {
        stream->notable_start = 0;
        stream->notable_end = HTTP_MAX_HEAD;
    } else if (http_may_be_notable(line)) {
        stream->notable_start = stream->notable_end ? stream->notable_start : stream->count;
        stream->notable_end = MAX(stream->notable_end, stream->head.length);
    }
    return blank;
}

static enum http_event read_head(struct http_parser *parser, struct http_stream *stream, struct span *input)
{
    const struct span *head = &stream->head;
    for (bool last = false; !last;) {
        struct span line;
        bool whole = take_line(input, &line);
        size_t room = HTTP_MAX_HEAD - head->length;
        extend_head(stream, line.bytes, MIN(line.length, room));
        if (stream->phase == START_LINE && !http_may_begin(head->bytes, head->length, false))
            return give_up(stream, input, HTTP_MORE);
        if (line.length > room) {
            bool http = stream->phase == FIELDS || memchr(head->bytes, '/', 32);
            return give_up(stream, input, http ? HTTP_TOO_LONG : HTTP_MORE);
        }
        if (!whole)
            return HTTP_MORE;
        struct http_head parsed;
        if (stream->phase == FIELDS)
            last = note_line(stream);
        else if (http_head_parse(head->bytes, head->length, &parsed))
            last = parsed.simple;
        else
            return give_up(stream, input, HTTP_MORE);
        stream->count = head->length;
        stream->phase = FIELDS;
    }
    stream->phase = frame_body(parser, stream);
    return HTTP_HEAD;
}

static enum http_event read_chunk_size(struct http_stream *stream, struct span *input)
{
    int digit = g_ascii_xdigit_value((char)*input->bytes);
    if (stream->phase == CHUNK_START) {
        stream->count = 0;
        if (g_ascii_isspace(*input->bytes))
            take(input, 1);
        else
            stream->phase = digit < 0 ? UNFRAMED : CHUNK_SIZE;
    } else if (digit < 0) {
        stream->phase = CHUNK_EXTENSION;
    } else if (stream->count >= MAX_POSITION / 16) {
        stream->phase = UNFRAMED;
    } else {
        stream->count = stream->count * 16 + digit;
        take(input, 1);
    }
    return HTTP_MORE;
}

static void count_down(struct http_stream *stream, size_t length)
{
    if (stream->phase != ENDLESS_BODY && !(stream->count -= length))
        stream->phase = stream->phase == SIZED_BODY ? COMPLETE : CHUNK_END;
}

/* HTTP_MORE means here that nothing has happened yet. */
static enum http_event step(struct http_parser *parser, struct http_stream *stream, struct span *input,
                            struct span *body)
{
    struct span line;
    switch ((enum phase)stream->phase) {
    case BETWEEN:
    case LOST:
        if (stream->phase == BETWEEN && g_ascii_isspace(*input->bytes)) {
            take(input, 1);
        } else if (http_may_begin(input->bytes, input->length, stream->phase == LOST)) {
            stream->head = (struct span){input->bytes, 0};
            stream->phase = START_LINE;
        } else {
            give_up(stream, input, HTTP_MORE);
        }
        return HTTP_MORE;
    case START_LINE:
    case FIELDS:
        return read_head(parser, stream, input);
    case SIZED_BODY:
    case ENDLESS_BODY:
    case CHUNK_DATA:
        *body = take(input, stream->phase == ENDLESS_BODY ? input->length : stream->count);
        count_down(stream, body->length);
        return HTTP_BODY;
    case CHUNK_START:
    case CHUNK_SIZE:
        return read_chunk_size(stream, input);
    case CHUNK_EXTENSION:
        if (take_line(input, &line))
            stream->phase = stream->count ? CHUNK_DATA : TRAILER_START;
        return HTTP_MORE;
    case CHUNK_END:
    case TRAILER:
        if (take_line(input, &line))
            stream->phase = stream->phase == TRAILER ? TRAILER_START : CHUNK_START;
        return HTTP_MORE;
    case TRAILER_START:
        line = take(input, 1);
        stream->phase = *line.bytes == '\n' ? COMPLETE : *line.bytes == '\r' ? TRAILER_START : TRAILER;
        return HTTP_MORE;
    case UNFRAMED:
        return give_up(stream, input, HTTP_MALFORMED);
    case COMPLETE:
        break;
    }
    reset(stream, BETWEEN);
    return HTTP_END;
}

enum http_event http_next(struct http_parser *parser, bool side, struct span *input, struct span *body)
{
    struct http_stream *stream = &parser->streams[side];
    enum http_event event = HTTP_MORE;
    while (event == HTTP_MORE && (input->length || stream->phase >= UNFRAMED))
        event = step(parser, stream, input, body);
    if (event == HTTP_MORE && stream->head.bytes && !stream->copy)
        copy_head(stream);
    return event;
}

bool http_skip(struct http_parser *parser, bool side, uint32_t length)
{
    struct http_stream *stream = &parser->streams[side];
    bool counted = stream->phase == SIZED_BODY || stream->phase == CHUNK_DATA;
    if (stream->phase != ENDLESS_BODY && !(counted && length <= stream->count)) {
        reset(stream, LOST);
        return false;
    }
    count_down(stream, length);
    return true;
}

void http_restart(struct http_parser *parser, bool side)
{
    reset(&parser->streams[side], BETWEEN);
    parser->bodiless = parser->unanswered = 0;
}

void http_clear(struct http_parser *parser)
{
    http_restart(parser, false);
    http_restart(parser, true);
}

void http_export(const struct http_parser *parser, GByteArray *out)
{
    pack_number(out, parser->bodiless);
    pack_number(out, parser->unanswered);
    for (const struct http_stream *stream = parser->streams; stream < parser->streams + 2; stream++) {
        pack_number(out, stream->phase);
        pack_number(out, stream->coding);
        pack_number(out, stream->chunked);
        if (stream->head.bytes) {
            pack_bytes(out, stream->head.bytes, stream->head.length);
            pack_number(out, stream->count);
        }
    }
}

void http_import(struct http_parser *parser, struct unpacker *in)
{
    parser->bodiless = unpack_number(in, UINT64_MAX);
    parser->unanswered = unpack_number(in, 64);
    for (struct http_stream *stream = parser->streams; stream < parser->streams + 2; stream++) {
        stream->phase = unpack_number(in, COMPLETE);
        stream->coding = unpack_number(in, CODING_OTHER);
        stream->chunked = unpack_number(in, true);
        if (stream->phase < START_LINE)
            continue;
        size_t length;
        const uint8_t *bytes = unpack_bytes(in, HTTP_MAX_HEAD, &length);
        stream->head = (struct span){bytes, length};
        copy_head(stream);
        stream->notable_end = HTTP_MAX_HEAD;
        stream->count = unpack_number(in, stream->phase <= FIELDS ? length : MAX_POSITION);
        in->failed |= stream->phase > START_LINE && !http_head_parse(bytes, length, &(struct http_head){0});
    }
}
