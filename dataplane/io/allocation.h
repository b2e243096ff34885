/* Which threads read which device. This is arithmetic alone, so it is tested on machines that are only described. */
#pragma once

#include "engine/base.h"

enum { ANY_NODE = -1 };

struct machine {
    unsigned threads;
    int node[THREADS_MAX];      /* each thread's NUMA node */
    unsigned load[THREADS_MAX]; /* the tasks that each has so far */
};

/* EVERY_THREAD gives each thread a queue of each device, so that with symmetric RSS both directions of a flow meet on
 * one core. OWN_THREADS divides a node's threads among its devices, as the FastClick paper does. */
enum scale { EVERY_THREAD, OWN_THREADS };

struct reader {
    int node;             /* the device's */
    unsigned queues_max;  /* the device's limit */
    unsigned queues;      /* zero for one to a thread; the number chosen afterwards */
    unsigned threads_max; /* zero for no limit */
    int first_thread;     /* negative for automatic */
    enum scale scale;
    unsigned thread_of_queue[THREADS_MAX];
};

/* Fills in each reader's queues and their threads, and adds to the machine's load. */
void allocate_readers(struct machine *machine, struct reader *const *readers, unsigned count);
