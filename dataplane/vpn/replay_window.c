#include "vpn/replay_window.h"

#include <string.h>

void window_start(struct replay_window *window, uint32_t width, uint64_t top)
{
    window->top = top;
    window->width = width;
    memset(window->seen, 0xff, sizeof window->seen);
    window->seen[top / 64 % WINDOW_WORDS] = UINT64_MAX >> (63 - top % 64);
}

uint64_t window_extend(const struct replay_window *window, uint32_t low)
{
    uint64_t bottom = window->top < window->width ? 0 : window->top - window->width + 1;
    return bottom + (uint32_t)(low - (uint32_t)bottom);
}

bool window_is_fresh(const struct replay_window *window, uint64_t sequence)
{
    return sequence > window->top || (window->top - sequence < window->width &&
                                      !(window->seen[sequence / 64 % WINDOW_WORDS] >> sequence % 64 & 1));
}

void window_accept(struct replay_window *window, uint64_t sequence)
{
    if (sequence > window->top) {
        uint64_t words = sequence / 64 - window->top / 64;
        for (uint64_t i = 0; i < words && i < WINDOW_WORDS; i++)
            window->seen[(sequence / 64 - i) % WINDOW_WORDS] = 0;
        window->top = sequence;
    }
    window->seen[sequence / 64 % WINDOW_WORDS] |= UINT64_C(1) << sequence % 64;
}
