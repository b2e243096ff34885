/* Replacing the running configuration. */
#pragma once

#include "engine/router.h"

typedef struct graph *graph_reader(const char *text, const void *context, GError **error);

/* Turns on the `hotconfig` handler, whose text goes to `read`. */
void replace_allow(graph_reader *read, const void *context);

/* Builds the new router on a thread of its own, while the old one forwards, and then swaps them between two rounds.
 * Unless it fails at once, `done` is called later on thread 0. */
bool replace_begin(struct router *router, const char *text, void (*done)(const GError *error, void *data), void *data,
                   GError **error);
