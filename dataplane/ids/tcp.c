#include "ids/tcp.h"

enum { MAX_EARLY_BYTES = 1 << 20, MAX_EARLY_SEGMENTS = 1024, MAX_AHEAD = 16 << 20 };

struct segment {
    uint32_t sequence, length;
    uint8_t bytes[];
};

struct delivery {
    struct tcp_connection *connection;
    bool side;
    const struct tcp_receiver *receiver;
    void *context;
};

/* How far `a` is past `b`, modulo 2^32. */
static int64_t past(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b);
}

static void release(struct tcp_stream *stream)
{
    window_clear(&stream->window);
    g_queue_clear_full(&stream->early, g_free);
    stream->early_bytes = 0;
}

void tcp_clear(struct tcp_connection *connection)
{
    for (int side = 0; side < 2; side++) {
        struct tcp_stream *stream = &connection->streams[side];
        release(stream);
        *stream = (struct tcp_stream){.window = stream->window, .turn = stream->window.end};
    }
}

/* Delivers what is new in bytes that start at or before the next one expected. */
static void deliver(const struct delivery *to, uint32_t sequence, const uint8_t *bytes, uint32_t length)
{
    struct tcp_stream *stream = &to->connection->streams[to->side];
    uint32_t old = stream->next - sequence;
    if (old >= length)
        return;
    if (to->connection->speaker != to->side)
        stream->turn = stream->window.end;
    to->connection->speaker = to->side;
    to->receiver->data(to->context, bytes + old, length - old, !old);
    window_append(&stream->window, bytes + old, length - old, to->receiver->window_limit);
    stream->next = sequence + length;
}

static bool is_acked(const struct tcp_stream *stream, uint32_t sequence)
{
    return stream->has_ack && past(stream->acked, sequence) >= 0;
}

static bool is_crowded(const struct tcp_stream *stream)
{
    return stream->early_bytes >= MAX_EARLY_BYTES || stream->early.length >= MAX_EARLY_SEGMENTS;
}

/* A hole is given up once the other side has acknowledged it, which shows that only we missed it. */
static void drain(const struct delivery *to)
{
    struct tcp_stream *stream = &to->connection->streams[to->side];
    for (struct segment *segment; (segment = g_queue_peek_head(&stream->early));) {
        int64_t hole = past(segment->sequence, stream->next);
        if (hole > 0) {
            if (!is_acked(stream, segment->sequence) && (to->receiver->strict || !is_crowded(stream)))
                return;
            stream->window.end += hole;
            stream->window.kept = 0;
            stream->next = segment->sequence;
            to->receiver->gap(to->context, hole);
        }
        deliver(to, segment->sequence, segment->bytes, segment->length);
        stream->early_bytes -= segment->length;
        g_free(g_queue_pop_head(&stream->early));
    }
}

static void hold(struct tcp_stream *stream, uint32_t sequence, const uint8_t *bytes, uint32_t length)
{
    GList *before = stream->early.tail;
    while (before && past(((struct segment *)before->data)->sequence, sequence) > 0)
        before = before->prev;
    const struct segment *previous = before ? before->data : NULL;
    if (previous && past(previous->sequence + previous->length, sequence + length) >= 0)
        return;
    if (!stream->early.length || past(sequence + length, stream->early_end) > 0)
        stream->early_end = sequence + length;
    struct segment *segment = g_malloc(sizeof *segment + length);
    *segment = (struct segment){sequence, length};
    memcpy(segment->bytes, bytes, length);
    g_queue_insert_after(&stream->early, before, segment);
    stream->early_bytes += length;
}

static bool conflicts(const struct tcp_stream *stream, uint32_t sequence, const uint8_t *bytes, uint32_t length)
{
    int64_t behind = past(stream->next, sequence);
    if (behind == 1 && length == 1) /* a keep-alive may carry any byte: RFC 9293, 3.8.4 */
        return false;
    if (behind > 0 && window_differs(&stream->window, behind, bytes, length))
        return true;
    if (past(sequence, stream->early_end) >= 0)
        return false;
    for (const GList *link = stream->early.head; link; link = link->next) {
        const struct segment *segment = link->data;
        int64_t offset = past(segment->sequence, sequence);
        int64_t from = MAX(offset, 0), to = MIN(offset + segment->length, length);
        if (offset >= length)
            break;
        if (from < to && memcmp(bytes + from, segment->bytes + (from - offset), to - from) != 0)
            return true;
    }
    return false;
}

static void begin(struct tcp_stream *stream, uint32_t sequence, bool synchronized)
{
    stream->synchronized = synchronized;
    stream->first = stream->next = sequence;
    stream->started = true;
}

static void end_both(const struct delivery *to)
{
    to->receiver->end(to->context, false);
    to->receiver->end(to->context, true);
}

/* Without a handshake, the first segment seen may have overtaken others. While the window still holds the whole stream,
 * that goes back into the queue, and the stream starts earlier. */
static void start_earlier(const struct delivery *to, uint32_t sequence)
{
    struct tcp_stream *stream = &to->connection->streams[to->side];
    uint32_t kept = stream->window.kept;
    if (kept != stream->next - stream->first || stream->next - sequence > MAX_PIECE || is_acked(stream, sequence + 1) ||
        is_crowded(stream))
        return;
    if (kept) {
        uint8_t *bytes = g_malloc(kept);
        window_read(&stream->window, window_start(&stream->window), kept, bytes);
        hold(stream, stream->first, bytes, kept);
        g_free(bytes);
    }
    stream->window.kept = 0;
    stream->turn = stream->window.end;
    begin(stream, sequence, false);
    to->receiver->end(to->context, to->side);
}

/* A SYN alone does not restart a live connection, since the receiver would ignore it. Its answer does. */
static void synchronize(const struct delivery *to, const struct tcp_header *tcp, uint32_t sequence)
{
    struct tcp_stream *stream = &to->connection->streams[to->side], *other = &to->connection->streams[!to->side];
    bool answer = tcp->flags & TCP_ACK;
    bool over = stream->finished && (other->finished || !other->started);
    if (stream->started && sequence != stream->first && (answer || over)) {
        tcp_clear(to->connection);
        end_both(to);
    }
    if (answer && !stream->started && (!other->started || other->first == other->next))
        begin(other, be32(tcp->acknowledgement), true);
}

enum tcp_outcome tcp_receive(struct tcp_connection *connection, const struct datagram *datagram,
                             const struct tcp_receiver *receiver, void *context)
{
    const struct delivery to = {connection, datagram->reply, receiver, context};
    const struct tcp_header *tcp = datagram->tcp;
    struct tcp_stream *stream = &connection->streams[to.side], *other = &connection->streams[!to.side];
    uint32_t sequence = be32(tcp->sequence), length = tcp->flags & TCP_RST ? 0 : datagram->length;
    if (unlikely(tcp->flags & TCP_SYN))
        synchronize(&to, tcp, ++sequence);
    if (unlikely(!stream->started) && !(tcp->flags & TCP_RST))
        begin(stream, sequence, tcp->flags & TCP_SYN);
    if (unlikely(!stream->synchronized) && length && past(sequence, stream->first) < 0)
        start_earlier(&to, sequence);
    if (tcp->flags & TCP_ACK) {
        other->acked = be32(tcp->acknowledgement);
        other->has_ack = true;
    }

    enum tcp_outcome outcome = TCP_ACCEPTED;
    int64_t ahead = past(sequence, stream->next);
    if (length && (ahead < 0 || stream->early.length) && conflicts(stream, sequence, datagram->payload, length)) {
        outcome = TCP_CONFLICT;
        if (receiver->strict)
            return outcome;
    }
    if (ahead <= 0)
        deliver(&to, sequence, datagram->payload, length);
    else if (length && !is_acked(stream, sequence) && (ahead > MAX_AHEAD || is_crowded(stream)))
        outcome = TCP_OVERFLOW;
    else if (length)
        hold(stream, sequence, datagram->payload, length);
    if (stream->early.length)
        drain(&to);

    if (unlikely(tcp->flags & (TCP_FIN | TCP_RST)) && sequence + length == stream->next && !stream->finished) {
        stream->finished = true;
        if (other->finished) {
            release(stream);
            release(other);
            end_both(&to);
        }
    }
    return outcome;
}

void tcp_export(const struct tcp_connection *connection, GByteArray *out)
{
    pack_number(out, connection->speaker);
    for (const struct tcp_stream *stream = connection->streams; stream < connection->streams + 2; stream++) {
        window_export(&stream->window, out);
        const uint64_t numbers[] = {stream->turn,     stream->first,        stream->next,
                                    stream->acked,    stream->started,      stream->has_ack,
                                    stream->finished, stream->synchronized, stream->early.length};
        for (unsigned i = 0; i < G_N_ELEMENTS(numbers); i++)
            pack_number(out, numbers[i]);
        for (const GList *link = stream->early.head; link; link = link->next) {
            const struct segment *segment = link->data;
            pack_number(out, segment->sequence);
            pack_bytes(out, segment->bytes, segment->length);
        }
    }
}

void tcp_import(struct tcp_connection *connection, struct unpacker *in, uint32_t window_limit)
{
    connection->speaker = unpack_number(in, true);
    for (struct tcp_stream *stream = connection->streams; stream < connection->streams + 2; stream++) {
        window_import(&stream->window, in, window_limit);
        stream->turn = unpack_number(in, stream->window.end);
        stream->first = unpack_number(in, UINT32_MAX);
        stream->next = unpack_number(in, UINT32_MAX);
        stream->acked = unpack_number(in, UINT32_MAX);
        stream->started = unpack_number(in, true);
        stream->has_ack = unpack_number(in, true);
        stream->finished = unpack_number(in, true);
        stream->synchronized = unpack_number(in, true);
        for (unsigned count = unpack_number(in, 2 * MAX_EARLY_SEGMENTS); count && !in->failed; count--) {
            uint32_t sequence = unpack_number(in, UINT32_MAX);
            size_t length;
            const uint8_t *bytes = unpack_bytes(in, MAX_PIECE, &length);
            hold(stream, sequence, bytes, length);
        }
    }
}
