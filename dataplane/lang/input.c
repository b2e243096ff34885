#include "lang/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "lang/line.h"

enum { LINE_LIMIT = 1 << 20, BUFFER_BYTES = 128 << 10 };

static ssize_t read_gzip(void *file, char *buffer, size_t size)
{
    int count = gzread(file, buffer, size), status;
    gzerror(file, &status);
    if (count > 0 || status == Z_OK)
        return count;
    errno = status == Z_ERRNO ? errno : EBADMSG;
    return -1;
}

static int close_gzip(void *file)
{
    return gzclose(file) == Z_OK ? 0 : EOF;
}

char *input_find(const char *path, const char *configuration)
{
    if (!configuration || g_path_is_absolute(path) || g_file_test(path, G_FILE_TEST_EXISTS))
        return g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(configuration);
    g_autofree char *beside = g_build_filename(folder, path, NULL);
    return g_strdup(g_file_test(beside, G_FILE_TEST_EXISTS) ? beside : path);
}

FILE *input_open(const char *path, GError **error)
{
    gzFile file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!file) {
        fail(error, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    gzbuffer(file, BUFFER_BYTES);
    return fopencookie(file, "r", (cookie_io_functions_t){.read = read_gzip, .close = close_gzip});
}

bool input_indented_line(FILE *file, GString *line, GError **error)
{
    int byte;
    g_string_truncate(line, 0);
    while ((byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r') {
        if (!byte)
            return fail(error, "this is not plain text; if it is UTF-16, save it as UTF-8");
        if (line->len == LINE_LIMIT)
            return fail(error, "the line is longer than %d bytes", LINE_LIMIT);
        g_string_append_c(line, byte);
    }
    int next = byte == '\r' ? getc_unlocked(file) : '\n';
    if (next != '\n')
        ungetc(next, file);
    if (ferror(file))
        return fail(error, "cannot read the file: %s",
                    errno == EBADMSG ? "it is damaged or cut short" : g_strerror(errno));
    bool found = byte != EOF || line->len;
    g_string_erase(line, 0, g_str_has_prefix(line->str, "\xef\xbb\xbf") ? 3 : 0);
    g_string_truncate(line, strlen(g_strchomp(line->str)));
    return found;
}

bool input_line(FILE *file, GString *line, GError **error)
{
    bool found = input_indented_line(file, line, error);
    g_string_truncate(line, strlen(g_strchug(line->str)));
    return found;
}

bool input_each_line(const char *path, bool (*take)(char *line, struct place place, void *data, GError **error),
                     void *data, GError **error)
{
    FILE *file = input_open(path, error);
    if (!file)
        return false;
    g_autoptr(GString) line = g_string_new(NULL);
    struct place place = {g_intern_string(path), 1};
    GError *failure = NULL;
    while (input_line(file, line, &failure) && (!line->len || take(line->str, place, data, &failure)))
        place.line++;
    fclose(file);
    if (!failure)
        return true;
    g_propagate_error(error, failure);
    return locate(error, place);
}
