/* The anti-replay window of RFC 4303, section 3.4.3, kept as a ring of words so that sliding moves no bits (RFC 6479).
 */
#pragma once

#include <stdint.h>

enum { WIDEST_WINDOW = 4096, WINDOW_WORDS = 2 * WIDEST_WINDOW / 64 };

struct replay_window {
    uint64_t top; /* the highest number accepted */
    uint32_t width;
    uint64_t seen[WINDOW_WORDS];
};

/* Every number up to `top` counts as seen. */
void window_start(struct replay_window *window, uint32_t width, uint64_t top);

/* The whole 64-bit number of which a packet carries the low half (RFC 4303, appendix A2.2). */
uint64_t window_extend(const struct replay_window *window, uint32_t low);

static inline bool window_is_fresh(const struct replay_window *window, uint64_t sequence)
{
    return sequence > window->top || (window->top - sequence < window->width &&
                                      !(window->seen[sequence / 64 % WINDOW_WORDS] >> sequence % 64 & 1));
}

/* Only for a fresh number, and only once its packet is authentic. */
static inline void window_accept(struct replay_window *window, uint64_t sequence)
{
    if (sequence > window->top) {
        uint64_t words = sequence / 64 - window->top / 64;
        for (uint64_t i = 0; i < words && i < WINDOW_WORDS; i++)
            window->seen[(sequence / 64 - i) % WINDOW_WORDS] = 0;
        window->top = sequence;
    }
    window->seen[sequence / 64 % WINDOW_WORDS] |= UINT64_C(1) << sequence % 64;
}
