/* The last bytes of a stream, kept so that a match can begin in an earlier segment. */
#pragma once

#include "ids/pack.h"

enum { MAX_PIECE = 1 << 16 }; /* bytes that are added at once */
enum { FETCH_LIMIT = 2048 };  /* beyond this, the CPU fetches ahead by itself */

/* A ring that grows to its limit. The limit is a power of two, or zero to keep nothing. */
struct window {
    uint8_t *ring;
    uint32_t capacity, kept;
    uint64_t end; /* the position after the last byte */
};

void window_append(struct window *window, const uint8_t *bytes, size_t length, uint32_t limit);
/* Copies the `length` kept bytes that start at `position`. */
void window_read(const struct window *window, uint64_t position, size_t length, uint8_t *out);
/* Whether any of these bytes, which start `behind` before the end, is unlike the one that is kept for its place. */
bool window_differs(const struct window *window, uint32_t behind, const uint8_t *bytes, size_t length);
void window_clear(struct window *window);
void window_export(const struct window *window, GByteArray *out);
void window_import(struct window *window, struct unpacker *in, uint32_t limit);

static inline uint64_t window_start(const struct window *window)
{
    return window->end - window->kept;
}

static inline uint8_t window_byte(const struct window *window, uint64_t position)
{
    return window->ring[position & (window->capacity - 1)];
}

/* Starts to fetch where the next bytes will go, so that appending them after a scan does not wait for memory. */
static inline void window_prefetch(const struct window *window, size_t length)
{
    for (size_t at = 0; window->ring && at < MIN(length, FETCH_LIMIT) + CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch(window->ring + ((window->end + at) & (window->capacity - 1)), 1);
}

/* Shows a window and the piece that is about to join it as one run of bytes, copying no more than is asked for. */
struct lens {
    uint8_t *room, *seam; /* the window's bytes go before the seam, and the piece after it */
    const struct window *window;
    const uint8_t *piece;
    size_t length;
    uint64_t loaded; /* the first position that is in `room` */
};

void lens_init(struct lens *lens, uint32_t limit);
void lens_clear(struct lens *lens);
void lens_aim(struct lens *lens, const struct window *window, const uint8_t *piece, size_t length);
/* Returns the bytes from `position`, which is in the window or the piece, to the end of the piece. */
const uint8_t *lens_from(struct lens *lens, uint64_t position);
