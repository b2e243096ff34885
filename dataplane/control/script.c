/* Script and DriverManager as elements: what starts a script, and its handlers. */
#include "control/script.h"

enum { NOT_FORWARDED };
enum { STEPS_AT_ONCE_MAX = 1000 };

static bool parse_type(struct element *element, GError **error)
{
    static const char *const types[] = {"ACTIVE", "PASSIVE", "PACKET", "DRIVER", "SIGNAL", NULL};
    struct script *self = element->state;
    bool has_ports = element->inputs || element->outputs;
    g_auto(GStrv) words = split_words(self->type_text ? self->type_text : "");
    const char *name = words[0]                                         ? words[0]
                       : !strcmp(element->class->name, "DriverManager") ? "DRIVER"
                       : has_ports                                      ? "PACKET"
                                                                        : "ACTIVE";
    while (types[self->type] && g_ascii_strcasecmp(types[self->type], name))
        self->type++;
    if (!types[self->type]) {
        fail(error, "TYPE is ACTIVE, PASSIVE, PACKET, DRIVER or SIGNAL, not '%.80s'", name);
        return suggest(error, name, types);
    }
    if (has_ports && self->type != PACKET_SCRIPT)
        return fail(error, "only a script of TYPE PACKET has ports");
    if ((self->type == SIGNAL_SCRIPT) != (words[0] && words[1]) || g_strv_length(words) > NSIG)
        return fail(error, "TYPE SIGNAL, and no other, is followed by signals");
    for (; words[0] && words[self->signal_count + 1]; self->signal_count++)
        if (!script_parse_signal(words[self->signal_count + 1], &self->signals[self->signal_count], error))
            return false;
    return true;
}

static void resume(struct timer *timer)
{
    const struct script *self = timer->element->state;
    script_run(timer->element, self->next);
}

/* Each request to stop is one step of the driver's script, and the run ends only when the script does. */
static void absorb_stops(struct element *element)
{
    struct script *self = element->state;
    if (self->outcome == UNSTARTED)
        script_run(element, 0);
    for (int i = 0; i < STEPS_AT_ONCE_MAX && self->outcome == BLOCKED && element->router->runcount <= 0; i++) {
        element->router->runcount++;
        script_step(element);
    }
}

static bool read_exported(struct call *call)
{
    const struct script *self = call->state;
    const char *value = g_hash_table_lookup(self->variables, call->handler->name);
    return reply(call, "%s", value ? value : "");
}

static bool configure(struct element *element, GError **error)
{
    struct script *self = element->state;
    struct router *router = element->router;
    self->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    script_set(self, "args", "");
    self->timer = timer_new(element, resume);
    if (!parse_type(element, error))
        return false;
    if (!self->instructions)
        script_add_instruction(element, self->type == DRIVER_SCRIPT ? "pause" : "end", NULL);
    g_assert(self->instructions);
    if (self->type == SIGNAL_SCRIPT)
        task_new(element, script_poll_signals, 0);
    if (self->type == DRIVER_SCRIPT) {
        if (router->on_stop)
            return fail(error, "%s manages the driver already", router->on_stop_element->name);
        router->on_stop = absorb_stops;
        router->on_stop_element = element;
    }
    for (const struct handler *handler = script_arithmetic; handler->name; handler++)
        element_add_handler(element, handler);
    for (const struct handler *handler = script_functions; handler->name; handler++)
        element_add_handler(element, handler);
    for (unsigned i = 0; i < self->instructions->len; i++) {
        const struct instruction *instruction = &g_array_index(self->instructions, struct instruction, i);
        if (instruction->operation == EXPORT)
            element_add_handler(element, &(struct handler)READ(instruction->name, read_exported, "A variable."));
    }
    return script_resolve_labels(self, error);
}

static bool start(struct element *element, GError **error)
{
    struct script *self = element->state;
    for (unsigned i = 0; i < self->instructions->len; i++) {
        const struct instruction *instruction = &g_array_index(self->instructions, struct instruction, i);
        if (instruction->operation != INIT && instruction->operation != EXPORT)
            continue;
        g_autofree char *value = script_evaluate(element, instruction, error);
        if (!value)
            return false;
        script_set(self, instruction->name, value);
    }
    if (self->type == ACTIVE_SCRIPT || self->type == DRIVER_SCRIPT)
        timer_set(self->timer, time_now());
    script_listen(self, true);
    return true;
}

static void cleanup(struct element *element)
{
    struct script *self = element->state;
    script_listen(self, false);
    g_clear_pointer(&self->labels, g_hash_table_unref);
    g_clear_pointer(&self->instructions, g_array_unref);
    g_clear_pointer(&self->variables, g_hash_table_unref);
    g_free(self->result);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct script *self = element->state;
    g_autofree char *input = g_strdup_printf("%u", port);
    for (unsigned i = 0; i < count; i++) {
        script_set(self, "input", input);
        script_run(element, 0);
        uint64_t output = 0;
        bool chosen = self->outcome == ENDED && self->result && *self->result;
        if (self->outcome >= EXITED || (chosen && !parse_unsigned(self->result, UINT16_MAX, &output, NULL)))
            element_drop(element, NOT_FORWARDED, &mbufs[i], 1);
        else
            element_push(element, output, &mbufs[i], 1);
    }
}

static bool call_run(struct call *call)
{
    struct script *self = call->state;
    enum outcome before = self->outcome;
    g_autofree char *outer = g_strdup(g_hash_table_lookup(self->variables, "args"));
    script_set(self, "args", call->text);
    script_run(call->element, 0);
    enum outcome outcome = self->outcome;
    g_autofree char *result = g_steal_pointer(&self->result);
    if (before == RUNNING) {
        self->outcome = RUNNING;
        script_set(self, "args", outer);
    }
    if (outcome == FAILED)
        return fail(call->error, "%s", result && *result ? result : "the script ended in an error");
    return !call->out || !result || reply(call, "%s", result);
}

static bool write_step(struct call *call)
{
    uint64_t steps = 1;
    if (*call->text && !parse_unsigned(call->text, STEPS_AT_ONCE_MAX, &steps, call->error))
        return false;
    while (steps--)
        script_step(call->element);
    return true;
}

static bool write_goto(struct call *call)
{
    unsigned target;
    if (!script_find_label(call->state, call->text, &target, call->error))
        return false;
    script_run(call->element, target);
    return true;
}

static bool read_variable(struct call *call)
{
    const struct script *self = call->state;
    const char *value = g_hash_table_lookup(self->variables, call->text);
    return value ? reply(call, "%s", value) : fail(call->error, "there is no variable '%.80s'", call->text);
}

static bool write_variable(struct call *call)
{
    const char *value = call->text;
    g_autofree char *name = shift_word(&value);
    script_set(call->state, name, value);
    return true;
}

static bool call_shift(struct call *call)
{
    struct script *self = call->state;
    const char *name = *call->text ? call->text : "args", *value = g_hash_table_lookup(self->variables, name);
    if (!value)
        return fail(call->error, "there is no variable '%.80s'", name);
    g_autofree char *first = shift_word(&value);
    script_set(self, name, value);
    return !call->out || reply(call, "%s", first);
}

#define SCRIPT_CLASS                                                                                                \
    .item = script_add_instruction, .item_help = "INSTRUCTION: see [Script](click.md#script).",                     \
    ARGS(ARG(script, type_text, "TYPE", arg_text, KEYWORD, NULL,                                                    \
             "ACTIVE, PASSIVE, PACKET, DRIVER, or SIGNAL and the signals.")),                                       \
    HANDLERS(                                                                                                       \
        READ_WRITE("run", call_run, call_run, "Runs the script with the text as $args, and gives what it returns.", \
                   .parameter = true, .raw = true, .acts = true),                                                   \
        WRITE("step", write_step, "Passes one `pause` or `wait`, or the given number of them."),                    \
        WRITE("goto", write_goto, "Goes on from a label."),                                                         \
        READ("get", read_variable, "The value of a variable.", .parameter = true),                                  \
        WRITE("set", write_variable, "NAME VALUE: sets a variable."),                                               \
        READ_WRITE("shift", call_shift, call_shift, "Removes and gives the first word of a variable, or of $args.", \
                   .parameter = true, .acts = true)),                                                               \
    .phase = 100, .configure = configure, .start = start, .cleanup = cleanup

ELEMENT(script, "Script",
        .help = "Runs instructions that call handlers, wait and branch. With ports, it runs for each packet and "
                "returns the output's number.",
        .ports = "-/-", .processing = "ah/ah", REASONS("not forwarded"), .push = push, SCRIPT_CLASS);

ELEMENT_NAMED(driver_manager, script, "DriverManager",
              .help = "A Script that decides when the run ends. Each request to stop passes one `pause` or `wait`, and "
                      "the run ends with the script.",
              .ports = "0/0", SCRIPT_CLASS);
