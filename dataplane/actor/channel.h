/* A reliable, ordered stream of messages to one peer and from it, over frames that may be lost, late or repeated.
 *
 * Packets travel in the stream too. So no answer can overtake the packets before it, small packets share a frame, and
 * large ones need no larger frame. */
#pragma once

#include "actor/bytes.h"

struct channel_header {
    uint64_t position; /* of the frame's first byte */
    uint64_t received, consumed;
    uint32_t missing; /* a later frame came instead of the next */
    uint32_t zero;
};

struct message_header {
    uint32_t type, size;
};

struct channel {
    struct byte_queue out, in;
    uint64_t released; /* bytes before it may be sent */
    uint64_t sent;
    uint64_t peer_consumed;
    uint64_t resend_at, patience, rewound;
    uint64_t frames; /* about how many are on their way */
    uint64_t resent; /* times that it went back */

    uint64_t open; /* the position of the last message, while records may be added to it */
    uint32_t open_type;
    GQueue cuts; /* positions at which a frame must end */
    bool owes_answer, missing;
};

enum { CHANNEL_LIST_BYTES = 16 << 10 };

void lane_clear(struct channel *channel);

/* Each returns the place for `size` bytes. lane_list() adds them to the last message, if that is of the type. */
uint8_t *lane_message(struct channel *channel, unsigned type, size_t size);

INLINE uint8_t *lane_list(struct channel *channel, unsigned type, size_t size)
{
    if (unlikely(channel->open_type != type || channel->out.end - channel->open > CHANNEL_LIST_BYTES))
        return lane_message(channel, type, size);
    uint8_t *place = byte_queue_grow(&channel->out, size);
    uint32_t total = channel->out.end - channel->open - sizeof(struct message_header);
    memcpy(byte_queue_at(&channel->out, channel->open) + offsetof(struct message_header, size), &total, sizeof total);
    return place;
}

/* What is written next starts a new frame. */
void lane_cut(struct channel *channel);

/* Bytes that the peer has yet to act on. */
INLINE uint64_t lane_backlog(const struct channel *channel)
{
    return channel->out.end - channel->peer_consumed;
}

/* Fills in the next frame, of at most `most` bytes. Returns false if none is due. */
bool lane_next_frame(struct channel *channel, uint64_t now, size_t most, struct channel_header *header,
                     struct byte_reader *bytes);
void lane_receive(struct channel *channel, uint64_t now, const struct channel_header *header, struct byte_reader bytes);

/* The first whole message that is not consumed. */
bool lane_peek(const struct channel *channel, unsigned *type, struct byte_reader *body);
void lane_consume(struct channel *channel, struct byte_reader body);
