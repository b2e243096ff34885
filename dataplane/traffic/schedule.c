#include "traffic/schedule.h"

#include <math.h>

#include "traffic/capture.h"
#include "traffic/random.h"

enum { POISSON_PERIOD = 65536 };

struct rhythm rhythm_new(const struct traffic_spec *spec, const GArray *captured, uint64_t seed)
{
    struct rhythm rhythm = {.period = spec->pacing == PACING_BURST ? spec->burst : 1};
    double span = 0;
    if (spec->pacing == PACING_POISSON) {
        rhythm = (struct rhythm){g_new(double, POISSON_PERIOD), POISSON_PERIOD};
        for (unsigned i = 0; i < rhythm.period; i++) {
            rhythm.places[i] = span;
            span -= log(draw_unit(&seed));
        }
    } else if (spec->pacing == PACING_CAPTURE && captured->len > 1) {
        const struct captured_frame *frames = (const void *)captured->data;
        /* The loop closes with a mean gap. */
        span = (frames[captured->len - 1].time - frames[0].time) * captured->len / (captured->len - 1);
        if (span > 0)
            rhythm = (struct rhythm){g_new(double, captured->len), captured->len};
        for (unsigned i = 0; rhythm.places && i < rhythm.period; i++)
            rhythm.places[i] = frames[i].time - frames[0].time;
    }
    for (unsigned i = 0; rhythm.places && i < rhythm.period; i++)
        rhythm.places[i] *= (double)rhythm.period / span;
    return rhythm;
}

struct schedule schedule_new(struct rhythm rhythm, double rate, uint64_t quota)
{
    double end = rhythm.places ? rhythm_place(rhythm, quota) : 0;
    return (struct schedule){rhythm, SECOND / rate * (end > 0 ? (double)quota / end : 1), quota};
}

/* Searches outwards from where the mean rate points, which under constant pacing is the answer. */
uint64_t schedule_count(const struct schedule *schedule, uint64_t time)
{
    uint64_t low = (uint64_t)MIN((double)time / schedule->gap + 1, (double)schedule->quota), high = low;
    for (uint64_t step = 1; low > 0 && schedule_due(schedule, low - 1) > time; step *= 2) {
        high = low - 1;
        low -= MIN(low, step);
    }
    for (uint64_t step = 1; high < schedule->quota && schedule_due(schedule, high) <= time; step *= 2) {
        low = high + 1;
        high = MIN(schedule->quota, high + step);
    }
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (schedule_due(schedule, middle) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
