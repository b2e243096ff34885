/* Rule files: comments, continued lines, variables and includes. */
#include <sys/stat.h>

#include "ids/keywords.h"
#include "ids/ruleset.h"
#include "lang/input.h"
#include "lang/line.h"

enum { MAX_FILES = 1000, MAX_FILE_BYTES = 256 << 20, MAX_RULES = 200000 };

static bool read_include(struct ruleset *set, const char *name, struct place place, GError **error)
{
    g_autofree char *expanded = NULL;
    if (*name == '$') {
        size_t length = strcspn(name, "/");
        g_autofree char *variable = g_strndup(name + 1, length - 1);
        const char *value = g_hash_table_lookup(set->variables, variable);
        if (!value)
            return fail(error, "$%s is not defined", variable);
        expanded = g_strconcat(value, name + length, NULL);
        name = expanded;
    }
    g_autofree char *folder = g_path_get_dirname(place.file);
    g_autofree char *path = g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, NULL);
    return ruleset_read_path(set, path, error);
}

static bool read_line(struct ruleset *set, const char *line, struct place place, GError **error)
{
    g_autofree char *word = g_strdup(line);
    char *rest = cut_word(word);
    for (char *c = word; *c; c++)
        *c = g_ascii_tolower(*c);
    if (g_str_equal(word, "include"))
        return read_include(set, rest, place, error);
    if (g_strv_contains(CHOICES("var", "ipvar", "portvar"), word)) {
        char *value = cut_word(rest);
        value[strcspn(value, "#")] = '\0';
        if (!*g_strchomp(value))
            return fail(error, "expected %s NAME VALUE", word);
        if (!g_hash_table_contains(set->fixed_variables, rest))
            g_hash_table_insert(set->variables, g_strdup(rest), g_strdup(value));
        return true;
    }
    if (set->all->len == MAX_RULES)
        return fail(error, "there are over %d rules", MAX_RULES);
    struct rule *rule = g_new0(struct rule, 1);
    rule->place = place;
    g_ptr_array_add(set->all, rule);
    g_autoptr(GError) reason = NULL;
    if (!rule_parse(rule, line, set->variables, &reason))
        rule->inactive = g_utf8_make_valid(reason->message, (gssize)strnlen(reason->message, 300));
    return true;
}

/* The indentation of a continued line is kept, since it may lie inside a string. */
static bool read_lines(struct ruleset *set, FILE *file, struct place place, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL), joined = g_string_new(NULL);
    struct place start = place;
    GError *failure = NULL;
    size_t bytes = 0;
    for (bool more = true; more; place.line++) {
        more = input_indented_line(file, line, &failure);
        if (!failure && (bytes += line->len + more) > MAX_FILE_BYTES)
            fail(&failure, "the rules take more than %d MiB", MAX_FILE_BYTES >> 20);
        if (failure) {
            g_propagate_error(error, failure);
            return locate(error, place);
        }
        const char *text = line->str + strspn(line->str, " \t");
        bool continued = g_str_has_suffix(text, "\\");
        if (*text == '#')
            continue;
        start = joined->len ? start : place;
        g_string_append(joined, joined->len ? line->str : text);
        g_string_truncate(joined, joined->len - continued);
        if (continued || !joined->len)
            continue;
        if (!read_line(set, joined->str, start, error))
            return locate(error, start);
        g_string_truncate(joined, 0);
    }
    return true;
}

static bool read_and_close(struct ruleset *set, FILE *file, struct place start, GError **error)
{
    bool read = read_lines(set, file, start, error);
    fclose(file);
    return read;
}

bool ruleset_read_text(struct ruleset *set, const char *text, struct place start, GError **error)
{
    FILE *file = fmemopen((char *)text, strlen(text), "r");
    return file ? read_and_close(set, file, start, error) : fail(error, "there is no memory for the rules");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool read_folder(struct ruleset *set, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return false;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (g_str_has_suffix(name, ".rules") && *name != '.')
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    if (!files->len)
        return fail(error, "%s holds no .rules file", path);
    g_ptr_array_sort(files, by_name);
    for (unsigned i = 0; i < files->len; i++)
        if (!ruleset_read_path(set, files->pdata[i], error))
            return false;
    return true;
}

bool ruleset_read_path(struct ruleset *set, const char *path, GError **error)
{
    if (++set->files > MAX_FILES)
        return fail(error, "there are over %d rule files; does one include itself?", MAX_FILES);
    struct stat status = {0};
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(set, path, error);
    if (status.st_size > MAX_FILE_BYTES || S_ISCHR(status.st_mode))
        return fail(error, "%s is not a file of at most %d MiB", path, MAX_FILE_BYTES >> 20);
    FILE *file = input_open(path, error);
    return file && read_and_close(set, file, (struct place){g_intern_string(path), 1}, error);
}
