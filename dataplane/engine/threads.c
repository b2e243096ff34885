/* Tasks, and from them the threads that can reach each element (FastClick's thread vectors). */
#include <numa.h>

#include "engine/internal.h"

int thread_node(unsigned thread)
{
    return options.pin && numa_available() >= 0 ? numa_node_of_cpu(options.cpus[thread]) : -1;
}

struct task *task_new(struct element *element, bool (*run)(struct task *task), int thread)
{
    GPtrArray *tasks = element->router->tasks;
    /* Its thread polls it, and would miss the cache whenever another thread wrote to a neighbour. */
    struct task *task = g_aligned_alloc(1, CACHE_LINE, CACHE_LINE);
    unsigned *counts = element->router->task_counts, chosen = MAX(thread, 0) % options.threads;
    for (unsigned i = 1; thread == ANY_THREAD && i < options.threads; i++)
        chosen = counts[i] < counts[chosen] ? i : chosen;
    counts[chosen]++;
    *task = (struct task){.run = run, .element = element, .thread = chosen, .active = true};
    g_ptr_array_add(tasks, task);
    return task;
}

/* `passed` has the threads that already went on from each element. */
static void spread(struct element *element, uint64_t bit, bool own_task, uint64_t *passed)
{
    element->threads |= bit;
    if ((element->class->hands_over && !own_task) || passed[element->index] & bit)
        return;
    passed[element->index] |= bit;
    for (unsigned port = 0; port < element->outputs; port++)
        if (!element->output[port].pull)
            spread(element->output[port].element, bit, false, passed);
    for (unsigned port = 0; port < element->inputs; port++)
        if (element->input[port].pull)
            spread(element->input[port].element, bit, false, passed);
}

void router_find_threads(struct router *router)
{
    g_autofree uint64_t *passed = g_new0(uint64_t, router->count);
    for (unsigned i = 0; i < router->tasks->len; i++) {
        struct task *task = router->tasks->pdata[i];
        task->thread = (task->element->home ? task->element->home - 1 : task->thread) % options.threads;
        spread(task->element, UINT64_C(1) << task->thread, true, passed);
    }
    /* What no task reaches can still send packets from a timer or a handler. */
    for (unsigned i = 0; i < router->count; i++)
        if (!router->elements[i]->threads)
            spread(router->elements[i], 1, true, passed);

    for (unsigned i = 0; i < router->count; i++) {
        struct element *element = router->elements[i];
        const struct element_class *class = element->class;
        bool parallel = class->sharing == PARALLEL || (class->sharing == BY_DEFAULT && class->kernel);
        bool holds = element->private->holders && element->private->holders->len;
        element->private->serial = (!parallel || holds) && __builtin_popcountll(element->threads) > 1;
    }
}
