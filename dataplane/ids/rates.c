#include "ids/rates.h"

#include "engine/base.h"
#include "flow/key.h"

enum { SETS = 1 << 14, WAYS = 8 };

struct counter {
    point address;
    uint64_t expiry;
    uint32_t sid;
    uint32_t count : 31, detection : 1;
};

struct rates {
    GMutex lock;
    uint64_t secret[2];
    struct counter sets[SETS][WAYS];
};

struct rates *rates_new(void)
{
    struct rates *rates = g_new0(struct rates, 1);
    g_mutex_init(&rates->lock);
    for (int i = 0; i < 2; i++)
        rates->secret[i] = (uint64_t)g_random_int() << 32 | g_random_int();
    return rates;
}

void rates_free(struct rates *rates)
{
    g_mutex_clear(&rates->lock);
    g_free(rates);
}

/* The counter of that rule and address, or else the one of its set that ends first. */
static struct counter *find(struct rates *rates, const struct counter *wanted, bool *found)
{
    uint64_t hash = flow_mix(wanted->address ^ rates->secret[0], wanted->address >> 64 ^ rates->secret[1]);
    struct counter *set = rates->sets[flow_mix(hash ^ wanted->sid, rates->secret[0]) % SETS], *oldest = set;
    for (struct counter *counter = set; counter < set + WAYS; counter++) {
        *found = counter->sid == wanted->sid && counter->address == wanted->address &&
                 counter->detection == wanted->detection;
        if (*found)
            return counter;
        oldest = counter->expiry < oldest->expiry ? counter : oldest;
    }
    return oldest;
}

bool rates_admit(struct rates *rates, uint32_t sid, const struct rate *rate, point address, uint64_t now,
                 uint64_t *evictions)
{
    const struct counter fresh = {address, now + rate->seconds * SECOND, sid, 0, rate->kind == RATE_DETECTION};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rates->lock);
    bool found;
    struct counter *counter = find(rates, &fresh, &found);
    *evictions += !found && counter->expiry > now;
    if (!found || counter->expiry <= now)
        *counter = fresh;
    uint32_t count = counter->count + 1U;
    counter->count = MIN(count, rate->count);
    if (rate->kind == RATE_THRESHOLD && count == rate->count)
        counter->expiry = now;
    if (rate->kind == RATE_DETECTION)
        return count > rate->count;
    return rate->kind == RATE_LIMIT ? count <= rate->count : count == rate->count;
}
