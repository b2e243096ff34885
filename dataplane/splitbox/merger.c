#include "splitbox/merger.h"

#include "splitbox/action.h"

enum slot_state { CLOSED, WAITING, DECIDED };

struct slot {
    uint64_t sequence, since;
    uint64_t replied; /* a bit for each processor */
    struct rte_mbuf *mbuf;
    uint32_t leaf;
    uint16_t missing; /* bytes of the packet */
    uint8_t state;
    bool disputed;
};

INLINE struct slot *slot_at(const struct merger *self, uint64_t sequence)
{
    return &self->slots[sequence & (self->bundle->window - 1)];
}

static struct rte_mbuf *close_slot(struct merger *self, struct slot *slot)
{
    slot->state = CLOSED;
    self->held -= slot->mbuf != NULL;
    return g_steal_pointer(&slot->mbuf);
}

static void give_up(struct merger *self, struct slot *slot)
{
    struct rte_mbuf *mbuf = close_slot(self, slot);
    int reason = slot->disputed ? DISAGREEMENT : slot->missing ? INCOMPLETE : MISSING_REPLY;
    if (mbuf)
        element_drop(self->party->element, reason, &mbuf, 1);
}

static void release(struct merger *self, struct slot *slot)
{
    const struct bundle *bundle = self->bundle;
    if (unlikely(slot->disputed)) {
        give_up(self, slot);
        return;
    }
    struct packet p = packet_open(close_slot(self, slot));
    const struct action *action =
        bundle->paper ? &self->shares[slot - self->slots] : (struct action *)bundle->actions.data + slot->leaf;
    party_local(self->party)->count += p.length > 0;
    if (!action->passes || !p.length) {
        element_drop(self->party->element, p.length ? DENIED : DUMMY, &(struct rte_mbuf *){p.mbuf}, 1);
        return;
    }
    if (bundle->paper)
        xor_bytes(p.data, bundle_blind(bundle, slot->sequence) + bundle->width, MIN(p.length, BLINDED_BYTES));
    if (action->rewrites)
        action_rewrite(action, &p);
    packet_set_anno_byte(&p, ANNO_PAINT, action->output);
    party_queue(self->party, 0, packet_close(&p));
}

/* Stops waiting for the packets before `sequence`, and releases those that are then in turn. */
static void advance(struct merger *self, uint64_t sequence)
{
    /* Every decided packet is within one window of `next`. */
    for (uint64_t end = self->next + self->bundle->window;; self->next++) {
        if (unlikely(self->next == end))
            self->next = MAX(end, sequence);
        struct slot *slot = slot_at(self, self->next);
        bool settled = slot->sequence == self->next && slot->state != WAITING;
        if (!settled && self->next >= sequence)
            return;
        if (settled && slot->state == DECIDED)
            release(self, slot);
    }
}

/* NULL if that packet's time has passed. */
static struct slot *waiting_slot(struct merger *self, uint64_t sequence)
{
    struct slot *slot = slot_at(self, sequence);
    if (slot->sequence >= sequence)
        return slot->sequence == sequence && slot->state == WAITING ? slot : NULL;
    if (unlikely(sequence >= self->next + self->bundle->window))
        advance(self, sequence - self->bundle->window + 1);
    if (unlikely(slot->state != CLOSED))
        give_up(self, slot);
    *slot = (struct slot){.sequence = sequence, .since = time_recent(), .state = WAITING};
    if (self->shares)
        self->shares[slot - self->slots] = (struct action){0};
    return slot;
}

INLINE void decide_if_whole(struct merger *self, struct slot *slot)
{
    if (slot->replied != UINT64_MAX >> (64 - self->bundle->processors) || !slot->mbuf || slot->missing)
        return;
    self->decided = MAX(self->decided, slot->sequence);
    slot->state = DECIDED;
    if (slot->sequence < self->next)
        release(self, slot);
    else
        advance(self, 0);
}

static uint8_t *header_at(const struct packet *p, uint16_t place)
{
    return place && place <= p->length + 1 ? p->data + place - 1 : NULL;
}

/* A packet that came in one message stays in that message's buffer. */
static bool begin_packet(struct slot *slot, const struct message *message, struct packet_part part, bool whole)
{
    struct rte_mbuf *mbuf = whole ? message->mbuf : packet_new(NULL, part.total);
    if (!mbuf)
        return false;
    struct packet p = {mbuf, whole ? message->body + sizeof part : rte_pktmbuf_mtod(mbuf, uint8_t *), part.total};
    if (!whole)
        memset(p.data, 0, p.length);
    p.mac = header_at(&p, part.mac);
    p.network = header_at(&p, part.network);
    p.transport = header_at(&p, part.transport);
    slot->mbuf = packet_close(&p);
    slot->missing = whole ? 0 : part.total;
    return true;
}

int merger_add_part(struct merger *self, const struct message *message)
{
    struct packet_part part;
    if (message->length < sizeof part)
        return BAD_MESSAGE;
    memcpy(&part, message->body, sizeof part);
    uint32_t length = message->length - sizeof part;
    /* No epoch lasts that long, and sums of such numbers could wrap. */
    if (part.offset + length > part.total || part.sequence > INT64_MAX)
        return BAD_MESSAGE;
    struct slot *slot = waiting_slot(self, part.sequence);
    if (!slot)
        return LATE;
    self->highest = MAX(self->highest, part.sequence);
    bool whole = length == part.total && !slot->mbuf;
    if (!slot->mbuf) {
        if (!begin_packet(slot, message, part, whole))
            return NO_BUFFER;
        self->held++;
    }
    if (!whole) {
        if (part.total != slot->mbuf->data_len || length > slot->missing)
            return BAD_MESSAGE;
        memcpy(rte_pktmbuf_mtod(slot->mbuf, uint8_t *) + part.offset, message->body + sizeof part, length);
        slot->missing -= length;
    }
    decide_if_whole(self, slot);
    return whole ? KEPT : USED;
}

void merger_add_reply(struct merger *self, unsigned processor, uint64_t sequence, const uint8_t *answer)
{
    /* A reply may overtake its packet, but may not claim the slot of one that could still be waiting. */
    struct slot *slot = sequence <= self->highest + self->bundle->window / 2 ? waiting_slot(self, sequence) : NULL;
    if (unlikely(!slot)) {
        party_local(self->party)->late++;
        return;
    }
    uint64_t bit = UINT64_C(1) << processor;
    if (self->shares) {
        xor_bytes(&self->shares[slot - self->slots], answer, sizeof *self->shares);
    } else {
        uint32_t leaf = load32(answer);
        slot->disputed |= leaf >= self->bundle->leaf_count || (slot->replied && leaf != slot->leaf);
        slot->leaf = leaf;
    }
    /* The link has removed copies, so this processor has answered twice. */
    slot->disputed |= (slot->replied & bit) != 0;
    slot->replied |= bit;
    decide_if_whole(self, slot);
}

static void give_up_older(struct merger *self, uint64_t time)
{
    for (unsigned i = 0; self->held && i < self->bundle->window; i++)
        if (self->slots[i].state == WAITING && self->slots[i].since <= time)
            give_up(self, &self->slots[i]);
}

void merger_tick(struct merger *self, uint64_t now)
{
    if (now >= self->next_sweep) {
        give_up_older(self, now - MIN(now, self->party->timeout));
        self->next_sweep = now + self->party->timeout / 4;
    }
    advance(self, self->overdue);
    self->overdue = self->decided;
}

void merger_init(struct merger *self, struct party *party, const struct bundle *bundle)
{
    *self = (struct merger){party, bundle, g_new0(struct slot, bundle->window),
                            bundle->paper ? g_new(struct action, bundle->window) : NULL, .next = FIRST_PACKET};
}

void merger_clear(struct merger *self)
{
    advance(self, self->decided);
    give_up_older(self, UINT64_MAX);
    g_free(self->slots);
    g_free(self->shares);
}

void merger_reset(struct merger *self)
{
    merger_clear(self);
    merger_init(self, self->party, self->bundle);
}
