/* Errors that name their place in a user's file. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct place {
    const char *file; /* interned, so it outlives everything */
    unsigned line;
};

/* Sets *error and returns false, so that a check ends in `return fail(...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Puts "FILE:LINE: " before the message in *error, unless it has a place already. Returns false. */
bool locate(GError **error, struct place place);

bool is_located(GError **error);

/* Appends "; did you mean 'X'?" to the message in *error, if one of `names` (NULL-terminated) is close to `name`.
 * Returns false. */
bool suggest(GError **error, const char *name, const char *const *names);
