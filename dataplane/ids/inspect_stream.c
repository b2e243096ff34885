/* Matching across TCP segments. */
#include "ids/session.h"

static bool is_seam_clear(const struct seam_filter *filter, const struct lens *lens)
{
    if (lens->window->kept < SEAM_REACH || lens->length < SEAM_REACH)
        return !lens->window->kept;
    uint64_t around = 0;
    for (int i = SEAM_REACH; i > 0; i--)
        around = around << 8 | window_byte(lens->window, lens->window->end - i);
    for (int i = 0; i < SEAM_REACH; i++)
        around = around << 8 | lens->piece[i];
    return !seam_may_be_crossed(filter, around);
}

/* The piece is scanned where it lies, and before the seam, by when the window's end has come into the cache. */
void scan_piece(const struct inspection *inspection, const struct lens *lens)
{
    struct candidates *candidates = &inspection->inspector->candidates;
    window_prefetch(lens->window, lens->length);
    candidates_find(candidates, SCAN_TCP, lens->piece, lens->length, inspection->datagram->ports);
    if (is_seam_clear(&candidates->prefilter->seams, lens))
        return;
    uint8_t seam[2 * MAX_LITERAL];
    size_t before = MIN(lens->window->kept, MAX_LITERAL - 1), after = MIN(lens->length, MAX_LITERAL - 1);
    window_read(lens->window, lens->window->end - before, before, seam);
    memcpy(seam + before, lens->piece, after);
    candidates_extend(candidates, SCAN_TCP, seam, before + after);
}

struct watch *watch_rule(const struct inspection *inspection, unsigned number)
{
    if (!header_matches(ruleset_rule(inspection->detector->rules, number), inspection->datagram, inspection->flow))
        return NULL;
    struct direction *direction = direction_of(inspection);
    for (unsigned i = 0; i < watch_count(direction); i++)
        if (watch_at(direction, i)->rule == number)
            return watch_at(direction, i);
    return watch_add(direction, (struct watch){.rule = number});
}

static bool is_noted(const GArray *matches, unsigned number)
{
    for (unsigned i = 0; i < matches->len; i++)
        if (g_array_index(matches, unsigned, i) == number)
            return true;
    return false;
}

void try_packet(const struct inspection *inspection, unsigned number)
{
    const struct rule *rule = ruleset_rule(inspection->detector->rules, number);
    const struct datagram *datagram = inspection->datagram;
    struct inspector *inspector = inspection->inspector;
    if (rule->stream_only || (rule->buffers & HTTP_BUFFERS) || !header_matches(rule, datagram, inspection->flow))
        return;
    const struct view views[BUFFERS] = {{datagram->length ? datagram->payload : NULL, datagram->length}};
    if (payload_matches(inspector, rule, views) && !is_noted(inspector->matches, number))
        g_array_append_val(inspector->matches, number);
}

/* A rule is tried on the piece alone, and then on the piece with what came before it. */
static void try_stream(struct inspection *inspection, struct watch *watch, bool waited)
{
    const struct rule *rule = ruleset_rule(inspection->detector->rules, watch->rule);
    const struct tcp_stream *stream = stream_of(inspection);
    struct inspector *inspector = inspection->inspector;
    struct lens *lens = &inspector->stream_lens;
    uint64_t end = stream->window.end + lens->length;
    struct view views[BUFFERS] = {{lens->piece, (int64_t)lens->length}};

    bool alone = !rule->stream_only && payload_matches(inspector, rule, views);
    /* A segment that waited has had its alert, unless that hung on a flowbit, which the bytes before it may set. */
    bool news = !alone || !waited || rule_has_flowbits(rule, true);
    if (!alone) {
        uint64_t start = MAX(MAX(window_start(&stream->window), watch->from), rule->floating ? 0 : stream->turn);
        int64_t origin = rule->floating ? 0 : (int64_t)(stream->turn - start);
        if (start == stream->window.end && !rule->stream_only)
            return;
        views[BUFFER_PAYLOAD] = (struct view){lens_from(lens, start), (int64_t)(end - start), origin};
        if (!payload_matches(inspector, rule, views))
            return;
    }
    watch->matched = true;
    watch->from = watch->until = end;
    watch->until += inspection->detector->window;
    if (news && !is_noted(inspector->matches, watch->rule))
        g_array_append_val(inspector->matches, watch->rule);
}

static void on_data(void *context, const uint8_t *bytes, size_t length, bool whole)
{
    struct inspection *inspection = context;
    struct inspector *inspector = inspection->inspector;
    const struct ruleset *rules = inspection->detector->rules;
    const struct window *window = &stream_of(inspection)->window;
    bool whole_packet = bytes == inspection->datagram->payload;
    inspection->searched |= whole_packet;

    lens_aim(&inspector->stream_lens, window, bytes, length);
    scan_piece(inspection, &inspector->stream_lens);
    for (unsigned i = 0; i < inspector->candidates.count; i++) {
        unsigned number = inspector->candidates.numbers[i];
        const struct rule *rule = ruleset_rule(rules, number);
        struct watch *watch;
        if (rule->packet_only) {
            if (whole_packet)
                try_packet(inspection, number);
        } else if ((watch = watch_rule(inspection, number))) {
            watch->until = window->end + length + inspection->detector->window;
            watch->matched &= (rule->buffers & HTTP_BUFFERS) != 0;
        }
    }

    struct direction *direction = direction_of(inspection);
    for (unsigned i = watch_count(direction); i-- > 0;) {
        struct watch *watch = watch_at(direction, i);
        if (watch->until <= window->end && !watch->sticky)
            g_array_remove_index_fast(direction->watches, i);
        else if (!watch->matched && !(ruleset_rule(rules, watch->rule)->buffers & HTTP_BUFFERS))
            try_stream(inspection, watch, whole && !whole_packet);
    }
    if (inspection->detector->buffers & HTTP_BUFFERS)
        inspect_http(inspection, (struct span){bytes, length});
}

static void on_gap(void *context, uint32_t length)
{
    struct inspection *inspection = context;
    inspection->inspector->missed.gaps++;
    inspect_http_gap(inspection, length);
}

static void on_end(void *context, bool side)
{
    struct session *session = ((struct inspection *)context)->session;
    http_restart(&session->http, side);
    direction_clear(&session->directions[side]);
}

void inspect_segment(struct inspection *inspection)
{
    const struct detector *detector = inspection->detector;
    const struct tcp_receiver receiver = {on_data, on_gap, on_end, detector->window, detector->prevents};
    enum tcp_outcome outcome = tcp_receive(&inspection->session->tcp, inspection->datagram, &receiver, inspection);
    if (outcome == TCP_ACCEPTED)
        return;
    struct blind_spots *missed = &inspection->inspector->missed;
    ++*(outcome == TCP_CONFLICT ? &missed->conflicts : &missed->overflows);
    inspection->finding = outcome == TCP_CONFLICT ? FOUND_CONFLICT : FOUND_OVERFLOW;
}
