/* Pulling, also through elements that were written only for push.
 *
 * Each pull output of such an element leads to a holder. A pull fetches packets from upstream, pushes them through
 * the element, and takes them from the holder. If the element has no pull output, a task does the fetching.
 */
#include "engine/internal.h"

struct holder {
    struct element element; /* stands for the real neighbour in the output's link, under the same name */
    GPtrArray *mbufs;
};

static void hold(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(((struct holder *)element)->mbufs, mbufs[i]);
}

static void free_holder(void *data)
{
    struct holder *holder = data;
    g_ptr_array_unref(holder->mbufs);
    g_free(holder);
}

static unsigned fetch(struct element *element, unsigned port, unsigned most)
{
    struct rte_mbuf *mbufs[BATCH_MAX];
    unsigned count = element_pull(element, port, mbufs, MIN(most, BATCH_MAX));
    if (count)
        element->entry(element, port, mbufs, count);
    return count;
}

/* It takes as much in a turn as a source can give in one, or the queue between them would overflow. */
static bool drain(struct task *task)
{
    unsigned total = 0, most = options.batch ? BATCH_USUAL : 1;
    for (unsigned port = 0; port < task->element->inputs; port++) {
        /* A short batch ends the turn. Asking again could make a source that has run out stop the router twice. */
        unsigned taken = 0, count = task->element->input[port].pull ? most : 0;
        while (count == most && taken < BATCH_MAX)
            taken += count = fetch(task->element, port, most);
        total += taken;
    }
    return total;
}

static bool has_task(const struct element *element)
{
    const GPtrArray *tasks = element->router->tasks;
    for (unsigned i = 0; i < tasks->len; i++)
        if (((struct task *)tasks->pdata[i])->element == element)
            return true;
    return false;
}

void pull_adapt(struct element *element)
{
    if (!element->private->pulled || element->class->pull || !element->class->push)
        return;
    GPtrArray *holders = element->private->holders = g_ptr_array_new_with_free_func(free_holder);
    for (unsigned port = 0; port < element->outputs; port++) {
        struct link *link = &element->output[port];
        if (!link->pull)
            continue;
        struct holder *holder = g_new(struct holder, 1);
        *holder = (struct holder){*link->element, g_ptr_array_new()};
        holder->element.entry = hold;
        link->element = &holder->element;
        g_ptr_array_add(holders, holder);
    }
    if (!holders->len && !has_task(element))
        task_new(element, drain, ANY_THREAD);
}

unsigned pull_from(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    if (element->class->pull)
        return element->class->pull(element, port, mbufs, most);

    GPtrArray *held = ((struct holder *)element->output[port].element)->mbufs;
    /* If the element dropped all that was fetched, the puller will look idle though more may be waiting. */
    if (!held->len && fetch(element, port < element->inputs ? port : 0, most))
        worker_wake_at(0);
    unsigned count = MIN(most, held->len);
    for (unsigned i = 0; i < count; i++)
        mbufs[i] = held->pdata[i];
    g_ptr_array_remove_range(held, 0, count);
    return count;
}

unsigned element_pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    return guard_pull(element->input[port].element, element->input[port].port, mbufs, most);
}

uint64_t pull_held(const struct element *element)
{
    uint64_t sum = 0;
    const GPtrArray *holders = element->private->holders;
    for (unsigned i = 0; holders && i < holders->len; i++)
        sum += ((struct holder *)holders->pdata[i])->mbufs->len;
    return sum;
}

void pull_finish(struct element *element)
{
    const GPtrArray *holders = element->private->holders;
    for (unsigned i = 0; holders && i < holders->len; i++) {
        GPtrArray *held = ((struct holder *)holders->pdata[i])->mbufs;
        element_drop(element, LEFT_AT_EXIT, (struct rte_mbuf **)held->pdata, held->len);
        g_ptr_array_set_size(held, 0);
    }
}
