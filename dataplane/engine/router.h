/* A configuration's elements, from loading to the end of the run. */
#pragma once

#include "engine/element.h"
#include "lang/graph.h"

struct router {
    struct element **elements;
    unsigned count;
    struct element *root; /* holds the global handlers */
    struct graph *graph;
    struct names *names;
    GPtrArray *tasks, *timers;
    unsigned task_counts[THREADS_MAX];
    bool fused;
    int exit_status;

    /* The run ends when `runcount` is zero or less. First, on thread 0, `on_stop` may raise it again. */
    _Atomic int runcount;
    void (*on_stop)(struct element *element);
    struct element *on_stop_element;

    GHashTable *by_name;
    GData *attachments;
};

/* Every registered name, sorted and NULL-terminated. Free only the array. */
const char **class_names(void);
const struct element_class *class_find(const char *name);

/* Takes the graph, and configures, connects, places and fuses its elements. It changes nothing outside the router, so
 * a thread that is not a worker may call it while another router runs. */
struct router *router_new(struct graph *graph, GError **error);

/* Starts the ports and the elements. Those of `old`, which may be NULL, pass on their state. */
bool router_start(struct router *router, struct router *old, GError **error);

/* Finishes the elements that started, and frees everything. */
void router_free(struct router *router);

/* Looks in the compound element of `context` first, and then in those around it. */
struct element *router_find(const struct element *context, const char *name, GError **error);

/* State that several elements of a router share: zeroed at first, and passed to `release` after their `cleanup`. */
void *router_attachment(struct router *router, const char *key, size_t size, GDestroyNotify release);

/* Lowers the runcount by one. Any thread may call it. */
void router_stop(struct router *router);

/* Runs the router until it stops or a signal ends it. Returns the router that ran last, since one may replace it. */
struct router *scheduler_run(struct router *router);

/* Between two rounds, starts `next` in the place of the running router, and frees that. Then it calls `done`, with an
 * error if `next` did not start, in which case the old one goes on. Call it on thread 0. */
void scheduler_replace(struct router *next, void (*done)(const GError *error, void *data), void *data);
