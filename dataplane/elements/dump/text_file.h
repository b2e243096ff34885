/* Text files that elements write. "-" is standard output. */
#pragma once

#include <stdio.h>

#include "engine/element.h"

FILE *text_file_create(const char *path, GError **error);

/* If anything could not be written, it says so and makes the run fail. */
void text_file_close(struct element *element, FILE *file, const char *path);
