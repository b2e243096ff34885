/* A queue of bytes, addressed by their position since its start, and a checked reader. */
#pragma once

#include "engine/base.h"

struct byte_queue {
    uint8_t *memory;
    size_t room, allocated; /* only the room is used, so that a queue that was once long fits the cache again */
    uint64_t base;          /* the position of memory[0] */
    uint64_t start, end;    /* of what is kept */
};

/* Moves the bytes, so that pointers into the queue last only until it grows. */
void byte_queue_make_room(struct byte_queue *queue, size_t size);

INLINE uint8_t *byte_queue_at(const struct byte_queue *queue, uint64_t position)
{
    return queue->memory + (position - queue->base);
}

INLINE uint8_t *byte_queue_grow(struct byte_queue *queue, size_t size)
{
    if (unlikely(queue->end - queue->base + size >= queue->room))
        byte_queue_make_room(queue, size);
    queue->end += size;
    return byte_queue_at(queue, queue->end - size);
}

INLINE void byte_queue_forget(struct byte_queue *queue, uint64_t until)
{
    queue->start = until;
    if (queue->start == queue->end)
        queue->base = until; /* keeps the queue in the cache */
}

struct byte_reader {
    const uint8_t *next, *end;
};

INLINE struct byte_reader byte_reader_of(const GByteArray *bytes)
{
    return (struct byte_reader){bytes->data, bytes->len ? bytes->data + bytes->len : bytes->data};
}

/* NULL if there are fewer. */
INLINE const uint8_t *bytes_skip(struct byte_reader *reader, size_t size)
{
    if (unlikely((size_t)(reader->end - reader->next) < size))
        return NULL;
    reader->next += size;
    return reader->next - size;
}

INLINE bool bytes_take(struct byte_reader *reader, void *to, size_t size)
{
    const uint8_t *bytes = bytes_skip(reader, size);
    if (bytes)
        memcpy(to, bytes, size);
    return bytes;
}
