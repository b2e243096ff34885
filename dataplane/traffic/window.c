#include "traffic/window.h"

static uint64_t *word_of(struct window *window, uint64_t sequence)
{
    return &window->seen[sequence % WINDOW_PACKETS / 64];
}

static void fill(struct window *window, uint64_t from, uint64_t to, bool seen)
{
    for (from = MAX(from, to - MIN(to, WINDOW_PACKETS)); from < to;) {
        unsigned bits = MIN(64 - from % 64, to - from);
        uint64_t mask = UINT64_MAX >> (64 - bits) << from % 64, *word = word_of(window, from);
        *word = seen ? *word | mask : *word & ~mask;
        from += bits;
    }
}

void window_advance(struct window *window, uint64_t first, unsigned count)
{
    if (unlikely(first != window->expected)) {
        fill(window, window->marked, window->expected, true);
        fill(window, window->expected, first, false);
        window->marked = first;
    }
    window->expected = first + count;
}

bool window_late(struct window *window, uint64_t sequence)
{
    if (window->expected - sequence <= WINDOW_PACKETS) {
        uint64_t *word = word_of(window, sequence), bit = UINT64_C(1) << sequence % 64;
        if (sequence >= window->marked || *word & bit) {
            window->duplicates++;
            return false;
        }
        *word |= bit;
    }
    window->reordered++;
    return true;
}
