/* A simulated cluster: the real switches and runtimes, with a toy chain, a hostile network and a slow controller. */
#pragma once

#include "actor/runtime.h"
#include "actor/switch.h"
#include "flow/transfer.h"

enum { RUNTIMES = 3, MOST_SWITCHES = 2, MEMBERS = RUNTIMES + MOST_SWITCHES };
enum { CLIENTS = 12, PORTS_EACH = CLIENTS, MOST_PACKETS = 1024, CAPACITY = 64 };
enum { SERVER = 0x01010101, NAT_ADDRESS = 0x02020202, FIRST_CLIENT = 0x0a000000 };

/* Two clients in three are translated. The chain keeps no state for the last. */
enum { STATELESS_CLIENT = CLIENTS - 1 };
#define IS_TRANSLATED(client) ((client) % 3 != 2)

struct wire_packet {
    uint8_t ip[12];
    uint32_t source, destination;
    uint16_t source_port, destination_port, length, checksum;
    uint32_t id;
};

/* What became of a packet. `processed` orders the events of the whole cluster. */
struct fate {
    unsigned client, answers; /* the life that a reply is meant for */
    bool reply, silent;       /* a silent packet changes its flow's state, and is dropped */
    unsigned processed, life, counter, emitted;
    bool refused; /* a reply that found no flow */
};

/* A flow from its creation to its end. */
struct life {
    unsigned client, port, born, last_seen; /* that is, processed and then emitted */
    unsigned last_emitted[2];
};

struct toy_state {
    uint32_t life, counter;
};

struct sim_member {
    struct world *world;
    struct actor_node *node; /* NULL while it is down */
    struct actor_runtime *runtime;
    struct actor_switch *gateway;
    struct flow_function toy;
    struct flow_share share;
    unsigned cut_until;
};

struct sim_frame {
    unsigned to, due, size;
    struct actor_frame header;
    uint8_t bytes[];
};

struct world {
    GRand *random;
    unsigned step, omitted;
    unsigned switches, frame_bytes, loss, duplication, most_delay, timeout; /* chances are in percent */
    bool replicates, wishes, hostile;
    unsigned crashes, switch_crashes;

    struct actor_cluster cluster;
    struct sim_member members[MEMBERS];
    GPtrArray *frames;

    struct fate fates[MOST_PACKETS];
    struct life lives[MOST_PACKETS];
    unsigned packet_count, life_count, events;
    unsigned last_emitted[CLIENTS][2], seen_lives[CLIENTS];
    bool reordered;
    const char *violation;
};

static unsigned below(struct world *world, unsigned limit)
{
    return g_rand_int(world->random) % limit;
}

static bool chance(struct world *world, unsigned percent)
{
    return below(world, 100) < percent;
}

static void require(struct world *world, bool holds, const char *otherwise)
{
    if (!holds && !world->violation)
        world->violation = otherwise;
}

static unsigned slot_of(unsigned index)
{
    return index < RUNTIMES ? index : ACTOR_RUNTIMES + index - RUNTIMES;
}

static struct sim_member *member_in(struct world *world, unsigned slot)
{
    return &world->members[slot < ACTOR_RUNTIMES ? slot : RUNTIMES + slot - ACTOR_RUNTIMES];
}

static uint64_t time_of(const struct world *world)
{
    return (world->step + 1) * MILLISECOND;
}

static void transmit(void *data, unsigned to, const struct actor_frame *header, struct byte_reader bytes)
{
    struct sim_member *from = data;
    struct world *world = from->world;
    bool cut = world->step < MAX(from->cut_until, member_in(world, to)->cut_until) && chance(world, 90);
    if (world->hostile && (cut || chance(world, world->loss)))
        return;
    for (unsigned copies = 1 + (world->hostile && chance(world, world->duplication)); copies > 0; copies--) {
        unsigned size = bytes.end - bytes.next;
        unsigned delay = world->hostile && chance(world, 30) ? below(world, world->most_delay) : 0;
        struct sim_frame *frame = g_malloc(sizeof *frame + size);
        *frame = (struct sim_frame){to, world->step + delay, size, *header};
        if (size)
            memcpy(frame->bytes, bytes.next, size);
        g_ptr_array_add(world->frames, frame);
    }
}

static void carry_frames(struct world *world)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < world->frames->len; i++) {
        struct sim_frame *frame = world->frames->pdata[i];
        struct actor_node *node = member_in(world, frame->to)->node;
        if (frame->due > world->step) {
            world->frames->pdata[kept++] = frame;
            continue;
        }
        if (node)
            actor_receive(node, &frame->header, (struct byte_reader){frame->bytes, frame->bytes + frame->size},
                          time_of(world));
        g_free(frame);
    }
    world->frames->len = kept;
}

static struct flow_key key_of_client(unsigned client)
{
    return (struct flow_key){{{FIRST_CLIENT + client}}, {{SERVER}}, 7, 80, IPPROTO_UDP, 4};
}

static struct actor_packet describe(const struct wire_packet *wire, flow_ref flow)
{
    return (struct actor_packet){(const uint8_t *)wire, {sizeof *wire, 1, 21}, flow};
}

static void set_tuple(struct wire_packet *wire, const struct flow_key *key)
{
    wire->source = key->source.ip;
    wire->destination = key->destination.ip;
    wire->source_port = key->source_port;
    wire->destination_port = key->destination_port;
}

static struct flow_key reply_key(unsigned port)
{
    return (struct flow_key){{{SERVER}}, {{NAT_ADDRESS}}, 80, port, IPPROTO_UDP, 4};
}

/* Whether the two have each other in their views. Otherwise nothing that the runtime does can leave. */
static bool is_heard(struct world *world, const struct sim_member *member, unsigned keeper)
{
    const struct actor_node *gateway = member_in(world, keeper)->node;
    return member->node && gateway && actor_knows(gateway, member->node->settings.name) &&
           actor_knows(member->node, gateway->settings.name);
}

static void check_one_owner(struct world *world, const struct sim_member *owner, const struct flow_key *key,
                            unsigned keeper)
{
    for (const struct sim_member *other = world->members; other < world->members + RUNTIMES; other++) {
        if (other == owner || !is_heard(world, owner, keeper) || !is_heard(world, other, keeper))
            continue;
        struct flow *flow = actor_find(other->runtime->table, key);
        uint32_t now = time_of(world) / MILLISECOND;
        require(world,
                !flow || flow->away || actor_of(other->runtime, flow)->keeper != keeper ||
                    flow_idle(flow, now) >= (int32_t)world->timeout,
                "two owners");
    }
}

/* As IPRewriter does it: a port is free if no flow in the table has its reply tuple. */
static flow_ref create_flow(struct sim_member *member, const struct flow_key *key, unsigned client, uint32_t now)
{
    struct world *world = member->world;
    struct flow_table *table = member->runtime->table;
    struct flow_key keys[] = {*key, flow_key_reverse(key)};
    unsigned port = 0;
    if (IS_TRANSLATED(client)) {
        port = member->share.index * 4 * PORTS_EACH;
        do
            keys[1] = reply_key(++port);
        while (flow_find_live(table, &keys[1], now));
    }
    flow_ref ref = flow_add_keys(table, keys, 2, now);
    g_assert(ref);
    world->lives[++world->life_count] = (struct life){client, port, ++world->events};
    *(struct toy_state *)flow_attach(&member->toy, flow_at(table, ref)) = (struct toy_state){world->life_count};
    return ref;
}

static void run_chain(void *data, const struct actor_packet *packets, unsigned count)
{
    struct sim_member *member = data;
    struct world *world = member->world;
    struct flow_table *table = member->runtime->table;
    uint32_t now = time_of(world) / MILLISECOND;
    for (unsigned i = 0; i < count; i++) {
        struct wire_packet wire;
        struct flow_key key;
        memcpy(&wire, packets[i].data, sizeof wire);
        flow_key_parse(packets[i].data, sizeof wire, &key);
        struct fate *fate = &world->fates[wire.id];
        require(world, !fate->processed, "a packet was processed twice");
        flow_ref ref = flow_find_live(table, &key, now);
        if (!ref && fate->client != STATELESS_CLIENT && !(fate->reply && IS_TRANSLATED(fate->client)))
            ref = create_flow(member, &key, fate->client, now);
        fate->processed = ++world->events;
        struct toy_state *state = ref ? flow_state(&member->toy, flow_at(table, ref)) : NULL;
        fate->refused = !state && fate->client != STATELESS_CLIENT;
        if (state) {
            check_one_owner(world, member, &key, actor_of(member->runtime, flow_at(table, ref))->keeper);
            flow_at(table, ref)->last_seen = now;
            fate->life = state->life;
            fate->counter = ++state->counter;
            key = flow_key_of(table, (ref ^ 2) | FLOW_REVERSED);
            set_tuple(&wire, &key);
        }
        struct actor_packet output = describe(&wire, ref);
        if (!fate->silent && !fate->refused)
            actor_runtime_output(member->runtime, &output, 1);
    }
}

static void emit(void *data, const struct actor_packet *packets, unsigned count)
{
    struct world *world = ((struct sim_member *)data)->world;
    for (unsigned i = 0; i < count; i++) {
        struct wire_packet wire;
        memcpy(&wire, packets[i].data, sizeof wire);
        struct fate *fate = &world->fates[wire.id];
        struct life *life = &world->lives[fate->life];
        require(world, !fate->emitted++, "a packet was sent twice");
        life->last_seen = MAX(life->last_seen, fate->processed);
        if (fate->life && !fate->reply)
            world->seen_lives[fate->client] = fate->life;
        /* A translated flow that starts again has another tuple, and so no order with its earlier life. */
        unsigned *last =
            fate->life && IS_TRANSLATED(fate->client) ? life->last_emitted : world->last_emitted[fate->client];
        /* Once flows expire, a reply may go to whichever has its port by then. */
        if (fate->reply && IS_TRANSLATED(fate->client) && fate->life != fate->answers)
            continue;
        world->reordered |= wire.id < last[fate->reply];
        last[fate->reply] = wire.id;
    }
}

static void inject(struct world *world)
{
    unsigned client = below(world, CLIENTS);
    unsigned life = world->seen_lives[client];
    bool reply = chance(world, 40) && (life || !IS_TRANSLATED(client));
    struct actor_switch *gateway = world->members[RUNTIMES + (client + reply) % world->switches].gateway;
    if (!gateway || world->packet_count + 1 == MOST_PACKETS)
        return;
    struct flow_key key = key_of_client(client);
    if (reply)
        key = IS_TRANSLATED(client) ? reply_key(world->lives[life].port) : flow_key_reverse(&key);
    struct wire_packet wire = {{0x45, 0, 0, sizeof wire, [9] = IPPROTO_UDP}, .id = ++world->packet_count};
    set_tuple(&wire, &key);
    world->fates[wire.id] = (struct fate){client, life, reply, chance(world, 10)};
    struct actor_packet packet = describe(&wire, 0);
    actor_switch_input(gateway, &packet, 1, NULL);
}

static void toy_divide(void *shared, struct flow_share share)
{
    ((struct sim_member *)shared)->share = share;
}

static int toy_wish(void *shared, const void *state, const struct flow *flow, unsigned count)
{
    const struct toy_state *toy = state;
    return ((struct sim_member *)shared)->world->wishes && toy->life % 2 ? (int)(toy->counter / 4 % count) : -1;
}

static const struct flow_class toy_class = {
    .name = "Toy",
    .size = sizeof(struct toy_state),
    .rewrites = true,
    .sharing = FLOW_SHARED_DIVIDED,
    .divide = toy_divide,
    .migration_target = toy_wish,
};

static void stop_member(struct sim_member *member)
{
    if (member->runtime) {
        actor_runtime_clear(member->runtime);
        flow_table_free(member->runtime->table);
    }
    if (member->gateway)
        actor_switch_clear(member->gateway);
    g_free(member->node);
    *member = (struct sim_member){member->world};
}

/* The controller sees it at once, and the others when they are told. */
static void start_member(struct world *world, unsigned index)
{
    struct sim_member *member = &world->members[index];
    member->world = world;
    stop_member(member);
    struct actor_settings settings = {
        .name = {slot_of(index), ++world->cluster.epoch << 32},
        .frame_bytes = world->frame_bytes,
        .buffer = 1 << 20,
        .heartbeat = 6 * MILLISECOND,
        .timeout = 12 * MILLISECOND,
        .stint = 1 + below(world, 8),
        .omitted = world->omitted,
    };
    world->cluster.incarnations[settings.name.slot] = settings.name.incarnation;
    if (index >= RUNTIMES) {
        member->gateway = g_new0(struct actor_switch, 1);
        member->node = &member->gateway->node;
        actor_switch_init(member->gateway, settings, (struct actor_host){member, transmit, emit}, CAPACITY, NULL);
        return;
    }
    world->cluster.accepting |= ACTOR_BIT(index);
    member->runtime = g_new0(struct actor_runtime, 1);
    member->node = &member->runtime->node;
    struct flow_table *table = flow_table_new(CAPACITY);
    actor_runtime_init(member->runtime, settings, (struct actor_host){member, transmit, run_chain}, table);
    member->runtime->parts = RUNTIMES;
    member->runtime->batch = 1 + below(world, 4);
    member->runtime->concurrent = 1 + below(world, 8);
    member->toy = (struct flow_function){.class = &toy_class, .shared = member, .timeout = world->timeout};
    flow_table_join(table, &member->toy, NULL);
    flow_table_open(table, NULL);
}
