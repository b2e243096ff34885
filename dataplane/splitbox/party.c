/* A party's life: its bundles, its timer and its handlers. */
#include "splitbox/party.h"

#include "engine/json.h"

static void generation_free(struct generation *generation)
{
    if (!generation)
        return;
    if (generation->state)
        generation->party->role->close(generation);
    for (unsigned peer = 0; peer < PARTIES_MAX; peer++)
        channel_clear(&generation->channels[peer]);
    bundle_free(generation->bundle);
    g_free(generation);
}

static bool check_outputs(const struct party *party, const struct bundle *bundle, GError **error)
{
    unsigned role = party->role->number, outputs = party->element->outputs;
    unsigned needed = role == PROCESSOR ? 2 : bundle->processors + (role == ENTRY ? 1 : 2);
    return outputs == needed || fail(error, "a bundle for %u processors needs %u outputs, and %u are connected",
                                     bundle->processors, needed, outputs);
}

/* On failure nothing changes. */
static bool load(struct party *party, const char *path, GError **error)
{
    struct bundle *bundle = bundle_read(path, party->role->number, error);
    if (!bundle)
        return false;
    struct generation *generation = g_new(struct generation, 1);
    *generation = (struct generation){.party = party, .bundle = bundle};
    for (unsigned peer = 0; peer < PROCESSOR + bundle->processors; peer++)
        channel_init(&generation->channels[peer], bundle, peer);
    if (!check_outputs(party, bundle, error) || !party->role->open(generation, error)) {
        generation_free(generation);
        return false;
    }
    generation_free(party->generations[OLDER]);
    party->generations[OLDER] = party->generations[NEWEST];
    party->generations[NEWEST] = generation;
    return true;
}

bool generation_is_connected(const struct generation *generation)
{
    for (unsigned peer = 0; peer < PROCESSOR + generation->bundle->processors; peer++)
        if (generation->channels[peer].calls && !generation->channels[peer].current)
            return false;
    return true;
}

static void keep_sessions(struct generation *generation, uint64_t now)
{
    for (unsigned peer = 0; peer < PROCESSOR + generation->bundle->processors; peer++) {
        struct channel *channel = &generation->channels[peer];
        if (!channel->calls)
            continue;
        if (channel_ping_due(channel, now))
            party_post(generation, peer, MESSAGE_PING, "", 0, "", 0);
        const struct greeting *hello = channel_call(channel, now);
        if (hello)
            party_greet(generation->party, peer, hello);
    }
}

static void tick(struct timer *timer)
{
    struct party *party = timer->element->state;
    uint64_t now = time_now();
    timer_set(timer, now + MILLISECOND);
    /* A processor calls nobody, so its threads are seldom stopped. */
    if (party->role->number == PROCESSOR && !party->generations[OLDER])
        return;
    g_rw_lock_writer_lock(&party->lock);
    if (now >= party->retirement)
        g_clear_pointer(&party->generations[OLDER], generation_free);
    for (unsigned i = 0; i < GENERATIONS && party->generations[i]; i++) {
        keep_sessions(party->generations[i], now);
        if (party->role->tick)
            party->role->tick(party->generations[i], now);
    }
    g_rw_lock_writer_unlock(&party->lock);
    party_flush(party);
}

bool party_configure(struct element *element, const struct role *role, GError **error)
{
    struct party *party = element->state;
    party->role = role;
    party->element = element;
    g_rw_lock_init(&party->lock);
    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul"))
        return fail(error, "this CPU has no AES instructions");
    if (!load(party, party->path, error))
        return false;
    for (unsigned thread = 0; thread < options.threads; thread++)
        for (unsigned output = 0; output < element->outputs; output++)
            ((struct party_local *)element_local_of(element, thread))->outbox[output] = g_ptr_array_new();
    return true;
}

bool party_start(struct element *element, GError **error)
{
    timer_set(timer_new(element, tick), time_now());
    return true;
}

static void forget_bundles(struct party *party)
{
    for (unsigned i = 0; i < GENERATIONS; i++)
        g_clear_pointer(&party->generations[i], generation_free);
}

void party_finish(struct element *element)
{
    forget_bundles(element->state);
    for (unsigned thread = 0; thread < options.threads; thread++) {
        struct party_local *local = element_local_of(element, thread);
        for (unsigned output = 0; output < element->outputs; output++)
            for (unsigned i = 0; i < local->outbox[output]->len; i++)
                element_drop(element, LEFT_AT_EXIT, (struct rte_mbuf **)&local->outbox[output]->pdata[i], 1);
    }
}

void party_cleanup(struct element *element)
{
    struct party *party = element->state;
    if (!party->role)
        return;
    forget_bundles(party);
    g_rw_lock_clear(&party->lock);
    for (unsigned thread = 0; thread < options.threads; thread++) {
        struct party_local *local = element_local_of(element, thread);
        for (unsigned output = 0; output < PARTIES_MAX; output++)
            g_clear_pointer(&local->outbox[output], g_ptr_array_unref);
    }
}

static bool write_bundle(struct call *call)
{
    struct party *party = call->state;
    g_autoptr(GString) path = unquote(call->text);
    if (!load(party, path->str, call->error))
        return false;
    party->retirement = time_now() + party->grace;
    return true;
}

static bool read_ready(struct call *call)
{
    const struct generation *generation = ((struct party *)call->state)->generations[NEWEST];
    bool ready = true;
    for (unsigned peer = 0; peer < PARTIES_MAX; peer++)
        ready &= !generation->channels[peer].secret || generation->channels[peer].current;
    return reply(call, "%s", ready ? "true" : "false");
}

static bool read_sent(struct call *call)
{
    const struct generation *generation = ((struct party *)call->state)->generations[NEWEST];
    json_t *peers = json_object();
    for (unsigned peer = 0; peer < PARTIES_MAX; peer++) {
        if (!generation->channels[peer].secret)
            continue;
        json_int_t messages = 0, bytes = 0;
        for (unsigned thread = 0; thread < options.threads; thread++) {
            const struct party_local *local = element_local_of(call->element, thread);
            messages += local->messages[peer];
            bytes += local->bytes[peer];
        }
        g_autofree char *name = peer < PROCESSOR ? g_strdup(peer == ENTRY ? "entry" : "client")
                                                 : g_strdup_printf("processor%u", peer - PROCESSOR + 1);
        json_object_set_new(peers, name, json_pack("{sI sI}", "messages", messages, "bytes", bytes));
    }
    return reply_json(call, peers);
}

const struct handler party_handlers[] = {
    WRITE("bundle", write_bundle, "Loads the bundle at this path. Traffic moves to it once all parties have theirs."),
    READ("ready", read_ready, "Whether the newest bundle has a session with each peer."),
    READ("sent", read_sent, "The messages and UDP payload bytes sent to each peer, as JSON."),
    COUNTER("count", party_local, count, "Packets that this party split, judged or merged."),
    COUNTER("late", party_local, late, "Tokens or replies for a packet that was already settled or given up."),
    COUNTER("sessions", party_local, sessions, "Sessions begun, with all peers."),
    {0},
};
