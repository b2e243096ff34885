/* Read and write handlers. They run while the world is stopped, so they may touch every thread's state. */
#pragma once

#include "engine/args.h"

struct call {
    struct element *element;
    void *state;
    const struct handler *handler;
    const char *text; /* the value to write or a read's parameter; never NULL */
    GString *out;
    GError **error;
};

struct handler {
    const char *name;
    bool (*read)(struct call *call);
    bool (*write)(struct call *call);
    const char *help;
    size_t which;          /* free for a function that serves several handlers */
    const struct arg *arg; /* for FIELD */
    bool parameter;        /* the read takes one */
    bool raw;              /* the text is data: no newline is added to it or trimmed from it */
    bool acts;             /* the read changes something, so a READONLY socket refuses it */
};

#define HANDLERS(...) .handlers = LIST(struct handler, __VA_ARGS__)
/* Each ends with the help text, and then any other fields. */
#define READ(label, function, ...) {.name = label, .read = function, .help = __VA_ARGS__}
#define WRITE(label, function, ...) {.name = label, .write = function, .help = __VA_ARGS__}
#define READ_WRITE(label, reader, writer, ...) {.name = label, .read = reader, .write = writer, .help = __VA_ARGS__}
/* A field of the state, as any argument type shows it. `how` is READABLE or WRITABLE. */
#define FIELD(label, state, field, kind, how, text)           \
    {.name = label,                                           \
     .read = handler_read_field,                              \
     .write = (how) == WRITABLE ? handler_write_field : NULL, \
     .help = text,                                            \
     .arg = &(const struct arg)ARG(state, field, label, kind, how, NULL, text)}
/* A uint64_t in the LOCAL state, summed over the threads. */
#define COUNTER(label, local, field, text) \
    READ(label, handler_read_counter, text, .which = offsetof(struct local, field))
#define RESET(label) WRITE(label, handler_reset_counters, "Sets the counters to zero.")

bool handler_read_field(struct call *call);
bool handler_write_field(struct call *call);
bool handler_read_counter(struct call *call);
bool handler_reset_counters(struct call *call);

/* Appends to the answer and returns true. */
bool reply(struct call *call, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a handler that the class does not declare, or replaces one. The struct is copied, and its name too. */
void element_add_handler(struct element *element, const struct handler *handler);

/* NULL if there is none. Every element has class, name, config, ports, handlers, and drops if it has REASONS. */
const struct handler *element_handler(struct element *element, const char *name);

/* The names of all of them, NULL-terminated. Free only the array. */
const char **element_handler_names(struct element *element);

struct handler_target {
    struct element *element; /* the router's root, for a global handler */
    const struct handler *handler;
};

/* Resolves "element.handler" or "handler", as seen from `context`, which is the router's root if from nowhere. */
bool handler_find(struct element *context, const char *path, struct handler_target *target, GError **error);
bool handler_read(struct handler_target target, const char *parameter, GString *out, GError **error);
bool handler_write(struct handler_target target, const char *value, GError **error);

/* Runs a write given as "element.handler value", as END_CALL arguments are. A failure is printed. */
void handler_run(struct element *context, const char *command);

/* Handlers of the router itself, from any file: GLOBAL_HANDLERS(stats, READ("stats", ...)); */
void register_global_handlers(const struct handler *handlers);
#define GLOBAL_HANDLERS(prefix, ...)                                         \
    static const struct handler prefix##_globals[] = {__VA_ARGS__, {0}};     \
    __attribute__((constructor)) static void prefix##_register_globals(void) \
    {                                                                        \
        register_global_handlers(prefix##_globals);                          \
    }                                                                        \
    static_assert(1, "")
