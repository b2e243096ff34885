/* Party A: sends each packet to the client, and what stands for its header to the processors. */
#include <openssl/rand.h>

#include "filter/packet_key.h"
#include "splitbox/party.h"
#include "splitbox/tokens.h"

struct entry {
    struct matcher layout; /* only says how to make header strings, which are the firewall's keys */
    struct tokenizer *tokenizer;
    uint64_t epoch, sequence;
};

static bool open_entry(struct generation *generation, GError **error)
{
    const struct bundle *bundle = generation->bundle;
    struct entry *self = generation->state = g_new0(struct entry, 1);
    self->layout.lanes = BLOCK_LANES + bundle->lanes.size / sizeof *self->layout.source;
    self->layout.blocks = bundle->width / AES_BLOCK;
    memcpy(self->layout.source + BLOCK_LANES, bundle->lanes.data, bundle->lanes.size);
    memcpy(self->layout.reach, bundle->reach.data, bundle->reach.size);
    if (!bundle->paper)
        self->tokenizer = tokenizer_new(bundle->masks.data, bundle->mask_count, bundle->width);
    return true;
}

static void close_entry(struct generation *generation)
{
    tokenizer_free(((struct entry *)generation->state)->tokenizer);
    g_free(generation->state);
}

static void begin_epoch(struct generation *generation, const struct session *session)
{
    struct entry *self = generation->state;
    self->epoch = session->epoch;
    self->sequence = FIRST_PACKET;
    if (self->tokenizer)
        tokenizer_set_key(self->tokenizer, session->token_key);
}

/* The lane of the transport length becomes all ones, so that masking leaves the mask's number there. */
static void finish_header(const struct bundle *bundle, uint16_t *lanes)
{
    const struct threshold *thresholds = bundle->thresholds.data;
    for (size_t i = 0; i < bundle->thresholds.size / sizeof *thresholds; i++) {
        uint16_t *lane = &lanes[thresholds[i].bit / 16], bit = 1 << thresholds[i].bit % 16;
        *lane = lanes[thresholds[i].lane] >= thresholds[i].least ? *lane | bit : *lane & ~bit;
    }
    lanes[LANE_TRANSPORT_LENGTH] = UINT16_MAX;
}

static uint16_t place_of(const struct packet *p, const uint8_t *header)
{
    return header && header >= p->data && header <= p->data + p->length ? header - p->data + 1 : 0;
}

static void send_in_parts(struct generation *generation, struct rte_mbuf *mbuf, struct packet_part part, uint32_t most)
{
    for (uint32_t offset = 0; offset < part.total; offset += most) {
        part.offset = offset;
        party_post(generation, CLIENT, MESSAGE_PACKET, &part, sizeof part, rte_pktmbuf_mtod(mbuf, uint8_t *) + offset,
                   MIN(most, part.total - offset));
    }
    element_drop(generation->party->element, USED, &mbuf, 1);
}

/* A packet that fits one message becomes that message. */
static void send_packets(struct generation *generation, struct rte_mbuf **mbufs, unsigned count, uint64_t first)
{
    const struct bundle *bundle = generation->bundle;
    uint32_t most = party_room(generation->party) - sizeof(struct packet_part);
    unsigned sent = 0;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        struct packet_part part = {
            first + i, p.length, 0, place_of(&p, p.mac), place_of(&p, p.network), place_of(&p, p.transport)};
        if (bundle->paper)
            xor_bytes(p.data, bundle_blind(bundle, first + i) + bundle->width, MIN(p.length, BLINDED_BYTES));
        if (likely(p.length <= most && packet_headroom(&p) >= sizeof part + sizeof(struct envelope) &&
                   packet_tailroom(&p) >= GCM_TAG)) {
            *(struct packet_part *)packet_prepend(&p, sizeof part) = part;
            packet_store_bounds(&p, NULL);
            continue;
        }
        party_send(generation, CLIENT, MESSAGE_PACKET, mbufs + sent, i - sent);
        send_in_parts(generation, mbufs[i], part, most);
        sent = i + 1;
    }
    party_send(generation, CLIENT, MESSAGE_PACKET, mbufs + sent, count - sent);
}

/* The paper's scheme sends a dummy in place of the next packet for as long as the chance comes up. */
static void send_dummies(struct generation *generation)
{
    struct entry *self = generation->state;
    const struct bundle *bundle = generation->bundle;
    uint64_t room[TOKENS_HEADROOM + 1 + HEADER_MAX / sizeof(uint64_t)], *random = room + TOKENS_HEADROOM;
    while (RAND_bytes((uint8_t *)random, sizeof *random + bundle->width) == 1 &&
           (double)random[0] < bundle->dummies * 0x1p64) {
        struct packet_part part = {self->sequence++};
        party_post(generation, CLIENT, MESSAGE_PACKET, &part, sizeof part, "", 0);
        party_post_tokens(generation, self->epoch, part.sequence, random + 1, 1, bundle->width / sizeof *random);
    }
}

/* Removes the packets that no rule may see, and their headers. */
static unsigned make_headers(struct generation *generation, struct rte_mbuf **mbufs, unsigned count, uint8_t *headers)
{
    struct entry *self = generation->state;
    size_t width = generation->bundle->width, kept = 0;
    uint8_t outcomes[BATCH_USUAL];
    filter_make_keys(&self->layout, mbufs, count, (uint16_t *)headers, outcomes);
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        if (unlikely(outcomes[i] != KEY_MADE || p.network < p.data)) {
            element_drop(generation->party->element, outcomes[i] == KEY_EVASIVE ? EVASIVE : MALFORMED, &mbufs[i], 1);
            continue;
        }
        if (unlikely(kept != i))
            memcpy(headers + kept * width, headers + i * width, width);
        finish_header(generation->bundle, (uint16_t *)(headers + kept * width));
        mbufs[kept++] = mbufs[i];
    }
    return kept;
}

/* Returns how many of the packets it took. */
static unsigned split(struct generation *generation, struct rte_mbuf **mbufs, unsigned count)
{
    struct entry *self = generation->state;
    const struct bundle *bundle = generation->bundle;
    uint64_t room[TOKENS_HEADROOM + BATCH_USUAL * (HEADER_MAX / sizeof(uint64_t))], *headers = room + TOKENS_HEADROOM;
    unsigned most = !bundle->paper ? tokenizer_batch(self->tokenizer) : bundle->dummies > 0 ? 1 : BATCH_USUAL;
    unsigned taken = MIN(count, most), words = bundle->width / sizeof *headers;
    if (!(count = make_headers(generation, mbufs, taken, (uint8_t *)headers)))
        return taken;
    if (bundle->dummies > 0)
        send_dummies(generation);
    uint64_t first = self->sequence;
    self->sequence += count;
    send_packets(generation, mbufs, count, first);
    if (bundle->paper) {
        for (size_t i = 0; i < count; i++)
            xor_bytes(headers + i * words, bundle_blind(bundle, first + i), bundle->width);
        party_post_tokens(generation, self->epoch, first, headers, count, words);
    } else {
        uint64_t *tokens = tokenizer_run(self->tokenizer, first, count, bundle->packets_per_key, headers);
        party_post_tokens(generation, self->epoch, first, tokens, count, bundle->mask_count);
    }
    party_local(generation->party)->count += count;
    return taken;
}

static struct generation *generation_in_use(const struct party *party)
{
    for (unsigned i = 0; i < GENERATIONS && party->generations[i]; i++)
        if (generation_is_connected(party->generations[i]))
            return party->generations[i];
    return NULL;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    if (port) {
        party_receive(element, port, mbufs, count);
        return;
    }
    for (unsigned done = 0; done < count; party_flush(element->state)) {
        struct generation *generation = generation_in_use(element->state);
        if (unlikely(!generation)) {
            element_drop(element, NO_SESSION, mbufs + done, count - done);
            return;
        }
        done += split(generation, mbufs + done, count - done);
    }
}

static bool configure(struct element *element, GError **error)
{
    static const struct role role = {ENTRY, open_entry, close_entry, begin_epoch};
    return party_configure(element, &role, error);
}

ELEMENT_NAMED(splitbox_entry, party, "SplitBoxEntry",
    .help = "Where traffic enters SplitBox. Input 0 takes packets with a marked IP header, and input 1 the other parties' messages. Output 0 gives messages for the client, and the next ones those for each processor.",
    .ports = "2/3-", ARGS(PARTY_ARGS), PARTY_CLASS, .configure = configure, .push = push);
