/* The loop of each thread: poll the tasks, fire the timers, and on thread 0 serve GLib's main context. */
#include <poll.h>
#include <pthread.h>
#include <rte_lcore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "engine/handover.h"
#include "engine/internal.h"

/* Reading the clock costs as much as forwarding two packets, so a busy thread does it only about this often. */
#define CLOCK_PERIOD (2 * MICROSECOND)
#define CONTROL_PERIOD MILLISECOND
#define SLEEP_MAX (100 * MILLISECOND)
/* Another thread may fill a queue or set a timer at any moment. */
#define SHARED_SLEEP_MAX (50 * MICROSECOND)
enum { ROUNDS_MAX = 16, DRAIN_ROUNDS_MAX = 4096, CONTROL_SHARE = 10 };

struct options options = {.threads = 1, .batch = true, .prefetch = true};
struct worker workers[THREADS_MAX];
thread_local struct worker *this_worker = &workers[0];

static struct router *running;
static atomic_bool ending, signalled;
static bool draining;
/* A bit for each worker. One whose thread has ended is vacant, until another thread takes it. */
static _Atomic uint64_t vacant_workers;
static thread_local uint64_t workers_here;
static struct replacement {
    struct router *next;
    void (*done)(const GError *error, void *data);
    void *data;
} replacement;

static void on_signal(int number)
{
    signalled = true;
}

/* A second signal kills, in case an element never returns. */
void scheduler_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

void scheduler_replace(struct router *next, void (*done)(const GError *error, void *data), void *data)
{
    g_assert(!replacement.next);
    replacement = (struct replacement){next, done, data};
}

bool scheduler_may_run(const struct task *task)
{
    if (vacant_workers)
        workers_here |= atomic_exchange(&vacant_workers, 0);
    return workers_here >> task->thread & 1 || task->thread == this_worker->index; /* a handler stands in for another */
}

bool scheduler_run_instead(struct task *task)
{
    struct worker *sender = this_worker;
    this_worker = &workers[task->thread];
    bool worked = guard_run_task(task);
    this_worker = sender;
    return worked;
}

bool scheduler_is_draining(void)
{
    return draining;
}

static uint64_t sleep_nanoseconds;

static struct timespec as_timespec(uint64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

/* GLib's own poll counts in milliseconds, which is too coarse for timers. */
static int poll_precisely(GPollFD *descriptors, unsigned count, int milliseconds)
{
    struct timespec limit =
        as_timespec(MIN(sleep_nanoseconds, milliseconds < 0 ? SLEEP_MAX : milliseconds * MILLISECOND));
    world_park();
    int ready = ppoll((struct pollfd *)descriptors, count, &limit, NULL);
    world_unpark();
    return ready;
}

static bool serve_control(uint64_t sleep)
{
    sleep_nanoseconds = sleep;
    return g_main_context_iteration(NULL, sleep > 0);
}

/* Returns the cycles until a busy thread should do so again. A client that has just been answered often asks again at
 * once, so the gap is then short, though packets keep all but one part in CONTROL_SHARE. It doubles from there. */
static uint64_t serve_control_briefly(uint64_t last_gap)
{
    uint64_t start = cycles_now(), longest = cycles_per_second() / (SECOND / CONTROL_PERIOD);
    uint64_t gap = serve_control(0) ? (cycles_now() - start) * CONTROL_SHARE : 2 * last_gap;
    return gap ? MIN(gap, longest) : longest;
}

static void rest(struct worker *worker, bool polls)
{
    uint64_t until = MIN(worker->wake, timers_next(worker->index));
    if (options.simtime && until != UINT64_MAX) {
        clock_simulate_until(until);
        return;
    }
    if (until <= worker->now || (polls && !options.simtime))
        return;
    uint64_t sleep = MIN(until - worker->now, options.threads > 1 ? SHARED_SLEEP_MAX : SLEEP_MAX);
    if (worker->index == 0) {
        serve_control(sleep);
        return;
    }
    struct timespec limit = as_timespec(sleep);
    world_park();
    nanosleep(&limit, NULL);
    world_unpark();
}

static bool should_end(void)
{
    /* A signal takes a DriverManager through the rest of its script, which often prints the results. */
    if (signalled)
        running->runcount = INT16_MIN;
    if (running->runcount <= 0 && running->on_stop) {
        world_stop();
        running->on_stop(running->on_stop_element);
        world_resume();
    }
    return running->runcount <= 0 || signalled || replacement.next;
}

struct job {
    struct task *task;
    bool (*run)(struct task *task);
};

static bool run_round(const struct job *jobs)
{
    bool worked = false;
    for (; jobs->task; jobs++)
        if (jobs->task->active)
            worked |= jobs->run(jobs->task);
    return worked;
}

/* Thread 0 cannot attend to a request to stop while it waits for room in another thread's ring. */
static void keep_handing_over(const struct job *jobs)
{
    for (; jobs->task; jobs++)
        if (jobs->task->active && jobs->task->element->class->hands_over)
            jobs->run(jobs->task);
}

static void run_jobs(struct worker *worker, const struct job *jobs, bool polls)
{
    uint64_t cycles = cycles_now(), control_gap = 0, control_due = 0;
    uint64_t clock_period = cycles_per_second() / (SECOND / CLOCK_PERIOD);
    unsigned rounds = 1;
    worker->now = clock_at(cycles);

    while (worker->index ? !ending : !should_end()) {
        worker->wake = UINT64_MAX;
        unsigned done = 0;
        /* Timers go first, so that a script's first instructions come before any packet. */
        bool fired = running->runcount > 0 && timers_fire(worker);
        if (running->runcount > 0)
            while (run_round(jobs) && ++done < rounds && running->runcount > 0)
                ;
        else if (worker->index)
            keep_handing_over(jobs);
        bool busy = fired || done;
        if (!busy && running->runcount > 0)
            rest(worker, polls);
        else if (options.simtime)
            clock_simulate_until(worker->now + 1);

        uint64_t spent = cycles_now() - cycles;
        cycles += spent;
        *(busy ? &worker->busy_cycles : &worker->idle_cycles) += spent;
        worker->now = clock_at(cycles);
        if (done < rounds || spent > 2 * clock_period || options.simtime)
            rounds = 1;
        else if (spent < clock_period && rounds < ROUNDS_MAX)
            rounds++;

        if (unlikely(world_stop_wanted))
            world_unpark();
        if (unlikely(cycles >= control_due) && worker->index == 0) {
            control_gap = serve_control_briefly(control_gap);
            control_due = cycles + control_gap;
        }
    }
}

static void *work(void *argument)
{
    struct worker *worker = this_worker = argument;
    world_enter_thread(worker->index);
    guard_enter_thread();
    if (options.pin) {
        cpu_set_t cpu = {0};
        CPU_SET(options.cpus[worker->index], &cpu);
        pthread_setaffinity_np(pthread_self(), sizeof cpu, &cpu);
    }
    /* An lcore number gives the thread its own cache in each pool. */
    if (worker->index)
        rte_thread_register();

    g_autofree struct job *jobs = g_new0(struct job, running->tasks->len + 1);
    bool polls = false;
    for (unsigned i = 0, count = 0; i < running->tasks->len; i++) {
        struct task *task = running->tasks->pdata[i];
        if (task->thread != worker->index)
            continue;
        jobs[count++] =
            (struct job){task, task->element->private->serial || options.cycles ? guard_run_task : task->run};
        polls |= task->element->class->polls;
    }

    workers_here = UINT64_C(1) << worker->index;
    world_unpark();
    run_jobs(worker, jobs, polls);
    world_park();
    vacant_workers |= workers_here;
    if (worker->index)
        rte_thread_unregister();
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[THREADS_MAX] = {0};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    ending = false;
    vacant_workers = 0;
    for (unsigned i = 1; i < options.threads; i++)
        if (pthread_create(&threads[i], &attributes, work, &workers[i]) != 0)
            g_error("cannot start thread %u", i);
    work(&workers[0]);
    ending = true;
    for (unsigned i = 1; i < options.threads; i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
}

void workers_init(void)
{
    /* A push is a nested call, so a long path needs a deep stack. */
    struct rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    stack.rlim_cur = MIN(MAX(stack.rlim_cur, STACK_BYTES), stack.rlim_max);
    setrlimit(RLIMIT_STACK, &stack);
    guard_enter_thread();

    workers[0].random = options.seed;
    for (unsigned i = options.threads; i-- > 0;)
        workers[i] = (struct worker){.index = i, .now = time_now(), .random = random_next()};
    g_main_context_set_poll_func(NULL, poll_precisely);
}

/* With the sources idle, lets the packets that are under way go on, since the next router may lack their queues. At
 * the end of a run, only those go on that were being handed to another thread. */
static void drain(const struct router *router, bool all)
{
    bool worked = draining = true;
    for (unsigned round = 0; worked && round < DRAIN_ROUNDS_MAX; round++) {
        worked = false;
        for (unsigned i = 0; i < router->tasks->len; i++) {
            struct task *task = router->tasks->pdata[i];
            this_worker = &workers[task->thread];
            bool wanted = all ? task->element->inputs : task->element->class->hands_over;
            worked |= task->active && wanted && task->run(task);
        }
    }
    this_worker = &workers[0];
    draining = false;
}

struct router *scheduler_run(struct router *router)
{
    for (running = router;;) {
        run_threads();
        struct replacement taken = replacement;
        replacement.next = NULL;
        drain(running, taken.next);
        if (!taken.next)
            return running;

        g_autoptr(GError) error = NULL;
        bool started = router_start(taken.next, running, &error);
        router_free(started ? running : taken.next);
        running = started ? taken.next : running;
        taken.done(error, taken.data);
    }
}
