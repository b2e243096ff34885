/* Replacing the running configuration, and what the command line adds to every configuration. */
#pragma once

#include "engine/router.h"

/* Remembers a ControlSocket of the command line. `type` is "unix" or "tcp". */
void control_add_socket(const char *type, const char *address);

/* Declares those sockets in a graph. */
void control_complete_graph(struct graph *graph);

/* Turns on the `hotconfig` handler. New configurations get the same NAME=value parameters, which must stay valid. */
void replace_allow(const char *const *parameters);

/* Builds the new router on a thread of its own, while the old one forwards, and then swaps them between two rounds.
 * Unless it fails at once, `done` is called later on thread 0. */
bool replace_begin(struct router *router, const char *text, void (*done)(const GError *error, void *data), void *data,
                   GError **error);
