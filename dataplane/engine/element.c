#include <stdio.h>

#include "engine/internal.h"

const char *const field_names[] = {"ether",    "src ip",      "dst ip",   "protocol",        "ttl",
                                   "ip other", "src port",    "dst port", "transport other", "payload",
                                   "length",   "annotations", NULL};

_Atomic bool files_failed;

static void *zeroed_lines(size_t count, size_t size)
{
    return g_aligned_alloc0(count, MAX(size, CACHE_LINE), CACHE_LINE);
}

static size_t whole_lines(size_t bytes)
{
    return (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

struct element *element_new(struct router *router, const struct element_class *class, struct declaration *declaration)
{
    struct element *element = g_new(struct element, 1);
    *element = (struct element){
        .state = zeroed_lines(1, whole_lines(class->size)),
        .locals = zeroed_lines(options.threads, whole_lines(class->local_size)),
        .local_stride = whole_lines(class->local_size),
        .class = class,
        .class_name = declaration->class_name,
        .name = declaration->name,
        .config = declaration->config,
        .place = declaration->place,
        .router = router,
        .private = g_new0(struct element_private, 1),
    };
    element->private->tallies = zeroed_lines(options.threads, sizeof(struct tally));
    element->private->body = class->push;
    element->private->declaration = declaration;
    return element;
}

void element_free(struct element *element)
{
    args_release(element);
    g_clear_pointer(&element->private->handlers, g_hash_table_unref);
    g_clear_pointer(&element->private->holders, g_ptr_array_unref);
    g_aligned_free(element->private->tallies);
    g_aligned_free(element->state);
    g_aligned_free(element->locals);
    g_free(element->private);
    g_free(element->input);
    g_free(element->output);
    g_free(element->members);
    g_free(element);
}

struct scope element_scope(const struct element *element)
{
    return (struct scope){element->router->names, element->name};
}

const char *element_reason_name(const struct element *element, unsigned reason)
{
    static const char *const shared[] = {"no such output", "no buffer", "endless loop", "left at exit"};
    return reason >= OWN_REASONS_MAX ? shared[reason - OWN_REASONS_MAX] : element->class->reasons[reason];
}

void element_drop(struct element *element, unsigned reason, struct rte_mbuf **mbufs, unsigned count)
{
    element->private->tallies[this_worker->index].dropped[reason] += count;
    this_worker->ledger.dropped += count;
    if (unlikely(options.trace) && count)
        trace_drop(element, reason);
    packets_free(mbufs, count);
}

void element_reject(struct element *element, unsigned reason, struct rte_mbuf **mbufs, unsigned count)
{
    if (element->outputs < 2) {
        element_drop(element, reason, mbufs, count);
        return;
    }
    element->private->tallies[this_worker->index].rejected[reason] += count;
    element_push(element, 1, mbufs, count);
}

uint64_t element_refused(const struct element *element, unsigned reason)
{
    uint64_t sum = 0;
    for (unsigned thread = 0; thread < options.threads; thread++)
        sum += element->private->tallies[thread].dropped[reason] + element->private->tallies[thread].rejected[reason];
    return sum;
}

void element_push_copies(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct rte_mbuf *copies[BATCH_MAX];
    unsigned made = 0;
    for (unsigned i = 0; i < count; i++)
        made += (copies[made] = packet_copy(mbufs[i])) != NULL;

    /* A copy that could not be made is a loss, and is counted as one. */
    this_worker->ledger.created += count - made;
    this_worker->ledger.dropped += count - made;
    element->private->tallies[this_worker->index].dropped[NO_BUFFER] += count - made;
    element_push(element, port, copies, made);
}

void element_warn(const struct element *element, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", element->name, message);
}

bool element_blame(const struct element *element, struct place place, GError **error)
{
    if (is_located(error))
        return false;
    if (strchr(element->name, '@'))
        g_prefix_error(error, "%s: ", element->class_name);
    else
        g_prefix_error(error, "%s :: %s: ", element->name, element->class_name);
    return locate(error, place);
}
