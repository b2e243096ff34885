#include "splitbox/party.h"

/* The outputs go to the peers in the order of their numbers. The client's first is for the packets that pass. */
static unsigned output_to(const struct party *party, unsigned peer)
{
    unsigned role = party->role->number;
    return role == ENTRY ? peer - 1 : role == CLIENT && peer == ENTRY ? 1 : peer;
}

void party_queue(struct party *party, unsigned output, struct rte_mbuf *mbuf)
{
    g_ptr_array_add(party_local(party)->outbox[output], mbuf);
}

static void queue_message(struct party *party, unsigned peer, struct rte_mbuf *mbuf)
{
    struct party_local *local = party_local(party);
    local->messages[peer]++;
    local->bytes[peer] += mbuf->data_len;
    party_queue(party, output_to(party, peer), mbuf);
}

void party_greet(struct party *party, unsigned peer, const struct greeting *greeting)
{
    struct rte_mbuf *mbuf = packet_new(greeting, sizeof *greeting);
    if (mbuf)
        queue_message(party, peer, mbuf);
}

void party_send(struct generation *generation, unsigned peer, enum message_kind kind, struct rte_mbuf **mbufs,
                unsigned count)
{
    struct channel *channel = &generation->channels[peer];
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        packet_clear(&p);
        packet_append(&p, channel_tag_bytes(channel));
        *(struct envelope *)packet_prepend(&p, sizeof(struct envelope)) = channel_envelope(channel, kind);
        queue_message(generation->party, peer, packet_close(&p));
    }
    /* The cipher's wide loads would stall on narrow stores that had only just been made. */
    for (unsigned i = 0; i < count; i++) {
        struct envelope *envelope = rte_pktmbuf_mtod(mbufs[i], struct envelope *);
        channel_seal(channel, envelope, envelope + 1,
                     mbufs[i]->data_len - sizeof *envelope - channel_tag_bytes(channel));
    }
}

/* Queues a message that has only its envelope so far, or returns NULL. */
static struct envelope *begin_message(struct generation *generation, unsigned peer, enum message_kind kind,
                                      size_t length)
{
    struct channel *channel = &generation->channels[peer];
    struct rte_mbuf *mbuf =
        channel->current ? packet_new(NULL, sizeof(struct envelope) + length + channel_tag_bytes(channel)) : NULL;
    if (unlikely(!mbuf))
        return NULL;
    struct envelope *envelope = rte_pktmbuf_mtod(mbuf, struct envelope *);
    *envelope = channel_envelope(channel, kind);
    queue_message(generation->party, peer, mbuf);
    return envelope;
}

void party_post(struct generation *generation, unsigned peer, enum message_kind kind, const void *head,
                size_t head_length, const void *rest, size_t rest_length)
{
    struct envelope *envelope = begin_message(generation, peer, kind, head_length + rest_length);
    if (unlikely(!envelope))
        return;
    memcpy(mempcpy(envelope + 1, head, head_length), rest, rest_length);
    channel_seal(&generation->channels[peer], envelope, envelope + 1, head_length + rest_length);
}

void party_post_tokens(struct generation *generation, uint64_t epoch, uint64_t number, uint64_t *tokens,
                       unsigned records, unsigned each)
{
    unsigned total = records * each, most = (party_room(generation->party) - sizeof(struct token_run)) / sizeof *tokens;
    unsigned processors = generation->bundle->processors;
    for (unsigned done = 0; done < total; done += most) {
        /* This overwrites tokens that have been sent, and saves copying the others for each processor. */
        struct token_run *run = (struct token_run *)(tokens + done) - 1;
        *run = (struct token_run){epoch, number + done / each, done % each};
        size_t length = sizeof *run + MIN(most, total - done) * sizeof *tokens;
        struct envelope *envelopes[PROCESSORS_MAX];
        for (unsigned i = 0; i < processors; i++)
            envelopes[i] = begin_message(generation, PROCESSOR + i, MESSAGE_TOKENS, length);
        for (unsigned i = 0; i < processors; i++)
            if (likely(envelopes[i]))
                channel_seal(&generation->channels[PROCESSOR + i], envelopes[i], run, length);
    }
}

void party_flush(struct party *party)
{
    struct party_local *local = party_local(party);
    for (unsigned output = 0; output < party->element->outputs; output++) {
        GPtrArray *outbox = local->outbox[output];
        while (outbox->len) {
            struct rte_mbuf *mbufs[BATCH_MAX];
            unsigned count = MIN(outbox->len, BATCH_MAX);
            memcpy(mbufs, outbox->pdata, count * sizeof *mbufs);
            g_ptr_array_remove_range(outbox, 0, count);
            element_push(party->element, output, mbufs, count);
        }
    }
}
