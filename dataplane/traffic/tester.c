#include <math.h>

#include "traffic/random.h"
#include "traffic/trial.h"

enum { MOST_INTERVALS = 100000, PROBES_A_SECOND = 1000000, CAPTURE_STRIDE = 101 };

/* Zeroed by writing, so that no page fault lands in a measurement. */
#define NEW_ARRAY(type, count) ((type *)g_aligned_alloc0(count, sizeof(type), CACHE_LINE))

static void init_stream(struct tester *tester, unsigned index, unsigned queues)
{
    const struct traffic_spec *spec = tester->spec;
    struct stream *stream = &tester->streams[index];
    unsigned queue = index % queues, direction = index / queues;
    *stream = (struct stream){.tester = tester, .index = index, .captured = tester->capture.frames[queue]};
    if (spec->capture)
        stream->share = (double)stream->captured->len / tester->capture.count;
    else if (queue < spec->flows)
        stream->share = 1.0 / (double)(MIN(queues, spec->flows) * (1 + spec->bidirectional));
    if (stream->share == 0)
        return;
    stream->rhythm = rhythm_new(spec, stream->captured, scramble(spec->seed) ^ index);
    /* Beside a capture, flows are needed only for probes. */
    flow_set_init(&stream->flows, spec, &tester->space, &tester->shapes[direction], direction, queue, queues,
                  spec->capture ? queues : spec->flows);
}

struct tester *tester_new(const struct traffic_spec *spec, unsigned queues, unsigned sinks, uint64_t (*clock)(void),
                          GError **error)
{
    struct tester *tester = g_new0(struct tester, 1);
    tester->spec = spec;
    tester->clock = clock;
    if (!tuple_space_init(&tester->space, spec, error) ||
        (spec->capture && !capture_load(&tester->capture, spec->capture, queues, error))) {
        tester_free(tester);
        return NULL;
    }
    for (unsigned direction = 0; direction <= spec->bidirectional; direction++)
        shapes_init(&tester->shapes[direction], spec, direction);
    tester->stream_count = queues * (1 + spec->bidirectional);
    tester->streams = NEW_ARRAY(struct stream, tester->stream_count);
    for (unsigned i = 0; i < tester->stream_count; i++)
        init_stream(tester, i, queues);
    tester->sink_count = sinks;
    tester->sinks = NEW_ARRAY(struct sink, sinks);
    for (unsigned i = 0; i < sinks; i++)
        tester->sinks[i] = (struct sink){.tester = tester, .index = i};
    return tester;
}

static void free_trial(const struct tester *tester, struct trial *trial)
{
    for (unsigned i = 0; i < tester->stream_count; i++) {
        g_aligned_free(trial->senders[i].runs);
        g_aligned_free(trial->senders[i].flooded);
    }
    for (unsigned i = 0; i < tester->sink_count; i++) {
        g_aligned_free(trial->tallies[i].histogram);
        g_aligned_free(trial->tallies[i].intervals);
    }
    g_aligned_free(trial->senders);
    g_aligned_free(trial->windows);
    g_aligned_free(trial->tallies);
    g_free(trial);
}

static bool in_use(const struct tester *tester, const struct trial *trial)
{
    bool used = trial == tester->trial;
    for (unsigned i = 0; i < tester->stream_count; i++)
        used |= tester->streams[i].trial == trial;
    for (unsigned i = 0; i < tester->sink_count; i++)
        used |= tester->sinks[i].trial == trial;
    return used;
}

static void free_trials(struct tester *tester, bool all)
{
    for (GSList *link = tester->kept, *next; link; link = next) {
        next = link->next;
        if (all || !in_use(tester, link->data)) {
            free_trial(tester, link->data);
            tester->kept = g_slist_delete_link(tester->kept, link);
        }
    }
}

void tester_free(struct tester *tester)
{
    free_trials(tester, true);
    for (unsigned i = 0; i < tester->stream_count; i++) {
        g_free(tester->streams[i].rhythm.places);
        flow_set_clear(&tester->streams[i].flows);
    }
    g_aligned_free(tester->streams);
    g_aligned_free(tester->sinks);
    shapes_clear(&tester->shapes[0]);
    shapes_clear(&tester->shapes[1]);
    tuple_space_clear(&tester->space);
    capture_clear(&tester->capture);
    g_free(tester);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Probes must fall on every place in a burst and in the cycle of sizes alike, so the stride shares no factor with them.
 */
static uint64_t choose_stride(const struct tester *tester, double rate)
{
    const struct traffic_spec *spec = tester->spec;
    uint64_t stride = MAX((uint64_t)ceil(rate / PROBES_A_SECOND), spec->capture ? CAPTURE_STRIDE : 1);
    while (common_divisor(stride, 2 * spec->burst * spec->lengths->len) > 1)
        stride++;
    return stride;
}

static enum tagging choose_tagging(const struct tester *tester, struct traffic_load load)
{
    if (tester->spec->capture)
        return load.latency ? TAG_PROBES : TAG_NONE;
    return tester->spec->track && (load.rate > 0 || !tester->frugal) ? TAG_ALL : TAG_NONE;
}

static void init_senders(const struct tester *tester, struct trial *trial)
{
    double total = (double)trial->load.limit, shares = 0;
    uint64_t given = 0;
    for (unsigned i = 0; i < tester->stream_count; i++) {
        const struct stream *stream = &tester->streams[i];
        struct sender *sender = &trial->senders[i];
        /* Rounding the running sum keeps the total exact. */
        uint64_t quota = llround(total * (shares += stream->share)) - given;
        given += quota;
        sender->finished = quota == 0;
        sender->schedule.quota = quota;
        if (trial->load.rate > 0 && quota > 0) {
            sender->schedule = schedule_new(stream->rhythm, trial->load.rate * stream->share, quota);
            sender->runs = NEW_ARRAY(struct run, stream->ring);
        } else {
            sender->flooded = NEW_ARRAY(uint64_t, trial->intervals);
        }
    }
}

bool tester_begin(struct tester *tester, struct traffic_load load, GError **error)
{
    if (load.latency && (load.rate == 0 || !tester->spec->track))
        return fail(error, "LATENCY needs a RATE, and TRACK");
    uint64_t deadline = load.duration;
    if (load.rate > 0) {
        double by_time = MAX(round(load.rate * (double)load.duration / SECOND), 1);
        if ((double)load.limit < by_time)
            load.duration = (uint64_t)MIN((double)load.limit / load.rate * SECOND, (double)UNLIMITED);
        else
            load.limit = (uint64_t)by_time;
    }
    if (load.interval && load.duration / load.interval > MOST_INTERVALS)
        return fail(error, "a TIMELINE needs a DURATION of at most %d intervals", MOST_INTERVALS);

    struct trial *trial = g_new0(struct trial, 1);
    trial->load = load;
    trial->deadline = deadline;
    trial->tagging = choose_tagging(tester, load);
    trial->mark = (0x100 | ++tester->trials % 0x100) << MARK_STREAM_BITS;
    trial->stride = choose_stride(tester, load.rate);
    trial->intervals = load.interval ? (load.duration + load.interval - 1) / load.interval : 0;
    trial->senders = NEW_ARRAY(struct sender, tester->stream_count);
    trial->windows = NEW_ARRAY(struct shared_window, trial->tagging == TAG_NONE ? 0 : tester->stream_count);
    trial->tallies = NEW_ARRAY(struct tally, tester->sink_count);
    init_senders(tester, trial);
    for (unsigned i = 0; i < tester->sink_count; i++) {
        trial->tallies[i].histogram = NEW_ARRAY(uint64_t, load.latency ? HISTOGRAM_BUCKETS : 0);
        trial->tallies[i].intervals = NEW_ARRAY(struct interval, trial->intervals);
    }
    free_trials(tester, false);
    tester->kept = g_slist_prepend(tester->kept, trial);
    trial->start = tester->clock() + tester->head_start;
    tester->trial = trial;
    return true;
}

bool tester_finished(const struct tester *tester)
{
    const struct trial *trial = tester->trial;
    for (unsigned i = 0; trial && i < tester->stream_count; i++)
        if (!trial->senders[i].finished)
            return false;
    return trial;
}
