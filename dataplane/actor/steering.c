/* The switch's work for each packet. */
#include "actor/switch.h"
#include "flow/function.h"

/* The same for both directions, on every host. */
static uint64_t symmetric_hash(const struct flow_key *key)
{
    struct flow_key reverse = flow_key_reverse(key);
    return flow_key_hash(key, 0) + flow_key_hash(&reverse, 0);
}

static unsigned choose(uint64_t slots, uint32_t hash)
{
    return actor_nth(slots, (uint64_t)hash * __builtin_popcountll(slots) >> 32);
}

static bool is_alone(const struct actor_switch *self)
{
    return !(self->node.switches & (self->node.switches - 1));
}

unsigned actor_home_of(const struct actor_switch *self, const struct flow_key *key)
{
    return is_alone(self) ? self->node.settings.name.slot : choose(self->node.switches, symmetric_hash(key) >> 32);
}

/* As a function would, so that fragments and ICMP errors follow their flow. Time stands still, so nothing expires. */
static struct flow *search(struct actor_switch *self, const struct actor_packet *packet, struct flow_key *key)
{
    struct flow_visit visit;
    ptrdiff_t available;
    const uint8_t *ip = actor_packet_ip(packet, &available);
    flow_enter(&visit, &self->entries, ip, available, 0, 0);
    flow_leave(&visit);
    *key = visit.key;
    return visit.flow;
}

/* The buffer is for a peer that pauses. If it stays full though the peer works, it saves no packet and delays them all,
 * so until that overload ends only a short queue is kept. */
static bool has_room(struct actor_switch *self, unsigned slot, const struct channel *channel)
{
    struct actor_overflow *last = &self->overflows[slot];
    bool recent = self->node.now < last->time + self->node.settings.heartbeat;
    if (lane_backlog(channel) < self->node.settings.buffer && !(recent && last->overloaded))
        return true;
    bool overloaded = recent && (last->overloaded || channel->peer_consumed > last->consumed);
    *last = (struct actor_overflow){self->node.now, channel->peer_consumed, overloaded};
    return false;
}

INLINE enum actor_drop pass_on(struct actor_switch *self, unsigned slot, unsigned type,
                               const struct actor_packet *packet, bool admitted)
{
    struct channel *channel = actor_channel(&self->node, slot);
    if (unlikely(lane_backlog(channel) >= MIN(self->node.settings.buffer, ACTOR_WORKING_BACKLOG)) && !admitted &&
        !has_room(self, slot, channel))
        return ACTOR_BUFFER_FULL;
    actor_send_packet(channel, type, packet);
    return ACTOR_CARRIED;
}

static enum actor_drop keep(struct actor_switch *self, GByteArray *queue, const struct actor_packet *packet)
{
    size_t size = actor_packet_size(packet);
    if (self->held_bytes + size > self->node.settings.buffer)
        return ACTOR_BUFFER_FULL;
    self->held_bytes += size;
    self->most_held_bytes = MAX(self->most_held_bytes, self->held_bytes);
    g_byte_array_set_size(queue, queue->len + size);
    actor_put_packet(queue->data + queue->len - size, packet);
    return ACTOR_CARRIED;
}

/* `way` is how the packet came: 0 from outside, the type of its message, or ACTOR_PACKETS from a queue of our own. */
INLINE enum actor_drop steer_known(struct actor_switch *self, unsigned way, const struct actor_packet *packet,
                                   struct actor_entry *entry)
{
    if (unlikely(entry->owner >= ACTOR_RUNTIMES))
        return way == ACTOR_TO_KEEPER ? ACTOR_FLOW_ENDED : pass_on(self, entry->owner, ACTOR_TO_KEEPER, packet, false);
    /* A flow that was born during this barrier may have earlier packets waiting. */
    if (unlikely((entry->orphan && !actor_orphan_grant(self, entry)) ||
                 (self->unanswered && entry->born == self->barrier)))
        return keep(self, self->waiting, packet);
    if (unlikely(entry->hold) && actor_guards(&self->node, GUARD_HOLD))
        return keep(self, entry->hold->packets, packet);
    enum actor_drop fate = pass_on(self, entry->owner, ACTOR_PACKETS, packet, way == ACTOR_PACKETS);
    entry->last = actor_channel(&self->node, entry->owner)->out.end;
    return fate;
}

/* A packet of no known flow leaves nothing behind: the runtime says if it made a flow. */
static enum actor_drop steer_slowly(struct actor_switch *self, unsigned way, const struct actor_packet *packet)
{
    struct flow_key key;
    struct flow *flow = search(self, packet, &key);
    unsigned home = way == ACTOR_TO_HOME ? self->node.settings.name.slot : actor_home_of(self, &key);
    /* Only its home is sure to know which flow has a tuple now. */
    if (flow && (way || home == self->node.settings.name.slot))
        return steer_known(self, way, packet, actor_entry_of(self, flow));
    if (home != self->node.settings.name.slot)
        return way ? ACTOR_FLOW_ENDED : pass_on(self, home, ACTOR_TO_HOME, packet, false);
    if (self->unanswered)
        return keep(self, self->waiting, packet);
    if (!self->accepting || self->node.expelled)
        return ACTOR_NO_RUNTIME;
    return pass_on(self, choose(self->accepting, symmetric_hash(&key)), ACTOR_PACKETS, packet, way == ACTOR_PACKETS);
}

static void steer(struct actor_switch *self, unsigned way, const struct actor_packet *packets, unsigned count,
                  uint8_t *fates)
{
    const struct flow_table *table = self->table;
    struct flow_hint hints[BATCH_MAX];
    bool at_home = way || is_alone(self);
    for (unsigned i = 0; i < count; i++) {
        ptrdiff_t available;
        const uint8_t *ip = actor_packet_ip(&packets[i], &available);
        if (!flow_words_parse(ip, available, &hints[i].words))
            hints[i].words = (struct flow_words){0, FLOW_NOT_PLAIN};
        flow_hint_hashed(&hints[i], &table->index, flow_hash(table, hints[i].words), true);
    }
    flow_hints_resolve(table, hints, count, true);
    for (unsigned i = 0; i < count; i++) {
        const struct flow *flow = hints[i].flow;
        const struct flow_words *key = &flow->keys[flow_ref_key(hints[i].ref)], *words = &hints[i].words;
        enum actor_drop fate = likely(at_home && key->addresses == words->addresses && key->rest == words->rest)
                                   ? steer_known(self, way, &packets[i], actor_entry_of(self, flow))
                                   : steer_slowly(self, way, &packets[i]);
        if (unlikely(fate))
            self->drops[fate]++;
        if (fates)
            fates[i] = fate;
    }
}

void actor_switch_input(struct actor_switch *self, const struct actor_packet *packets, unsigned count, uint8_t *fates)
{
    self->received += count;
    steer(self, 0, packets, count, fates);
}

void actor_steer_list(struct actor_switch *self, unsigned type, struct byte_reader list)
{
    struct actor_packet packets[BATCH_MAX];
    for (unsigned count; (count = actor_take_packets(&list, packets));)
        steer(self, type, packets, count, NULL);
}

void actor_replay(struct actor_switch *self, GByteArray *packets)
{
    self->held_bytes -= packets->len;
    actor_steer_list(self, ACTOR_PACKETS, byte_reader_of(packets));
    g_byte_array_unref(packets);
}

void actor_replay_waiting(struct actor_switch *self)
{
    GByteArray *packets = self->waiting;
    self->waiting = g_byte_array_new();
    actor_replay(self, packets);
}

/* A packet leaves by the home of its new tuple. It gets there after the pointer that its reply will need. */
static unsigned send_to_exits(struct actor_switch *self, struct actor_packet *packets, unsigned count)
{
    unsigned ours = 0;
    for (unsigned i = 0; i < count; i++) {
        struct flow_key key;
        ptrdiff_t available;
        const uint8_t *ip = actor_packet_ip(&packets[i], &available);
        flow_key_parse(ip, available, &key);
        unsigned home = actor_home_of(self, &key);
        if (home == self->node.settings.name.slot)
            packets[ours++] = packets[i];
        else if (pass_on(self, home, ACTOR_TO_EXIT, &packets[i], false))
            self->drops[ACTOR_BUFFER_FULL]++;
    }
    return ours;
}

void actor_emit_list(struct actor_switch *self, unsigned type, struct byte_reader list)
{
    struct actor_packet packets[BATCH_MAX];
    for (unsigned count; (count = actor_take_packets(&list, packets));) {
        if (type == ACTOR_PACKETS && !is_alone(self))
            count = send_to_exits(self, packets, count);
        self->emitted += count;
        if (count)
            self->node.host.deliver(self->node.host.data, packets, count);
    }
}
