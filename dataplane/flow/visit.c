/* Visits that flow_enter_plain() does not cover: new and idle flows, IPv6, options, fragments and ICMP. */
#include "flow/function.h"
#include "flow/parse.h"

enum { FRAGMENT_SLOTS = 4096, FRAGMENT_TIMEOUT = 30 * 1000 };

/* The ports of recent first fragments. A collision forgets the older datagram, whose rest then has no flow. */
struct flow_fragment {
    struct flow_key key;
    uint32_t id, seen;
};

static struct flow_key without_ports(const struct flow_key *key)
{
    struct flow_key bare = *key;
    bare.source_port = bare.destination_port = bare.echo = 0;
    return bare;
}

/* Returns whether the key now has the datagram's ports. */
static bool match_fragment(struct flow_table *table, struct flow_visit *visit)
{
    if (!table->fragments)
        table->fragments = g_new0(struct flow_fragment, FRAGMENT_SLOTS);
    struct flow_key bare = without_ports(&visit->key);
    uint32_t id = visit->layout.fragment_id;
    struct flow_fragment *slot =
        &table->fragments[(flow_hash(table, flow_words_of(table, &bare)) + id) % FRAGMENT_SLOTS];
    if (visit->layout.kind != FLOW_FRAGMENT) {
        *slot = (struct flow_fragment){visit->key, id, visit->now};
        return true;
    }
    struct flow_key held = without_ports(&slot->key);
    if (slot->id != id || !flow_key_equal(&held, &bare) || (int32_t)(visit->now - slot->seen) > FRAGMENT_TIMEOUT)
        return false;
    visit->key = slot->key;
    return true;
}

static bool is_about_a_flow(const struct flow_visit *visit)
{
    return visit->layout.kind == FLOW_ICMP_ERROR && visit->function->class->errors;
}

/* The caller holds the flow's lock. */
static void settle_in(struct flow_visit *visit, flow_ref ref)
{
    visit->ref = ref;
    visit->flow = flow_at(visit->function->table, ref);
    visit->state = flow_state(visit->function, visit->flow);
    visit->reply = flow_is_reply(visit->flow, ref);
}

static bool follow_hint(struct flow_visit *visit, flow_ref hint)
{
    const struct flow_table *table = visit->function->table;
    if (!hint || hint >> FLOW_VIEW_BITS >= __atomic_load_n(&table->top, __ATOMIC_RELAXED))
        return false;
    struct flow *flow = flow_at(table, hint);
    flow_lock(table, flow);
    if (flow_state(visit->function, flow) && flow_has_key(table, hint, &visit->key) &&
        flow_idle(flow, visit->now) < (int32_t)table->shortest_timeout) {
        settle_in(visit, hint);
        return true;
    }
    flow_unlock(table, flow);
    return false;
}

static void search(struct flow_visit *visit)
{
    struct flow_table *table = visit->function->table;
    flow_ref ref = flow_find_live(table, &visit->key, visit->now);
    /* Behind a rewriter, a packet's tuple is the reverse of a key. */
    if (!ref && table->rewriters && table->function_count > 1) {
        struct flow_key reverse = flow_key_reverse(&visit->key);
        ref = flow_find_live(table, &reverse, visit->now);
        ref |= ref ? FLOW_REVERSED : 0;
    }
    if (ref) {
        flow_lock(table, flow_at(table, ref));
        settle_in(visit, ref);
    }
}

static void hold_table(struct flow_visit *visit)
{
    flow_table_lock(visit->function->table);
    visit->holds_table = true;
}

void flow_enter(struct flow_visit *visit, struct flow_function *function, const uint8_t *ip, ptrdiff_t available,
                flow_ref hint, uint32_t now)
{
    *visit = (struct flow_visit){.function = function, .now = now};
    visit->layout = flow_parse(ip, MAX(available, 0), false, &visit->key);
    enum flow_packet kind = visit->layout.kind;
    bool has_key = kind != FLOW_MALFORMED && kind != FLOW_TRUNCATED && kind != FLOW_FRAGMENT;
    if (is_about_a_flow(visit)) {
        struct flow_key quoted;
        kind = flow_key_quoted(ip, visit->layout, &quoted).kind;
        has_key = kind == FLOW_PORTS || kind == FLOW_PORTLESS;
        visit->key = flow_key_reverse(&quoted);
    }
    visit->protocol = visit->key.protocol;
    bool fragment = visit->layout.fragmented && function->class->fragments && !is_about_a_flow(visit);
    if (has_key && !fragment && follow_hint(visit, hint))
        return;

    hold_table(visit);
    if (fragment && kind != FLOW_TRUNCATED)
        has_key = match_fragment(function->table, visit);
    if (has_key)
        search(visit);
}

void flow_enter_key(struct flow_visit *visit, struct flow_function *function, const struct flow_key *key, uint32_t now)
{
    *visit = (struct flow_visit){.function = function, .now = now, .protocol = key->protocol, .key = *key};
    hold_table(visit);
    search(visit);
}

flow_ref flow_leave(struct flow_visit *visit)
{
    struct flow_table *table = visit->function->table;
    /* RFC 5508, REQ-6: an error does not keep a flow alive. */
    if (visit->state && !is_about_a_flow(visit))
        visit->flow->last_seen = visit->now;
    if (visit->flow)
        flow_unlock(table, visit->flow);
    if (visit->holds_table)
        flow_table_unlock(table);
    return visit->ref;
}

bool flow_visit_add(struct flow_visit *visit, const struct flow_key *reply)
{
    struct flow_table *table = visit->function->table;
    flow_ref ref = flow_add_keys(table, (struct flow_key[]){visit->key, *reply}, 2, visit->now);
    if (ref) {
        flow_lock(table, flow_at(table, ref));
        settle_in(visit, ref);
    }
    return ref;
}

void *flow_visit_create(struct flow_visit *visit)
{
    struct flow_key reply = flow_key_reverse(&visit->key);
    if (!flow_can_start(visit) || (!visit->flow && !flow_visit_add(visit, &reply)))
        return NULL;
    visit->state = flow_state(visit->function, visit->flow);
    return visit->state ? visit->state : (visit->state = flow_attach(visit->function, visit->flow));
}
