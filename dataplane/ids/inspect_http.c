/* Rules with HTTP buffers. Each is tried when a head is whole and as its body arrives, and matches once a message. */
#include "ids/http_buffers.h"
#include "ids/session.h"

static struct http_stream *http_of(const struct inspection *inspection)
{
    return &inspection->session->http.streams[inspection->datagram->reply];
}

/* Whether the body differs from the bytes that carry it. */
static bool is_transformed(const struct http_stream *http)
{
    return http->chunked || http->coding == CODING_GZIP || http->coding == CODING_DEFLATE;
}

static void watch_candidates(const struct inspection *inspection, unsigned buffers)
{
    const struct candidates *candidates = &inspection->inspector->candidates;
    for (unsigned i = 0; i < candidates->count; i++) {
        unsigned number = candidates->numbers[i];
        bool wanted = ruleset_rule(inspection->detector->rules, number)->buffers & buffers;
        struct watch *watch = wanted ? watch_rule(inspection, number) : NULL;
        if (watch)
            watch->sticky = true;
    }
}

/* Whether this is an HTTP rule, yet to match, that reads some of `fresh` and none of `absent`. */
static bool is_due(const struct inspection *inspection, const struct watch *watch, unsigned fresh, unsigned absent)
{
    unsigned buffers = ruleset_rule(inspection->detector->rules, watch->rule)->buffers;
    return !watch->matched && (buffers & HTTP_BUFFERS) && (buffers & fresh) && !(buffers & absent);
}

static void try_watch(const struct inspection *inspection, struct watch *watch, const struct view views[BUFFERS])
{
    if (!payload_matches(inspection->inspector, ruleset_rule(inspection->detector->rules, watch->rule), views))
        return;
    watch->matched = watch->sticky = true;
    g_array_append_val(inspection->inspector->matches, watch->rule);
}

static void on_head(const struct inspection *inspection, uint64_t position)
{
    struct inspector *inspector = inspection->inspector;
    struct direction *direction = direction_of(inspection);
    const struct http_stream *http = http_of(inspection);
    direction->message_start = position - MIN(position, http->head.length);
    direction->body_start = position;

    struct http_head head = http_current(http);
    struct view views[BUFFERS] = {{http->head.bytes, http->head.length}};
    size_t size = http_buffers_build(&head, inspection->detector->buffers, inspector->head_room, views);
    candidates_find(&inspector->candidates, SCAN_HEAD, inspector->head_room, size, inspection->datagram->ports);
    watch_candidates(inspection, HTTP_BUFFERS);
    /* A head may be longer than the window, so a literal in its raw bytes has to outlast that. */
    if (http->head.length > inspection->detector->window) {
        candidates_find(&inspector->candidates, SCAN_TCP, http->head.bytes, http->head.length,
                        inspection->datagram->ports);
        watch_candidates(inspection, HTTP_BUFFERS);
    }
    for (unsigned i = 0; i < watch_count(direction); i++)
        if (is_due(inspection, watch_at(direction, i), HTTP_BUFFERS, BODY_BUFFERS))
            try_watch(inspection, watch_at(direction, i), views);
}

static struct view view_of(struct lens *lens, uint64_t origin, uint64_t end)
{
    uint64_t start = MAX(origin, window_start(lens->window));
    return (struct view){lens_from(lens, start), (int64_t)(end - start), (int64_t)(origin - start)};
}

/* `position` is where the stream has been read up to. A decoded piece is under the body's lens. */
static void try_body(const struct inspection *inspection, uint64_t position, bool decoded)
{
    struct inspector *inspector = inspection->inspector;
    struct direction *direction = direction_of(inspection);
    /* Rules on the head and the raw bytes, but not the body, apply for as long as the head is in sight. */
    bool in_sight = direction->message_start >= window_start(&stream_of(inspection)->window);
    unsigned fresh = BODY_BUFFERS | (in_sight ? PAYLOAD_BUFFER : 0), wanted = 0;
    for (unsigned i = 0; i < watch_count(direction); i++)
        if (is_due(inspection, watch_at(direction, i), fresh, 0))
            wanted |= ruleset_rule(inspection->detector->rules, watch_at(direction, i)->rule)->buffers;
    if (!wanted)
        return;

    struct http_head head = http_current(http_of(inspection));
    struct view views[BUFFERS] = {view_of(&inspector->stream_lens, direction->message_start, position)};
    struct view *body = &views[head.status ? BUFFER_FILE_DATA : BUFFER_CLIENT_BODY];
    if (decoded)
        *body = view_of(&inspector->body_lens, 0, direction->body.end + inspector->body_lens.length);
    else if (!is_transformed(http_of(inspection)))
        *body = view_of(&inspector->stream_lens, direction->body_start, position);
    http_buffers_build(&head, wanted, inspector->head_room, views);
    for (unsigned i = 0; i < watch_count(direction); i++)
        if (is_due(inspection, watch_at(direction, i), fresh, 0))
            try_watch(inspection, watch_at(direction, i), views);
}

static void on_decoded(const struct inspection *inspection, struct span piece, uint64_t position)
{
    struct window *body = &direction_of(inspection)->body;
    lens_aim(&inspection->inspector->body_lens, body, piece.bytes, piece.length);
    scan_piece(inspection, &inspection->inspector->body_lens);
    watch_candidates(inspection, BODY_BUFFERS);
    try_body(inspection, position, true);
    window_append(body, piece.bytes, piece.length, inspection->detector->window);
}

static void stop_decoding(const struct inspection *inspection)
{
    struct direction *direction = direction_of(inspection);
    inspection->inspector->missed.undecoded += !direction->undecodable;
    direction->undecodable = true;
    g_clear_pointer(&direction->inflater, inflater_free);
}

static void decompress(const struct inspection *inspection, struct span piece, uint64_t position)
{
    struct direction *direction = direction_of(inspection);
    uint8_t *inflated = inspection->inspector->inflated;
    if (!direction->inflater)
        direction->inflater = inflater_new(http_of(inspection)->coding, inspection->detector->inflate);
    inflater_feed(direction->inflater, piece);
    for (size_t length; (length = inflater_read(direction->inflater, inflated, MAX_PIECE));)
        on_decoded(inspection, (struct span){inflated, length}, position);
    if (inflater_failed(direction->inflater))
        stop_decoding(inspection);
}

static void on_body(const struct inspection *inspection, struct span piece, uint64_t position)
{
    const struct http_stream *http = http_of(inspection);
    bool compressed = http->coding == CODING_GZIP || http->coding == CODING_DEFLATE;
    bool wanted = inspection->detector->buffers & BODY_BUFFERS;
    if (wanted && http->coding == CODING_OTHER)
        stop_decoding(inspection);
    if (wanted && http->chunked && !compressed) {
        on_decoded(inspection, piece, position);
        return;
    }
    if (wanted && compressed && !direction_of(inspection)->undecodable)
        decompress(inspection, piece, position);
    if (watch_count(direction_of(inspection)))
        try_body(inspection, position, false);
}

static void end_message(const struct inspection *inspection)
{
    struct direction *direction = direction_of(inspection);
    direction_end_message(direction);
    for (unsigned i = watch_count(direction); i-- > 0;) {
        struct watch *watch = watch_at(direction, i);
        if (watch->sticky && !watch->until)
            g_array_remove_index_fast(direction->watches, i);
        else if (watch->sticky)
            watch->sticky = watch->matched = false;
    }
}

void inspect_http(struct inspection *inspection, struct span piece)
{
    uint64_t end = stream_of(inspection)->window.end + piece.length;
    struct span body;
    for (enum http_event event;
         (event = http_next(&inspection->session->http, inspection->datagram->reply, &piece, &body)) != HTTP_MORE;) {
        if (event == HTTP_HEAD)
            on_head(inspection, end - piece.length);
        else if (event == HTTP_BODY)
            on_body(inspection, body, end - piece.length);
        else
            end_message(inspection);
        if (event == HTTP_MALFORMED || event == HTTP_TOO_LONG) {
            inspection->inspector->missed.bad_http++;
            inspection->finding = FOUND_BAD_HTTP;
        }
    }
}

void inspect_http_gap(struct inspection *inspection, uint32_t length)
{
    struct direction *direction = direction_of(inspection);
    if (!http_skip(&inspection->session->http, inspection->datagram->reply, length)) {
        end_message(inspection);
        return;
    }
    direction->body.end += length;
    direction->body.kept = 0;
    if (http_of(inspection)->coding != CODING_IDENTITY)
        stop_decoding(inspection);
}
