/* Script's interpreter. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "control/script.h"
#include "lang/expand.h"

enum { JUMPS_MAX = 1000, CALL_DEPTH_MAX = 64 };

void script_set(struct script *self, const char *name, const char *value)
{
    g_hash_table_insert(self->variables, g_strdup(name), g_strdup(value));
}

static char *unquoted(const char *text)
{
    return g_string_free(unquote(text), false);
}

/* `command` is a handler's name and its text. A read's answer goes to `out`, which is NULL for a write. */
static bool call_handler(struct element *element, const char *command, bool unquotes, GString *out,
                         struct handler_target *target, GError **error)
{
    g_autofree char *path = shift_word(&command), *text = unquotes ? unquoted(command) : g_strdup(command);
    *target = (struct handler_target){element, element_handler(element, path)};
    return (target->handler || handler_find(element, path, target, error)) &&
           (out ? handler_read(*target, text, out, error) : handler_write(*target, text, error));
}

static bool substitute_call(struct element *element, const char *command, char **value, GError **error)
{
    const char *argument = command;
    g_autofree char *name = shift_word(&argument);
    if (!script_call_private(name, argument, value, error))
        return false;
    if (*value)
        return true;
    g_autoptr(GString) out = g_string_new(NULL);
    struct handler_target target;
    if (!call_handler(element, command, false, out, &target, error))
        return false;
    *value = g_strndup(out->str, out->len - (!target.handler->raw && g_str_has_suffix(out->str, "\n")));
    return true;
}

static bool look_up(void *context, const char *name, bool call, char **value, GError **error)
{
    struct element *element = context;
    const struct script *self = element->state;
    if ((*value = g_strdup(g_hash_table_lookup(self->variables, name))))
        return true;
    if (call)
        return substitute_call(element, name, value, error);
    uint64_t position = 0;
    if (!strcmp(name, "$")) {
        *value = g_strdup_printf("%d", getpid());
    } else if (!strcmp(name, "#") || (parse_unsigned(name, UINT32_MAX, &position, NULL) && position)) {
        g_auto(GStrv) arguments = split_words(g_hash_table_lookup(self->variables, "args"));
        unsigned count = g_strv_length(arguments);
        *value = position ? g_strdup(position <= count ? arguments[position - 1] : "") : g_strdup_printf("%u", count);
    }
    return true;
}

static char *substitute(struct element *element, const char *text, bool quote_values, GError **error)
{
    return expand(text, &(struct expander){look_up, element, quote_values}, error);
}

char *script_evaluate(struct element *element, const struct instruction *instruction, GError **error)
{
    g_autofree char *text = substitute(element, instruction->text, false, error);
    return text && instruction->unquotes ? unquoted(text) : g_steal_pointer(&text);
}

static bool write_output(struct element *element, const char *redirection, const GString *text, GError **error)
{
    if (!redirection)
        return (fwrite(text->str, 1, text->len, stdout) == text->len && !fflush(stdout)) ||
               fail(error, "cannot print: %s", g_strerror(errno));
    g_autofree char *quoted = substitute(element, strchr(redirection, ' ') + 1, false, error);
    if (!quoted)
        return false;
    g_autofree char *path = unquoted(quoted);
    if (!strcmp(path, "-"))
        return write_output(element, NULL, text, error);
    FILE *file = fopen(path, redirection[1] == '>' ? "ae" : "we");
    bool written = file && fwrite(text->str, 1, text->len, file) == text->len;
    return (file && !fclose(file) && written) || fail(error, "cannot write %s: %s", path, g_strerror(errno));
}

static bool print(struct element *element, const struct instruction *instruction, GError **error)
{
    char first = *instruction->text;
    bool is_handler = g_ascii_isalpha(first) || first == '@' || first == '_';
    g_autofree char *text = substitute(element, instruction->text, !is_handler, error);
    if (!text)
        return false;
    g_autoptr(GString) out = is_handler ? g_string_new(NULL) : unquote(text);
    if (is_handler && !call_handler(element, text, instruction->unquotes, out, &(struct handler_target){0}, error))
        return false;
    if (!instruction->no_newline && (!out->len || out->str[out->len - 1] != '\n'))
        g_string_append_c(out, '\n');
    return write_output(element, instruction->name, out, error);
}

static bool read_or_write(struct element *element, const struct instruction *instruction, GError **error)
{
    g_autofree char *command = substitute(element, instruction->text, false, error);
    g_autoptr(GString) out = instruction->operation == READ_ALOUD ? g_string_new(NULL) : NULL;
    struct handler_target target;
    bool called = command && call_handler(element, command, instruction->unquotes, out, &target, error);
    if (!out) {
        script_set(element->state, "?", called ? "0" : "-22");
    } else if (called) {
        bool global = target.element == element->router->root;
        fprintf(stderr, "%s%s%s:\n%s%s", global ? "" : target.element->name, global ? "" : ".", target.handler->name,
                out->str, g_str_has_suffix(out->str, "\n") ? "" : "\n");
    }
    return called;
}

static bool block(struct script *self, enum operation operation, const char *text, GError **error)
{
    uint64_t amount = 1;
    if (operation == WAIT ? !parse_duration(text, &amount, error)
                          : *text && !parse_unsigned(text, UINT32_MAX, &amount, error))
        return false;
    if (operation == WAIT)
        timer_set(self->timer, time_now() + MIN(amount, (uint64_t)INT64_MAX));
    self->steps_awaited = operation == WAIT ? 1 : amount;
    if (self->steps_awaited)
        self->outcome = BLOCKED;
    return true;
}

/* Carries out the operations that need no text. */
static void jump_or_end(struct element *element, enum operation operation, unsigned *next)
{
    struct script *self = element->state;
    if (operation == LOOP) {
        *next = 0;
        return;
    }
    self->outcome = operation == EXIT ? EXITED : operation == ERROR ? FAILED : ENDED;
    if (operation == STOP && self->type != DRIVER_SCRIPT)
        router_stop(element->router);
}

static bool execute(struct element *element, const struct instruction *instruction, unsigned *next, GError **error)
{
    struct script *self = element->state;
    enum operation operation = instruction->operation;
    if (operation == INIT || operation == EXPORT || operation == LABEL)
        return true;
    if (operation == PRINT)
        return print(element, instruction, error);
    if (operation == READ_ALOUD || operation == WRITE_TO)
        return read_or_write(element, instruction, error);
    g_autofree char *text = script_evaluate(element, instruction, error);
    if (!text)
        return false;
    bool condition = true;
    switch (operation) {
    case SET:
        script_set(self, instruction->name, text);
        return true;
    case PAUSE:
    case WAIT:
        return block(self, operation, text, error);
    case GOTO:
        if (*text && !parse_bool(text, &condition, error))
            return false;
        *next = condition ? instruction->target : *next;
        return true;
    default:
        g_free(self->result);
        self->result = g_steal_pointer(&text);
        jump_or_end(element, operation, next);
        return true;
    }
}

/* A failed instruction is reported and the script goes on, as in Click. */
static void interpret(struct element *element, unsigned next)
{
    struct script *self = element->state;
    unsigned count = self->instructions->len;
    for (unsigned jumps = 0; self->outcome == RUNNING;) {
        unsigned current = next++;
        g_autoptr(GError) error = NULL;
        if (current >= count) {
            jump_or_end(element, current == count ? END : current - count, &next);
        } else {
            const struct instruction *instruction = &g_array_index(self->instructions, struct instruction, current);
            if (!execute(element, instruction, &next, &error))
                fprintf(stderr, "While running '%.80s' in %s, from %s:%u:\n  %s\n", instruction->text, element->name,
                        element->place.file, element->place.line, error->message);
        }
        if (next <= current && ++jumps > JUMPS_MAX) {
            fprintf(stderr, "%s :: %s: too many jumps, giving up\n", element->name, element->class_name);
            self->outcome = EXITED;
        }
    }
    self->next = next;
}

void script_run(struct element *element, unsigned next)
{
    struct script *self = element->state;
    g_clear_pointer(&self->result, g_free);
    if (self->depth >= CALL_DEPTH_MAX) {
        self->result = g_strdup_printf("%s calls itself more than %d deep", element->name, CALL_DEPTH_MAX);
        self->outcome = FAILED;
        return;
    }
    timer_cancel(self->timer);
    self->depth++;
    self->outcome = RUNNING;
    interpret(element, next);
    self->depth--;
    if (self->outcome == BLOCKED || self->depth)
        return;
    if (self->outcome == FAILED && self->type != PASSIVE_SCRIPT)
        element_warn(element, "%s", self->result && *self->result ? self->result : "the script ended in an error");
    if (self->type == DRIVER_SCRIPT)
        router_stop(element->router);
    if (self->type == SIGNAL_SCRIPT && self->outcome != ENDED)
        script_listen(self, false);
}

void script_step(struct element *element)
{
    struct script *self = element->state;
    if (self->outcome == BLOCKED && !--self->steps_awaited)
        script_run(element, self->next);
}
