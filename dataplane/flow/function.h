/* Stateful functions. One sees a packet, its flow's state and its own shared state; the table does the rest.
 *
 *     struct tally { struct flow_function *flows; };
 *     static const struct flow_class tally_flow = {.name = "Tally", .version = 1, .size = sizeof(uint64_t)};
 *
 *     KERNEL tally_visit(const struct tally *self, const struct step *step, struct packet *p, struct flow_visit *visit)
 *     {
 *         uint64_t *packets = visit->state ? visit->state : flow_create(visit);
 *         ...
 *     }
 *     FLOW_ELEMENT(tally, "Tally", .link = tally_link, ...);
 *
 * The function's `link` sets self->flows from flow_join(). examples/plugin has a whole function. */
#pragma once

#include "engine/kernel.h"
#include "flow/lookup.h"
#include "net/headers.h"

/* One packet's stay with its flow. Other threads are kept out of the flow meanwhile, so a function must not push
 * packets or call handlers. While `state` is NULL they are kept from creating and ending flows too, which protects
 * shared state that only new flows and `release` use. */
struct flow_visit {
    void *state; /* NULL if the function has none for this flow. Clear it, and the packet does not keep it alive */
    struct flow *flow; /* NULL if no function has any */
    struct flow_function *function;
    flow_ref ref;
    uint32_t now;
    bool reply; /* the packet travels against the flow's first, which another function of the chain may have seen */
    bool plain; /* whole TCP or UDP in IPv4 without options, in a known flow; constant wherever the function is inlined
                 */
    bool holds_table;
    bool among_udp;            /* the whole batch is known to be UDP, so a branch on this is predicted */
    uint8_t protocol;          /* the flow's, so the quoted one in an ICMP error */
    struct flow_layout layout; /* from p->network */
    struct flow_key key;       /* set unless `plain`. For an ICMP error, the reverse of the quoted key */
};

void *flow_visit_create(struct flow_visit *visit);
/* Gives a visit that found no flow a new one, whose replies will have the key `reply`. */
bool flow_visit_add(struct flow_visit *visit, const struct flow_key *reply);

/* Gives the function zeroed state. Call it only for a packet that is let through, so that denied ones cost no memory.
 * NULL if the table is full, or the packet cannot start a flow: see flow_can_start(). */
INLINE void *flow_create(struct flow_visit *visit)
{
    if (visit->plain)
        return visit->state = flow_state(visit->function, visit->flow);
    struct flow_visit copy = *visit;
    flow_visit_create(&copy);
    *visit = copy;
    return copy.state;
}

/* False for malformed and truncated packets, later fragments, errors about flows, and flows that have moved away. */
INLINE bool flow_can_start(const struct flow_visit *visit)
{
    enum flow_packet kind = visit->layout.kind;
    if (visit->flow && visit->flow->away)
        return false;
    return kind == FLOW_PORTS || kind == FLOW_PORTLESS || (kind == FLOW_ICMP_ERROR && !visit->function->class->errors);
}

/* In `link`. Joins the table of the FlowTable upstream, or else makes one for `capacity` flows. The router owns the
 * result. `timeout` is the shortest idle time after which the function gives up a flow, in nanoseconds. */
struct flow_function *flow_join(struct element *element, const struct flow_class *class, void *shared, uint64_t timeout,
                                uint32_t capacity, GError **error);
/* The same, with a table of its own in any case. */
struct flow_function *flow_join_alone(struct element *element, const struct flow_class *class, void *shared,
                                      uint64_t timeout, uint32_t capacity, GError **error);

/* In `configure`: the functions downstream of this element share a table, and it calls flow_look_up() for them. */
struct flow_table *flow_table_provide(struct element *element, uint32_t capacity);

/* A function's or provider's life-cycle hooks, or to be called from them. `flow_finish` releases its state, and
 * `flow_inherit` carries flows over when a configuration replaces another. */
bool flow_start(struct element *element, GError **error);
void flow_finish(struct element *element);
void flow_inherit(struct element *element, struct element *old);

/* In `link`: `visitor` will visit the flows of `function`, perhaps from a thread that no packet of the function has. */
void flow_reach(struct element *visitor, struct element *function);

/* The element's membership, or NULL. */
struct flow_function *flow_function_of(const struct element *element);

/* Every function has the handlers flow_count, flow_refusals and flow_memory. This is for its arguments. */
#define FLOW_CAPACITY_ARG(state, field)                                                                \
    ARG(state, field, "CAPACITY", arg_unsigned, KEYWORD, "16777216",                                   \
        "Most flows, unless a FlowTable upstream holds them. Memory is used as flows come.", .min = 1, \
        .max = FLOW_MOST_CAPACITY)

/* At least 1, and no more than a table allows. */
INLINE uint32_t flow_milliseconds(uint64_t nanoseconds)
{
    return CLAMP(nanoseconds / MILLISECOND, 1, FLOW_LONGEST_TIMEOUT);
}

/* A visit by hand, for batch elements and tasks. `ip` may be NULL. flow_leave() returns the next function's hint. */
void flow_enter(struct flow_visit *visit, struct flow_function *function, const uint8_t *ip, ptrdiff_t available,
                flow_ref hint, uint32_t now);
/* The same with a key of the caller's making. */
void flow_enter_key(struct flow_visit *visit, struct flow_function *function, const struct flow_key *key, uint32_t now);
flow_ref flow_leave(struct flow_visit *visit);

/* Starts the visit if the packet is plain, its hint is right and the function has state that cannot have expired. */
INLINE bool flow_enter_plain(struct flow_visit *visit, struct flow_function *function, const struct flow_stage *stage,
                             unsigned index, const struct packet *p)
{
    const struct flow_hint *hint = &stage->hints[index];
    struct flow_words words = hint->words;
    flow_ref ref = hint->ref;
    struct flow *flow = hint->flow;
    if (stage->threaded)
        flow_spin(&flow->locked);
    const struct flow_words *key = &flow->keys[flow_ref_key(ref)];
    if (unlikely(key->addresses != words.addresses || key->rest != words.rest || !(flow->present & stage->bit) ||
                 flow_idle(flow, stage->now) >= stage->shortest_timeout)) {
        flow_unlock(function->table, flow);
        return false;
    }
    visit->state = (uint8_t *)flow + stage->offset;
    if (!visit->state || !p->network)
        unreachable();
    visit->flow = flow;
    visit->function = function;
    visit->ref = ref;
    visit->now = stage->now;
    visit->reply = flow_is_reply(flow, ref);
    visit->plain = true;
    visit->among_udp = stage->only_udp;
    visit->protocol = words.rest >> 32;
    visit->layout.kind = FLOW_PORTS;
    visit->layout.transport = FLOW_PLAIN_TRANSPORT;
    visit->layout.length = hint->length;
    visit->layout.fragmented = false;
    return true;
}

INLINE flow_ref flow_leave_plain(const struct flow_visit *visit, const struct flow_stage *stage)
{
    if (visit->state)
        visit->flow->last_seen = stage->now;
    if (stage->threaded)
        __atomic_store_n(&visit->flow->locked, false, __ATOMIC_RELEASE);
    return visit->ref;
}

/* Runs `call`, an expression in `visit` that gives a verdict, inside a visit. It is compiled twice, so that the usual
 * case holds none of the code for new flows. That case keeps the visit in registers only while no function that is not
 * inlined may be given its address, so hand those a copy. */
#define FLOW_VISIT(function, stage, index, p, visit, call)                                                     \
    ({                                                                                                         \
        int verdict_;                                                                                          \
        struct flow_visit plain_ = {0};                                                                        \
        if (likely(flow_enter_plain(&plain_, function, stage, index, p))) {                                    \
            struct flow_visit *visit = &plain_;                                                                \
            verdict_ = (call);                                                                                 \
            (p)->flow = flow_leave_plain(visit, stage);                                                        \
        } else {                                                                                               \
            struct flow_visit other_, *visit = &other_;                                                        \
            flow_enter(visit, function, (p)->network, packet_left(p, (p)->network), (stage)->hints[index].ref, \
                       (stage)->now);                                                                          \
            other_.plain = false;                                                                              \
            verdict_ = (call);                                                                                 \
            (p)->flow = flow_leave(visit);                                                                     \
        }                                                                                                      \
        verdict_;                                                                                              \
    })

/* Makes a staged kernel from name##_visit and the member `flows` of the state. A function that needs a `prepare` of its
 * own, or visits for only some packets, calls flow_prepare() and FLOW_VISIT itself. */
#define FLOW_KERNEL(name)                                                                                         \
    struct name##_stage {                                                                                         \
        struct flow_stage flows;                                                                                  \
    };                                                                                                            \
    INLINE void name##_prepare(const struct name *self, const struct step *step, struct name##_stage *stage,      \
                               struct rte_mbuf **mbufs, unsigned count)                                           \
    {                                                                                                             \
        flow_prepare(self->flows, &stage->flows, mbufs, count);                                                   \
    }                                                                                                             \
    KERNEL name##_kernel(const struct name *self, const struct step *step, struct packet *p)                      \
    {                                                                                                             \
        const struct name##_stage *stage = step->stage;                                                           \
        return FLOW_VISIT(self->flows, &stage->flows, step->index, p, visit, name##_visit(self, step, p, visit)); \
    }

#define FLOW_ELEMENT(name, ...) \
    FLOW_KERNEL(name)           \
    STAGED_ELEMENT(name, __VA_ARGS__, FLOW_HOOKS)

/* A class that has hooks of its own for these calls ours from them, and declares itself a STAGED_ELEMENT. */
#define FLOW_HOOKS .start = flow_start, .finish = flow_finish, .inherit = flow_inherit
