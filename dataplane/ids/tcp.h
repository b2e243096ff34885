/* TCP reassembly, as seen from between the two ends (RFC 9293). */
#pragma once

#include "ids/datagram.h"
#include "ids/window.h"

struct tcp_stream {
    struct window window; /* what has been delivered */
    uint64_t turn;        /* the position at which this side began to speak after the other */
    uint32_t first, next; /* sequence numbers */
    uint32_t acked;       /* by the other side */
    bool started, has_ack, finished;
    bool synchronized; /* `first` comes from the handshake, and is no guess */
    uint32_t early_bytes, early_end;
    GQueue early; /* segments that wait for a hole to fill, by sequence number */
};

/* Starts as zeros. A side is a datagram's `reply`. */
struct tcp_connection {
    struct tcp_stream streams[2];
    bool speaker;
};

struct tcp_receiver {
    /* The next bytes of the datagram's side, and whether they are a whole segment. They join the window afterwards. */
    void (*data)(void *context, const uint8_t *bytes, size_t length, bool whole);
    /* That many will never be seen. */
    void (*gap)(void *context, uint32_t length);
    /* What that side sends next has nothing to do with what it has sent. Positions count on. */
    void (*end)(void *context, bool side);
    uint32_t window_limit;
    bool strict; /* the caller drops a segment that is not TCP_ACCEPTED, so it is left out of the stream */
};

enum tcp_outcome {
    TCP_ACCEPTED,
    TCP_CONFLICT, /* it overlaps earlier data, with other bytes */
    TCP_OVERFLOW, /* it is too far ahead, or too much is waiting already */
};

enum tcp_outcome tcp_receive(struct tcp_connection *connection, const struct datagram *datagram,
                             const struct tcp_receiver *receiver, void *context);
void tcp_clear(struct tcp_connection *connection);
void tcp_export(const struct tcp_connection *connection, GByteArray *out);
void tcp_import(struct tcp_connection *connection, struct unpacker *in, uint32_t window_limit);

enum { TCP_SEGMENT_OVERHEAD = 64 };

static inline size_t tcp_memory(const struct tcp_stream *stream)
{
    return stream->window.capacity + stream->early_bytes + stream->early.length * TCP_SEGMENT_OVERHEAD;
}

static inline bool tcp_is_open(const struct tcp_connection *connection)
{
    const struct tcp_stream *streams = connection->streams;
    bool begun = streams[0].window.end || streams[1].window.end || (streams[0].has_ack && streams[1].has_ack);
    return begun && !(streams[0].finished && streams[1].finished);
}
