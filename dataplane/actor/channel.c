/* Go-back-N. A cluster's links seldom lose or reorder, so nothing is kept out of order. */
#include "actor/channel.h"

#define LEAST_PATIENCE (4 * MILLISECOND)
#define MOST_PATIENCE (64 * MILLISECOND)
/* A few such windows fit in a ring of 1,024 frames. */
enum { WINDOW = 256 << 10, WINDOW_FRAMES = 256 };

void byte_queue_make_room(struct byte_queue *queue, size_t size)
{
    size_t kept = queue->end - queue->start;
    if (kept)
        memmove(queue->memory, byte_queue_at(queue, queue->start), kept);
    queue->base = queue->start;
    if (queue->allocated <= 3 * (kept + size)) {
        queue->allocated = 4 * (kept + size) + 1024;
        queue->memory = g_realloc(queue->memory, queue->allocated);
    }
    queue->room = MIN(queue->allocated, 4 * (kept + size) + WINDOW);
}

void lane_clear(struct channel *channel)
{
    g_free(channel->out.memory);
    g_free(channel->in.memory);
    g_queue_clear(&channel->cuts);
    *channel = (struct channel){0};
}

uint8_t *lane_message(struct channel *channel, unsigned type, size_t size)
{
    struct message_header header = {type, size};
    channel->open = channel->out.end;
    channel->open_type = type;
    return mempcpy(byte_queue_grow(&channel->out, sizeof header + size), &header, sizeof header);
}

void lane_cut(struct channel *channel)
{
    g_queue_push_tail(&channel->cuts, GSIZE_TO_POINTER(channel->out.end));
    channel->open_type = 0;
}

static void go_back(struct channel *channel)
{
    channel->sent = channel->out.start;
    channel->rewound = channel->out.start + 1;
    channel->resent++;
    channel->frames = 0;
}

static uint64_t frame_end(struct channel *channel, size_t most)
{
    uint64_t end = MIN(MIN(channel->released, channel->out.start + WINDOW), channel->sent + most);
    while (channel->cuts.head && GPOINTER_TO_SIZE(channel->cuts.head->data) <= channel->sent)
        g_queue_pop_head(&channel->cuts);
    return channel->cuts.head ? MIN(end, GPOINTER_TO_SIZE(channel->cuts.head->data)) : end;
}

bool lane_next_frame(struct channel *channel, uint64_t now, size_t most, struct channel_header *header,
                     struct byte_reader *bytes)
{
    if (channel->sent > channel->out.start && now >= channel->resend_at) {
        channel->patience = MIN(2 * MAX(channel->patience, LEAST_PATIENCE), MOST_PATIENCE);
        go_back(channel);
    }
    uint64_t end = channel->frames < WINDOW_FRAMES ? frame_end(channel, most) : channel->sent;
    if (end == channel->sent && !channel->owes_answer)
        return false;
    if (channel->sent == channel->out.start)
        channel->resend_at = now + MAX(channel->patience, LEAST_PATIENCE);

    *header = (struct channel_header){channel->sent, channel->in.end, channel->in.start, channel->missing};
    *bytes = (struct byte_reader){0};
    if (end > channel->sent)
        *bytes = (struct byte_reader){byte_queue_at(&channel->out, channel->sent), byte_queue_at(&channel->out, end)};
    channel->frames += end > channel->sent;
    channel->sent = end;
    channel->owes_answer = channel->missing = false;
    return true;
}

void lane_receive(struct channel *channel, uint64_t now, const struct channel_header *header, struct byte_reader bytes)
{
    if (header->received > channel->released || header->consumed > header->received)
        return;
    channel->peer_consumed = MAX(channel->peer_consumed, header->consumed);
    if (header->received > channel->out.start) {
        channel->sent = MAX(channel->sent, header->received);
        channel->frames = channel->frames * (channel->sent - header->received) / (channel->sent - channel->out.start);
        byte_queue_forget(&channel->out, header->received);
        channel->patience = LEAST_PATIENCE;
        channel->resend_at = now + LEAST_PATIENCE;
    }
    if (header->missing && header->received == channel->out.start && channel->rewound != channel->out.start + 1)
        go_back(channel);

    size_t size = bytes.end - bytes.next;
    if (!size)
        return;
    channel->owes_answer = true;
    if (header->position > channel->in.end) {
        channel->missing = true;
    } else if (header->position + size > channel->in.end) {
        size_t fresh = header->position + size - channel->in.end;
        memcpy(byte_queue_grow(&channel->in, fresh), bytes.end - fresh, fresh);
    }
}

bool lane_peek(const struct channel *channel, unsigned *type, struct byte_reader *body)
{
    struct message_header header;
    size_t waiting = channel->in.end - channel->in.start;
    if (waiting < sizeof header)
        return false;
    const uint8_t *first = byte_queue_at(&channel->in, channel->in.start);
    memcpy(&header, first, sizeof header);
    if (waiting - sizeof header < header.size)
        return false;
    *type = header.type;
    *body = (struct byte_reader){first + sizeof header, first + sizeof header + header.size};
    return true;
}

void lane_consume(struct channel *channel, struct byte_reader body)
{
    byte_queue_forget(&channel->in, channel->in.start + sizeof(struct message_header) + (body.end - body.next));
    channel->owes_answer = true;
}
