#include "engine/kernel.h"

enum counter_unit { COUNTER_PACKETS, COUNTER_BYTES, COUNTER_BITS };

struct counter_trigger {
    uint64_t at;
    char *command; /* NULL once it has run */
};

struct counter_sample {
    uint64_t time, totals[2];
};

struct counter {
    bool armed;
    struct counter_trigger triggers[2];
    struct counter_sample older, newer;
};

struct counter_local {
    uint64_t totals[2];
};

KERNEL counter_kernel(const struct counter *self, const struct step *step, struct packet *p)
{
    struct counter_local *local = step->local;
    local->totals[COUNTER_PACKETS]++;
    local->totals[COUNTER_BYTES] += p->length;
    return unlikely(self->armed) ? SLOW : 0;
}

static struct counter_sample counter_sample(const struct element *element)
{
    struct counter_sample sample = {time_recent()};
    for (unsigned thread = 0; thread < options.threads; thread++)
        for (unsigned unit = 0; unit < 2; unit++)
            sample.totals[unit] += ((struct counter_local *)element_local_of(element, thread))->totals[unit];
    return sample;
}

static void counter_rearm(struct element *element)
{
    struct counter *self = element->state;
    self->armed = self->triggers[COUNTER_PACKETS].command || self->triggers[COUNTER_BYTES].command;
}

static bool counter_is_due(const struct element *element, unsigned unit)
{
    const struct counter_trigger *trigger = &((const struct counter *)element->state)->triggers[unit];
    return trigger->command && counter_sample(element).totals[unit] >= trigger->at;
}

static void counter_check_triggers(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    struct counter *self = element->state;
    for (unsigned unit = 0; unit < 2; unit++) {
        if (!counter_is_due(element, unit))
            continue;
        world_stop();
        /* Another thread may have been first. */
        g_autofree char *command = g_steal_pointer(&self->triggers[unit].command);
        counter_rearm(element);
        if (command)
            handler_run(element, command);
        world_resume();
    }
    element_push(element, 0, &mbuf, 1);
}

static void counter_free_trigger(void *field)
{
    g_clear_pointer(&((struct counter_trigger *)field)->command, g_free);
}

static bool counter_parse_trigger(struct element *element, const struct arg *arg, const char *text, void *field,
                                  GError **error)
{
    struct counter_trigger *trigger = field;
    g_autofree char *number = shift_word(&text);
    if (!parse_unsigned(number, UINT64_MAX, &trigger->at, error))
        return false;
    counter_free_trigger(trigger);
    trigger->command = *text ? g_strdup(text) : NULL;
    counter_rearm(element);
    return true;
}

static void counter_show_trigger(const struct arg *arg, const void *field, GString *out)
{
    const struct counter_trigger *trigger = field;
    if (trigger->command)
        g_string_append_printf(out, "%" G_GUINT64_FORMAT " %s", trigger->at, trigger->command);
}

static const struct arg_type counter_trigger_type = {"count and handler", sizeof(struct counter_trigger),
                                                     counter_parse_trigger, counter_show_trigger, counter_free_trigger};

static bool counter_start(struct element *element, GError **error)
{
    struct counter *self = element->state;
    self->older = self->newer = counter_sample(element);
    return true;
}

static bool counter_reset(struct call *call)
{
    return handler_reset_counters(call) && counter_start(call->element, call->error);
}

static void counter_inherit(struct element *element, struct element *old)
{
    memcpy(element->locals, old->locals, options.threads * element->local_stride);
    counter_start(element, NULL);
}

/* Rates come from the totals at earlier reads, so that counting needs no clock. */
static bool counter_read_rate(struct call *call)
{
    struct counter *self = call->state;
    struct counter_sample now = counter_sample(call->element);
    if (now.time >= self->newer.time + SECOND) {
        self->older = self->newer;
        self->newer = now;
    }
    unsigned unit = MIN(call->handler->which, COUNTER_BYTES);
    double amount =
        (double)(now.totals[unit] - self->older.totals[unit]) * (call->handler->which == COUNTER_BITS ? 8 : 1);
    return reply(call, "%.2f",
                 now.time > self->older.time ? amount * SECOND / (double)(now.time - self->older.time) : 0);
}

KERNEL_ELEMENT(counter, "Counter", .aliases = NAMES("CounterMP", "CounterAtomic"),
    .help = "Counts packets and bytes. A rate is the mean since an earlier read of one, at least a second ago.",
    ARGS(ARG(counter, triggers[COUNTER_PACKETS], "COUNT_CALL", counter_trigger_type, WRITABLE, NULL,
             "`N HANDLER [VALUE]`: writes the handler once, when the count reaches N."),
         ARG(counter, triggers[COUNTER_BYTES], "BYTE_COUNT_CALL", counter_trigger_type, WRITABLE, NULL,
             "The same for bytes.")),
    HANDLERS(COUNTER("count", counter_local, totals[COUNTER_PACKETS], "Packets."),
             COUNTER("byte_count", counter_local, totals[COUNTER_BYTES], "Bytes."),
             READ("rate", counter_read_rate, "Packets a second.", .which = COUNTER_PACKETS),
             READ("byte_rate", counter_read_rate, "Bytes a second.", .which = COUNTER_BYTES),
             READ("bit_rate", counter_read_rate, "Bits a second.", .which = COUNTER_BITS),
             WRITE("reset", counter_reset, "Sets the counts to zero."),
             WRITE("reset_counts", counter_reset, "The same as `reset`.")),
    LOCAL(counter_local), PROFILE(.reads = FIELD_LENGTH, .keeps = true),
    .start = counter_start, .inherit = counter_inherit, .slow = counter_check_triggers);
