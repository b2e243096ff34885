#include "elements/dump/summary.h"
#include "engine/router.h"
#include "lang/input.h"
#include "lang/line.h"

struct from_summary {
    char *path, *data, *field_names, *flow;
    bool stop, timing, active, zero, allow_missing, ended, unbuilt, timed;
    unsigned burst;
    double sample;
    struct summary_defaults defaults;
    GPtrArray *fields;
    FILE *file;
    GString *line;
    struct place place;
    struct rte_mbuf *early;
    uint64_t time_offset;
};

static bool set_flow(struct from_summary *self, const char *text, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    struct summary_defaults *defaults = &self->defaults;
    struct scope none = {0};
    unsigned count = g_strv_length(words);
    if (count != 4 && count != 5)
        return fail(error, "expected a flow as SRC SPORT DST DPORT [PROTO], not '%.80s'", text);
    defaults->has_flow = true;
    defaults->protocol_stated |= count == 5;
    return parse_ip(words[0], none, &defaults->src, error) &&
           parse_port(words[1], none, PROTO_TCP, &defaults->src_port, error) &&
           parse_ip(words[2], none, &defaults->dst, error) &&
           parse_port(words[3], none, PROTO_TCP, &defaults->dst_port, error) &&
           (count == 4 || summary_parse_protocol(words[4], &defaults->protocol, error));
}

static bool obey(struct from_summary *self, const char *line, GError **error)
{
    g_autofree char *word = shift_word(&line);
    uint64_t number;
    if (!strcmp(word, "!data") || !strcmp(word, "!contents")) {
        g_ptr_array_set_size(self->fields, 0);
        return summary_parse_fields(line, self->fields, error);
    }
    if (!strcmp(word, "!flowid"))
        return set_flow(self, line, error);
    if (!strcmp(word, "!proto"))
        return self->defaults.protocol_stated = summary_parse_protocol(line, &self->defaults.protocol, error);
    if (!strcmp(word, "!aggregate")) {
        if (!parse_unsigned(line, UINT32_MAX, &number, error))
            return false;
        self->defaults.aggregate = number;
    }
    return strcmp(word, "!binary") != 0 || fail(error, "binary summary dumps are not supported");
}

/* Leaves `line` at the next packet's. */
static bool find_packet(struct from_summary *self, GError **error)
{
    for (self->place.line++; self->file && input_line(self->file, self->line, error); self->place.line++) {
        const char *line = self->line->str;
        if (*line == '!' && !obey(self, line, error))
            return false;
        if (*line && *line != '!' && *line != '#' && (self->sample >= 1 || random_next() * 0x1p-64 < self->sample))
            return self->fields->len || fail(error, "no `!data` line or FIELDS argument names the fields");
    }
    return false;
}

static struct rte_mbuf *next_packet(struct element *element)
{
    struct from_summary *self = element->state;
    g_autoptr(GError) error = NULL;
    struct rte_mbuf *mbuf = NULL;
    if ((self->unbuilt = self->unbuilt || find_packet(self, &error)))
        mbuf = summary_build(self->fields, self->line->str, &self->defaults, &error);
    self->ended = error || !self->unbuilt;
    self->unbuilt &= !mbuf;
    if (error) {
        locate(&error, self->place);
        element_warn(element, "%s", error->message);
        element->router->exit_status = 1;
    }
    if (self->ended && (self->stop || error))
        router_stop(element->router);
    return mbuf;
}

static bool is_due(struct from_summary *self, struct rte_mbuf *mbuf)
{
    uint64_t stamp = annotations_of(mbuf)->notes.timestamp;
    if (!self->timed)
        self->time_offset = time_recent() - stamp;
    self->timed = true;
    if (stamp + self->time_offset <= time_recent())
        return true;
    worker_wake_at(stamp + self->time_offset);
    return false;
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct from_summary *self = element->state;
    unsigned count = 0;
    while (count < MIN(most, self->burst) && self->active && !self->ended) {
        if (!self->early)
            self->early = next_packet(element);
        if (!self->early || (self->timing && !is_due(self, self->early)))
            break;
        mbufs[count++] = g_steal_pointer(&self->early);
    }
    return count;
}

/* Packets of one timestamp leave in one turn, so that no other task comes between them. */
static bool run(struct task *task)
{
    const struct from_summary *self = task->element->state;
    unsigned sent = 0, count;
    do {
        struct rte_mbuf *mbufs[BATCH_MAX];
        count = pull(task->element, 0, mbufs, BATCH_MAX);
        element_push(task->element, 0, mbufs, count);
        sent += count;
    } while (count && self->timing && sent < BATCH_USUAL);
    return sent;
}

static bool link_dump(struct element *element, GError **error)
{
    struct from_summary *self = element->state;
    self->fields = g_ptr_array_new();
    self->line = g_string_new(NULL);
    self->defaults.protocol_stated = arg_given(element, "PROTO");
    self->place.file = g_intern_string(self->data ? "DATA" : self->path);
    if (!self->path == !self->data)
        return fail(error, "give either FILENAME or DATA");
    if (!element->output[0].pull)
        task_new(element, run, ANY_THREAD);
    if (self->data)
        self->file = fmemopen(self->data, strlen(self->data), "r");
    else if ((!self->allow_missing || g_file_test(self->path, G_FILE_TEST_EXISTS)) &&
             !(self->file = input_open(self->path, error)))
        return false;
    return (!self->field_names || summary_parse_fields(self->field_names, self->fields, error)) &&
           (!self->flow || set_flow(self, self->flow, error));
}

static void finish(struct element *element)
{
    struct from_summary *self = element->state;
    if (self->early)
        element_drop(element, LEFT_AT_EXIT, &(struct rte_mbuf *){g_steal_pointer(&self->early)}, 1);
}

static void cleanup(struct element *element)
{
    struct from_summary *self = element->state;
    g_clear_pointer(&self->file, fclose);
    g_clear_pointer(&self->fields, g_ptr_array_unref);
    if (self->line)
        g_string_free(self->line, true);
}

static uint64_t held(const struct element *element)
{
    return ((const struct from_summary *)element->state)->early != NULL;
}

static bool write_stop(struct call *call)
{
    ((struct from_summary *)call->state)->active = false;
    router_stop(call->element->router);
    return true;
}

ELEMENT(from_summary, "FromIPSummaryDump",
        .help = "Makes a packet from each line of a [summary dump](click.md#summary-dumps), which may be gzipped. A line "
                "that it cannot read is an error.",
        .ports = "0/1",
        ARGS(ARG(from_summary, path, "FILENAME", arg_input_file, POSITIONAL, NULL, "The file, or `-` for standard input."),
             ARG(from_summary, data, "DATA", arg_string, KEYWORD, NULL, "Or else the text itself."),
             ARG(from_summary, stop, "STOP", arg_bool, KEYWORD, "false", "Asks to stop at the end."),
             ARG(from_summary, timing, "TIMING", arg_bool, KEYWORD, "false", "Keeps the gaps between the timestamps."),
             ARG(from_summary, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, it sends nothing."),
             ARG(from_summary, defaults.checksum, "CHECKSUM", arg_bool, KEYWORD, "false",
                 "Fills packets to their IP length and sets their checksums."),
             ARG(from_summary, zero, "ZERO", arg_bool, KEYWORD, "true", "Unstated bytes are zero, even if this is false."),
             ARG(from_summary, defaults.protocol, "PROTO", arg_protocol, KEYWORD, "6", "The protocol, unless the dump says."),
             ARG(from_summary, field_names, "FIELDS", arg_text, KEYWORD, NULL, "The fields, unless the dump says."),
             ARG(from_summary, field_names, "CONTENTS", arg_text, KEYWORD, NULL, "An older name for FIELDS."),
             ARG(from_summary, flow, "FLOWID", arg_text, KEYWORD, NULL, "SRC SPORT DST DPORT [PROTO], unless the dump says."),
             ARG(from_summary, sample, "SAMPLE", arg_real, KEYWORD, "1", "The probability that a line is used."),
             ARG(from_summary, burst, "BURST", arg_unsigned, KEYWORD, "1", "Packets in each turn.", .min = 1, .max = BATCH_MAX),
             ARG(from_summary, allow_missing, "ALLOW_NONEXISTENT", arg_bool, KEYWORD, "false", "Takes a missing file as empty.")),
        HANDLERS(WRITE("stop", write_stop, "Ends its sending, and asks to stop.")), .link = link_dump, .finish = finish,
        .cleanup = cleanup, .pull = pull, .held = held);
