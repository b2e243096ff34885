/* A trial's counts, gathered from its streams and sinks. */
#include <jansson.h>

#include "traffic/trial.h"

static void add(json_t *object, const char *key, uint64_t amount)
{
    json_object_set_new(object, key,
                        json_integer(json_integer_value(json_object_get(object, key)) + (json_int_t)amount));
}

/* A wire keeps sending when the device has stopped polling. */
static uint64_t offered_by(const struct tester *tester, const struct trial *trial, unsigned stream)
{
    const struct sender *sender = &trial->senders[stream];
    if (!sender->runs)
        return sender->made;
    return schedule_count(&sender->schedule, trial_time(tester, trial));
}

/* Pairs of a bucket's lowest value and its count. */
static json_t *report_histogram(const struct tester *tester, const struct trial *trial)
{
    json_t *pairs = json_array();
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        json_int_t count = 0;
        for (unsigned i = 0; i < tester->sink_count; i++)
            count += (json_int_t)trial->tallies[i].histogram[bucket];
        if (count > 0)
            json_array_append_new(pairs, json_pack("[II]", (json_int_t)histogram_lowest(bucket), count));
    }
    return pairs;
}

static json_t *report_interval(const struct tester *tester, const struct trial *trial, unsigned index)
{
    json_t *row = json_object();
    uint64_t start = index * trial->load.interval, end = MIN(start + trial->load.interval, trial->load.duration),
             worst = 0;
    add(row, "start_ns", start);
    add(row, "end_ns", end);
    for (unsigned i = 0; i < tester->stream_count; i++) {
        const struct sender *sender = &trial->senders[i];
        if (sender->flooded) {
            add(row, "offered", sender->flooded[index]);
            continue;
        }
        uint64_t offered = offered_by(tester, trial, i),
                 before = start ? schedule_count(&sender->schedule, start - 1) : 0;
        uint64_t through = index + 1 < trial->intervals ? schedule_count(&sender->schedule, end - 1) : offered;
        add(row, "offered", MIN(through, offered) - MIN(before, offered));
    }
    for (unsigned i = 0; i < tester->sink_count; i++) {
        const struct interval *interval = &trial->tallies[i].intervals[index];
        add(row, "received", interval->received);
        if (trial->tagging == TAG_ALL && trial->load.rate > 0)
            add(row, "returned", interval->returned);
        add(row, "probes", interval->probes);
        add(row, "latency_total_ns", interval->total);
        worst = MAX(worst, interval->worst);
    }
    add(row, "latency_max_ns", worst);
    return row;
}

static void report_senders(json_t *report, json_t *counters, const struct tester *tester, const struct trial *trial)
{
    uint64_t duration = 0, lateness = 0;
    for (unsigned i = 0; i < tester->stream_count; i++) {
        const struct sender *sender = &trial->senders[i];
        uint64_t offered = offered_by(tester, trial, i);
        add(report, "offered", offered);
        add(report, "made", sender->made);
        add(report, "made_bytes", sender->bytes + sender->made * FCS_BYTES);
        add(report, "truncated", tester->streams[i].flows.truncated);
        add(counters, "no_buffer", sender->no_buffer);
        if (sender->runs)
            add(counters, "ring_overflow", sender->overflow);
        if (trial->tagging == TAG_ALL) {
            add(counters, "reordered", trial->windows[i].window.reordered);
            add(counters, "duplicates", trial->windows[i].window.duplicates);
        }
        if (trial->load.latency)
            add(report, "probes_sent", probes_below(trial, offered));
        duration = MAX(duration,
                       sender->finished ? sender->stopped : RTE_MIN(trial_time(tester, trial), trial->load.duration));
        lateness = MAX(lateness, sender->worst_lateness);
    }
    add(report, "duration_ns", duration);
    add(report, "worst_lateness_ns", lateness);
}

json_t *tester_report(const struct tester *tester, bool brief)
{
    const struct trial *trial = tester->trial;
    json_t *report = json_pack("{sb}", "finished", tester_finished(tester));
    if (tester->spec->capture) {
        add(report, "capture_frames", tester->capture.count);
        add(report, "capture_skipped", tester->capture.skipped);
    }
    if (!trial)
        return report;

    json_t *counters = json_object();
    report_senders(report, counters, tester, trial);
    for (unsigned i = 0; i < tester->sink_count; i++) {
        add(report, "received", trial->tallies[i].received);
        add(counters, "foreign", trial->tallies[i].foreign);
        if (trial->load.latency)
            add(report, "probes_received", trial->tallies[i].probes);
    }
    json_object_set_new(report, "counters", counters);
    if (!brief && trial->load.latency)
        json_object_set_new(report, "latency_ns", report_histogram(tester, trial));
    if (!brief && trial->intervals) {
        json_t *timeline = json_array();
        for (unsigned i = 0; i < trial->intervals; i++)
            json_array_append_new(timeline, report_interval(tester, trial, i));
        json_object_set_new(report, "timeline", timeline);
    }
    return report;
}
