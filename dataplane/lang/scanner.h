/* A position in a configuration's text. It always rests on a token, never on space or a comment. */
#pragma once

#include "lang/error.h"

struct scanner {
    const char *start, *next;
    struct place place;
};

struct scanner scanner_start(const char *text, const char *file);

bool scan_peek(const struct scanner *scanner, const char *token);
bool scan_accept(struct scanner *scanner, const char *token);
/* Fails with "expected WHAT, not ...", and the place. */
bool scan_unexpected(const struct scanner *scanner, const char *what, GError **error);

bool scan_at_identifier(const struct scanner *scanner);
bool scan_keyword(struct scanner *scanner, const char *keyword);
/* Each returns NULL, without moving, if something else comes next. The text belongs to `strings`. */
const char *scan_identifier(struct scanner *scanner, GStringChunk *strings);
const char *scan_variable(struct scanner *scanner, GStringChunk *strings);

bool scan_port(struct scanner *scanner, unsigned *port, GError **error);
/* The scanner is at '('. Returns the text up to its partner. */
const char *scan_config(struct scanner *scanner, GStringChunk *strings, GError **error);

/* Reads a text file, or standard input for "-". *budget is the number of bytes that may still be read. */
char *read_source(const char *path, size_t *budget, GError **error);
