/* What IDS and IPS do with packets and flows. */
#include "ids/ids.h"
#include "ids/session.h"

/* The reasons to drop are the findings, less one, and then these. */
enum { IDS_FRAGMENT = FOUND_BAD_HTTP, IDS_UNREADABLE };

/* A new flow starts on the stack, and enters the table only if its packet is let through. */
static enum finding inspect_new(struct inspector *inspector, struct flow_visit *visit, const struct datagram *datagram)
{
    struct detector_flow fresh = {0}, *stored;
    enum finding finding = inspect(inspector, &fresh, datagram, time_recent());
    if (finding == FOUND_NOTHING && (stored = flow_create(visit))) {
        *stored = fresh;
        return finding;
    }
    detector_flow_release(inspector->detector, &fresh);
    inspector->missed.untracked += finding == FOUND_NOTHING;
    return finding == FOUND_NOTHING ? FOUND_NO_ROOM : finding;
}

INLINE int ids_judge(struct element *element, struct flow_visit *visit, const struct datagram *datagram)
{
    const struct ids *self = element->state;
    struct ids_local *local = element_local(element);
    bool prevents = self->detector.prevents;
    if (unlikely(!datagram)) {
        local->unreadable++;
        return prevents ? IDS_UNREADABLE : PASS;
    }
    local->fragments += visit->layout.fragmented;
    if (unlikely(visit->layout.fragmented) && prevents && !self->fragments)
        return IDS_FRAGMENT;
    local->packets++;
    local->bytes += datagram->length;
    enum finding finding = visit->state || !flow_can_start(visit)
                               ? inspect(&local->inspector, visit->state, datagram, time_recent())
                               : inspect_new(&local->inspector, visit, datagram);
    return prevents ? (int)finding - 1 : PASS;
}

INLINE void fetch_window(const void *state, bool reply)
{
    const struct session *session = ((const struct detector_flow *)state)->session;
    const struct window *window = session ? &session->tcp.streams[reply].window : NULL;
    if (window && window->kept)
        __builtin_prefetch(window->ring + ((window->end - 1) & (window->capacity - 1)), 1);
}

void ids_push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct ids *self = element->state;
    struct ids_local *local = element_local(element);
    if (unlikely(!local->inspector.detector))
        inspector_init(&local->inspector, &self->detector);
    visit_datagrams(element, self->flows, mbufs, count, ids_judge, fetch_window);
    if (self->alerts.log)
        fflush(self->alerts.log);
}

static uint32_t ids_timeout(const void *shared, const void *state)
{
    const struct detector_flow *flow = state;
    return idle_limit(((const struct ids *)shared)->timeout,
                      flow->blocked || (flow->session && tcp_is_open(&flow->session->tcp)));
}

static void ids_release(void *shared, void *state, struct flow *flow)
{
    detector_flow_release(&((struct ids *)shared)->detector, state);
}

static void ids_export(void *shared, const void *state, const struct flow *flow, GByteArray *bytes)
{
    detector_flow_export(&((struct ids *)shared)->detector, state, bytes);
}

static bool ids_import(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size,
                       unsigned version)
{
    return version == DETECTOR_FLOW_VERSION &&
           detector_flow_import(&((struct ids *)shared)->detector, state, bytes, size);
}

const struct flow_class ids_flow = {
    .name = "IDS",
    .version = DETECTOR_FLOW_VERSION,
    .size = sizeof(struct detector_flow),
    .timeout = ids_timeout,
    .release = ids_release,
    .export = ids_export,
    .import = ids_import,
    .sharing = FLOW_SHARED_SUMMED,
};
