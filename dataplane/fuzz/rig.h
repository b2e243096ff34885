/* What the fuzzers share. A configuration that a fuzzer made up is started only if none of its elements can write a
 * file, open a socket or send a signal. */
#pragma once

#include "engine/internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whether the text may name a file outside the working folder. */
bool rig_strays(const uint8_t *data, size_t size);

/* NULL if the configuration is refused. */
struct graph *rig_parse(const char *text);
struct router *rig_load(const char *text);

/* paths.click, started. It is renewed now and then, so state builds up over some inputs but not without end. */
struct router *rig_paths(void);

/* Frees a router that was started, and aborts if a packet is not accounted for. */
void rig_finish(struct router *router);

/* Pushes a frame from an output of the element named `paths`, and lets `pause` nanoseconds go by. */
void rig_send(struct router *router, unsigned path, const uint8_t *frame, size_t size, uint64_t pause);

/* Lets that many nanoseconds go by, and gives the timers and tasks their turn. */
void rig_wait(struct router *router, uint64_t pause);

/* Takes the bytes up to the next "~~~~". A separator survives mutation better than a length does. */
const uint8_t *rig_next_part(const uint8_t **data, size_t *size, size_t *length);

/* Makes an Ethernet frame's IP length agree with its size, which few mutations would leave so. */
void rig_mend_length(uint8_t *frame, size_t size);
