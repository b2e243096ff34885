/* The variables of one use of a compound element, or of the whole file. Private to lang/. */
#pragma once

#include "lang/syntax.h"

struct environment {
    const struct body *body;
    struct environment *parent; /* of the body that encloses this one in the text */
    GHashTable *values;         /* arguments, and the definitions that have been expanded so far */
};

char *environment_expand(struct environment *environment, const char *text, GError **error);

/* Expands every definition of the body, so that `values` is complete. */
bool environment_complete(struct environment *environment, GError **error);

/* Picks the first overload of the node's class that fits its ports and `config`, and puts the arguments in `values`. */
const struct definition *choose_overload(const struct node *node, const char *config, GHashTable *values, size_t *steps,
                                         GError **error);
