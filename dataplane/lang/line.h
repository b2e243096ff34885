/* One line of a user's file, for a reader that cannot take them all at once with input_each_line. */
#pragma once

#include <stdio.h>

#include "lang/error.h"

/* Reads the next line, which may be blank, as input_each_line gives it. False at the end of the file, or with an error.
 */
bool input_line(FILE *file, GString *line, GError **error);
/* The same, with the space before it. */
bool input_indented_line(FILE *file, GString *line, GError **error);
