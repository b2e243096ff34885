/* The `stats` handler: where every packet went, and what the threads spent. */
#include <inttypes.h>

#include "engine/internal.h"
#include "engine/json.h"
#include "flow/usage.h"
#include "io/port.h"

static struct ledger total_ledger(void)
{
    struct ledger sum = {0};
    for (unsigned thread = 0; thread < options.threads; thread++) {
        sum.received += workers[thread].ledger.received;
        sum.created += workers[thread].ledger.created;
        sum.sent += workers[thread].ledger.sent;
        sum.dropped += workers[thread].ledger.dropped;
    }
    return sum;
}

bool ledger_balances(void)
{
    struct ledger sum = total_ledger();
    if (sum.received + sum.created == sum.sent + sum.dropped)
        return true;
    g_printerr("weir-dp: packets are unaccounted for: %" PRIu64 " received and %" PRIu64 " created, but %" PRIu64
               " sent and %" PRIu64 " dropped\n",
               sum.received, sum.created, sum.sent, sum.dropped);
    return false;
}

static json_t *describe_ledger(const struct router *router)
{
    struct ledger sum = total_ledger();
    uint64_t held = 0;
    for (unsigned i = 0; i < router->count; i++) {
        const struct element *element = router->elements[i];
        held += pull_held(element) + (element->class->held ? element->class->held(element) : 0);
    }
    return json_pack("{sI sI sI sI sI}", "received", sum.received, "created", sum.created, "sent", sum.sent, "dropped",
                     sum.dropped, "held", held);
}

struct tally element_tally(const struct element *element)
{
    struct tally sum = {0};
    for (unsigned thread = 0; thread < options.threads; thread++) {
        const struct tally *tally = &element->private->tallies[thread];
        for (unsigned reason = 0; reason < REASONS_MAX; reason++)
            sum.dropped[reason] += tally->dropped[reason];
        sum.packets += tally->packets;
        sum.cycles += tally->cycles;
    }
    return sum;
}

static void describe_element(const struct element *element, json_t *drops, json_t *cycles)
{
    struct tally sum = element_tally(element);
    json_auto_t *reasons = json_object();
    for (unsigned reason = 0; reason < REASONS_MAX; reason++)
        if (sum.dropped[reason])
            json_object_set_new(reasons, element_reason_name(element, reason), json_integer(sum.dropped[reason]));
    if (json_object_size(reasons))
        json_object_set(drops, element->name, reasons);
    if (sum.packets)
        json_object_set_new(cycles, element->name, json_pack("{sI sI}", "packets", sum.packets, "cycles", sum.cycles));
}

static bool read_stats(struct call *call)
{
    const struct router *router = call->element->router;
    json_t *drops = json_object(), *cycles = json_object(), *threads = json_array();
    for (unsigned i = 0; i < router->count; i++)
        describe_element(router->elements[i], drops, cycles);
    for (unsigned i = 0; i < options.threads; i++)
        json_array_append_new(threads, json_pack("{sI sI}", "busy_cycles", workers[i].busy_cycles, "idle_cycles",
                                                 workers[i].idle_cycles));
    return reply_json(call,
                      json_pack("{so so sb so sI so so sI}", "ledger", describe_ledger(router), "drops", drops, "fused",
                                router->fused, "threads", threads, "tsc_hz", cycles_per_second(), "cycles", cycles,
                                "ports", ports_describe(), "flow_bytes", flow_tables_memory(router)));
}

GLOBAL_HANDLERS(stats, READ("stats", read_stats, "The ledger, drops by reason, ports, cycles and the flow tables' bytes, as JSON."));
