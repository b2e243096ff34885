/* Where alerts go: a count for each rule, and a log of JSON lines. Any thread may add to them. */
#pragma once

#include <stdio.h>

#include "ids/datagram.h"
#include "ids/ruleset.h"

struct alerts {
    const struct ruleset *rules;
    _Atomic uint64_t *counts; /* by rule number */
    FILE *log;
};

/* Appends to `path`, which may be NULL, or "-" for standard output. */
bool alerts_open(struct alerts *alerts, const struct ruleset *rules, const char *path, GError **error);
/* Returns false if some of the log could not be written. */
bool alerts_close(struct alerts *alerts);
/* A detector's `alert`. */
void alerts_add(void *alerts, unsigned number, const struct datagram *datagram, bool dropped, uint64_t now);
