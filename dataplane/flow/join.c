/* Which elements share which table, and the tables' part in a router's life cycle. */
#include "engine/router.h"
#include "flow/function.h"
#include "flow/transfer.h"
#include "flow/usage.h"

/* A step of the sweep takes a few microseconds, and steps are paced to cover the table in a part of its time-out. */
enum { SWEEP_STEP = 128, SWEEPS_IN_A_TIMEOUT = 4, SLOWEST_SWEEP = 10 * 1000, LONGEST_REST = 1000 };

struct hosted_table {
    struct flow_table *table;
    struct element *owner; /* the provider, or the one function */
    struct timer *sweeper;
    bool provided;
};

struct membership {
    struct hosted_table *hosted;
    struct flow_function function; /* unused by a provider that keeps no state itself */
};

struct flow_registry {
    GPtrArray *tables;
    GHashTable *members; /* element to struct membership */
    GPtrArray *reaches;  /* pairs of a visitor and a function */
};

static void free_hosted(void *pointer)
{
    struct hosted_table *hosted = pointer;
    flow_table_free(hosted->table);
    g_free(hosted);
}

static void free_registry(void *pointer)
{
    struct flow_registry *registry = pointer;
    g_ptr_array_unref(registry->tables);
    g_hash_table_unref(registry->members);
    g_ptr_array_unref(registry->reaches);
}

static struct flow_registry *registry_of(const struct element *element)
{
    struct flow_registry *registry = router_attachment(element->router, "flows", sizeof *registry, free_registry);
    if (!registry->tables) {
        registry->tables = g_ptr_array_new_with_free_func(free_hosted);
        registry->members = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        registry->reaches = g_ptr_array_new();
    }
    return registry;
}

static struct membership *membership_of(const struct element *element)
{
    return g_hash_table_lookup(registry_of(element)->members, element);
}

struct flow_function *flow_function_of(const struct element *element)
{
    struct membership *member = membership_of(element);
    return member && member->function.class ? &member->function : NULL;
}

static void sweep(struct timer *timer)
{
    struct flow_table *table = timer->data;
    flow_table_lock(table);
    flow_table_sweep(table, SWEEP_STEP, flow_now());
    uint64_t period = MIN(table->shortest_timeout / SWEEPS_IN_A_TIMEOUT + 1, SLOWEST_SWEEP) * MILLISECOND;
    uint64_t rest = period * SWEEP_STEP / MAX(table->top, SWEEP_STEP);
    flow_table_unlock(table);
    timer_set(timer, time_recent() + CLAMP(rest, 10 * MICROSECOND, LONGEST_REST * MILLISECOND));
}

static struct hosted_table *host_table(struct element *owner, uint32_t capacity)
{
    struct hosted_table *hosted = g_new0(struct hosted_table, 1);
    hosted->table = flow_table_new(capacity);
    hosted->owner = owner;
    hosted->sweeper = timer_new(owner, sweep);
    hosted->sweeper->data = hosted->table;
    g_ptr_array_add(registry_of(owner)->tables, hosted);
    return hosted;
}

uint64_t flow_tables_memory(const struct router *router)
{
    const GPtrArray *tables = router->count ? registry_of(router->elements[0])->tables : NULL;
    uint64_t bytes = 0;
    for (unsigned i = 0; tables && i < tables->len; i++)
        bytes += flow_table_memory(((const struct hosted_table *)tables->pdata[i])->table);
    return bytes;
}

enum { COUNT, REFUSALS, MEMORY };

static bool read_figure(struct call *call)
{
    const struct membership *member = membership_of(call->element);
    const struct flow_table *table = member->hosted->table;
    uint64_t count = member->hosted->owner == call->element ? table->count : member->function.count;
    uint64_t figures[] = {[COUNT] = count, [REFUSALS] = table->refused, [MEMORY] = flow_table_memory(table)};
    return reply(call, "%" G_GUINT64_FORMAT, figures[call->handler->which]);
}

static struct membership *enrol(struct element *element, struct hosted_table *hosted)
{
    static const struct handler handlers[] = {
        READ("flow_count", read_figure, "Flows that it keeps state for.", .which = COUNT),
        READ("flow_refusals", read_figure, "Times that its flow table had no room for a new flow.", .which = REFUSALS),
        READ("flow_memory", read_figure, "Bytes that its flow table has used.", .which = MEMORY),
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(handlers); i++)
        element_add_handler(element, &handlers[i]);
    struct membership *member = g_new0(struct membership, 1);
    member->hosted = hosted;
    g_hash_table_insert(registry_of(element)->members, element, member);
    return member;
}

struct flow_table *flow_table_provide(struct element *element, uint32_t capacity)
{
    struct hosted_table *hosted = host_table(element, capacity);
    hosted->provided = true;
    return enrol(element, hosted)->hosted->table;
}

static bool provides(const struct element *element)
{
    const struct membership *member = membership_of(element);
    return member && member->hosted->provided && member->hosted->owner == element;
}

static bool spread(bool *reached, const struct element *from, const struct element *to)
{
    if (!from || !to || !reached[from->index] || reached[to->index] || provides(to))
        return false;
    return reached[to->index] = true;
}

/* A pull connection is known only to its input, and a push connection only to its output. */
static bool is_downstream(const struct element *provider, const struct element *element)
{
    const struct router *router = element->router;
    bool *reached = g_new0(bool, router->count);
    reached[provider->index] = true;
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned i = 0; i < router->count; i++) {
            const struct element *each = router->elements[i];
            for (unsigned port = 0; port < each->inputs; port++)
                grew |= spread(reached, each->input[port].element, each);
            for (unsigned port = 0; port < each->outputs; port++)
                grew |= spread(reached, each, each->output[port].element);
        }
    }
    bool found = reached[element->index];
    g_free(reached);
    return found;
}

static struct flow_function *join(struct element *element, struct hosted_table *hosted, const struct flow_class *class,
                                  void *shared, uint64_t timeout, GError **error)
{
    struct membership *member =
        hosted->owner == element && hosted->provided ? membership_of(element) : enrol(element, hosted);
    member->function = (struct flow_function){
        .class = class,
        .shared = shared,
        .timeout = timeout ? flow_milliseconds(timeout) : 0,
        .follows = hosted->provided,
    };
    return flow_table_join(hosted->table, &member->function, error) ? &member->function : NULL;
}

struct flow_function *flow_join_alone(struct element *element, const struct flow_class *class, void *shared,
                                      uint64_t timeout, uint32_t capacity, GError **error)
{
    return join(element, host_table(element, capacity), class, shared, timeout, error);
}

struct flow_function *flow_join(struct element *element, const struct flow_class *class, void *shared, uint64_t timeout,
                                uint32_t capacity, GError **error)
{
    const GPtrArray *tables = registry_of(element)->tables;
    struct hosted_table *found = NULL;
    for (unsigned i = 0; i < tables->len; i++) {
        struct hosted_table *hosted = tables->pdata[i];
        if (!hosted->provided || !is_downstream(hosted->owner, element))
            continue;
        if (found) {
            fail(error, "packets come here from two flow tables, '%s' and '%s'; use two inputs of one instead",
                 found->owner->name, hosted->owner->name);
            return NULL;
        }
        found = hosted;
    }
    return join(element, found ? found : host_table(element, capacity), class, shared, timeout, error);
}

void flow_reach(struct element *visitor, struct element *function)
{
    g_ptr_array_add(registry_of(visitor)->reaches, visitor);
    g_ptr_array_add(registry_of(visitor)->reaches, function);
}

/* Those that take this lock. A sweep runs on one of its owner's. */
static uint64_t threads_using(const struct flow_registry *registry, const bool *lock)
{
    uint64_t threads = 0;
    GHashTableIter each;
    void *element, *member;
    for (g_hash_table_iter_init(&each, registry->members); g_hash_table_iter_next(&each, &element, &member);)
        if (((struct membership *)member)->hosted->table->lock == lock)
            threads |= MAX(((struct element *)element)->threads, 1);
    struct element **reaches = (struct element **)registry->reaches->pdata;
    for (unsigned i = 0; i < registry->reaches->len; i += 2)
        if (membership_of(reaches[i + 1])->hosted->table->lock == lock)
            threads |= reaches[i]->threads;
    return threads;
}

bool flow_start(struct element *element, GError **error)
{
    const struct membership *starting = membership_of(element);
    if (!starting || starting->hosted->table->records)
        return true;
    struct hosted_table *hosted = starting->hosted;
    uint64_t threads = threads_using(registry_of(element), hosted->table->lock);
    hosted->table->threaded = threads & (threads - 1);
    if (!flow_table_open(hosted->table, error))
        return false;
    timer_set(hosted->sweeper, time_now() + MILLISECOND);
    return true;
}

void flow_finish(struct element *element)
{
    struct flow_function *function = flow_function_of(element);
    if (function)
        flow_table_leave(function);
}

void flow_inherit(struct element *element, struct element *old)
{
    const struct membership *heir = membership_of(element), *ancestor = membership_of(old);
    if (!heir || !ancestor || heir->hosted->owner != element || !flow_start(element, NULL))
        return;
    struct flow_table *from = ancestor->hosted->table;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GError) first_error = NULL;
    uint32_t now = flow_now(), lost = 0;
    for (struct flow *flow = NULL; (flow = flow_next(from, flow));) {
        g_byte_array_set_size(bytes, 0);
        flow_export(from, flow, now, bytes);
        struct flow *copy = flow_import(heir->hosted->table, bytes->data, bytes->len, now, lost ? NULL : &first_error);
        if (copy && flow->away)
            flow_lend(heir->hosted->table, copy);
        lost += !copy;
    }
    if (lost)
        element_warn(element, "%u flows were not carried over: %s", lost, first_error->message);
}
