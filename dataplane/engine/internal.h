/* What the engine's files share with each other, and not with elements. */
#pragma once

#include "engine/router.h"

/* One thread's counts for one element. */
struct tally {
    uint64_t dropped[REASONS_MAX], rejected[REASONS_MAX];
    uint64_t packets, cycles; /* under --cycles */
} __attribute__((aligned(CACHE_LINE)));

struct element_private {
    struct tally *tallies;
    push_function *body; /* what a guard calls */
    struct declaration *declaration;
    GHashTable *handlers;
    uint64_t given; /* a bit for each argument */
    GPtrArray *holders;
    unsigned member_count; /* of the pass that starts here */
    bool pulled;           /* its agnostic ports turned out to be pull */
    bool serial;           /* it runs under the lock */
    bool loops;            /* every cycle of kernels has such an element */
    bool started;
};

struct element *element_new(struct router *router, const struct element_class *class, struct declaration *declaration);
void element_free(struct element *element);
const char *element_reason_name(const struct element *element, unsigned reason);
/* Puts the element's place and name before the message. Returns false. */
bool element_blame(const struct element *element, struct place place, GError **error);

bool args_parse(struct element *element, GError **error);
void args_release(struct element *element);

extern const struct handler common_handlers[];
extern const struct handler drops_handler;
GSList *global_handler_tables(void);
/* NULL-terminated. Free only the array. */
const char **sorted_keys(GHashTable *table);

bool router_connect(struct router *router, GError **error);
void router_find_threads(struct router *router);

void pull_adapt(struct element *element);
unsigned pull_from(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most);
uint64_t pull_held(const struct element *element);
void pull_finish(struct element *element);

/* Sets each element's `entry`, once its `body` is known. */
void router_guard(struct router *router);
void router_find_loops(struct router *router);
bool guard_run_task(struct task *task);
unsigned guard_pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most);
enum { STACK_BYTES = 96 << 20 };
void guard_enter_thread(void);

bool trace_wanted(void);
void trace_push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count);
void trace_drop(const struct element *element, unsigned reason);

struct tally element_tally(const struct element *element);

void clock_begin_calibration(void);
void clock_end_calibration(void);
uint64_t clock_at(uint64_t cycles);
void clock_simulate_until(uint64_t time);

/* When the worker's next timer is due, or UINT64_MAX. */
uint64_t timers_next(unsigned thread);
bool timers_fire(struct worker *worker);

/* The one lock for SERIAL elements. It is recursive, and having one cannot deadlock. */
void serial_lock(void);
void serial_unlock(void);
/* How many times this thread holds it. */
extern thread_local unsigned serial_depth;
/* A parked thread is not in element code, so a handler need not wait for it. */
void world_park(void);
void world_unpark(void);
void world_enter_thread(unsigned thread);
extern _Atomic bool world_stop_wanted;

/* Call it once the options are set and the clock is calibrated. */
void workers_init(void);
void scheduler_catch_signals(void);

/* Prints the ledger and returns false if packets have been lost or counted twice. Call it when no router is left. */
bool ledger_balances(void);

/* Every class, as JSON. */
char *describe_classes(void);
const char *class_ports(const struct element_class *class);
const char *class_processing(const struct element_class *class);
/* From the dataplane's folder, unless the class is a plug-in's. */
const char *class_source(const struct element_class *class);

extern const char weir_version[];
