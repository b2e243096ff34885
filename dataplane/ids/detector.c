#include "ids/http_buffers.h"
#include "ids/session.h"

bool detector_open(struct detector *detector, GError **error)
{
    for (unsigned i = 0; i < detector->rules->active->len; i++)
        detector->buffers |= ruleset_rule(detector->rules, i)->buffers;
    detector->rates = rates_new();
    detector->prefilter = prefilter_new(detector->rules, error);
    return detector->prefilter;
}

void detector_close(struct detector *detector)
{
    g_clear_pointer(&detector->prefilter, prefilter_free);
    g_clear_pointer(&detector->rates, rates_free);
    g_clear_pointer(&detector->rules, ruleset_free);
}

void inspector_init(struct inspector *inspector, struct detector *detector)
{
    *inspector = (struct inspector){
        .detector = detector,
        .head_room = g_malloc(HTTP_BUFFERS_ROOM),
        .inflated = g_malloc(MAX_PIECE),
        .matches = g_array_new(false, false, sizeof(unsigned)),
    };
    candidates_init(&inspector->candidates, detector->prefilter, detector->rules->active->len);
    matcher_init(&inspector->matcher);
    lens_init(&inspector->stream_lens, detector->window);
    lens_init(&inspector->body_lens, detector->window);
}

void inspector_clear(struct inspector *inspector)
{
    candidates_clear(&inspector->candidates);
    matcher_clear(&inspector->matcher);
    lens_clear(&inspector->stream_lens);
    lens_clear(&inspector->body_lens);
    g_free(inspector->head_room);
    g_free(inspector->inflated);
    g_array_unref(inspector->matches);
}

/* A search that gives up counts against the packet, or else padding a payload would hide it. */
bool payload_matches(struct inspector *inspector, const struct rule *rule, const struct view views[BUFFERS])
{
    enum match match = match_checks(&inspector->matcher, rule, views);
    inspector->missed.undecided += match == MATCH_UNDECIDED;
    return match == MATCH_YES || (match == MATCH_UNDECIDED && rule->action != ACTION_PASS);
}

/* Returns what `flow` options may ask about. A connection that is joined halfway counts as established. */
static uint8_t follow(struct detector_flow *flow, const struct datagram *datagram)
{
    const struct tcp_header *tcp = datagram->tcp;
    bool syn = tcp && (tcp->flags & TCP_SYN);
    if (!flow->known) {
        bool from_server = syn ? tcp->flags & TCP_ACK : tcp && datagram->ports[0] < datagram->ports[1];
        flow->client = datagram->reply != from_server;
        flow->known = true;
    }
    bool to_server = datagram->reply == flow->client;
    flow->established |= tcp ? !syn || datagram->length : !to_server;
    return (to_server ? TO_SERVER : TO_CLIENT) | (flow->established ? ESTABLISHED : NOT_ESTABLISHED);
}

static bool flowbits_hold(const struct rule *rule, const struct detector_flow *flow)
{
    for (unsigned i = 0; i < rule->flowbits->len; i++) {
        const struct flowbit_option *option = &g_array_index(rule->flowbits, struct flowbit_option, i);
        unsigned count = 0, holding = 0;
        for (; option->verb >= FLOWBIT_ISSET && option->names[count]; count++)
            holding += flowbit_get(flow, option->bits[count]) == (option->verb == FLOWBIT_ISSET);
        if (holding < (option->any ? 1 : count))
            return false;
    }
    return true;
}

static void change_flowbits(struct detector *detector, const struct rule *rule, struct detector_flow *flow)
{
    for (unsigned i = 0; i < rule->flowbits->len; i++) {
        const struct flowbit_option *option = &g_array_index(rule->flowbits, struct flowbit_option, i);
        for (unsigned j = 0; option->verb < FLOWBIT_ISSET && option->names[j]; j++) {
            bool value =
                option->verb == FLOWBIT_TOGGLE ? !flowbit_get(flow, option->bits[j]) : option->verb == FLOWBIT_SET;
            flowbit_put(detector, flow, option->bits[j], value);
        }
    }
}

static bool is_admitted(const struct inspection *inspection, uint32_t sid, const struct rate *rate, uint64_t now)
{
    return rate->kind == RATE_NONE ||
           rates_admit(inspection->detector->rates, sid, rate, address_of(inspection->datagram, rate->by_destination),
                       now, &inspection->inspector->missed.evictions);
}

static int by_number(const void *a, const void *b)
{
    return (int)*(const unsigned *)a - (int)*(const unsigned *)b;
}

/* Lets the rules that matched act, in their order. A threshold holds back alerts, never drops. */
static void act(struct inspection *inspection, struct detector_flow *flow, uint64_t now)
{
    struct detector *detector = inspection->inspector->detector;
    GArray *matches = inspection->inspector->matches;
    g_array_sort(matches, by_number);
    for (unsigned i = 0; i < matches->len; i++) {
        unsigned number = g_array_index(matches, unsigned, i);
        const struct rule *rule = ruleset_rule(detector->rules, number);
        if (!flowbits_hold(rule, flow))
            continue;
        change_flowbits(detector, rule, flow);
        if (rule->silent || !is_admitted(inspection, rule->sid, &rule->detection_filter, now))
            continue;
        if (rule->action == ACTION_PASS)
            break;
        bool drops = detector->prevents && (rule->action == ACTION_DROP || detector->drops_all);
        if (drops)
            inspection->finding = FOUND_RULE;
        if (!rule->sdrop && is_admitted(inspection, rule->sid, &rule->threshold, now))
            detector->alert(detector->listener, number, inspection->datagram, drops, now);
    }
    g_array_set_size(matches, 0);
}

static void drop_session(struct detector *detector, struct detector_flow *flow)
{
    if (flow->session)
        session_free(g_steal_pointer(&flow->session), &detector->budget);
}

/* Returns false if the connection cannot be followed for want of memory. */
static bool track(struct inspection *inspection, struct detector_flow *flow)
{
    struct detector *detector = inspection->inspector->detector;
    if (!flow->session && !budget_admits(&detector->budget))
        return false;
    if (!flow->session)
        flow->session = g_new0(struct session, 1);
    inspection->session = flow->session;
    inspect_segment(inspection);
    if (session_settle(flow->session, &detector->budget))
        return true;
    drop_session(detector, flow);
    flow->blocked = detector->prevents;
    return false;
}

enum finding inspect(struct inspector *inspector, struct detector_flow *flow, const struct datagram *datagram,
                     uint64_t now)
{
    struct inspection inspection = {inspector, inspector->detector, datagram};
    if (flow && flow->blocked && inspector->detector->prevents)
        return FOUND_BLOCKED;
    inspection.flow = follow(flow ? flow : &(struct detector_flow){0}, datagram);
    if (datagram->tcp && !(flow && track(&inspection, flow))) {
        inspector->missed.untracked++;
        inspection.finding = FOUND_NO_ROOM;
    }
    if (!inspection.searched) {
        struct candidates *candidates = &inspector->candidates;
        candidates_find(candidates, datagram->tcp ? SCAN_TCP : SCAN_DATAGRAM, datagram->payload, datagram->length,
                        datagram->ports);
        for (unsigned i = 0; i < candidates->count; i++)
            try_packet(&inspection, candidates->numbers[i]);
    }
    if (inspector->matches->len)
        act(&inspection, flow, now);
    if (!inspector->detector->prevents)
        return FOUND_NOTHING;
    /* The stream now holds bytes that the receiver never gets, and their retransmission would look harmless. */
    if (flow && datagram->tcp && (inspection.finding == FOUND_RULE || inspection.finding == FOUND_BAD_HTTP)) {
        drop_session(inspector->detector, flow);
        flow->blocked = true;
    }
    return inspection.finding;
}
