/* Elements. A class is one declaration, from which come its validation, its handlers and its page of the manual.
 *
 * ELEMENT declares a class that works on batches. One that works on a packet at a time is a KERNEL_ELEMENT, from
 * engine/kernel.h, and can be fused.
 */
#pragma once

#include "engine/buffers.h"
#include "engine/handler.h"
#include "engine/profile.h"
#include "engine/worker.h"

/* Takes the packets, at most BATCH_MAX and at least one, and may overwrite the array. */
typedef void push_function(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count);
/* Returns how many packets it gave. */
typedef unsigned pull_function(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most);

/* SERIAL code runs under a lock if several threads can reach it. PARALLEL code looks after itself, mostly by keeping
 * to LOCAL state. By default a kernel is PARALLEL and all else is SERIAL. */
enum sharing { BY_DEFAULT, SERIAL, PARALLEL };

/* A class numbers its own REASONS from zero. These serve every class. */
enum { OWN_REASONS_MAX = 24 };
enum { NO_OUTPUT = OWN_REASONS_MAX, NO_BUFFER, ENDLESS_LOOP, LEFT_AT_EXIT, REASONS_MAX };

struct element_class {
    const char *name;
    const char *const *aliases; /* other names for the same job */
    const char *help;           /* the first sentence is the summary */
    const char *ports;          /* inputs/outputs, as "1/1", "1/1-2", "-/1", "1-/=" or "1-/=+"; "1/1" if NULL */
    const char *processing;     /* h is push, l pull, a either, and the last letter repeats; "a/a" if NULL */
    const struct arg *args;
    const struct handler *handlers;
    const char *const *reasons;
    struct profile profile;
    enum sharing sharing;
    size_t local_size;
    int phase;       /* elements are configured and started from the lowest phase up; AddressInfo's is -100 */
    bool polls;      /* its tasks carry real traffic: their threads never sleep, and fusing is worth its time */
    bool hands_over; /* packets that it is pushed go on from its own task, perhaps on another thread */
    bool terminal;   /* it neither reads annotations nor passes packets on, so a fused pass need not store them */

    /* Arguments that are a list, such as routes: each one that the table does not take goes to `item`. */
    const char *item_help; /* "ROUTE: what it is" */
    bool (*item)(struct element *element, const char *text, GError **error);

    /* The life cycle. All are optional, and an error gets the element's name and place. Nothing before `start` may
     * touch the world outside, other than to read a file. */
    bool (*configure)(struct element *element, GError **error);    /* the arguments are parsed, the ports counted */
    bool (*link)(struct element *element, GError **error);         /* all elements are configured and connected */
    bool (*start)(struct element *element, GError **error);        /* `threads` is known, and packets can be made */
    void (*inherit)(struct element *element, struct element *old); /* it replaces one of the same name and class */
    void (*changed)(struct element *element);                      /* a handler wrote an argument or a FIELD */
    void (*finish)(struct element *element);  /* if it started: drops what it holds and flushes its files */
    void (*cleanup)(struct element *element); /* always, even if it was never configured */

    /* An element with agnostic ports needs only `push`: the engine runs that inside a pull, too. */
    push_function *push;
    pull_function *pull;
    uint64_t (*held)(const struct element *element);

    /* For kernels. */
    void (*slow)(struct element *element, unsigned port, struct rte_mbuf *mbuf); /* takes a packet after SLOW */
    size_t fixed; /* leading bytes of the state that fusion may compile in: see FIXED */

    /* Set by the declaring macros. */
    size_t size;
    const char *prefix, *source;
    bool kernel, staged;
};

#define REASONS(...) .reasons = NAMES(__VA_ARGS__)
#define LOCAL(local) .local_size = sizeof(struct local)

struct link {
    struct element *element; /* the other end: of a push output or a pull input, or else the first of them */
    unsigned port;
    bool pull;
};

struct element {
    push_function *entry; /* the class's `push`, a fused pass, or a guard around one */
    void *state;          /* zeroed at first */
    unsigned inputs, outputs;
    struct link *input, *output;
    char *locals;
    size_t local_stride;
    struct element **members; /* of the pass that starts here */

    const struct element_class *class;
    const char *class_name; /* as the configuration wrote it */
    char *name, *config;
    struct place place;
    struct router *router;
    unsigned index;
    bool
        skips_prepare; /* a staged element sets it if its kernel needs no stage, and may then follow others in a pass */
    unsigned home;     /* if not zero, its tasks run on thread home - 1 */
    uint64_t threads;  /* a bit for each thread that can reach it */
    struct element_private *private;
};

/* Each thread's zeroed LOCAL state, which exists from `configure` on. */
INLINE void *element_local_of(const struct element *element, unsigned thread)
{
    return element->locals + thread * element->local_stride;
}

INLINE void *element_local(const struct element *element)
{
    return element_local_of(element, this_worker->index);
}

/* Frees packets, and counts them under one of the class's REASONS. A packet that was used up is dropped, too. */
void element_drop(struct element *element, unsigned reason, struct rte_mbuf **mbufs, unsigned count);

/* Counts them likewise, but sends them to output 1 if there is one. */
void element_reject(struct element *element, unsigned reason, struct rte_mbuf **mbufs, unsigned count);

/* How many were dropped or rejected for the reason. */
uint64_t element_refused(const struct element *element, unsigned reason);

/* Sends up to BATCH_MAX packets. If there is no such output, they are dropped. */
INLINE void element_push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    if (unlikely(port >= element->outputs))
        element_drop(element, NO_OUTPUT, mbufs, count);
    else if (likely(count)) {
        const struct link *link = &element->output[port];
        link->element->entry(link->element, link->port, mbufs, count);
    }
}

/* Sends a copy of each packet. */
void element_push_copies(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count);

unsigned element_pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most);

/* Prints "name: message" on standard error. */
void element_warn(const struct element *element, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Set by an element that could not read or write all of a file, so that weir-dp exits with a failure. */
extern _Atomic bool files_failed;

void register_class(const struct element_class *class);

/* ELEMENT(queue, "Queue", .help = ..., ...) declares a class whose state is a `struct queue`. */
#define ELEMENT(state, ...) ELEMENT_NAMED(state, state, __VA_ARGS__)

/* The same, for a second class with the same state. `id` is any unused identifier. */
#ifdef WEIR_FUSED
#define ELEMENT_NAMED(...) static_assert(1, "")
#else
#define ELEMENT_NAMED(id, state, ...)                                                             \
    static const struct element_class id##_class = {                                              \
        .size = sizeof(struct state), .prefix = #state, .source = __FILE__, .name = __VA_ARGS__}; \
    __attribute__((constructor)) static void id##_register(void)                                  \
    {                                                                                             \
        register_class(&id##_class);                                                              \
    }                                                                                             \
    static_assert(1, "")
#endif
