/* The state of the elements IDS and IPS. */
#pragma once

#include "ids/alerts.h"
#include "ids/detector.h"
#include "ids/visit.h"

struct ids {
    struct detector detector;
    struct alerts alerts;
    struct flow_function *flows;
    GPtrArray *paths, *texts, *variables;
    char *log;
    uint64_t timeout;
    uint32_t capacity, memory;
    bool strict, quiet, fragments;
};

struct ids_local {
    struct inspector inspector;
    uint64_t packets, bytes, fragments, unreadable;
};

push_function ids_push;
extern const struct flow_class ids_flow;
