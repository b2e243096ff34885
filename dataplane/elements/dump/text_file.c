#include "elements/dump/text_file.h"

#include <errno.h>

#include "engine/router.h"

struct text_file {
    FILE *file;
    unsigned users;
};

/* By path. A configuration that replaces another goes on with the same file, instead of emptying it. */
static GHashTable *open_files;

FILE *text_file_create(const char *path, GError **error)
{
    if (!open_files)
        open_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct text_file *shared = g_hash_table_lookup(open_files, path);
    if (!shared) {
        FILE *file = strcmp(path, "-") ? fopen(path, "we") : stdout;
        if (!file) {
            fail(error, "cannot write %s: %s", path, g_strerror(errno));
            return NULL;
        }
        shared = g_memdup2(&(struct text_file){file}, sizeof *shared);
        g_hash_table_insert(open_files, g_strdup(path), shared);
    }
    shared->users++;
    return shared->file;
}

void text_file_close(struct element *element, FILE *file, const char *path)
{
    struct text_file *shared = g_hash_table_lookup(open_files, path);
    if (--shared->users)
        return;
    g_hash_table_remove(open_files, path);
    bool failed = ferror(file);
    if ((file == stdout ? fflush(file) : fclose(file)) || failed) {
        element_warn(element, "%s is incomplete: %s", path, g_strerror(errno));
        element->router->exit_status = 1;
    }
}
