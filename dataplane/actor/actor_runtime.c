#include "actor/member.h"
#include "actor/runtime.h"
#include "flow/function.h"

struct runtime_element {
    struct member member;
    struct actor_runtime core;
};

static void look_up(struct member *member, struct rte_mbuf **mbufs, unsigned count)
{
    flow_look_up(((struct runtime_element *)member)->core.table, mbufs, count);
}

static void deliver(void *data, const struct actor_packet *packets, unsigned count)
{
    member_deliver(data, packets, count, look_up);
}

static bool configure(struct element *element, GError **error)
{
    struct runtime_element *self = element->state;
    struct actor_settings settings;
    struct actor_host host;
    if (self->member.id >= self->member.parts)
        return fail(error, "ID must be below RUNTIMES, which is %u", self->member.parts);
    if (!member_configure(element, &self->core.node, 0, &settings, &host, error))
        return false;
    host.deliver = deliver;
    self->core.parts = self->member.parts;
    actor_runtime_init(&self->core, settings, host, flow_table_provide(element, self->member.capacity));
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct runtime_element *self = element->state;
    if (!member_start(element, error) || !flow_start(element, error))
        return false;
    flow_table_reserve(self->core.table, self->member.reserve);
    actor_pages_reserve(&self->core.pages, MIN(self->member.reserve, self->member.capacity));
    return !self->core.table->threaded || fail(error, "its functions must all run on its THREAD");
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct runtime_element *self = element->state;
    self->member.quiet_until = 0;
    if (port == 0) {
        member_receive(element, mbufs, count);
        return;
    }
    struct actor_packet packets[BATCH_MAX];
    member_describe(mbufs, count, port - 1, packets);
    actor_runtime_output(&self->core, packets, count);
    member_consume(mbufs, count);
}

static void cleanup(struct element *element)
{
    struct runtime_element *self = element->state;
    actor_runtime_clear(&self->core);
    seal_clear(&self->member.seal);
}

static struct actor_runtime *core_of(const struct call *call)
{
    return &((struct runtime_element *)call->state)->core;
}

static bool write_migrate(struct call *call)
{
    g_auto(GStrv) words = g_regex_split_simple("\\s+", call->text, 0, 0);
    uint64_t target, flows = FLOW_MOST_CAPACITY;
    if (!words[0] || (words[1] && words[2]))
        return fail(call->error, "expected a runtime's ID, and perhaps a number of flows");
    return parse_unsigned(words[0], ACTOR_RUNTIMES - 1, &target, call->error) &&
           (!words[1] || parse_unsigned(words[1], FLOW_MOST_CAPACITY, &flows, call->error)) &&
           actor_migrate(core_of(call), target, flows, time_now(), call->error);
}

static bool write_replica(struct call *call)
{
    uint64_t replica = ACTOR_NOBODY;
    return (!g_ascii_strcasecmp(call->text, "none") ||
            parse_unsigned(call->text, ACTOR_RUNTIMES - 1, &replica, call->error)) &&
           actor_set_replica(core_of(call), replica, call->error);
}

static bool write_recover(struct call *call)
{
    uint64_t dead;
    if (!parse_unsigned(call->text, ACTOR_RUNTIMES - 1, &dead, call->error))
        return false;
    actor_recover(core_of(call), dead, time_now());
    return true;
}

static double as_milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / MILLISECOND;
}

static json_t *describe_order(const struct actor_order *order)
{
    static const char *const outcomes[] = {
        [ACTOR_YES] = "",
        [ACTOR_BUSY] = "the target stayed busy",
        [ACTOR_FULL] = "the target's table is full",
        [ACTOR_UNREADABLE] = "the target cannot read the flows' state",
        [ACTOR_TIMED_OUT] = "a step timed out",
        [ACTOR_PEER_LEFT] = "a member left",
    };
    return json_pack("{sb sI sf sf ss}", "migrating", order->active, "migrated", (json_int_t)order->moved,
                     "migration_ms", as_milliseconds(order->ended - MIN(order->ended, order->began)),
                     "flow_migration_ms", as_milliseconds(order->flow_time / MAX(order->moved, 1)), "migration_error",
                     outcomes[order->outcome]);
}

static json_t *describe_replication(const struct actor_runtime *core)
{
    json_t *estates = json_array();
    uint64_t copies = 0;
    for (unsigned slot = 0; slot < ACTOR_RUNTIMES; slot++) {
        copies += core->stores[slot].count;
        if (core->estates[slot].incarnation)
            json_array_append_new(estates, json_integer(slot));
    }
    unsigned wanted = core->pupil == ACTOR_NOBODY ? core->replica : core->pupil;
    json_t *replica = wanted == ACTOR_NOBODY         ? json_string("none")
                      : wanted == ACTOR_REPLICA_LOST ? json_string("lost")
                                                     : json_sprintf("%u", wanted);
    return json_pack("{so sb sI sI so sI sI sf}", "replica", replica, "protected", actor_is_protected(core), "logged",
                     core->logged, "copies", copies, "dead", estates, "recovered", core->recovered, "unrecovered",
                     core->unrecovered, "recovery_ms", as_milliseconds(core->recovery_time));
}

static bool read_workload(struct call *call)
{
    const struct actor_runtime *core = core_of(call);
    json_t *figures =
        json_pack("{sI sI sI sI sI sI sI sI ss}", "packets", core->packets, "strays", core->strays, "flows",
                  core->table->count - core->stubs, "leases", core->stubs, "moves",
                  (json_int_t)g_hash_table_size(core->moves), "moved_out", core->moved_out, "moved_in", core->moved_in,
                  "aborted", core->aborted, "refusal", core->refusal ? core->refusal->message : "");
    json_object_update_new(figures, describe_order(&core->order));
    json_object_update_new(figures, describe_replication(core));
    return member_reply_workload(call, figures);
}

ELEMENT(runtime_element, "ActorRuntime",
        .help = "Runs a chain of functions for the flows that an ActorSwitch gives it, so that they can migrate and "
                "outlive a crash. Input and output 0 are the cluster's link. The chain lies between its other outputs "
                "and inputs, and its functions share one flow table, as after a FlowTable.",
        .ports = "2-256/2-256", .processing = "h/h",
        ARGS(MEMBER_ARGS(runtime_element, ACTOR_RUNTIMES),
             ARG(runtime_element, member.parts, "RUNTIMES", arg_unsigned, KEYWORD, "4",
                 "The most that the cluster will have. Each gets that share of a NAT's ports and a shaper's rate.",
                 .min = 1, .max = ACTOR_RUNTIMES),
             ARG(runtime_element, core.batch, "BATCH", arg_unsigned, WRITABLE, "256",
                 "Most flows in a message of a migration. With 1, each message also has a frame of its own.", .min = 1,
                 .max = ACTOR_MOST_BATCH),
             ARG(runtime_element, core.concurrent, "CONCURRENT", arg_unsigned, WRITABLE, "2048",
                 "Most flows that are on their way from it at once.", .min = 1, .max = 65536)),
        HANDLERS(MEMBER_HANDLERS,
                 READ("workload", read_workload, "PollWorkload: its figures as JSON, or the one in the parameter.",
                      .parameter = true),
                 WRITE("migrate", write_migrate, "SetMigrationTarget: a runtime's ID, and how many flows if not all."),
                 WRITE("replica", write_replica, "SetReplica: a runtime's ID, or `none`."),
                 WRITE("recover", write_recover,
                       "Recover: takes the flows of the runtime with that ID, if it has left and this was its replica.")),
        REASONS(MEMBER_REASONS), .configure = configure, .start = start, .push = push, .cleanup = cleanup);
