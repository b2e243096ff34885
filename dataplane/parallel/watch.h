/* Sees which fields of a packet a function touches, for the inspector and for checked graphs.
 *
 * The function's copy lies in protected pages. Each access faults, is noted, and is then let through for one
 * instruction. That needs no source, and covers the libraries that the function calls. A fault tells where an access
 * starts but not how wide it is, so each packet has a page boundary before another of its fields.
 */
#pragma once

#include "parallel/stage.h"

/* A buffer may start up to its own size before the boundary. */
enum { WATCH_STRIDE = 2 << 16 };

/* Free it with g_free. */
struct watch *watch_new(struct branch *branch);

/* The buffer for the copy of a slot's packet. */
uint8_t *watch_place(struct watch *watch, unsigned index, const struct version *slot);

/* Pushes the copy to the function. */
void watch_push(struct watch *watch, struct view *view, const struct version *slot);

bool watch_report(const struct watch *watch, struct call *call);
