/* The element HTTPParser. */
#include "ids/budget.h"
#include "ids/http.h"
#include "ids/key_json.h"
#include "ids/visit.h"

enum { KEPT_TEXT = 256, STATUSES = 1000, FLOW_VERSION = 1 };
enum { METHOD, TARGET, HOST, TEXTS };

static const char *const methods[] = {"GET",     "HEAD",    "POST",  "PUT",   "DELETE",
                                      "CONNECT", "OPTIONS", "TRACE", "PATCH", "other"};

struct http_function {
    struct flow_function *flows;
    struct budget budget;
    uint64_t timeout;
    uint32_t capacity, memory;
};

struct http_local {
    uint64_t requests, responses, body_bytes, malformed, gaps, untracked;
    uint64_t methods[G_N_ELEMENTS(methods)], statuses[STATUSES];
};

/* A flow's state is a pointer to this. */
struct conversation {
    size_t charged;
    struct tcp_connection tcp;
    struct http_parser http;
    uint64_t requests, responses, status;
    char *texts[TEXTS]; /* of the last request */
};

struct reading {
    struct conversation *conversation;
    struct http_local *local;
    bool side;
};

static void remember(char **text, struct span span)
{
    g_free(*text);
    *text = span.length ? g_strndup((const char *)span.bytes, MIN(span.length, KEPT_TEXT)) : NULL;
}

static void note_head(struct conversation *conversation, struct http_local *local, struct http_head head)
{
    if (head.status) {
        conversation->status = head.status;
        conversation->responses++;
        local->responses++;
        local->statuses[head.status]++;
        return;
    }
    unsigned method = 0;
    while (method < G_N_ELEMENTS(methods) - 1 && !span_is(head.method, methods[method]))
        method++;
    conversation->requests++;
    local->requests++;
    local->methods[method]++;
    struct span name, value, host = {0};
    while (!host.bytes && http_next_field(&head.fields, &name, &value))
        host = span_is(name, "Host") ? value : host;
    remember(&conversation->texts[METHOD], head.method);
    remember(&conversation->texts[TARGET], head.target);
    remember(&conversation->texts[HOST], host);
}

static void on_data(void *context, const uint8_t *bytes, size_t length, bool whole)
{
    const struct reading *reading = context;
    struct http_parser *parser = &reading->conversation->http;
    struct span input = {bytes, length}, body;
    for (enum http_event event; (event = http_next(parser, reading->side, &input, &body)) != HTTP_MORE;) {
        if (event == HTTP_HEAD)
            note_head(reading->conversation, reading->local, http_current(&parser->streams[reading->side]));
        else if (event == HTTP_BODY)
            reading->local->body_bytes += body.length;
        else if (event != HTTP_END)
            reading->local->malformed++;
    }
}

static void on_gap(void *context, uint32_t length)
{
    const struct reading *reading = context;
    reading->local->gaps++;
    http_skip(&reading->conversation->http, reading->side, length);
}

static void on_end(void *context, bool side)
{
    http_restart(&((struct reading *)context)->conversation->http, side);
}

static void release(void *shared, void *state, struct flow *flow)
{
    struct conversation *conversation = g_steal_pointer((struct conversation **)state);
    if (!conversation)
        return;
    tcp_clear(&conversation->tcp);
    http_clear(&conversation->http);
    for (int i = 0; i < TEXTS; i++)
        g_free(conversation->texts[i]);
    budget_settle(&((struct http_function *)shared)->budget, &conversation->charged, 0);
    g_free(conversation);
}

/* Releases the conversation if it has outgrown the budget. */
static bool settle(struct http_function *self, struct conversation **state)
{
    struct conversation *conversation = *state;
    size_t bytes = sizeof *conversation + (conversation->requests ? TEXTS * KEPT_TEXT : 0);
    for (int side = 0; side < 2; side++)
        bytes += tcp_memory(&conversation->tcp.streams[side]) + http_memory(&conversation->http.streams[side]);
    if (!budget_settle(&self->budget, &conversation->charged, bytes))
        release(self, state, NULL);
    return *state;
}

INLINE int judge(struct element *element, struct flow_visit *visit, const struct datagram *datagram)
{
    static const struct tcp_receiver receiver = {on_data, on_gap, on_end};
    struct http_function *self = element->state;
    struct http_local *local = element_local(element);
    if (!datagram || !datagram->tcp)
        return PASS;
    struct conversation **state = visit->state;
    if (!state || !*state) {
        if (!budget_admits(&self->budget) || !(state = state ? state : flow_create(visit))) {
            local->untracked++;
            return PASS;
        }
        *state = g_new0(struct conversation, 1);
    }
    tcp_receive(&(*state)->tcp, datagram, &receiver, &(struct reading){*state, local, datagram->reply});
    local->untracked += !settle(self, state);
    return PASS;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    visit_datagrams(element, ((struct http_function *)element->state)->flows, mbufs, count, judge, NULL);
}

static uint32_t timeout(const void *shared, const void *state)
{
    const struct conversation *conversation = *(struct conversation *const *)state;
    return idle_limit(((const struct http_function *)shared)->timeout, conversation && tcp_is_open(&conversation->tcp));
}

static void export(void *shared, const void *state, const struct flow *flow, GByteArray *out)
{
    const struct conversation *conversation = *(struct conversation *const *)state;
    if (!conversation)
        return;
    tcp_export(&conversation->tcp, out);
    http_export(&conversation->http, out);
    pack_number(out, conversation->requests);
    pack_number(out, conversation->responses);
    pack_number(out, conversation->status);
    for (int i = 0; i < TEXTS; i++)
        pack_bytes(out, conversation->texts[i], conversation->texts[i] ? strlen(conversation->texts[i]) : 0);
}

static bool import(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size, unsigned version)
{
    if (version != FLOW_VERSION || !size)
        return version == FLOW_VERSION;
    struct unpacker in = {bytes, bytes + size};
    struct conversation *conversation = *(struct conversation **)state = g_new0(struct conversation, 1);
    tcp_import(&conversation->tcp, &in, 0);
    http_import(&conversation->http, &in);
    conversation->requests = unpack_number(&in, MAX_POSITION);
    conversation->responses = unpack_number(&in, MAX_POSITION);
    conversation->status = unpack_number(&in, STATUSES - 1);
    for (int i = 0; i < TEXTS; i++) {
        struct span text;
        text.bytes = unpack_bytes(&in, KEPT_TEXT, &text.length);
        remember(&conversation->texts[i], text);
    }
    if (!in.failed && in.next == in.end)
        return settle(shared, state);
    release(shared, state, flow);
    return false;
}

static const struct flow_class http_flow = {
    .name = "HTTPParser",
    .version = FLOW_VERSION,
    .size = sizeof(struct conversation *),
    .timeout = timeout,
    .release = release,
    .export = export,
    .import = import,
    .sharing = FLOW_SHARED_SUMMED,
};

static bool join(struct element *element, GError **error)
{
    struct http_function *self = element->state;
    self->budget.limit = (uint64_t)self->memory << 20;
    self->flows = flow_join(element, &http_flow, self, MIN(self->timeout, BRIEF_TIMEOUT), self->capacity, error);
    return self->flows;
}

static bool read_tally(struct call *call)
{
    bool by_status = call->handler->which;
    for (unsigned i = 0; i < (by_status ? STATUSES : G_N_ELEMENTS(methods)); i++) {
        uint64_t sum = 0;
        for (unsigned thread = 0; thread < options.threads; thread++) {
            const struct http_local *local = element_local_of(call->element, thread);
            sum += by_status ? local->statuses[i] : local->methods[i];
        }
        if (sum && by_status)
            reply(call, "%u %" G_GUINT64_FORMAT "\n", i, sum);
        else if (sum)
            reply(call, "%s %" G_GUINT64_FORMAT "\n", methods[i], sum);
    }
    return true;
}

static json_t *json_text(const char *bytes)
{
    g_autofree char *text = bytes ? g_utf8_make_valid(bytes, -1) : NULL;
    return text ? json_string(text) : json_null();
}

static bool read_flows(struct call *call)
{
    const struct flow_function *flows = ((const struct http_function *)call->state)->flows;
    for (struct flow *flow = NULL; (flow = flow_next(flows->table, flow));) {
        struct conversation **state = flow_state(flows, flow), *seen = state ? *state : NULL;
        if (!seen || !(seen->requests || seen->responses))
            continue;
        struct flow_key key = flow_key_of(flows->table, flow_ref_of(flows->table, flow));
        json_t *line = json_of_key(&key);
        json_object_update_new(line,
                               json_pack("{sI sI so so so sI}", "requests", (json_int_t)seen->requests, "responses",
                                         (json_int_t)seen->responses, "method", json_text(seen->texts[METHOD]),
                                         "target", json_text(seen->texts[TARGET]), "host", json_text(seen->texts[HOST]),
                                         "status", (json_int_t)seen->status));
        g_autofree char *text = json_dumps(line, 0);
        json_decref(line);
        reply(call, "%s\n", text);
    }
    return true;
}

ELEMENT(http_function, "HTTPParser",
        .help = "Parses HTTP/1 on any TCP port, and keeps each connection's counts, last request and last status. It "
                "passes every packet unchanged.",
        ARGS(MEMORY_ARG(http_function, memory), TIMEOUT_ARG(http_function, timeout), FLOW_CAPACITY_ARG(http_function, capacity)),
        HANDLERS(COUNTER("requests", http_local, requests, "Requests seen."),
                 COUNTER("responses", http_local, responses, "Responses seen, interim ones too."),
                 COUNTER("body_bytes", http_local, body_bytes, "Bytes of bodies, without chunk framing."),
                 COUNTER("malformed", http_local, malformed, "Messages with a head over 64 KiB or an unreadable length."),
                 COUNTER("gaps", http_local, gaps, "Holes in TCP streams that were given up."),
                 COUNTER("untracked", http_local, untracked, "Packets not parsed, for want of MEMORY or CAPACITY."),
                 READ("methods", read_tally, "Requests by method."),
                 READ("statuses", read_tally, "Responses by status.", .which = true),
                 READ("flows", read_flows, "A JSON line for each connection that has carried HTTP."), RESET("reset")),
        .link = join, FLOW_HOOKS, .push = push, .sharing = PARALLEL, LOCAL(http_local),
        PROFILE(.reads = FIELDS_OF_A_DATAGRAM, .keeps = true));
