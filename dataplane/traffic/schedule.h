/* When each packet is due. That depends only on its sequence number, so a packet need not carry a timestamp: whoever
 * receives it can tell how long ago it should have left, however late the generator was. */
#pragma once

#include "traffic/spec.h"

/* Where packets fall, in mean gaps. A table repeats after `period` packets; without one, `period` are due together. */
struct rhythm {
    double *places;
    uint64_t period;
};

struct schedule {
    struct rhythm rhythm;
    double gap;     /* nanoseconds */
    uint64_t quota; /* how many packets there are */
};

/* `captured` holds a stream's captured_frames, and matters only to PACING_CAPTURE. Free `places` with g_free. */
struct rhythm rhythm_new(const struct traffic_spec *spec, const GArray *captured, uint64_t seed);

/* Fits exactly `quota` packets into the duration, so that chance never changes a trial's mean rate. */
struct schedule schedule_new(struct rhythm rhythm, double rate, uint64_t quota);

INLINE double rhythm_place(struct rhythm rhythm, uint64_t sequence)
{
    if (rhythm.period == 1)
        return (double)(int64_t)sequence;
    uint64_t within = sequence % rhythm.period;
    return (double)(int64_t)(sequence - within) + (rhythm.places ? rhythm.places[within] : 0);
}

/* Times are nanoseconds since the trial began. */
INLINE uint64_t schedule_due(const struct schedule *schedule, uint64_t sequence)
{
    return (int64_t)(rhythm_place(schedule->rhythm, sequence) * schedule->gap);
}

/* How many packets are due by `time`. */
uint64_t schedule_count(const struct schedule *schedule, uint64_t time);
