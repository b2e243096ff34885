/* Time: from the time-stamp counter, or simulated. */
#include <rte_cycles.h>
#include <time.h>

#include "engine/internal.h"

#define CALIBRATION (20 * MILLISECOND)
enum { SCALE_BITS = 32, SAMPLES = 8 };

/* Click's simulated clock starts here, too. */
static uint64_t simulated = 1000000000 * SECOND;

static struct reading {
    uint64_t cycles, nanoseconds;
} first, origin;
static uint64_t hertz, scale;

uint64_t cycles_now(void)
{
    return rte_rdtsc();
}

uint64_t cycles_per_second(void)
{
    return hertz;
}

/* The tightest of a few, in case the thread is interrupted between the two clocks. */
static struct reading read_clocks(clockid_t clock)
{
    struct reading best = {0};
    uint64_t tightest = UINT64_MAX;
    for (unsigned i = 0; i < SAMPLES; i++) {
        struct timespec time;
        uint64_t before = rte_rdtsc();
        clock_gettime(clock, &time);
        uint64_t gap = rte_rdtsc() - before;
        if (gap < tightest) {
            tightest = gap;
            best = (struct reading){before + gap / 2, time.tv_sec * SECOND + time.tv_nsec};
        }
    }
    return best;
}

/* DPDK rounds its own estimate to 10 MHz, which would put every rate off by up to 0.2%. */
void clock_begin_calibration(void)
{
    first = read_clocks(CLOCK_MONOTONIC);
}

void clock_end_calibration(void)
{
    struct reading last;
    while ((last = read_clocks(CLOCK_MONOTONIC)).nanoseconds - first.nanoseconds < CALIBRATION)
        g_usleep(1000);
    hertz = (unsigned __int128)(last.cycles - first.cycles) * SECOND / (last.nanoseconds - first.nanoseconds);
    scale = (SECOND << SCALE_BITS) / hertz;
    origin = read_clocks(CLOCK_REALTIME);
}

uint64_t clock_at(uint64_t cycles)
{
    if (options.simtime)
        return simulated;
    return origin.nanoseconds + ((unsigned __int128)(cycles - origin.cycles) * scale >> SCALE_BITS);
}

uint64_t time_now(void)
{
    return this_worker->now = clock_at(rte_rdtsc());
}

void clock_simulate_until(uint64_t time)
{
    this_worker->now = simulated = MAX(simulated, time);
}

uint64_t cycles_spend(uint64_t cycles)
{
    if (options.simtime) {
        clock_simulate_until(simulated + cycles);
        return cycles;
    }
    uint64_t start = rte_rdtsc(), spent = 0;
    while (spent < cycles)
        spent = rte_rdtsc() - start;
    return spent;
}
