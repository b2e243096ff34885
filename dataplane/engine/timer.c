#include <stdatomic.h>

#include "engine/internal.h"

/* Any thread that reaches an element may set its timer, so each thread's timers have a mutex. */
static struct agenda {
    GMutex mutex;
    GSequence *timers;
    _Atomic uint64_t first_due_inverted; /* so that the initial zero means never */
} __attribute__((aligned(CACHE_LINE))) agendas[THREADS_MAX];

static struct agenda *agenda_of(const struct timer *timer)
{
    return &agendas[timer->element->threads ? __builtin_ctzll(timer->element->threads) : 0];
}

static struct timer *first_of(const struct agenda *agenda)
{
    GSequenceIter *first = g_sequence_get_begin_iter(agenda->timers);
    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

static void note_first(struct agenda *agenda)
{
    const struct timer *first = first_of(agenda);
    agenda->first_due_inverted = first ? ~first->due : 0;
}

/* GLib puts a new item after its equals. */
static int compare_due(const void *a, const void *b, void *unused)
{
    uint64_t x = ((const struct timer *)a)->due, y = ((const struct timer *)b)->due;
    return (x > y) - (x < y);
}

struct timer *timer_new(struct element *element, void (*fire)(struct timer *timer))
{
    struct timer *timer = g_new(struct timer, 1);
    *timer = (struct timer){.fire = fire, .element = element};
    g_ptr_array_add(element->router->timers, timer);
    return timer;
}

void timer_set(struct timer *timer, uint64_t due)
{
    struct agenda *agenda = agenda_of(timer);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&agenda->mutex);
    if (!agenda->timers)
        agenda->timers = g_sequence_new(NULL);
    g_clear_pointer(&timer->pending, g_sequence_remove);
    timer->due = due;
    timer->pending = g_sequence_insert_sorted(agenda->timers, timer, compare_due, NULL);
    note_first(agenda);
}

void timer_cancel(struct timer *timer)
{
    struct agenda *agenda = agenda_of(timer);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&agenda->mutex);
    if (timer->pending) {
        g_clear_pointer(&timer->pending, g_sequence_remove);
        note_first(agenda);
    }
}

uint64_t timers_next(unsigned thread)
{
    return ~atomic_load_explicit(&agendas[thread].first_due_inverted, memory_order_relaxed);
}

static struct timer *take_due(struct agenda *agenda, uint64_t now)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&agenda->mutex);
    struct timer *timer = first_of(agenda);
    if (!timer || timer->due > now)
        return NULL;
    g_clear_pointer(&timer->pending, g_sequence_remove);
    note_first(agenda);
    return timer;
}

/* One at a time, so that a timer which sets itself for now cannot starve the tasks. It runs under the lock, so that a
 * SERIAL element cannot cancel it between its being taken and its firing. */
bool timers_fire(struct worker *worker)
{
    if (likely(timers_next(worker->index) > worker->now))
        return false;
    serial_lock();
    struct timer *timer = take_due(&agendas[worker->index], worker->now);
    if (timer)
        timer->fire(timer);
    serial_unlock();
    return timer != NULL;
}
