#include "ids/window.h"

enum { SMALLEST_RING = 64 };

/* Where `position` lies in the ring, and how many of `length` bytes fit before the ring wraps. */
static uint8_t *slot(const struct window *window, uint64_t position, size_t length, size_t *fit)
{
    size_t index = position & (window->capacity - 1);
    *fit = MIN(length, window->capacity - index);
    return window->ring + index;
}

static void store(struct window *window, uint64_t position, const uint8_t *bytes, size_t length)
{
    for (size_t fit; length; position += fit, bytes += fit, length -= fit) {
        uint8_t *to = slot(window, position, length, &fit);
        memcpy(to, bytes, fit);
    }
}

void window_read(const struct window *window, uint64_t position, size_t length, uint8_t *out)
{
    for (size_t fit; length; position += fit, out += fit, length -= fit) {
        const uint8_t *from = slot(window, position, length, &fit);
        memcpy(out, from, fit);
    }
}

static void grow(struct window *window, size_t needed, uint32_t limit)
{
    struct window old = *window;
    window->capacity = MIN(limit, MAX(SMALLEST_RING, 1U << g_bit_storage(needed - 1)));
    window->ring = g_malloc(window->capacity);
    for (size_t fit, left = old.kept; left; left -= fit) {
        const uint8_t *from = slot(&old, old.end - left, left, &fit);
        store(window, old.end - left, from, fit);
    }
    g_free(old.ring);
}

void window_append(struct window *window, const uint8_t *bytes, size_t length, uint32_t limit)
{
    if (window->capacity < limit && window->kept + length > window->capacity)
        grow(window, window->kept + length, limit);
    size_t taken = MIN(length, window->capacity);
    window->end += length;
    window->kept = MIN(window->kept + length, window->capacity);
    store(window, window->end - taken, bytes + length - taken, taken);
}

bool window_differs(const struct window *window, uint32_t behind, const uint8_t *bytes, size_t length)
{
    for (size_t fit, i = behind - MIN(behind, window->kept), end = MIN(length, behind); i < end; i += fit) {
        const uint8_t *kept = slot(window, window->end - behind + i, end - i, &fit);
        if (memcmp(kept, bytes + i, fit) != 0)
            return true;
    }
    return false;
}

void window_clear(struct window *window)
{
    g_free(window->ring);
    *window = (struct window){.end = window->end};
}

void window_export(const struct window *window, GByteArray *out)
{
    pack_number(out, window_start(window));
    pack_number(out, window->kept);
    g_byte_array_set_size(out, out->len + window->kept);
    window_read(window, window_start(window), window->kept, out->data + out->len - window->kept);
}

void window_import(struct window *window, struct unpacker *in, uint32_t limit)
{
    size_t length;
    window->end = unpack_number(in, MAX_POSITION);
    const uint8_t *bytes = unpack_bytes(in, INT32_MAX, &length);
    window_append(window, bytes, length, limit);
}

void lens_init(struct lens *lens, uint32_t limit)
{
    lens->room = g_aligned_alloc(1, limit + MAX_PIECE, CACHE_LINE);
    lens->seam = lens->room + limit;
}

void lens_clear(struct lens *lens)
{
    g_aligned_free(lens->room);
}

void lens_aim(struct lens *lens, const struct window *window, const uint8_t *piece, size_t length)
{
    lens->window = window;
    lens->piece = piece;
    lens->length = length;
    lens->loaded = window->end;
}

const uint8_t *lens_from(struct lens *lens, uint64_t position)
{
    uint64_t seam = lens->window->end;
    if (position >= seam)
        return lens->piece + (position - seam);
    uint8_t *start = lens->seam - (seam - position);
    if (lens->loaded == seam)
        memcpy(lens->seam, lens->piece, lens->length);
    if (position < lens->loaded) {
        window_read(lens->window, position, lens->loaded - position, start);
        lens->loaded = position;
    }
    return start;
}
