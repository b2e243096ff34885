/* The elements IDS and IPS: their arguments, life cycle and handlers. */
#include "ids/ids.h"

#include "engine/router.h"
#include "ids/keywords.h"

static void keep(GPtrArray **list, char *text)
{
    if (!*list)
        *list = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(*list, text);
}

static bool parse_repeated(struct element *element, const struct arg *arg, const char *text, void *field,
                           GError **error)
{
    keep(field, g_string_free(unquote(text), false));
    return true;
}

static void release_repeated(void *field)
{
    g_clear_pointer((GPtrArray **)field, g_ptr_array_unref);
}

static const struct arg_type arg_repeated = {"string", sizeof(GPtrArray *), parse_repeated, NULL, release_repeated};

static bool ids_item(struct element *element, const char *text, GError **error)
{
    char *path = NULL;
    if (!arg_input_file.parse(element, NULL, text, &path, error))
        return false;
    keep(&((struct ids *)element->state)->paths, path);
    return true;
}

static bool read_rules(struct element *element, struct ruleset *rules, GError **error)
{
    const struct ids *self = element->state;
    for (unsigned i = 0; self->variables && i < self->variables->len; i++) {
        char *name = self->variables->pdata[i], *value = cut_word(name);
        if (!*value || (*value == '[' && !strchr(value, ']')))
            return fail(error, "VAR takes a name and a value, and a list needs quotes: VAR HOME_NET \"[A, B]\"");
        ruleset_define(rules, name + (*name == '$'), value);
    }
    for (unsigned i = 0; self->paths && i < self->paths->len; i++)
        if (!ruleset_read_path(rules, self->paths->pdata[i], error))
            return false;
    for (unsigned i = 0; self->texts && i < self->texts->len; i++)
        if (!ruleset_read_text(rules, self->texts->pdata[i], element->place, error))
            return false;
    ruleset_finish(rules);
    return rules->all->len || fail(error, "there are no rules; name a file that has some, or give a RULE");
}

static bool ids_configure(struct element *element, GError **error)
{
    struct ids *self = element->state;
    struct detector *detector = &self->detector;
    struct ruleset *rules = detector->rules = ruleset_new();
    if (!read_rules(element, rules, error))
        return false;
    g_autofree char *report = ruleset_report(rules);
    if (!rules->active->len || (self->strict && rules->active->len < rules->all->len))
        return fail(error, "%s", report);
    if (!self->quiet)
        element_warn(element, "%s", report);
    detector->window = 1U << g_bit_storage(detector->window - 1);
    detector->budget.limit = (uint64_t)self->memory << 20;
    detector->alert = alerts_add;
    detector->listener = &self->alerts;
    self->alerts.counts = g_malloc0_n(rules->active->len, sizeof *self->alerts.counts);
    return detector_open(detector, error);
}

static bool ips_configure(struct element *element, GError **error)
{
    struct ids *self = element->state;
    self->detector.prevents = true;
    if (!ids_configure(element, error))
        return false;
    bool drops = self->detector.drops_all;
    for (unsigned i = 0; i < self->detector.rules->active->len; i++)
        drops |= ruleset_rule(self->detector.rules, i)->action == ACTION_DROP;
    if (!drops && !self->quiet)
        element_warn(element, "no rule says 'drop'; with DROP_ALERTS true, 'alert' rules drop too");
    return true;
}

static bool ids_link(struct element *element, GError **error)
{
    struct ids *self = element->state;
    self->flows = flow_join(element, &ids_flow, self, MIN(self->timeout, BRIEF_TIMEOUT), self->capacity, error);
    return self->flows;
}

static bool ids_start(struct element *element, GError **error)
{
    struct ids *self = element->state;
    return flow_start(element, error) && alerts_open(&self->alerts, self->detector.rules, self->log, error);
}

static void ids_finish(struct element *element)
{
    struct ids *self = element->state;
    flow_finish(element);
    if (!alerts_close(&self->alerts)) {
        element_warn(element, "%s: some alerts could not be written", self->log);
        element->router->exit_status = 1;
    }
}

static void ids_cleanup(struct element *element)
{
    struct ids *self = element->state;
    for (unsigned thread = 0; self->detector.prefilter && thread < options.threads; thread++) {
        struct ids_local *local = element_local_of(element, thread);
        if (local->inspector.detector)
            inspector_clear(&local->inspector);
    }
    detector_close(&self->detector);
    g_free(self->alerts.counts);
    release_repeated(&self->paths);
}

enum { ACTIVE_RULES, INACTIVE_RULES, ALERTS, STREAM_MEMORY };

static bool read_figure(struct call *call)
{
    const struct ids *self = call->state;
    const struct ruleset *rules = self->detector.rules;
    uint64_t figures[] = {rules->active->len, rules->all->len - rules->active->len, 0, self->detector.budget.used};
    for (unsigned i = 0; i < rules->active->len; i++)
        figures[ALERTS] += self->alerts.counts[i];
    return reply(call, "%" G_GUINT64_FORMAT, figures[call->handler->which]);
}

static bool read_report(struct call *call)
{
    g_autofree char *report = ruleset_report(((const struct ids *)call->state)->detector.rules);
    return reply(call, "%s", report);
}

static bool read_hits(struct call *call)
{
    const struct ids *self = call->state;
    for (unsigned i = 0; i < self->detector.rules->active->len; i++) {
        const struct rule *rule = ruleset_rule(self->detector.rules, i);
        uint64_t count = self->alerts.counts[i];
        if (count)
            reply(call, "%u %" G_GUINT64_FORMAT " %s\n", rule->sid, count, rule->message ? rule->message : "");
    }
    return true;
}

#define MISSED(field, text) COUNTER(#field, ids_local, inspector.missed.field, text)

#define IDS_ARGS                                                                                             \
    ARG(ids, texts, "RULE", arg_repeated, REPEATED, NULL, "A rule, in single quotes."),                      \
        ARG(ids, variables, "VAR", arg_repeated, REPEATED, NULL,                                             \
            "A variable's name and value, which files cannot change."),                                      \
        ARG(ids, log, "LOG", arg_string, KEYWORD, NULL,                                                      \
            "A file to append alerts to, as JSON lines; - is standard output."),                             \
        ARG(ids, strict, "STRICT", arg_bool, KEYWORD, "false", "If true, an inactive rule is an error."),    \
        ARG(ids, quiet, "QUIET", arg_bool, KEYWORD, "false", "If true, loading does not print the report."), \
        ARG(ids, detector.window, "WINDOW", arg_unsigned, KEYWORD, "4096",                                   \
            "Bytes before a segment in which a match may begin, rounded up to a power of two.", .min = 64,   \
            .max = 1 << 20),                                                                                 \
        ARG(ids, detector.inflate, "INFLATE", arg_unsigned, KEYWORD, "1048576",                              \
            "Most bytes to decompress for one HTTP body.", .max = 1 << 28),                                  \
        MEMORY_ARG(ids, memory), TIMEOUT_ARG(ids, timeout), FLOW_CAPACITY_ARG(ids, capacity)

#define IDS_CLASS                                                                                                     \
    .item_help = "FILE: Snort rules, or a folder of .rules files.", .item = ids_item, .link = ids_link,               \
    .start = ids_start, .inherit = flow_inherit, .finish = ids_finish, .cleanup = ids_cleanup, .push = ids_push,      \
    .sharing = PARALLEL, LOCAL(ids_local),                                                                            \
    HANDLERS(READ("active_rules", read_figure, "Rules in force.", .which = ACTIVE_RULES),                             \
             READ("inactive_rules", read_figure, "Rules that are not.", .which = INACTIVE_RULES),                     \
             READ("report", read_report, "Each inactive rule, with its place and the reason."),                       \
             READ("alerts", read_figure, "Alerts so far.", .which = ALERTS),                                          \
             READ("hits", read_hits, "The sid, count and message of each rule that has alerted."),                    \
             READ("stream_memory", read_figure, "Bytes in use, of MEMORY.", .which = STREAM_MEMORY),                  \
             COUNTER("count", ids_local, packets, "Packets inspected."),                                              \
             COUNTER("byte_count", ids_local, bytes, "Their payload bytes."),                                         \
             COUNTER("fragments", ids_local, fragments, "IP fragments, which it does not reassemble."),               \
             COUNTER("unreadable", ids_local, unreadable, "Packets without whole, marked IP and transport headers."), \
             MISSED(gaps, "Holes in TCP streams that were given up."),                                                \
             MISSED(conflicts, "Segments that overlapped earlier data with other bytes."),                            \
             MISSED(overflows, "Segments too far out of order to keep."),                                             \
             MISSED(untracked, "Packets whose flow could not be followed, for want of MEMORY or CAPACITY."),          \
             MISSED(bad_http, "HTTP messages with a head over 64 KiB or an unreadable length."),                      \
             MISSED(undecoded, "HTTP bodies that were not decompressed to their end."),                               \
             MISSED(undecided, "Searches that took too long, and so counted as matches."),                            \
             MISSED(evictions, "Threshold counters that were forgotten early."))

ELEMENT_NAMED(ids, ids, "IDS",
              .help = "Inspects IP packets, TCP streams and HTTP messages with Snort rules, and raises alerts. It passes "
                      "every packet unchanged.",
              ARGS(IDS_ARGS), IDS_CLASS, .configure = ids_configure, PROFILE(.reads = FIELDS_OF_A_DATAGRAM, .keeps = true));

ELEMENT_NAMED(ips, ids, "IPS",
              .help = "Inspects as IDS does, and drops what a drop rule matches or what it cannot inspect. A drop by a rule "
                      "blocks the rest of a TCP connection. Such packets go to output 1, if there is one.",
              .ports = "1/1-2", .processing = "a/ah",
              ARGS(IDS_ARGS,
                   ARG(ids, detector.drops_all, "DROP_ALERTS", arg_bool, KEYWORD, "false", "If true, alert rules drop too."),
                   ARG(ids, fragments, "PASS_FRAGMENTS", arg_bool, KEYWORD, "false",
                       "If true, IP fragments are inspected one by one and not dropped.")),
              IDS_CLASS, .configure = ips_configure,
              REASONS("rule", "connection blocked", "conflicting overlap", "too far out of order", "no room for the flow",
                      "bad HTTP", "fragment", "unreadable headers"),
              PROFILE(.reads = FIELDS_OF_A_DATAGRAM, .drops = true, .keeps = true));
