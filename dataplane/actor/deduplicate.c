/* Deduplicate and Reduplicate. A repeated payload is replaced by its SHA-256, and IPv4's reserved flag says so.
 * The transport header is left alone, checksum and all, so the packet that is restored is the one that came. */
#include <openssl/evp.h>

#include "flow/function.h"
#include "net/checksum.h"

enum { DIGEST = 32, SHORTEST_PAYLOAD = 2 * DIGEST, IP_REPLACED = 0x8000 };

struct slot {
    uint8_t digest[DIGEST];
    union {
        uint64_t sender; /* a hash of the flow that last sent it */
        GBytes *payload;
    };
};

struct deduplicate {
    uint32_t slot_count, capacity;
    uint64_t timeout;
    struct slot *slots;
    struct flow_function *flows;
    EVP_MD *sha256;
    uint64_t repeats, saved;
};

struct content_flow {
    uint32_t content; /* from the digest of its first payload */
    uint32_t ends[2]; /* of what TCP has sent in each direction */
    uint8_t sent[2];  /* not bools, since any byte may be imported */
};

struct payload {
    struct ip_header *ip;
    uint8_t *bytes;
    uint32_t length;
};

/* Of whole TCP or UDP in IPv4. Otherwise `ip` is NULL. */
static struct payload payload_of(const struct packet *p)
{
    struct flow_words words;
    if (!flow_words_parse(p->network, packet_left(p, p->network), &words))
        return (struct payload){0};
    struct ip_header *ip = (struct ip_header *)p->network;
    uint32_t length = be16(ip->length), headers = sizeof *ip;
    headers += ip->protocol == PROTO_UDP ? sizeof(struct udp_header)
                                         : MAX(tcp_header_length((void *)(ip + 1)), sizeof(struct tcp_header));
    if (length > packet_left(p, p->network) || headers > length)
        return (struct payload){0};
    return (struct payload){ip, p->network + headers, length - headers};
}

static struct slot *slot_of(const struct deduplicate *self, const uint8_t *digest)
{
    return &self->slots[load32(digest) % self->slot_count];
}

static void digest_of(const struct deduplicate *self, struct payload payload, uint8_t *digest)
{
    EVP_Digest(payload.bytes, payload.length, digest, NULL, self->sha256, NULL);
}

/* The packet has room for it. */
static void replace(struct packet *p, struct payload payload, const void *bytes, uint32_t length)
{
    memcpy(payload.bytes, bytes, length);
    p->length = payload.bytes + length - p->data;
    uint16_t old_length = payload.ip->length, old_flags = payload.ip->fragment;
    payload.ip->length = be16(payload.bytes + length - (uint8_t *)payload.ip);
    payload.ip->fragment ^= be16(IP_REPLACED);
    payload.ip->checksum = checksum_replace(payload.ip->checksum, old_length | (uint32_t)old_flags << 16,
                                            payload.ip->length | (uint32_t)payload.ip->fragment << 16);
}

/* A retransmission goes in full, since the far end may have missed the payload that the first try referred to. */
static bool is_new_data(struct content_flow *flow, struct payload payload, bool reply)
{
    if (payload.ip->protocol != PROTO_TCP)
        return true;
    uint32_t sequence = be32(((const struct tcp_header *)(payload.ip + 1))->sequence);
    if (flow->sent[reply] && (int32_t)(sequence - flow->ends[reply]) < 0)
        return false;
    flow->sent[reply] = true;
    flow->ends[reply] = sequence + payload.length;
    return true;
}

static void deduplicate(struct deduplicate *self, struct packet *p, struct payload payload)
{
    uint8_t digest[DIGEST];
    digest_of(self, payload, digest);
    struct flow_visit visit;
    flow_enter(&visit, self->flows, p->network, packet_left(p, p->network), p->flow, flow_now());
    if (!visit.state && flow_create(&visit))
        ((struct content_flow *)visit.state)->content = load32(digest + 4);
    bool may_refer = visit.state && is_new_data(visit.state, payload, visit.reply);
    p->flow = flow_leave(&visit);

    /* UDP's retries look like repeats, so there only another flow's payload is referred to. */
    struct slot *slot = slot_of(self, digest);
    uint64_t sender = flow_key_hash(&visit.key, 0);
    if (may_refer && !memcmp(slot->digest, digest, DIGEST) && (visit.protocol == PROTO_TCP || slot->sender != sender)) {
        replace(p, payload, digest, DIGEST);
        self->repeats++;
        self->saved += payload.length - DIGEST;
    }
    memcpy(slot->digest, digest, DIGEST);
    slot->sender = sender;
}

static void push_deduplicate(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct deduplicate *self = element->state;
    if (!self->flows->follows)
        flow_look_up(self->flows->table, mbufs, count);
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        struct payload payload = payload_of(&p);
        if (payload.ip && payload.ip->fragment & be16(IP_REPLACED)) {
            element_drop(element, 0, &mbufs[i], 1);
            continue;
        }
        if (payload.ip && payload.length >= SHORTEST_PAYLOAD)
            deduplicate(self, &p, payload);
        mbufs[kept++] = packet_close(&p);
    }
    element_push(element, 0, mbufs, kept);
}

static bool restore(struct deduplicate *self, struct rte_mbuf **mbuf, struct payload payload)
{
    const struct slot *slot = payload.length == DIGEST ? slot_of(self, payload.bytes) : NULL;
    if (!slot || !slot->payload || memcmp(slot->digest, payload.bytes, DIGEST) != 0)
        return false;
    const uint8_t *old = packet_open(*mbuf).data;
    size_t size, ip_at = (uint8_t *)payload.ip - old, bytes_at = payload.bytes - old;
    const void *bytes = g_bytes_get_data(slot->payload, &size);
    if (!packet_make_room(mbuf, 0, size))
        return false;
    struct packet p = packet_open(*mbuf);
    replace(&p, (struct payload){(struct ip_header *)(p.data + ip_at), p.data + bytes_at, DIGEST}, bytes, size);
    packet_close(&p);
    self->repeats++;
    self->saved += size - DIGEST;
    return true;
}

static void remember(struct deduplicate *self, struct payload payload)
{
    uint8_t digest[DIGEST];
    digest_of(self, payload, digest);
    struct slot *slot = slot_of(self, digest);
    memcpy(slot->digest, digest, DIGEST);
    g_clear_pointer(&slot->payload, g_bytes_unref);
    slot->payload = g_bytes_new(payload.bytes, payload.length);
}

static void push_reduplicate(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct deduplicate *self = element->state;
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        struct payload payload = payload_of(&p);
        bool replaced = payload.ip && payload.ip->fragment & be16(IP_REPLACED);
        if (!replaced && payload.length >= SHORTEST_PAYLOAD)
            remember(self, payload);
        if (replaced && !restore(self, &mbufs[i], payload))
            element_drop(element, 0, &mbufs[i], 1);
        else
            mbufs[kept++] = mbufs[i];
    }
    element_push(element, 0, mbufs, kept);
}

static bool configure(struct element *element, GError **error)
{
    struct deduplicate *self = element->state;
    self->slots = g_new0(struct slot, self->slot_count);
    self->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    return self->sha256 || fail(error, "OpenSSL does not offer SHA-256");
}

static int target(void *shared, const void *state, const struct flow *flow, unsigned count)
{
    return (int)(((const struct content_flow *)state)->content % count);
}

static bool link_deduplicate(struct element *element, GError **error)
{
    static const struct flow_class kept = {
        .name = "Deduplicate", .version = 1, .size = sizeof(struct content_flow), .migration_target = target};
    struct deduplicate *self = element->state;
    self->flows = flow_join(element, &kept, self, MAX(self->timeout, 1), self->capacity, error);
    return self->flows;
}

static void cleanup(struct element *element)
{
    struct deduplicate *self = element->state;
    for (uint32_t i = 0; self->slots && element->class->push == push_reduplicate && i < self->slot_count; i++)
        g_clear_pointer(&self->slots[i].payload, g_bytes_unref);
    g_free(self->slots);
    EVP_MD_free(self->sha256);
}

#define SLOTS_ARG                                                            \
    ARG(deduplicate, slot_count, "SLOTS", arg_unsigned, POSITIONAL, "65536", \
        "Payloads that are remembered; the same at both ends.", .min = 1, .max = 1 << 24)
#define SAVINGS                                                                                                      \
    HANDLERS(FIELD("repeats", deduplicate, repeats, arg_unsigned, READABLE, "Payloads that travelled as a digest."), \
             FIELD("saved", deduplicate, saved, arg_unsigned, READABLE, "Bytes that this saved."))

ELEMENT(deduplicate, "Deduplicate",
        .help = "Replaces a TCP or UDP payload in IPv4 that it has sent before with a digest, which Reduplicate undoes. "
                "In an ActorRuntime, flows that begin with the same payload move to one runtime. Put it last in a chain.",
        ARGS(SLOTS_ARG,
             ARG(deduplicate, timeout, "TIMEOUT", arg_duration, KEYWORD, "60", "An idle flow is forgotten after this."),
             FLOW_CAPACITY_ARG(deduplicate, capacity)),
        SAVINGS, REASONS("reserved flag set"), .configure = configure, .link = link_deduplicate,
        .push = push_deduplicate, FLOW_HOOKS, .cleanup = cleanup);

ELEMENT_NAMED(reduplicate, deduplicate, "Reduplicate",
              .help = "Restores the payloads that Deduplicate replaced. It needs the IP header marked.", ARGS(SLOTS_ARG),
              SAVINGS, REASONS("unknown content"), .configure = configure, .push = push_reduplicate, .cleanup = cleanup);
