#include "parallel/watchdog.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <ucontext.h>
#include <unistd.h>

#include "engine/internal.h"

/* Patience is counted in looks and not by the clock, so that a suspended process has no overdue call when it wakes. */
#define LOOK_PERIOD (250 * MILLISECOND)
enum { LOOKS_MIN = 4, POLITE_TRIES = 100, INTERRUPT = SIGURG };

struct leash {
    _Atomic uint64_t calls;
    _Atomic pid_t thread; /* zero while none is in the function */
    struct element *caller;
    GPtrArray *members;
    uint64_t patience;

    /* Written by the watchdog. */
    uint64_t seen __attribute__((aligned(CACHE_LINE))), waited;
    _Atomic uint64_t overdue;
};

struct watchdog {
    GPtrArray *leashes;
    pthread_t thread;
    pthread_mutex_t mutex; /* ThreadSanitizer cannot see GLib's */
    pthread_cond_t changed;
    uint64_t period;
    bool ending;
};

struct visit {
    struct leash *leash;
    unsigned serial_depth, tries;
    sigjmp_buf way_out;
};

static thread_local struct visit *volatile current;
static thread_local pid_t thread_id;

static const void *object_of(void *address)
{
    struct dl_find_object found;
    return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* The C library and GLib have locks that others need, so a thread leaves them only from a system call that blocked. */
static bool may_hold_lock(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    const void *object = object_of((void *)registers[REG_RIP]);
    return registers[REG_RAX] != -EINTR && (object == object_of(gettid) || object == object_of(g_malloc));
}

static void on_interrupt(int number, siginfo_t *info, void *context)
{
    struct visit *visit = current;
    if (visit && visit->leash->overdue == visit->leash->calls && visit->serial_depth == serial_depth &&
        (++visit->tries > POLITE_TRIES || !may_hold_lock(context)))
        siglongjmp(visit->way_out, 1);
}

/* Returns whether the function is overdue. */
static bool look_at(struct leash *leash, uint64_t elapsed)
{
    pid_t thread = leash->thread;
    uint64_t calls = leash->calls;
    leash->waited = thread && calls == leash->seen ? leash->waited + elapsed : 0;
    leash->seen = calls;
    bool overdue = leash->waited >= leash->patience;
    if (overdue) {
        leash->overdue = calls;
        tgkill(getpid(), thread, INTERRUPT);
    }
    return overdue;
}

static void *keep_watch(void *data)
{
    struct watchdog *self = data;
    pthread_mutex_lock(&self->mutex);
    for (bool overdue = false; !self->ending;) {
        uint64_t pause = overdue ? MILLISECOND : self->period;
        uint64_t until = g_get_monotonic_time() * MICROSECOND + pause;
        if (pthread_cond_clockwait(&self->changed, &self->mutex, CLOCK_MONOTONIC,
                                   &(struct timespec){until / SECOND, until % SECOND}) != ETIMEDOUT)
            continue;
        overdue = false;
        for (unsigned i = 0; i < self->leashes->len; i++)
            overdue |= look_at(self->leashes->pdata[i], pause);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

static void free_watchdog(void *data)
{
    struct watchdog *self = data;
    pthread_mutex_lock(&self->mutex);
    self->ending = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    if (self->thread)
        pthread_join(self->thread, NULL);
    g_ptr_array_unref(self->leashes);
}

struct leash *leash_new(struct element *caller, GPtrArray *members, uint64_t patience)
{
    struct watchdog *self = router_attachment(caller->router, "watchdog", sizeof *self, free_watchdog);
    struct leash *leash = g_aligned_alloc0(1, sizeof *leash, _Alignof(struct leash));
    *leash = (struct leash){.caller = caller, .members = members, .patience = patience ?: UINT64_MAX};
    if (!self->leashes)
        *self = (struct watchdog){.leashes = g_ptr_array_new_with_free_func(g_aligned_free),
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER,
                                  .period = LOOK_PERIOD};
    pthread_mutex_lock(&self->mutex);
    g_ptr_array_add(self->leashes, leash);
    self->period = CLAMP(leash->patience / LOOKS_MIN, MILLISECOND, self->period);
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    if (patience && !self->thread) {
        /* The jump out of the handler restores no signal mask, so the handler must not change it. */
        sigaction(INTERRUPT, &(struct sigaction){.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO | SA_NODEFER},
                  NULL);
        if (pthread_create(&self->thread, NULL, keep_watch, self) != 0)
            g_error("cannot start the watchdog's thread");
    }
    return leash;
}

INLINE void enter(struct visit *visit)
{
    struct leash *leash = visit->leash;
    uint64_t calls = atomic_load_explicit(&leash->calls, memory_order_relaxed);
    atomic_store_explicit(&leash->calls, calls + 1, memory_order_relaxed);
    atomic_store_explicit(&leash->thread, thread_id, memory_order_release);
    visit->tries = 0;
    atomic_signal_fence(memory_order_release);
    current = visit;
}

INLINE void leave(struct leash *leash)
{
    current = NULL;
    atomic_store_explicit(&leash->thread, 0, memory_order_relaxed);
}

static COLD void give_up(const struct leash *leash)
{
    const struct router *router = leash->caller->router;
    element_warn(leash->caller, "the function has not returned for %g s, and is given up",
                 (double)leash->patience / SECOND);
    for (unsigned i = 0; i < router->tasks->len; i++) {
        struct task *task = router->tasks->pdata[i];
        if (g_ptr_array_find(leash->members, task->element, NULL))
            task->active = false;
    }
    for (unsigned i = 0; i < router->timers->len; i++) {
        struct timer *timer = router->timers->pdata[i];
        if (g_ptr_array_find(leash->members, timer->element, NULL))
            timer_cancel(timer);
    }
}

bool leash_push(struct leash *leash, struct rte_mbuf **mbufs, unsigned count)
{
    struct visit visit, *outer = current;
    visit.leash = leash;
    visit.serial_depth = serial_depth;
    if (unlikely(!thread_id))
        thread_id = gettid();
    bool returned = false;
    if (sigsetjmp(visit.way_out, false) == 0) {
        enter(&visit);
        element_push(leash->caller, 0, mbufs, count);
        leave(leash);
        returned = true;
    } else {
        leave(leash);
        give_up(leash);
    }
    current = outer;
    return returned;
}

void leash_pass_on(struct leash *leash, struct rte_mbuf **mbufs, unsigned count)
{
    /* There is none if the function sends from a task of its own. */
    struct visit *visit = current && current->leash == leash ? current : NULL;
    if (visit)
        leave(leash);
    element_push(leash->caller, 1, mbufs, count);
    if (visit)
        enter(visit);
}

uint64_t leash_held(const struct leash *leash)
{
    uint64_t held = 0;
    for (unsigned i = 0; i < leash->members->len; i++) {
        const struct element *member = leash->members->pdata[i];
        held += member->class->held ? member->class->held(member) : 0;
    }
    return held;
}
