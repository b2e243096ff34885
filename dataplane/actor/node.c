#include "actor/node.h"

#include <inttypes.h>

/* So that one peer's backlog does not keep the others, or the answers, waiting. */
enum { BYTES_IN_A_TURN = 64 << 10, CHORES_IN_A_TURN = 64 };

unsigned actor_nth(uint64_t bits, unsigned index)
{
    while (index-- > 0)
        bits &= bits - 1;
    return __builtin_ctzll(bits);
}

static void close_channels(struct actor_node *node, unsigned slot)
{
    for (unsigned lane = 0; lane < ACTOR_LANES; lane++)
        lane_clear(&node->peer[slot].lanes[lane]);
    node->heeded &= ~ACTOR_BIT(slot);
}

void actor_node_clear(struct actor_node *node)
{
    for (unsigned slot = 0; slot < ACTOR_SLOTS; slot++)
        close_channels(node, slot);
}

static uint64_t members_of(const struct actor_cluster *cluster)
{
    uint64_t members = 0;
    for (unsigned slot = 0; slot < ACTOR_SLOTS; slot++)
        members |= cluster->incarnations[slot] ? ACTOR_BIT(slot) : 0;
    return members;
}

static bool may_follow(const struct actor_node *node, const struct actor_cluster *cluster, GError **error)
{
    uint64_t members = members_of(cluster), switches = members & ~ACTOR_RUNTIME_BITS;
    if (node->expelled)
        return fail(error, "this member was expelled, and must restart");
    if (cluster->epoch <= node->cluster.epoch)
        return fail(error, "epoch %" PRIu64 " is not after this member's, %" PRIu64, cluster->epoch,
                    node->cluster.epoch);
    if (!switches)
        return fail(error, "a cluster needs a switch");
    if (node->switches && switches != node->switches)
        return fail(error, "a cluster keeps its switches, since they divide the flows between them");
    ACTOR_EACH (slot, members)
        if (cluster->incarnations[slot] == node->peer[slot].buried)
            return fail(error, "a member that has left must restart before it joins again");
    return true;
}

bool actor_configure(struct actor_node *node, const struct actor_cluster *cluster, uint64_t now, GError **error)
{
    struct actor_name own = node->settings.name;
    if (!node->expelled && !memcmp(cluster, &node->cluster, sizeof *cluster))
        return true;
    if (!may_follow(node, cluster, error))
        return false;
    if (cluster->incarnations[own.slot] != own.incarnation) {
        node->expelled = node->cluster.epoch;
        return node->expelled || fail(error, "this member is not among them");
    }

    node->now = now;
    struct actor_cluster old = node->cluster;
    uint64_t leaving = 0, members = members_of(cluster);
    ACTOR_EACH (slot, node->peers)
        leaving |= cluster->incarnations[slot] != old.incarnations[slot] ? ACTOR_BIT(slot) : 0;
    node->peers &= ~leaving;
    ACTOR_EACH (slot, leaving) {
        node->peer[slot].buried = old.incarnations[slot];
        if (actor_guards(node, GUARD_FENCE))
            close_channels(node, slot);
    }
    node->cluster = *cluster;
    node->switches = members & ~ACTOR_RUNTIME_BITS;
    ACTOR_EACH (slot, leaving)
        node->role->left(node, (struct actor_name){slot, old.incarnations[slot]});
    ACTOR_EACH (slot, members & ~node->peers & ~ACTOR_BIT(own.slot)) {
        close_channels(node, slot);
        node->peers |= ACTOR_BIT(slot);
        node->heeded |= ACTOR_BIT(slot);
        node->peer[slot].heard = now;
        node->role->joined(node, slot);
    }
    node->role->configured(node);
    return true;
}

static uint64_t incarnation_heeded(const struct actor_node *node, unsigned slot)
{
    return actor_is_peer(node, slot) ? node->cluster.incarnations[slot] : node->peer[slot].buried;
}

bool actor_receive(struct actor_node *node, const struct actor_frame *frame, struct byte_reader bytes, uint64_t now)
{
    if (node->expelled || frame->from >= ACTOR_SLOTS || !(node->heeded & ACTOR_BIT(frame->from)) ||
        frame->lane >= ACTOR_LANES || frame->from_incarnation != incarnation_heeded(node, frame->from) ||
        frame->to_incarnation != node->settings.name.incarnation)
        return false;
    node->peer[frame->from].heard = now;
    lane_receive(&node->peer[frame->from].lanes[frame->lane], now, &frame->channel, bytes);
    return true;
}

bool actor_may_say(const struct actor_node *node, unsigned from, unsigned type)
{
#define TYPE(name) ACTOR_BIT(ACTOR_##name)
    static const uint64_t between_runtimes =
        TYPE(PREPARE) | TYPE(READY) | TYPE(CANCEL) | TYPE(STATE) | TYPE(COPIES) | TYPE(FORGET);
    static const uint64_t to_switch = TYPE(PACKETS) | TYPE(CLAIM) | TYPE(END) | TYPE(MARK) | TYPE(HOLD) | TYPE(FROZEN) |
                                      TYPE(TAKEN) | TYPE(REPLICA) | TYPE(RECOVER);
    static const uint64_t to_runtime = TYPE(PACKETS) | TYPE(ASK) | TYPE(DISOWN) | TYPE(LEASE) | TYPE(SYNCED) |
                                       TYPE(RETURN) | TYPE(MARK) | TYPE(HELD) | TYPE(VERDICT) | TYPE(GRANT) |
                                       TYPE(GRANTED);
    static const uint64_t between_switches =
        TYPE(TO_HOME) | TYPE(TO_KEEPER) | TYPE(TO_EXIT) | TYPE(POINT) | TYPE(UNPOINT);
#undef TYPE
    bool is_switch = node->settings.name.slot >= ACTOR_RUNTIMES;
    uint64_t types = from >= ACTOR_RUNTIMES ? (is_switch ? between_switches : to_runtime)
                                            : (is_switch ? to_switch : between_runtimes);
    return type <= ACTOR_GRANTED && types & ACTOR_BIT(type) && from < ACTOR_SLOTS && node->heeded & ACTOR_BIT(from);
}

/* The flows that a message makes its receiver work on. A list of keys has about one in this many bytes. */
static unsigned chores_of(unsigned type, struct byte_reader body)
{
    enum { GRANT_BYTES = 48 };
    struct actor_step step;
    if (type == ACTOR_HOLD || type == ACTOR_HELD || type == ACTOR_STATE || type == ACTOR_VERDICT)
        return actor_take_step(&body, &step) ? step.flows : 0;
    return type == ACTOR_GRANT || type == ACTOR_LEASE ? (body.end - body.next) / GRANT_BYTES : 0;
}

static bool consume(struct actor_node *node, unsigned slot, struct channel *channel)
{
    uint64_t first = channel->in.start;
    unsigned type, chores = 0;
    struct byte_reader body;
    while (channel->in.start - first < BYTES_IN_A_TURN && chores < CHORES_IN_A_TURN &&
           lane_peek(channel, &type, &body)) {
        if (actor_may_say(node, slot, type) && !node->role->handle(node, slot, type, body))
            break;
        chores += chores_of(type, body);
        lane_consume(channel, body);
    }
    node->chores += chores;
    return channel->in.start != first;
}

static bool flush(struct actor_node *node, unsigned slot, unsigned lane)
{
    struct channel *channel = &node->peer[slot].lanes[lane];
    if (channel->released == channel->out.start && !channel->owes_answer)
        return false;
    struct actor_name own = node->settings.name;
    struct actor_frame frame = {own.incarnation, incarnation_heeded(node, slot), own.slot, lane};
    bool sent = false;
    for (struct byte_reader bytes;
         lane_next_frame(channel, node->now, node->settings.frame_bytes, &frame.channel, &bytes); sent = true)
        node->host.send(node->host.data, slot, &frame, bytes);
    return sent;
}

bool actor_turn(struct actor_node *node, uint64_t now)
{
    node->chores = 0;
    if (node->expelled)
        return false;
    node->now = now;
    bool worked = false, beats = now >= node->next_heartbeat;
    if (beats)
        node->next_heartbeat = now + node->settings.heartbeat;
    ACTOR_EACH (slot, node->heeded)
        for (struct channel *lane = node->peer[slot].lanes; lane < node->peer[slot].lanes + ACTOR_LANES; lane++) {
            worked |= lane->in.start != lane->in.end && consume(node, slot, lane);
            /* A heartbeat also repeats the news of what was consumed, which may have been lost. */
            lane->owes_answer |= beats && (lane == node->peer[slot].lanes || lane->in.end);
        }
    node->role->conclude(node);
    ACTOR_EACH (slot, node->heeded)
        for (unsigned lane = 0; lane < ACTOR_LANES; lane++)
            worked |= flush(node, slot, lane);
    return worked || node->chores;
}

void actor_tell(struct actor_node *node, unsigned slot, unsigned type, const void *body, size_t size)
{
    if (!actor_is_peer(node, slot))
        return;
    uint8_t *place = lane_message(actor_channel(node, slot), type, size);
    if (size)
        memcpy(place, body, size);
}

void actor_tell_step(struct actor_node *node, unsigned slot, unsigned type, struct actor_step step,
                     const GByteArray *rest)
{
    if (!actor_is_peer(node, slot))
        return;
    struct channel *channel = actor_channel(node, slot);
    size_t more = rest ? rest->len : 0;
    uint8_t *place = mempcpy(lane_message(channel, type, sizeof step + more), &step, sizeof step);
    if (more)
        memcpy(place, rest->data, more);
    if (step.flows == 1)
        lane_cut(channel);
}
