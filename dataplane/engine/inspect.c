/* What the engine made of a configuration, for people to read: the plan, the graph, and the cycles. */
#include "engine/internal.h"
#include "io/port.h"

static void print_threads(struct call *call, uint64_t threads)
{
    reply(call, threads & (threads - 1) ? "threads" : "thread");
    for (; threads; threads &= threads - 1)
        reply(call, " %d", __builtin_ctzll(threads));
}

static void print_thread(struct call *call, unsigned thread)
{
    const GPtrArray *tasks = call->element->router->tasks;
    if (options.pin)
        reply(call, "thread %u, on CPU %d of node %d:", thread, options.cpus[thread], MAX(thread_node(thread), 0));
    else
        reply(call, "thread %u, not pinned:", thread);
    for (unsigned i = 0; i < tasks->len; i++)
        if (((struct task *)tasks->pdata[i])->thread == thread)
            reply(call, " %s", ((struct task *)tasks->pdata[i])->element->name);
    reply(call, "\n");
}

static bool read_plan(struct call *call)
{
    struct router *router = call->element->router;
    for (unsigned thread = 0; thread < options.threads; thread++)
        print_thread(call, thread);
    ports_print_plan(router, call->out);
    for (unsigned i = 0; i < router->count; i++) {
        const struct element *element = router->elements[i];
        reply(call, "%s: ", element->name);
        print_threads(call, element->threads);
        reply(call, "%s%s\n", element->private->pulled ? ", pulled" : "",
              element->private->serial ? ", under the lock" : "");
        for (unsigned m = 1; m < element->private->member_count; m++)
            reply(call, "%s%s%s", m == 1 ? "  fused with " : ", ", element->members[m]->name,
                  m + 1 == element->private->member_count ? "\n" : "");
    }
    return true;
}

/* Names hold only letters, digits, and "_@/", so they need no escapes. */
static bool read_graph(struct call *call)
{
    const struct router *router = call->element->router;
    reply(call, "digraph weir {\n  node [shape=box, style=rounded, fontname=Helvetica];\n  edge [fontsize=9];\n");
    for (unsigned i = 0; i < router->count; i++) {
        const struct element *element = router->elements[i];
        bool named = !strchr(element->name, '@');
        reply(call, "  n%u [label=\"%s%s%s", i, named ? element->name : "", named ? " :: " : "", element->class_name);
        if (options.threads > 1 && reply(call, "\\n"))
            print_threads(call, element->threads);
        reply(call, "\"%s];\n", element->private->serial ? ", peripheries=2" : "");
        for (unsigned port = 0; port < element->outputs; port++) {
            const struct link *link = &element->output[port];
            reply(call, "  n%u -> n%u [style=%s", i, link->element->index, link->pull ? "dashed" : "solid");
            if (element->outputs > 1)
                reply(call, ", taillabel=%u", port);
            if (link->element->inputs > 1)
                reply(call, ", headlabel=%u", link->port);
            reply(call, "];\n");
        }
    }
    return reply(call, "}\n");
}

static bool read_cycles(struct call *call)
{
    const struct router *router = call->element->router;
    if (!options.cycles)
        return fail(call->error, "cycles are counted only under --cycles");
    reply(call, "%-32s %14s %14s\n", "element", "packets", "cycles/packet");
    for (unsigned i = 0; i < router->count; i++) {
        struct tally sum = element_tally(router->elements[i]);
        if (sum.packets)
            reply(call, "%-32s %14" G_GUINT64_FORMAT " %14.1f\n", router->elements[i]->name, sum.packets,
                  (double)sum.cycles / (double)sum.packets);
    }
    return true;
}

GLOBAL_HANDLERS(inspect,
                READ("plan", read_plan, "The threads, queues, locks and fused passes."),
                READ("graph", read_graph, "The graph, for Graphviz. Pull connections are dashed."),
                READ("cycles", read_cycles, "Under --cycles, what each element spends on a packet."));
