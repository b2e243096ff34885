#include "elements/dump/summary.h"
#include "elements/dump/text_file.h"

enum { WRITTEN };

struct to_summary {
    char *path, *field_names, *banner;
    bool header, verbose, bad_packets, extra_length;
    GPtrArray *fields;
    GString *line;
    FILE *file;
};

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct to_summary *self = element->state;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        GString *line = g_string_truncate(self->line, 0);
        if (self->bad_packets && summary_complaint(&p))
            g_string_printf(line, "!bad %s\n", summary_complaint(&p));
        for (unsigned j = 0; j < self->fields->len; j++) {
            summary_print(self->fields->pdata[j], &p, self->extra_length, line);
            g_string_append_c(line, j + 1 < self->fields->len ? ' ' : '\n');
        }
        fwrite(line->str, 1, line->len, self->file);
    }
    if (element->outputs)
        element_push(element, 0, mbufs, count);
    else
        element_drop(element, WRITTEN, mbufs, count);
}

static bool configure(struct element *element, GError **error)
{
    struct to_summary *self = element->state;
    self->fields = g_ptr_array_new();
    return summary_parse_fields(self->field_names, self->fields, error);
}

static bool start(struct element *element, GError **error)
{
    struct to_summary *self = element->state;
    if (!(self->file = text_file_create(self->path, error)))
        return false;
    GString *line = self->line = g_string_new("!IPSummaryDump 1.3\n");
    if (self->banner) {
        g_autofree char *quoted = quote(self->banner, strlen(self->banner));
        g_string_append_printf(line, "!creator %s\n", quoted);
    }
    if (self->verbose) {
        g_string_append_printf(line, "!host %s\n!runtime ", g_get_host_name());
        append_time(line, time_now());
        g_string_append_c(line, '\n');
    }
    g_string_append(line, "!data");
    for (unsigned i = 0; i < self->fields->len; i++)
        g_string_append_printf(line, " %s", ((const struct summary_field *)self->fields->pdata[i])->name);
    if (self->header)
        fprintf(self->file, "%s\n", line->str);
    return true;
}

static void finish(struct element *element)
{
    struct to_summary *self = element->state;
    text_file_close(element, self->file, self->path);
    g_string_free(self->line, true);
}

static void cleanup(struct element *element)
{
    g_clear_pointer(&((struct to_summary *)element->state)->fields, g_ptr_array_unref);
}

static bool write_flush(struct call *call)
{
    const struct to_summary *self = call->state;
    return !self->file || !fflush(self->file) || fail(call->error, "cannot write %s", self->path);
}

ELEMENT(to_summary, "ToIPSummaryDump",
        .help = "Writes a line of text for each packet. See [summary dumps](click.md#summary-dumps) for the fields.",
        .ports = "1/0-1", .processing = "a/h",
        ARGS(ARG(to_summary, path, "FILENAME", arg_string, REQUIRED, NULL, "The file, or `-` for standard output."),
             ARG(to_summary, field_names, "FIELDS", arg_text, KEYWORD, "ip_src ip_dst", "The fields."),
             ARG(to_summary, field_names, "CONTENTS", arg_text, KEYWORD, NULL, "An older name for FIELDS."),
             ARG(to_summary, header, "HEADER", arg_bool, KEYWORD, "true", "Starts with lines that name the fields."),
             ARG(to_summary, verbose, "VERBOSE", arg_bool, KEYWORD, "false", "Adds the host and the time to those."),
             ARG(to_summary, banner, "BANNER", arg_string, KEYWORD, NULL, "Adds this text to them."),
             ARG(to_summary, bad_packets, "BAD_PACKETS", arg_bool, KEYWORD, "false",
                 "Writes a `!bad` line before a packet with a broken header."),
             ARG(to_summary, extra_length, "EXTRA_LENGTH", arg_bool, KEYWORD, "true",
                 "Counts the extra length annotation in lengths.")),
        HANDLERS(WRITE("flush", write_flush, "Writes out what is buffered.")), REASONS("written"), .configure = configure,
        .start = start, .finish = finish, .cleanup = cleanup, .push = push, PROFILE(.reads = FIELD_ALL, .keeps = true));
