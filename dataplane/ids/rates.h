/* The counters behind `threshold` and `detection_filter`, which all threads share. */
#pragma once

#include "ids/rule.h"

struct rates;

struct rates *rates_new(void);
void rates_free(struct rates *rates);

/* Counts a match for `address`, and returns whether the rule goes on to act. `now` is in nanoseconds.
 * Adds to *evictions if the table had to forget a counter that was still running. */
bool rates_admit(struct rates *rates, uint32_t sid, const struct rate *rate, point address, uint64_t now,
                 uint64_t *evictions);
