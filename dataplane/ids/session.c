/* The life of a flow's state: its memory, its end, and its journey to another process. */
#include "ids/session.h"

void flowbit_put(struct detector *detector, struct detector_flow *flow, unsigned bit, bool value)
{
    if (!flow || flowbit_get(flow, bit) == value)
        return;
    if (!flow->flowbits) {
        flow->flowbits = g_malloc0(flowbit_bytes(detector));
        detector->budget.used += flowbit_bytes(detector);
    }
    flow->flowbits[bit / 8] ^= 1 << bit % 8;
}

void direction_end_message(struct direction *direction)
{
    window_clear(&direction->body);
    g_clear_pointer(&direction->inflater, inflater_free);
    direction->body.end = 0;
    direction->undecodable = false;
}

void direction_clear(struct direction *direction)
{
    direction_end_message(direction);
    g_clear_pointer(&direction->watches, g_array_unref);
}

bool session_settle(struct session *session, struct budget *budget)
{
    size_t bytes = sizeof *session;
    for (int side = 0; side < 2; side++) {
        const struct direction *direction = &session->directions[side];
        bytes += tcp_memory(&session->tcp.streams[side]) + http_memory(&session->http.streams[side]) +
                 direction->body.capacity + 2 * sizeof(struct watch) * watch_count(direction);
        if (direction->inflater)
            bytes += inflater_memory(direction->inflater);
    }
    return budget_settle(budget, &session->charged, bytes);
}

void session_free(struct session *session, struct budget *budget)
{
    tcp_clear(&session->tcp);
    http_clear(&session->http);
    direction_clear(&session->directions[0]);
    direction_clear(&session->directions[1]);
    budget_settle(budget, &session->charged, 0);
    g_free(session);
}

void detector_flow_release(struct detector *detector, struct detector_flow *flow)
{
    if (flow->session)
        session_free(flow->session, &detector->budget);
    if (flow->flowbits)
        detector->budget.used -= flowbit_bytes(detector);
    g_free(flow->flowbits);
    *flow = (struct detector_flow){0};
}

static void export_direction(const struct detector *detector, const struct direction *direction, GByteArray *out)
{
    pack_number(out, direction->message_start);
    pack_number(out, direction->body_start);
    pack_number(out, direction->undecodable);
    window_export(&direction->body, out);
    pack_number(out, direction->inflater != NULL);
    if (direction->inflater)
        inflater_export(direction->inflater, out);
    pack_number(out, watch_count(direction));
    for (unsigned i = 0; i < watch_count(direction); i++) {
        const struct watch *watch = watch_at(direction, i);
        pack_number(out, ruleset_rule(detector->rules, watch->rule)->sid);
        pack_number(out, watch->sticky);
        pack_number(out, watch->matched);
        pack_number(out, watch->until);
        pack_number(out, watch->from);
    }
}

static void import_direction(const struct detector *detector, struct session *session, int side, struct unpacker *in)
{
    struct direction *direction = &session->directions[side];
    uint64_t end = session->tcp.streams[side].window.end;
    direction->message_start = unpack_number(in, end);
    direction->body_start = unpack_number(in, end);
    direction->undecodable = unpack_number(in, true);
    window_import(&direction->body, in, detector->window);
    if (unpack_number(in, true))
        direction->inflater = inflater_import(in, session->http.streams[side].coding, detector->inflate);
    for (uint64_t count = unpack_number(in, UINT32_MAX); count && !in->failed; count--) {
        int rule = ruleset_find_sid(detector->rules, unpack_number(in, UINT32_MAX));
        struct watch watch = {.rule = rule};
        watch.sticky = unpack_number(in, true);
        watch.matched = unpack_number(in, true);
        watch.until = unpack_number(in, UINT64_MAX);
        watch.from = unpack_number(in, end);
        if (rule >= 0)
            watch_add(direction, watch);
    }
}

void detector_flow_export(const struct detector *detector, const struct detector_flow *flow, GByteArray *out)
{
    const bool flags[] = {flow->known, flow->client, flow->established, flow->blocked, flow->session != NULL};
    for (unsigned i = 0; i < G_N_ELEMENTS(flags); i++)
        pack_number(out, flags[i]);
    if (flow->session) {
        tcp_export(&flow->session->tcp, out);
        http_export(&flow->session->http, out);
        for (int side = 0; side < 2; side++)
            export_direction(detector, &flow->session->directions[side], out);
    }
    const GPtrArray *names = detector->rules->flowbits;
    for (unsigned bit = 0; flow->flowbits && bit < names->len; bit++)
        if (flowbit_get(flow, bit))
            pack_bytes(out, names->pdata[bit], strlen(names->pdata[bit]));
    pack_number(out, 0);
}

bool detector_flow_import(struct detector *detector, struct detector_flow *flow, const uint8_t *bytes, size_t size)
{
    struct unpacker in = {bytes, bytes + size};
    flow->known = unpack_number(&in, true);
    flow->client = unpack_number(&in, true);
    flow->established = unpack_number(&in, true);
    flow->blocked = unpack_number(&in, true);
    if (unpack_number(&in, true)) {
        flow->session = g_new0(struct session, 1);
        tcp_import(&flow->session->tcp, &in, detector->window);
        http_import(&flow->session->http, &in);
        for (int side = 0; side < 2; side++)
            import_direction(detector, flow->session, side, &in);
        in.failed |= !session_settle(flow->session, &detector->budget);
    }
    for (size_t length; (bytes = unpack_bytes(&in, INT32_MAX, &length)) && length;) {
        g_autofree char *name = g_strndup((const char *)bytes, length);
        int bit = ruleset_find_flowbit(detector->rules, name);
        if (bit >= 0)
            flowbit_put(detector, flow, bit, true);
    }
    if (!in.failed && in.next == in.end)
        return true;
    detector_flow_release(detector, flow);
    return false;
}
