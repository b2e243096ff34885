/* The command line's choices that reach into the engine. They do not change once a configuration is loaded. */
#pragma once

#include "engine/base.h"

enum fuse { FUSE_AUTO, FUSE_ON, FUSE_OFF };

struct options {
    unsigned threads;
    int cpus[THREADS_MAX]; /* the CPU of each thread */
    bool pin, batch, prefetch;
    enum fuse fuse;
    bool simtime, cycles;
    bool check;     /* the configuration is validated, but its devices need not exist and it will not start */
    unsigned trace; /* how many packets to trace */
    uint64_t seed;
};

extern struct options options;
