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
    return bottom + (low - (uint32_t)bottom);
}
