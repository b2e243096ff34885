/* A plug-in for bench/elements.py. It times the elements of one compound, apart from the making and freeing of packets.
 *
 * A Supply gathers what the generators in its compound send. A Meter takes a batch from one, and sends it from output 0
 * to input 0 to be prepared. Then it times the way from output 1 to input 1, with the tasks of its own compound. */
#include <inttypes.h>

#include "engine/router.h"

enum { ROOM = 4 * BATCH_MAX, TRIALS = 21, BATCHES_IN_A_TRIAL = 48, TURNS_MAX = 2 * BATCH_USUAL };

struct pile {
    unsigned count;
    struct rte_mbuf *mbufs[ROOM];
};

struct meter {
    struct pile piles[2]; /* by input */
    GPtrArray *tasks;
};

struct trial {
    uint64_t cycles, in, out;
};

static void take(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct pile *pile = &((struct meter *)element->state)->piles[port];
    g_assert(pile->count + count <= ROOM);
    memcpy(pile->mbufs + pile->count, mbufs, count * sizeof(struct rte_mbuf *));
    pile->count += count;
}

static void clear(struct element *element, struct pile *pile)
{
    for (unsigned first = 0; first < pile->count; first += BATCH_USUAL)
        element_drop(element, 0, pile->mbufs + first, MIN(BATCH_USUAL, pile->count - first));
    pile->count = 0;
}

static bool run_tasks(const struct meter *self)
{
    bool worked = false;
    for (unsigned i = 0; i < self->tasks->len; i++) {
        struct task *task = self->tasks->pdata[i];
        worked |= task->run(task);
    }
    return worked;
}

/* Shuffled, so that the CPU cannot learn the order of sizes or protocols. */
static struct rte_mbuf **next_batch(struct meter *supply)
{
    struct pile *pile = supply->piles;
    while (pile->count < BATCH_USUAL) {
        run_tasks(supply);
        for (unsigned i = 1; i < pile->count; i++) {
            struct rte_mbuf **other = &pile->mbufs[random_below(i + 1)], *moved = *other;
            *other = pile->mbufs[i];
            pile->mbufs[i] = moved;
        }
    }
    return pile->mbufs + (pile->count -= BATCH_USUAL);
}

/* What it costs to read the clock. */
static uint64_t least_cycles(void)
{
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 100; i++) {
        uint64_t start = cycles_now(), spent = cycles_now() - start;
        least = MIN(least, spent);
    }
    return least;
}

static uint64_t time_batch(struct element *element, struct rte_mbuf **mbufs, unsigned count)
{
    const struct meter *self = element->state;
    uint64_t start = cycles_now();
    element_push(element, 1, mbufs, count);
    for (unsigned turn = 0; self->piles[1].count < (count ?: BATCH_USUAL) && turn < TURNS_MAX && run_tasks(self);)
        turn++;
    return cycles_now() - start;
}

/* Without a supply, the compound makes its own packets. */
static struct trial run_trial(struct element *element, struct meter *supply, uint64_t overhead)
{
    struct meter *self = element->state;
    struct pile *prepared = &self->piles[0], *arrived = &self->piles[1];
    struct trial trial = {0};
    for (int batch = 0; batch < BATCHES_IN_A_TRIAL; batch++) {
        this_worker->now = time_now();
        if (supply)
            element_push(element, 0, next_batch(supply), BATCH_USUAL);
        unsigned first = 0;
        do {
            unsigned count = MIN(BATCH_USUAL, prepared->count - first);
            trial.cycles += time_batch(element, prepared->mbufs + first, count) - overhead;
            trial.in += supply ? count : arrived->count;
            trial.out += arrived->count;
            clear(element, arrived);
        } while ((first += BATCH_USUAL) < prepared->count);
        prepared->count = 0;
    }
    return trial;
}

static bool read_trials(struct call *call)
{
    struct element *supply = *call->text ? router_find(call->element, call->text, call->error) : NULL;
    if (*call->text && !supply)
        return false;
    uint64_t overhead = least_cycles();
    for (int i = 0; i < TRIALS; i++) {
        struct trial trial = run_trial(call->element, supply ? supply->state : NULL, overhead);
        reply(call, "%" PRIu64 " %" PRIu64 " %" PRIu64 " ", trial.cycles, trial.in, trial.out);
    }
    return true;
}

/* Fusion follows the paths that start at a task. */
static bool configure(struct element *element, GError **error)
{
    task_new(element, NULL, 0)->active = false;
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct meter *self = element->state;
    g_autofree char *compound = g_strndup(element->name, strcspn(element->name, "/") + 1);
    self->tasks = g_ptr_array_new();
    for (unsigned i = 0; i < element->router->tasks->len; i++) {
        struct task *task = element->router->tasks->pdata[i];
        if (task->element == element || !g_str_has_prefix(task->element->name, compound))
            continue;
        g_ptr_array_add(self->tasks, task);
        task->active = false; /* the scheduler must leave it to us */
    }
    return true;
}

static void finish(struct element *element)
{
    struct meter *self = element->state;
    clear(element, &self->piles[0]);
    clear(element, &self->piles[1]);
    g_ptr_array_unref(self->tasks);
}

#define METER_CLASS .processing = "h/h", REASONS("used"), .push = take, .start = start, .finish = finish

ELEMENT(meter, "Meter", .help = "Times its compound.", .ports = "2/2", .configure = configure, METER_CLASS,
        HANDLERS(READ("trials", read_trials, "Cycles, packets in and packets out, with the named Supply.", .parameter = true)));
ELEMENT_NAMED(supply, meter, "Supply", .help = "Gathers packets for Meters.", .ports = "1/0", METER_CLASS);
