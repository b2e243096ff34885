#include "control/replace.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

struct replacement {
    char *text;
    GThread *builder;
    GSource *built;
    struct router *next;
    GError *error;
    void (*done)(const GError *error, void *data);
    void *data;
};

static graph_reader *reader;
static const void *reader_context;
static atomic_bool under_way;

void replace_allow(graph_reader *read, const void *context)
{
    reader = read;
    reader_context = context;
}

static void conclude(const GError *error, void *data)
{
    struct replacement *replacement = data;
    replacement->done(error, replacement->data);
    g_clear_error(&replacement->error);
    g_free(replacement->text);
    g_free(replacement);
    under_way = false;
}

static void build(struct replacement *replacement)
{
    struct graph *graph = reader(replacement->text, reader_context, &replacement->error);
    replacement->next = graph ? router_new(graph, &replacement->error) : NULL;
}

/* A new thread inherits thread 0's CPU, and would take half of it from the packets. */
static void leave_worker_cpus(void)
{
    cpu_set_t cpus;
    memset(&cpus, 0xff, sizeof cpus);
    for (unsigned i = 0; options.pin && i < options.threads; i++)
        CPU_CLR(options.cpus[i], &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        setpriority(PRIO_PROCESS, gettid(), 19);
}

static void *build_aside(void *data)
{
    struct replacement *replacement = data;
    leave_worker_cpus();
    build(replacement);
    g_source_set_ready_time(replacement->built, 0);
    return NULL;
}

static struct replacement *collect(struct replacement **slot)
{
    struct replacement *replacement = g_steal_pointer(slot);
    g_thread_join(replacement->builder);
    g_source_destroy(replacement->built);
    g_source_unref(replacement->built);
    return replacement;
}

static gboolean install(GSource *source, GSourceFunc callback, void *slot)
{
    struct replacement *replacement = collect(slot);
    if (replacement->next)
        scheduler_replace(replacement->next, conclude, replacement);
    else
        conclude(replacement->error, replacement);
    return G_SOURCE_REMOVE;
}

/* The run may end while the builder is still at work. */
static void abandon(void *slot)
{
    if (!*(struct replacement **)slot)
        return;
    struct replacement *replacement = collect(slot);
    if (replacement->next) {
        router_free(replacement->next);
        fail(&replacement->error, "the run ended before the new configuration was ready");
    }
    conclude(replacement->error, replacement);
}

bool replace_begin(struct router *router, const char *text, void (*done)(const GError *error, void *data), void *data,
                   GError **error)
{
    static GSourceFuncs when_built = {.dispatch = install};
    if (!reader)
        return fail(error, "weir-dp replaces its configuration only if it was started with --allow-reconfigure");
    if (atomic_exchange(&under_way, true))
        return fail(error, "another configuration is still being loaded");
    struct replacement *replacement = g_new(struct replacement, 1);
    *replacement = (struct replacement){.text = g_strdup(text), .done = done, .data = data};

    /* Simulated time would race ahead of a builder. */
    if (options.simtime) {
        build(replacement);
        if (replacement->next) {
            scheduler_replace(replacement->next, conclude, replacement);
            return true;
        }
        g_propagate_error(error, replacement->error);
        g_free(replacement->text);
        g_free(replacement);
        under_way = false;
        return false;
    }
    struct replacement **slot = router_attachment(router, "replacement", sizeof *slot, abandon);
    *slot = replacement;
    replacement->built = g_source_new(&when_built, sizeof(GSource));
    g_source_set_callback(replacement->built, NULL, slot, NULL);
    replacement->builder = g_thread_new("weir-builder", build_aside, replacement);
    g_source_attach(replacement->built, NULL);
    return true;
}

static void report(const GError *error, void *data)
{
    if (error)
        fprintf(stderr, "hotconfig: %s\n", error->message);
}

static bool write_hotconfig(struct call *call)
{
    return replace_begin(call->element->router, call->text, report, NULL, call->error);
}

GLOBAL_HANDLERS(replace, WRITE("hotconfig", write_hotconfig,
                               "Replaces the configuration by this text. Needs --allow-reconfigure.", .raw = true));
