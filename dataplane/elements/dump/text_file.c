#include "elements/dump/text_file.h"

#include <errno.h>

#include "engine/router.h"

FILE *text_file_create(const char *path, GError **error)
{
    FILE *file = strcmp(path, "-") ? fopen(path, "we") : stdout;
    if (!file)
        fail(error, "cannot write %s: %s", path, g_strerror(errno));
    return file;
}

void text_file_close(struct element *element, FILE *file, const char *path)
{
    bool failed = ferror(file);
    if ((file == stdout ? fflush(file) : fclose(file)) || failed) {
        element_warn(element, "%s is incomplete: %s", path, g_strerror(errno));
        element->router->exit_status = 1;
    }
}
