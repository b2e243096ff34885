/* Seeded schedules of loss, delay, duplication, partition, crash and false suspicion.
 *
 * `actor_test FIRST COUNT` runs other seeds, and stops at the first that fails. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "actor_world.h"

/* Last, because it makes `fail` a macro. */
#include <cmocka.h>

enum { SCHEDULES = 10000, HOSTILE_STEPS = 70, MOST_STEPS = 3000, NEVER = 1000000 };

static struct totals {
    uint64_t packets, moved, aborted, recovered, crashes;
} totals;

static unsigned next_in_ring(const struct world *world, unsigned index)
{
    for (unsigned step = 1; world->replicates && step < RUNTIMES; step++)
        if (world->cluster.incarnations[(index + step) % RUNTIMES])
            return (index + step) % RUNTIMES;
    return ACTOR_NOBODY;
}

/* What the controller does, for one member at a time. A suspect is not told that it is out. */
static void notify(struct world *world, unsigned index)
{
    struct sim_member *member = &world->members[index];
    if (!member->node || !world->cluster.incarnations[slot_of(index)] ||
        member->node->cluster.epoch == world->cluster.epoch)
        return;
    require(world, actor_configure(member->node, &world->cluster, time_of(world), NULL), "a view was refused");
    if (!member->runtime)
        return;
    actor_set_replica(member->runtime, next_in_ring(world, index), NULL);
    for (unsigned dead = 0; dead < RUNTIMES; dead++)
        actor_recover(member->runtime, dead, time_of(world));
}

static void expel(struct world *world, unsigned index)
{
    world->cluster.epoch++;
    world->cluster.incarnations[index] = 0;
    world->cluster.accepting &= ~ACTOR_BIT(index);
}

static void make_trouble(struct world *world, unsigned *crashes_left)
{
    unsigned index = below(world, RUNTIMES);
    struct sim_member *member = &world->members[index];
    bool is_in = world->cluster.incarnations[index];
    if (member->runtime && chance(world, 30))
        actor_migrate(member->runtime, below(world, RUNTIMES), 1 + below(world, CLIENTS), time_of(world), NULL);
    if (member->runtime && world->replicates && chance(world, 10))
        actor_set_replica(member->runtime, below(world, RUNTIMES), NULL);
    if (chance(world, 3))
        world->members[below(world, MEMBERS)].cut_until = world->step + below(world, 25);
    if (is_in && world->cluster.accepting & ~ACTOR_BIT(index) && chance(world, 6)) {
        world->cluster.accepting ^= ACTOR_BIT(index);
        world->cluster.epoch++;
    }
    if (*crashes_left && is_in && member->node && chance(world, 5)) {
        --*crashes_left;
        world->crashes++;
        if (chance(world, 50))
            stop_member(member);
        else
            expel(world, index);
    } else if (is_in && !member->node && chance(world, 40)) {
        expel(world, index);
    } else if ((!is_in || !member->node) && chance(world, 15)) {
        start_member(world, index);
    } else if (*crashes_left > 1 && below(world, 300) == 0) {
        world->switch_crashes++;
        start_member(world, RUNTIMES + below(world, world->switches));
    }
}

static void take_step(struct world *world)
{
    world->step++;
    for (unsigned index = 0; index < MEMBERS; index++) {
        struct sim_member *member = &world->members[index];
        if (!world->hostile || chance(world, 30))
            notify(world, index);
        if (!member->node || (world->hostile && chance(world, 10)))
            continue;
        if (member->runtime && world->timeout < NEVER)
            flow_table_sweep(member->runtime->table, 4, time_of(world) / MILLISECOND);
        actor_turn(member->node, time_of(world));
        carry_frames(world);
    }
}

static bool is_at_rest(const struct world *world)
{
    for (const struct sim_member *member = world->members; member < world->members + MEMBERS; member++) {
        if (!member->node)
            continue;
        const struct actor_runtime *runtime = member->runtime;
        if (runtime ? runtime->order.active || runtime->recovering || runtime->pupil != ACTOR_NOBODY ||
                          g_hash_table_size(runtime->moves)
                    : member->gateway->held_bytes || member->gateway->unanswered)
            return false;
        ACTOR_EACH (slot, member->node->peers)
            for (unsigned lane = 0; lane < ACTOR_LANES; lane++)
                if (lane_backlog(&member->node->peer[slot].lanes[lane]))
                    return false;
    }
    return true;
}

static void settle(struct world *world)
{
    world->hostile = false;
    do
        take_step(world);
    while (!is_at_rest(world) && world->step < MOST_STEPS);
    require(world, world->step < MOST_STEPS, "the cluster never came to rest");
}

static void check_lives(struct world *world)
{
    /* With one failure there is always a replica, so a flow that has been seen must never start again. */
    bool lasting = world->timeout == NEVER && !world->switch_crashes && world->crashes <= world->replicates;
    for (unsigned later = 1; later <= world->life_count; later++) {
        const struct life *b = &world->lives[later];
        for (const struct life *a = world->lives + 1; b->last_seen && a < b; a++) {
            require(world, a->client != b->client || a->last_seen < b->born, "two owners");
            require(world, !a->port || a->port != b->port || a->last_seen < b->born, "a port was given twice");
            require(world, !lasting || a->client != b->client || !a->last_seen, "a flow's state was lost");
        }
    }
}

static void check_packets(struct world *world)
{
    bool failed = world->crashes || world->switch_crashes;
    require(world, failed || !world->reordered, "packets were reordered");
    for (const struct fate *b = world->fates + 1; b <= world->fates + world->packet_count; b++) {
        bool may_miss = b->reply && IS_TRANSLATED(b->client) && world->timeout < NEVER;
        require(world, failed || may_miss || b->emitted || (b->silent && b->processed && !b->refused),
                "a packet was lost");
    }
    /* Whatever a sent packet did to its flow's state, every later one must find there. */
    static unsigned by_time[2 * MOST_PACKETS + 1];
    unsigned counters[MOST_PACKETS];
    memset(by_time, 0, (world->events + 1) * sizeof *by_time);
    memset(counters, 0, (world->life_count + 1) * sizeof *counters);
    for (unsigned id = 1; id <= world->packet_count; id++)
        by_time[world->fates[id].processed] = id;
    for (unsigned event = 1; event <= world->events; event++) {
        const struct fate *fate = &world->fates[by_time[event]];
        if (!fate->life || !fate->emitted)
            continue;
        require(world, fate->counter > counters[fate->life], "a packet left before its state was safe");
        counters[fate->life] = fate->counter;
    }
}

static void check_replicas(struct world *world)
{
    for (unsigned index = 0; index < RUNTIMES; index++) {
        struct sim_member *member = &world->members[index];
        if (!member->runtime || member->runtime->replica >= ACTOR_RUNTIMES)
            continue;
        const struct flow_table *table = member->runtime->table;
        const struct actor_store *store = &world->members[member->runtime->replica].runtime->stores[index];
        require(world, store->count == table->count - member->runtime->stubs, "a replica has the wrong flows");
        for (struct flow *flow = NULL; !world->violation && (flow = flow_next(table, flow));) {
            if (flow->away)
                continue;
            struct byte_reader copy = actor_stored_copy(store, flow_number(table, flow));
            require(
                world,
                !memcmp(copy.end - sizeof(struct toy_state), flow_state(&member->toy, flow), sizeof(struct toy_state)),
                "a replica is out of date");
        }
    }
}

static void check_nothing_is_left(struct world *world)
{
    for (unsigned round = 0; round < 2; round++) {
        world->step += world->timeout;
        for (unsigned index = 0; index < RUNTIMES; index++)
            if (world->members[index].runtime)
                flow_table_sweep(world->members[index].runtime->table, CAPACITY, time_of(world) / MILLISECOND);
        settle(world);
    }
    for (const struct sim_member *member = world->members; member < world->members + MEMBERS; member++)
        if (member->node)
            require(world, !(member->runtime ? member->runtime->table : member->gateway->table)->count,
                    "a lease or an entry outlived its flow");
}

static void live_through_trouble(struct world *world)
{
    unsigned crashes_left = (unsigned[]){0, 0, 1, 1, 4}[below(world, 5)];
    world->hostile = true;
    for (unsigned step = 0; step < HOSTILE_STEPS; step++) {
        make_trouble(world, &crashes_left);
        for (unsigned packets = below(world, 4); packets > 0; packets--)
            inject(world);
        take_step(world);
    }
    for (unsigned index = 0; index < RUNTIMES; index++)
        if (!world->members[index].node || !world->cluster.incarnations[index])
            start_member(world, index);
    settle(world);
    for (unsigned packets = 0; packets < CLIENTS; packets++)
        inject(world);
    settle(world);
}

/* Returns what went wrong, or NULL. */
static const char *simulate(unsigned seed, unsigned omitted)
{
    struct world *world = g_new0(struct world, 1);
    world->random = g_rand_new_with_seed(seed);
    world->frames = g_ptr_array_new();
    world->omitted = omitted;
    world->switches = 1 + below(world, MOST_SWITCHES);
    world->frame_bytes = 100 + below(world, 1300);
    world->loss = below(world, 20);
    world->duplication = below(world, 15);
    world->most_delay = 1 + below(world, 8);
    world->timeout = chance(world, 40) ? 5 + below(world, 30) : NEVER;
    world->replicates = chance(world, 70);
    world->wishes = chance(world, 30);
    for (unsigned index = 0; index < RUNTIMES + world->switches; index++)
        start_member(world, index);
    settle(world);
    live_through_trouble(world);
    check_lives(world);
    check_packets(world);
    check_replicas(world);
    if (world->timeout < NEVER)
        check_nothing_is_left(world);

    const char *violation = world->violation;
    totals.packets += world->packet_count;
    totals.crashes += world->crashes + world->switch_crashes;
    for (struct sim_member *member = world->members; member < world->members + MEMBERS; member++) {
        totals.moved += member->runtime ? member->runtime->moved_out : 0;
        totals.aborted += member->runtime ? member->runtime->aborted : 0;
        totals.recovered += member->runtime ? member->runtime->recovered : 0;
        stop_member(member);
    }
    g_ptr_array_set_free_func(world->frames, g_free);
    g_ptr_array_unref(world->frames);
    g_rand_free(world->random);
    g_free(world);
    return violation;
}

static unsigned first_seed, seed_count = SCHEDULES;

static void every_schedule_keeps_the_promises(void **state)
{
    for (unsigned seed = first_seed; seed < first_seed + seed_count; seed++) {
        const char *violation = simulate(seed, 0);
        if (violation)
            fail_msg("seed %u: %s", seed, violation);
    }
    printf("%u schedules: %" G_GUINT64_FORMAT " packets, %" G_GUINT64_FORMAT " flows moved, %" G_GUINT64_FORMAT
           " moves aborted, %" G_GUINT64_FORMAT " failures, %" G_GUINT64_FORMAT " flows recovered\n",
           seed_count, totals.packets, totals.moved, totals.aborted, totals.crashes, totals.recovered);
    assert_true(totals.moved > seed_count && totals.aborted && totals.recovered);
}

static void every_safeguard_is_needed(void **state)
{
    static const struct {
        enum actor_safeguard safeguard;
        const char *name, *violation;
    } cases[] = {
        {GUARD_HOLD, "holding packets", "a packet was lost"},
        {GUARD_LAST_OUTPUT, "waiting for the last output", "packets were reordered"},
        {GUARD_LEASE, "leases", "a port was given twice"},
        {GUARD_RESTART_LEASE, "leases after a restart", "a port was given twice"},
        {GUARD_OUTPUT_COMMIT, "output commit", "a packet left before its state was safe"},
        {GUARD_FENCE, "the fence", "a packet left before its state was safe"},
        {GUARD_BARRIER, "the barrier", "two owners"},
        {GUARD_IN_FLIGHT, "waiting for packets in flight", "two owners"},
        {GUARD_TOMBSTONE, "refusing late state", "two owners"},
        {GUARD_LOG_DROPS, "logging for dropped packets", "a replica is out of date"},
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++) {
        unsigned seed = 0;
        while (seed < SCHEDULES && g_strcmp0(simulate(seed, cases[i].safeguard), cases[i].violation) != 0)
            seed++;
        printf("without %s: %s, at seed %u\n", cases[i].name, cases[i].violation, seed);
        assert_in_range(seed, 0, SCHEDULES - 1);
    }
}

int main(int count, char **arguments)
{
    /* Clearing a huge page for each small table would take most of the time. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (count == 3) {
        first_seed = strtoul(arguments[1], NULL, 10);
        seed_count = strtoul(arguments[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_keeps_the_promises),
        cmocka_unit_test(every_safeguard_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
