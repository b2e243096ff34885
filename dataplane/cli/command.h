/* weir-dp's command line. */
#pragma once

#include "engine/router.h"
#include "io/eal.h"

struct command {
    struct eal_setup eal;
    char *file, *expression;
    GPtrArray *parameters; /* NAME=value */
    char **handlers, **plugins;
    char *exit_handler, *unix_socket, *cpus, *output;
    int threads, tcp_port;
    gboolean plan, graph, quit, reconfigurable, describe, version, no_pin;
};

/* Also sets the engine's options, apart from the threads. */
bool command_parse(struct command *command, char **argv, GError **error);

/* Sets the number of threads and their CPUs. DPDK must have started. */
bool command_place_threads(const struct command *command, GError **error);

/* Reads the configuration, and adds the elements that options ask for. */
struct graph *command_load(const struct command *command, GError **error);

/* Prints what -h asks for. */
bool print_handlers(struct router *router, char **patterns, GError **error);
