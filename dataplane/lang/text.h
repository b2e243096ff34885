/* Splitting and quoting, as in Click's configuration strings. */
#pragma once

#include "lang/error.h"

struct argument {
    char *text; /* without comments or surrounding space, but with its quotes */
    struct place place;
};

/* Splits at commas outside quotes and comments. Returns struct arguments, whose text the array owns. */
GArray *split_arguments(const char *config, struct place start);

/* Splits at space outside quotes, which are kept. Free with g_strfreev. */
char **split_words(const char *text);

/* Removes quotes and resolves escapes, \<00 ff> among them. The result may hold zero bytes. */
GString *unquote(const char *text);

/* The inverse of unquote: double quotes, with escapes for all but printable ASCII. */
char *quote(const char *bytes, size_t length);

/* Returns the first word of *text, empty if there is none, and moves *text to the next one. */
char *shift_word(const char **text);

/* Each returns the end of what starts at `text`, which is `text` itself if no such thing starts there. */
const char *skip_comment(const char *text);
const char *skip_blank(const char *text);  /* space and comments */
const char *skip_quoted(const char *text); /* '...', "..." or \<...> */

unsigned count_lines(const char *start, const char *end);
