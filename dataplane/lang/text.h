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
