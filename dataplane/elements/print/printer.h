/* What the elements that print packets have in common. */
#pragma once

#include <stdio.h>

#include "engine/element.h"

enum contents { NO_CONTENTS, HEX_CONTENTS, ASCII_CONTENTS };

/* The first member of such an element's state. */
struct printer {
    char *label, *path;
    bool active, timestamp, ether;
    FILE *file;
};

typedef void describe_function(struct element *element, const struct packet *p, GString *line);

/* Prints each packet's label, its timestamp and what `describe` appends, and passes the packets on. */
void printer_push(struct element *element, struct rte_mbuf **mbufs, unsigned count, describe_function *describe);
bool printer_start(struct element *element, GError **error);
void printer_finish(struct element *element);

void append_ether_pair(GString *line, const struct packet *p);
/* In groups. With `wrap`, on indented lines of their own. */
void append_contents(GString *line, const uint8_t *data, size_t length, enum contents contents, bool wrap);

/* NONE, HEX or ASCII, or a Boolean for the first two, into an enum contents. */
extern const struct arg_type arg_contents;

#define PRINTER_LABEL_ARG(state) ARG(state, printer.label, "LABEL", arg_string, POSITIONAL, NULL, "Starts each line.")
#define PRINTER_ARGS(state, stamped)                                                                                  \
    ARG(state, printer.timestamp, "TIMESTAMP", arg_bool, KEYWORD, stamped, "Prints the timestamp."),                  \
        ARG(state, printer.path, "OUTFILE", arg_string, KEYWORD, NULL, "A file to write instead of standard error."), \
        ARG(state, printer.active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, it prints nothing.")
#define PRINTER_ETHER_ARG(state) \
    ARG(state, printer.ether, "ETHER", arg_bool, KEYWORD, "false", "Prints the Ethernet addresses.")
#define PRINTER_CLASS .start = printer_start, .finish = printer_finish, PROFILE(.reads = FIELD_ALL)
