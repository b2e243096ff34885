/* --trace: prints each element that a packet enters, with its first bytes there. Copies and fragments are part of
 * their packet's trace. A queue ends a trace, and what leaves the queue starts another. */
#include <stdatomic.h>
#include <stdio.h>

#include "engine/internal.h"

enum { BYTES_SHOWN = 36 };

static atomic_uint begun;
static thread_local GString *text;
static thread_local unsigned depth;

bool trace_wanted(void)
{
    return text || begun < options.trace;
}

void trace_push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    unsigned number = !depth && count == 1 && begun < options.trace ? ++begun : 0;
    if (number)
        g_string_printf(text = g_string_new(NULL), "packet %u, on thread %u\n", number, this_worker->index);
    if (text) {
        struct packet p = packet_open(mbufs[0]);
        g_string_append_printf(text, "  [%u] %-24s %5u |", port, element->name, p.length);
        for (unsigned i = 0; i < MIN(p.length, BYTES_SHOWN); i++)
            g_string_append_printf(text, i % 4 ? "%02x" : " %02x", p.data[i]);
        g_string_append_c(text, '\n');
    }
    depth++;
    element->private->body(element, port, mbufs, count);
    depth--;
    if (number) {
        g_autofree char *whole = g_string_free(g_steal_pointer(&text), false);
        fputs(whole, stderr);
    }
}

void trace_drop(const struct element *element, unsigned reason)
{
    if (text)
        g_string_append_printf(text, "      dropped by %s: %s\n", element->name, element_reason_name(element, reason));
}
