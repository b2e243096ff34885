#include "engine/router.h"

struct static_thread_sched {
};

/* The name of a compound element stands for all that are in it. */
static bool assign_within(struct element *element, const char *name, unsigned home)
{
    const char *slash = strrchr(element->name, '/');
    g_autofree char *prefix =
        g_strdup_printf("%.*s%s/", slash ? (int)(slash + 1 - element->name) : 0, element->name, name);
    bool any = false;
    for (struct element **each = element->router->elements; *each; each++) {
        if (g_str_has_prefix((*each)->name, prefix)) {
            (*each)->home = home;
            any = true;
        }
    }
    return any;
}

static bool assign(struct element *element, const char *text, GError **error)
{
    g_autofree char *name = shift_word(&text);
    uint64_t thread;
    if (!parse_unsigned(text, THREADS_MAX - 1, &thread, error))
        return false;
    struct element *target = router_find(element, name, NULL);
    if (target)
        target->home = thread + 1;
    return target || assign_within(element, name, thread + 1) || router_find(element, name, error);
}

ELEMENT(static_thread_sched, "StaticThreadSched",
    .help = "Chooses the threads on which elements' tasks run.",
    .ports = "0/0",
    .item_help = "ASSIGNMENT: `ELEMENT THREAD`. With fewer threads than that, the number wraps around.", .item = assign);
