#include "lang/error.h"

#include <string.h>

enum { UNPLACED, PLACED };
enum { LONGEST_COMPARED = 64 };

static GQuark domain(void)
{
    return g_quark_from_static_string("weir");
}

bool fail(GError **error, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        g_propagate_error(error, g_error_new_valist(domain(), UNPLACED, format, arguments));
        va_end(arguments);
    }
    return false;
}

bool is_located(GError **error)
{
    return error && g_error_matches(*error, domain(), PLACED);
}

bool locate(GError **error, struct place place)
{
    if (!error || !*error || !place.file || is_located(error))
        return false;
    g_prefix_error(error, "%s:%u: ", place.file, place.line);
    (*error)->domain = domain();
    (*error)->code = PLACED;
    return false;
}

/* Edit distance, in which case is free and swapping two neighbours is one edit. */
static unsigned distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            char x = g_ascii_tolower(a[i - 1]), y = g_ascii_tolower(b[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (x != y));
            if (i > 1 && j > 1 && x == g_ascii_tolower(b[j - 2]) && y == g_ascii_tolower(a[i - 2]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

bool suggest(GError **error, const char *name, const char *const *names)
{
    size_t length = strlen(name);
    if (!error || !*error || length > LONGEST_COMPARED)
        return false;
    const char *nearest = NULL;
    unsigned least = (length + 1) / 3 + 1;
    for (; *names; names++) {
        size_t other = strlen(*names);
        if (other > LONGEST_COMPARED || other > length + least || length > other + least)
            continue;
        unsigned edits = distance(name, length, *names, other);
        /* Ties go by the alphabet, since the names often come in a hash table's order. */
        if (edits < least || (edits == least && nearest && strcmp(*names, nearest) < 0)) {
            least = edits;
            nearest = *names;
        }
    }
    if (nearest) {
        g_autofree char *message = (*error)->message;
        (*error)->message = g_strdup_printf("%s; did you mean '%s'?", message, nearest);
    }
    return false;
}
