/* Substitution of $NAME, ${NAME[WORD]-DEFAULT} and $(CALL), for configurations and for Script. */
#pragma once

#include "lang/error.h"

struct expander {
    /* Sets *value to a new string, or leaves it NULL if the name is unknown and the text is to stay as it is.
     * `call` says that the name stood in parentheses. */
    bool (*lookup)(void *context, const char *name, bool call, char **value, GError **error);
    void *context;
    bool quote; /* makes each value one word, however it is spaced */
};

char *expand(const char *text, const struct expander *expander, GError **error);

/* The end of the letters, digits and underscores at `text`. */
const char *skip_variable_name(const char *text);
