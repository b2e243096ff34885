#include "io/allocation.h"

/* The threads on a node, or all of them if it has none. */
static uint64_t threads_near(const struct machine *machine, int node)
{
    uint64_t near = 0, all = 0;
    for (unsigned thread = 0; thread < machine->threads; thread++) {
        near |= (uint64_t)(node != ANY_NODE && machine->node[thread] == node) << thread;
        all |= UINT64_C(1) << thread;
    }
    return near ?: all;
}

/* Earlier readers get the threads that are left over. */
static unsigned fair_share(const struct machine *machine, struct reader *const *readers, unsigned count, unsigned index)
{
    uint64_t near = threads_near(machine, readers[index]->node);
    unsigned threads = __builtin_popcountll(near), rivals = 0, earlier = 0;
    if (readers[index]->scale == EVERY_THREAD)
        return threads;
    for (unsigned i = 0; i < count; i++) {
        bool rival = readers[i]->scale == OWN_THREADS && threads_near(machine, readers[i]->node) == near;
        rivals += rival;
        earlier += rival && i < index;
    }
    return MAX(threads / MAX(rivals, 1) + (earlier < threads % MAX(rivals, 1)), 1);
}

static uint64_t least_loaded(const struct machine *machine, uint64_t candidates, unsigned count)
{
    uint64_t chosen = 0;
    while (count--) {
        unsigned best = __builtin_ctzll(candidates & ~chosen);
        for (unsigned thread = best + 1; thread < machine->threads; thread++)
            if ((candidates & ~chosen) >> thread & 1 && machine->load[thread] < machine->load[best])
                best = thread;
        chosen |= UINT64_C(1) << best;
    }
    return chosen;
}

static void allocate(struct machine *machine, struct reader *reader, unsigned share)
{
    unsigned threads = MAX(MIN(MIN(share, reader->threads_max ?: share), reader->queues ?: reader->queues_max), 1);
    reader->queues = reader->queues ?: threads;

    /* Queues go to the chosen threads in rising order, so that devices with the same threads agree. */
    uint64_t chosen =
        reader->first_thread < 0 ? least_loaded(machine, threads_near(machine, reader->node), threads) : 0;
    for (unsigned queue = 0; queue < reader->queues; queue++, chosen &= chosen - 1) {
        unsigned thread = queue >= threads ? reader->thread_of_queue[queue - threads]
                          : chosen         ? (unsigned)__builtin_ctzll(chosen)
                                           : (reader->first_thread + queue) % machine->threads;
        reader->thread_of_queue[queue] = thread;
        machine->load[thread]++;
    }
}

void allocate_readers(struct machine *machine, struct reader *const *readers, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (readers[i]->first_thread >= 0)
            allocate(machine, readers[i], machine->threads);
    for (unsigned i = 0; i < count; i++)
        if (readers[i]->first_thread < 0)
            allocate(machine, readers[i], fair_share(machine, readers, count, i));
}
