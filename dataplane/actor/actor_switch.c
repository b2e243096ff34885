#include "actor/member.h"
#include "actor/switch.h"

struct switch_element {
    struct member member;
    struct actor_switch core;
};

static void deliver(void *data, const struct actor_packet *packets, unsigned count)
{
    member_deliver(data, packets, count, NULL);
}

static bool configure(struct element *element, GError **error)
{
    struct switch_element *self = element->state;
    struct actor_settings settings;
    struct actor_host host;
    if (!member_configure(element, &self->core.node, ACTOR_RUNTIMES, &settings, &host, error))
        return false;
    host.deliver = deliver;
    return actor_switch_init(&self->core, settings, host, self->member.capacity, error);
}

static bool start(struct element *element, GError **error)
{
    struct switch_element *self = element->state;
    flow_table_reserve(self->core.table, self->member.reserve);
    return member_start(element, error);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct switch_element *self = element->state;
    self->member.quiet_until = 0;
    if (port == 0) {
        member_receive(element, mbufs, count);
        return;
    }
    struct actor_packet packets[BATCH_MAX];
    uint8_t fates[BATCH_MAX];
    uint64_t began = cycles_now();
    member_describe(mbufs, count, port - 1, packets);
    actor_switch_input(&self->core, packets, count, fates);
    unsigned carried = 0;
    for (unsigned i = 0; i < count; i++) {
        if (likely(fates[i] == ACTOR_CARRIED))
            mbufs[carried++] = mbufs[i];
        else
            element_drop(element, MEMBER_OWN_REASONS + fates[i] - ACTOR_BUFFER_FULL, &mbufs[i], 1);
    }
    member_consume(mbufs, carried);
    self->member.busy_cycles += cycles_now() - began;
}

static void cleanup(struct element *element)
{
    struct switch_element *self = element->state;
    actor_switch_clear(&self->core);
    seal_clear(&self->member.seal);
}

static bool read_workload(struct call *call)
{
    const struct actor_switch *core = &((const struct switch_element *)call->state)->core;
    return member_reply_workload(
        call, json_pack("{sI sI sI sI sI sI sI sI sI sI sb}", "packets", core->received, "emitted", core->emitted,
                        "flows", (json_int_t)core->table->count, "held_bytes", core->held_bytes, "most_held_bytes",
                        core->most_held_bytes, "buffer_full", core->drops[ACTOR_BUFFER_FULL], "no_runtime",
                        core->drops[ACTOR_NO_RUNTIME], "flow_ended", core->drops[ACTOR_FLOW_ENDED], "conflicts",
                        core->conflicts, "flows_lost", core->flows_lost, "barrier", core->unanswered != 0));
}

ELEMENT(switch_element, "ActorSwitch",
        .help = "Sends each flow's packets to the ActorRuntime that owns it, and lets their results out. Input and "
                "output 0 are the cluster's link. Packets on input N, which need the IP header marked, enter the "
                "runtime's chain from its output N; those that come back to its input N leave here by output N.",
        .ports = "2-256/2-256", .processing = "h/h", ARGS(MEMBER_ARGS(switch_element, ACTOR_SWITCHES)),
        HANDLERS(MEMBER_HANDLERS,
                 READ("workload", read_workload, "PollWorkload: its figures as JSON, or the one in the parameter.",
                      .parameter = true)),
        REASONS(MEMBER_REASONS, "buffer full", "no runtime", "flow ended"), .configure = configure,
        .start = start, .push = push, .cleanup = cleanup);
