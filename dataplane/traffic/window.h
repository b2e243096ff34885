/* Tells new, late and repeated sequence numbers apart. Packets that come in order cost one comparison for a burst. */
#pragma once

#include "engine/base.h"

/* A packet that is this far behind the newest counts as reordered, though it might be a duplicate. */
enum { WINDOW_PACKETS = 1 << 20 };

struct window {
    uint64_t expected; /* one more than the highest that came */
    uint64_t marked;   /* all from here to `expected` came, and are not in the bitmap yet */
    uint64_t reordered, duplicates;
    uint64_t seen[WINDOW_PACKETS / 64];
};

/* Notes `count` packets in a row, from one that is `expected` or later. */
void window_advance(struct window *window, uint64_t first, unsigned count);

/* Notes one from before `expected`, which RFC 4737 calls reordered. Returns false if it came before. */
bool window_late(struct window *window, uint64_t sequence);
