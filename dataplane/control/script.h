/* Script and DriverManager. Private to control/. */
#pragma once

#include <signal.h>

#include "engine/router.h"

enum operation {
    SET,
    INIT,
    EXPORT,
    PRINT,
    READ_ALOUD,
    WRITE_TO,
    PAUSE,
    WAIT,
    LABEL,
    GOTO,
    RETURN,
    ERROR,
    END,
    EXIT,
    STOP,
    LOOP
};

struct instruction {
    enum operation operation;
    bool unquotes, no_newline;
    char *name; /* the variable, label or file */
    char *text;
    unsigned target; /* of a goto: an index, or for the built-in labels the count plus their operation */
};

enum script_type { ACTIVE_SCRIPT, PASSIVE_SCRIPT, PACKET_SCRIPT, DRIVER_SCRIPT, SIGNAL_SCRIPT };

enum outcome { UNSTARTED, RUNNING, BLOCKED, ENDED, EXITED, FAILED };

struct script {
    char *type_text;
    enum script_type type;
    GArray *instructions;
    GHashTable *variables, *labels;
    unsigned next, depth;
    uint64_t steps_awaited;
    enum outcome outcome;
    char *result; /* of `return`, or the message of `error` */
    struct timer *timer;
    int signals[NSIG];
    unsigned signal_count, signals_seen;
    bool listening;
};

bool script_add_instruction(struct element *element, const char *text, GError **error);
bool script_resolve_labels(struct script *self, GError **error);
bool script_find_label(const struct script *self, const char *label, unsigned *target, GError **error);

void script_set(struct script *self, const char *name, const char *value);
char *script_evaluate(struct element *element, const struct instruction *instruction, GError **error);
/* Runs from instruction `next` until the script blocks or ends. */
void script_run(struct element *element, unsigned next);
/* Passes one blocking instruction, or one of the steps that it waits for. */
void script_step(struct element *element);

bool script_parse_signal(const char *text, int *number, GError **error);
void script_listen(struct script *self, bool listening);
bool script_poll_signals(struct task *task);

bool script_parse_number(const char *text, long double *number, GError **error);

/* The handlers that compute, in tables that end in a zeroed entry. */
#define FUNCTION(name, function, kind) READ(name, function, "A function for scripts.", .which = kind, .parameter = true)
extern const struct handler script_arithmetic[], script_functions[];
/* Functions that only a script's own text may call. Leaves *value NULL if there is none of that name. */
bool script_call_private(const char *name, const char *argument, char **value, GError **error);
