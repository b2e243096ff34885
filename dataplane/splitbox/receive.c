/* Finds a message's session, opens it, and hands it to the role. */
#include "splitbox/party.h"

/* The message may change a session, so it must be taken again by a thread that has the lock alone. */
enum { NEEDS_LOCK = KEPT - 1 };

static void begin_session(struct generation *generation, unsigned peer)
{
    struct party *party = generation->party;
    party_local(party)->sessions++;
    if (peer < PROCESSOR && party->role->begin_epoch)
        party->role->begin_epoch(generation, generation->channels[peer].current);
}

static int take_greeting(struct generation *generation, const struct greeting *greeting)
{
    unsigned peer = greeting->envelope.from;
    struct channel *channel = &generation->channels[peer];
    if (channel->calls) {
        if (!channel_accept(channel, greeting, time_now()))
            return REPLAYED;
        begin_session(generation, peer);
        party_post(generation, peer, MESSAGE_PING, "", 0, "", 0);
        return USED;
    }
    /* So the client's welcome tells the entry that the client has reached every processor. */
    if (!generation_is_connected(generation))
        return NO_SESSION;
    const struct greeting *welcome = channel_answer(channel, greeting);
    if (welcome)
        party_greet(generation->party, peer, welcome);
    return welcome ? USED : REPLAYED;
}

static int take_sealed(struct generation *generation, struct session *session, struct rte_mbuf *mbuf)
{
    struct envelope *envelope = rte_pktmbuf_mtod(mbuf, struct envelope *);
    struct channel *channel = &generation->channels[envelope->from];
    unsigned overhead = sizeof *envelope + channel_tag_bytes(channel);
    if (unlikely(mbuf->data_len < overhead))
        return BAD_MESSAGE;
    struct message message = {mbuf, envelope->kind, envelope->from, (uint8_t *)(envelope + 1),
                              mbuf->data_len - overhead};
    int reason = channel_open(channel, session, envelope, message.length);
    if (unlikely(reason != USED))
        return reason;
    if (unlikely(session == channel->pending)) {
        channel_promote(channel);
        begin_session(generation, message.from);
    }
    if (channel->calls)
        channel->heard = time_recent();
    if (message.kind == MESSAGE_PING)
        party_post(generation, message.from, MESSAGE_PONG, "", 0, "", 0);
    if (message.kind == MESSAGE_PING || message.kind == MESSAGE_PONG)
        return USED;
    const struct role *role = generation->party->role;
    return role->deliver ? role->deliver(generation, &message) : BAD_MESSAGE;
}

static int take(struct party *party, struct rte_mbuf *mbuf, bool alone)
{
    const struct envelope *envelope = rte_pktmbuf_mtod(mbuf, struct envelope *);
    if (unlikely(mbuf->data_len < sizeof *envelope || envelope->from >= PARTIES_MAX))
        return BAD_MESSAGE;
    bool greets = envelope->kind == MESSAGE_HELLO || envelope->kind == MESSAGE_WELCOME;
    if (unlikely(greets && mbuf->data_len != sizeof(struct greeting)))
        return BAD_MESSAGE;
    for (unsigned i = 0; i < GENERATIONS && party->generations[i]; i++) {
        struct generation *generation = party->generations[i];
        struct channel *channel = &generation->channels[envelope->from];
        if (unlikely(greets)) {
            if (channel_trusts(channel, (const struct greeting *)envelope))
                return alone ? take_greeting(generation, (const struct greeting *)envelope) : NEEDS_LOCK;
        } else if (channel->current && channel->current->id == envelope->session) {
            return take_sealed(generation, channel->current, mbuf);
        } else if (channel->pending && channel->pending->id == envelope->session) {
            return alone ? take_sealed(generation, channel->pending, mbuf) : NEEDS_LOCK;
        }
    }
    return NO_SESSION;
}

static COLD int take_alone(struct party *party, struct rte_mbuf *mbuf)
{
    g_rw_lock_reader_unlock(&party->lock);
    g_rw_lock_writer_lock(&party->lock);
    int reason = take(party, mbuf, true);
    g_rw_lock_writer_unlock(&party->lock);
    g_rw_lock_reader_lock(&party->lock);
    return reason;
}

void party_receive(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct party *party = element->state;
    unsigned used = 0;
    g_rw_lock_reader_lock(&party->lock);
    for (unsigned i = 0; i < count; i++) {
        int reason = take(party, mbufs[i], false);
        if (unlikely(reason == NEEDS_LOCK))
            reason = take_alone(party, mbufs[i]);
        if (reason == USED)
            mbufs[used++] = mbufs[i];
        else if (reason != KEPT)
            element_drop(element, reason, &mbufs[i], 1);
    }
    element_drop(element, USED, mbufs, used);
    for (;;) {
        bool more = false;
        for (unsigned i = 0; party->role->settle && i < GENERATIONS && party->generations[i]; i++)
            more |= party->role->settle(party->generations[i]);
        g_rw_lock_reader_unlock(&party->lock);
        party_flush(party);
        if (!more)
            return;
        g_rw_lock_reader_lock(&party->lock);
    }
}
