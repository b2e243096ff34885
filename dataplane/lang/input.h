/* Reading users' files, which may be compressed with gzip. */
#pragma once

#include <stdio.h>

#include "lang/error.h"

/* A file that a configuration names is in the working folder, or else beside the configuration, which may be NULL. */
char *input_find(const char *path, const char *configuration);

/* The path "-" is standard input. Close the result with fclose. */
FILE *input_open(const char *path, GError **error);

/* Calls `take` with each line that is not blank, without the space around it or a byte-order mark. An error gets the
 * line's place. Lines end in LF, CRLF or CR, and one of more than a megabyte is refused. */
bool input_each_line(const char *path, bool (*take)(char *line, struct place place, void *data, GError **error),
                     void *data, GError **error);
