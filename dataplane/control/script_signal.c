/* Scripts of TYPE SIGNAL. The signal handler only counts, and a task runs the script. */
#include <stdatomic.h>

#include "control/script.h"

static atomic_uint deliveries[NSIG];
static unsigned listeners[NSIG];
static struct sigaction displaced[NSIG];

bool script_parse_signal(const char *text, int *number, GError **error)
{
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) ? text : text + 3;
    for (*number = 1; *number < NSIG; ++*number)
        if (sigabbrev_np(*number) && !g_ascii_strcasecmp(name, sigabbrev_np(*number)))
            return true;
    uint64_t parsed;
    if (!parse_unsigned(text, NSIG - 1, &parsed, NULL))
        return fail(error, "expected a signal such as HUP or 10, not '%.80s'", text);
    *number = parsed;
    return true;
}

static void count_delivery(int number)
{
    deliveries[number]++;
    g_main_context_wakeup(NULL);
}

static unsigned delivered(const struct script *self)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < self->signal_count; i++)
        sum += deliveries[self->signals[i]];
    return sum;
}

void script_listen(struct script *self, bool listening)
{
    if (self->listening == listening)
        return;
    self->listening = listening;
    self->signals_seen = delivered(self);
    g_main_context_default(); /* made now, since the handler must not allocate */
    for (unsigned i = 0; i < self->signal_count; i++) {
        int number = self->signals[i];
        if (listening && !listeners[number]++)
            sigaction(number, &(struct sigaction){.sa_handler = count_delivery, .sa_flags = SA_RESTART},
                      &displaced[number]);
        else if (!listening && !--listeners[number])
            sigaction(number, &displaced[number], NULL);
    }
}

bool script_poll_signals(struct task *task)
{
    struct script *self = task->element->state;
    unsigned count = delivered(self);
    if (!self->listening || self->outcome == BLOCKED || count == self->signals_seen)
        return false;
    self->signals_seen = count;
    script_run(task->element, 0);
    return true;
}
