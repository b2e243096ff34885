/* The lock of SERIAL elements, and stopping the world for a handler.
 *
 * They are one mechanism. Whoever stops the world takes the lock, and the others come to wait for it. So a handler that
 * is called from a SERIAL element cannot deadlock with a thread that wants to enter one.
 */
#include <rte_pause.h>
#include <sched.h>
#include <stdatomic.h>

#include "engine/internal.h"

enum { NOBODY = 0, SPINS_BEFORE_YIELD = 256 };

static atomic_uint owner; /* the thread's index plus one */
static unsigned stop_depth;
thread_local unsigned serial_depth;
static struct {
    atomic_bool running __attribute__((aligned(CACHE_LINE)));
} threads[THREADS_MAX];
/* Unlike this_worker, this does not change while a handler runs. */
static thread_local unsigned self;
atomic_bool world_stop_wanted;

void world_enter_thread(unsigned thread)
{
    self = thread;
}

/* Threads may share a core, where spinning alone would waste a whole time slice. */
static void relax(unsigned spins)
{
    if (spins < SPINS_BEFORE_YIELD)
        rte_pause();
    else
        sched_yield();
}

static bool try_lock(void)
{
    unsigned expected = NOBODY;
    return owner == NOBODY && atomic_compare_exchange_strong(&owner, &expected, self + 1);
}

void serial_lock(void)
{
    if (owner != self + 1 && !try_lock()) {
        bool was_running = atomic_exchange(&threads[self].running, false);
        for (unsigned spins = 0; !try_lock(); spins++)
            relax(spins);
        threads[self].running = was_running;
    }
    serial_depth++;
}

void serial_unlock(void)
{
    if (!--serial_depth)
        atomic_store_explicit(&owner, NOBODY, memory_order_release);
}

void world_park(void)
{
    threads[self].running = false;
}

void world_unpark(void)
{
    serial_lock();
    threads[self].running = true;
    serial_unlock();
}

void world_stop(void)
{
    serial_lock();
    if (stop_depth++)
        return;
    world_stop_wanted = true;
    for (unsigned thread = 0; thread < options.threads; thread++)
        for (unsigned spins = 0; thread != self && threads[thread].running; spins++)
            relax(spins);
}

void world_resume(void)
{
    if (!--stop_depth)
        world_stop_wanted = false;
    serial_unlock();
}
