#include <stdckdint.h>

#include "elements/arg_types.h"
#include "engine/router.h"

enum { OUTSIDE };

struct time_filter {
    int64_t start, end, interval;
    bool start_after, end_after, stop, begun, ended;
    char *end_call;
};

static void call_end(struct element *element, int64_t time)
{
    struct time_filter *self = element->state;
    self->ended = true;
    if (self->stop)
        router_stop(element->router);
    if (!self->end_call)
        return;
    g_autoptr(GString) command = g_string_new(self->end_call), stamp = g_string_new(NULL);
    append_time(stamp, time);
    g_string_replace(command, "$t", stamp->str, 0);
    handler_run(element, command->str);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct time_filter *self = element->state;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        int64_t time = packet_timestamp(&p);
        if (!self->begun) {
            self->start += self->start_after ? time : 0;
            self->end = self->interval ? self->start + self->interval : self->end + (self->end_after ? time : 0);
            self->begun = true;
        }
        /* The call may extend the interval, perhaps not yet far enough. */
        for (int64_t end = INT64_MIN; time >= self->end && !self->ended && end < self->end;) {
            end = self->end;
            call_end(element, time);
        }
        if (time >= self->start && time < self->end)
            element_push(element, 0, &mbufs[i], 1);
        else
            element_reject(element, OUTSIDE, &mbufs[i], 1);
    }
}

static bool configure(struct element *element, GError **error)
{
    struct time_filter *self = element->state;
    self->start_after = arg_given(element, "START_AFTER");
    self->end_after = arg_given(element, "END_AFTER");
    int ends = arg_given(element, "END") + self->end_after + arg_given(element, "INTERVAL");
    if (ends > 1 || (self->start_after && arg_given(element, "START")))
        return fail(error, "give at most one start and one end");
    self->end = ends ? self->end : INT64_MAX;
    self->start_after |= self->interval && !arg_given(element, "START");
    return true;
}

static bool write_extension(struct call *call)
{
    struct time_filter *self = call->state;
    int64_t more;
    if (!parse_time(call->text, &more, call->error))
        return false;
    if (ckd_add(&more, self->end, more))
        return fail(call->error, "the interval has no end");
    self->end = more;
    self->ended = false;
    return true;
}

ELEMENT(time_filter, "TimeFilter", .help = "Passes packets whose timestamps lie in an interval. Others go to output 1, if there is one.",
        .ports = "1/1-2", .processing = "a/ah",
        ARGS(ARG(time_filter, start, "START", arg_signed_duration, POSITIONAL | WRITABLE, NULL, "The first time that passes."),
             ARG(time_filter, end, "END", arg_signed_duration, POSITIONAL | WRITABLE, NULL, "The first that does not."),
             ARG(time_filter, start, "START_AFTER", arg_signed_duration, KEYWORD, NULL, "START, from the first packet's time."),
             ARG(time_filter, end, "END_AFTER", arg_signed_duration, KEYWORD, NULL, "END, likewise."),
             ARG(time_filter, interval, "INTERVAL", arg_signed_duration, KEYWORD, NULL, "END, from the start."),
             ARG(time_filter, stop, "STOP", arg_bool, KEYWORD, "false", "Asks to stop at the end."),
             ARG(time_filter, end_call, "END_CALL", arg_text, KEYWORD, NULL, "A handler to write then; $t is the packet's time.")),
        HANDLERS(WRITE("extend_interval", write_extension, "Moves the end by a time.")), REASONS("outside the interval"),
        .configure = configure, .push = push);
