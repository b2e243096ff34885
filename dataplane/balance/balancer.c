/* LoadBalancer's work for each new flow, and its set of back ends. */
#include "balance/balancer.h"

enum { HASH_FLOW, HASH_ADDRESSES, HASH_SOURCE };

static unsigned connections_of(const struct balancer *self, uint32_t id)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(self->connections, GUINT_TO_POINTER(id)));
}

static void count_connection(struct balancer *self, uint32_t id, int change)
{
    unsigned count = connections_of(self, id) + change;
    if (count)
        g_hash_table_insert(self->connections, GUINT_TO_POINTER(id), GUINT_TO_POINTER(count));
    else
        g_hash_table_remove(self->connections, GUINT_TO_POINTER(id));
}

static bool is_for_service(const struct balancer *self, const struct flow_visit *visit, const uint8_t *ip)
{
    const struct flow_key *service = &self->service;
    struct flow_key key;
    /* The visit's key is the quoted flow's, if this is an ICMP error. */
    flow_key_parse(ip, visit->layout.length, &key);
    bool port_unknown = visit->layout.kind == FLOW_FRAGMENT || visit->layout.kind == FLOW_TRUNCATED;
    return key.version == service->version && flow_address_equal(&key.destination, &service->destination) &&
           (!service->destination_port || port_unknown || key.destination_port == service->destination_port);
}

static const struct back_end *choose(const struct balancer *self, const struct flow_key *key)
{
    struct flow_key hashed = {.source = key->source};
    if (self->hash == HASH_ADDRESSES)
        hashed.destination = key->destination;
    return pool_choose(self->pools[key->version == 6],
                       flow_key_hash(self->hash == HASH_FLOW ? key : &hashed, self->seed));
}

int balancer_admit(struct balancer *self, unsigned input, struct flow_visit *visit, const uint8_t *ip)
{
    if (input > 0)
        return self->reply_output;
    if (self->service.version && !is_for_service(self, visit, ip))
        return 0;
    if (!flow_can_start(visit))
        return DROP(BALANCER_NO_FLOW);
    const struct back_end *back_end = choose(self, &visit->key);
    if (!back_end)
        return DROP(BALANCER_NO_BACK_END);

    struct flow_key to = visit->key;
    if (back_end->target.version)
        to.destination = back_end->target.destination;
    /* SCTP's checksum is a CRC of the whole packet, so it keeps its port. */
    if (back_end->target.destination_port && visit->layout.kind == FLOW_PORTS && !to.echo &&
        to.protocol != IPPROTO_SCTP)
        to.destination_port = back_end->target.destination_port;
    if (flow_rival(visit, &to))
        return DROP(BALANCER_TUPLE_TAKEN);
    struct balanced_flow *flow = flow_create_translated(visit, &to);
    if (!flow)
        return DROP(BALANCER_FULL);
    flow->output = back_end->output;
    flow->back_end = back_end->id;
    flow->readdressed = back_end->target.version;
    count_connection(self, back_end->id, 1);
    return 0;
}

static uint32_t timeout(const void *shared, const void *state)
{
    const struct balancer *self = shared;
    uint8_t progress = ((const struct balanced_flow *)state)->progress;
    return flow_milliseconds(flow_tcp_both(progress, FLOW_TCP_DONE)   ? self->tcp_done_timeout
                             : flow_tcp_both(progress, FLOW_TCP_DATA) ? self->tcp_timeout
                                                                      : self->timeout);
}

static void release(void *shared, void *state, struct flow *flow)
{
    count_connection(shared, ((struct balanced_flow *)state)->back_end, -1);
}

enum { STATE_VERSION = 1 };

static bool import(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size, unsigned version)
{
    if (version != STATE_VERSION || size != sizeof(struct balanced_flow) ||
        bytes[offsetof(struct balanced_flow, readdressed)] > 1)
        return false;
    const struct balanced_flow *balanced = memcpy(state, bytes, size);
    if (!flow_translation_fits(&balanced->translation, flow))
        return false;
    count_connection(shared, balanced->back_end, 1);
    return true;
}

static const struct flow_class balancer_flow = {
    .name = "LoadBalancer",
    .version = STATE_VERSION,
    .size = sizeof(struct balanced_flow),
    .rewrites = true,
    .fragments = true,
    .errors = true,
    .timeout = timeout,
    .release = release,
    .import = import,
    .sharing = FLOW_SHARED_CONSTANT,
};

static bool is_in_pool(const struct back_end *back_end, unsigned pool)
{
    return back_end->target.version != (pool ? 4 : 6);
}

/* Returns whether it was there. */
static bool remove_back_end(struct balancer *self, uint32_t id)
{
    bool found = false;
    for (unsigned i = 0; i < G_N_ELEMENTS(self->pools); i++) {
        struct back_end *back_end = pool_find(self->pools[i], id);
        if (back_end)
            pool_remove(self->pools[i], back_end);
        found |= back_end != NULL;
    }
    return found;
}

static bool add_back_end(struct element *element, const struct back_end *back_end, GError **error)
{
    struct balancer *self = element->state;
    if (back_end->output >= element->outputs)
        return fail(error, "a back end has output %u, which is not connected", back_end->output);
    remove_back_end(self, back_end->id);
    for (unsigned i = 0; i < G_N_ELEMENTS(self->pools); i++)
        if (is_in_pool(back_end, i) && self->pools[i]->back_ends->len == POOL_MOST_BACK_ENDS)
            return fail(error, "there can be at most %d back ends", POOL_MOST_BACK_ENDS);
    for (unsigned i = 0; i < G_N_ELEMENTS(self->pools); i++)
        if (is_in_pool(back_end, i))
            pool_add(self->pools[i], back_end);
    return true;
}

bool balancer_add_item(struct element *element, const char *text, GError **error)
{
    struct balancer *self = element->state;
    struct back_end back_end;
    if (!self->configured)
        self->configured = g_array_new(false, false, sizeof back_end);
    if (!back_end_parse(text, element_scope(element), &back_end, error))
        return false;
    for (unsigned i = 0; i < self->configured->len; i++)
        if (g_array_index(self->configured, struct back_end, i).id == back_end.id)
            return fail(error, "'%s' is listed twice; give it a weight instead", text);
    g_array_append_val(self->configured, back_end);
    return self->configured->len <= POOL_MOST_BACK_ENDS ||
           fail(error, "there can be at most %d back ends", POOL_MOST_BACK_ENDS);
}

bool balancer_link(struct element *element, GError **error)
{
    struct balancer *self = element->state;
    if (!arg_given(element, "REPLY_OUTPUT"))
        self->reply_output = element->outputs - 1;
    if (self->reply_output >= element->outputs)
        return fail(error, "REPLY_OUTPUT %u is not connected", self->reply_output);
    if (self->service_text && !endpoint_parse(self->service_text, element_scope(element), &self->service, error)) {
        g_prefix_error(error, "VIP: ");
        return false;
    }
    self->connections = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < G_N_ELEMENTS(self->pools); i++)
        self->pools[i] = pool_of_back_ends(self->method);
    for (unsigned i = 0; self->configured && i < self->configured->len; i++)
        if (!add_back_end(element, &g_array_index(self->configured, struct back_end, i), error))
            return false;
    uint64_t shortest = MIN(self->timeout, MIN(self->tcp_timeout, self->tcp_done_timeout));
    self->flows = flow_join(element, &balancer_flow, self, MAX(shortest, 1), self->capacity, error);
    return self->flows;
}

void balancer_cleanup(struct element *element)
{
    struct balancer *self = element->state;
    g_clear_pointer(&self->configured, g_array_unref);
    g_clear_pointer(&self->connections, g_hash_table_unref);
    for (unsigned i = 0; i < G_N_ELEMENTS(self->pools); i++)
        g_clear_pointer(&self->pools[i], pool_release);
}

static bool read_back_ends(struct call *call)
{
    const struct balancer *self = call->state;
    for (unsigned pool = 0; pool < G_N_ELEMENTS(self->pools); pool++) {
        for (unsigned i = 0; i < self->pools[pool]->back_ends->len; i++) {
            const struct back_end *back_end = self->pools[pool]->back_ends->pdata[i];
            if (pool > 0 && is_in_pool(back_end, 0))
                continue;
            back_end_format(back_end, call->out);
            reply(call, " flows %u\n", connections_of(self, back_end->id));
        }
    }
    return true;
}

static bool read_connections(struct call *call)
{
    struct back_end named;
    return back_end_parse(call->text, element_scope(call->element), &named, call->error) &&
           reply(call, "%u", connections_of(call->state, named.id));
}

static bool write_add(struct call *call)
{
    struct back_end back_end;
    return back_end_parse(call->text, element_scope(call->element), &back_end, call->error) &&
           add_back_end(call->element, &back_end, call->error);
}

enum { KEEP_FLOWS, END_FLOWS };

static bool write_remove(struct call *call)
{
    struct balancer *self = call->state;
    struct back_end named;
    if (!back_end_parse(call->text, element_scope(call->element), &named, call->error))
        return false;
    if (!remove_back_end(self, named.id) && !connections_of(self, named.id))
        return fail(call->error, "'%s' is not a back end", call->text);
    struct flow_table *table = self->flows->table;
    for (struct flow *flow = NULL; call->handler->which == END_FLOWS && (flow = flow_next(table, flow));) {
        const struct balanced_flow *balanced = flow_state(self->flows, flow);
        if (balanced && balanced->back_end == named.id)
            flow_remove(table, flow);
    }
    return true;
}

const struct handler balancer_handlers[] = {
    READ("back_ends", read_back_ends, "A line for each, with its number of flows."),
    READ("flows_of", read_connections, "The flows of the back end in the parameter, which may be a removed one.",
         .parameter = true),
    WRITE("add", write_add, "Adds a back end, or changes its weight."),
    WRITE("remove", write_remove, "Gives a back end no new flows. Those that it has go on.", .which = KEEP_FLOWS),
    WRITE("fail", write_remove, "Removes a back end and ends its flows, so that their next packets find another.",
          .which = END_FLOWS),
    {0},
};
