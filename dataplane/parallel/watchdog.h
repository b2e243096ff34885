/* Takes a thread back from a function that does not return, so that the thread's other tasks, the handlers and the end
 * of the run go on. A thread of its own looks on, and interrupts the call with a signal. */
#pragma once

#include "engine/router.h"

#define PATIENCE_ARG(state)                                       \
    ARG(state, patience, "PATIENCE", arg_duration, KEYWORD, "5s", \
        "A function that keeps its thread this long with one batch is given up for dead. With 0 it never is.")

struct leash;

/* In `start`, for the function after output 0 of `caller`, which is made of `members`. The router owns the result. */
struct leash *leash_new(struct element *caller, GPtrArray *members, uint64_t patience);

/* Gives the function packets. False if it was given up: its tasks and timers are then stopped, and it must get no more.
 */
bool leash_push(struct leash *leash, struct rte_mbuf **mbufs, unsigned count);

/* Sends what the function gave to the caller's output 1. The time that takes is not the function's. */
void leash_pass_on(struct leash *leash, struct rte_mbuf **mbufs, unsigned count);

/* How many packets the function has put aside, which it drops when it finishes. */
uint64_t leash_held(const struct leash *leash);
