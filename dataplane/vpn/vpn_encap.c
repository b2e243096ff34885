#include "engine/kernel.h"
#include "net/checksum.h"
#include "vpn/nonces.h"
#include "vpn/tunnel.h"

struct vpn_encap {
    char *source, *destination, *nonce_file;
    uint8_t ttl;
    uint64_t first_iv;
    bool ip6, threaded;
    struct ip6_address addresses[2]; /* in IPv4, the first eight bytes hold both */
    struct tunnel tunnel;
};

struct vpn_encap_local {
    struct nonces nonces;
    uint64_t count;
};

struct vpn_encap_job {
    struct esp_job esp;
    uint8_t *outer;
    uint32_t length;
    uint64_t sequence;
};

struct vpn_encap_stage {
    int verdicts[BATCH_MAX];
};

enum {
    VPN_ENCAP_MOST_HEAD = sizeof(struct ip6_header) + sizeof(struct ah_header) + 4 + sizeof(struct esp_header),
    VPN_ENCAP_MOST_TAIL = 3 + ESP_TRAILER + GCM_TAG,
};
enum { VPN_ENCAP_NOT_IP, VPN_ENCAP_TOO_LONG, VPN_ENCAP_EXHAUSTED, VPN_ENCAP_FAILED };

static COLD bool vpn_encap_renew(struct element *element, struct nonces *nonces)
{
    g_autoptr(GError) error = NULL;
    const struct vpn_encap *self = element->state;
    /* A failure is reported once, and then leaves the range empty for good. */
    if (nonces->end && nonces_reserve(nonces, self->nonce_file, &error))
        return true;
    if (error)
        element_warn(element, "%s", error->message);
    *nonces = (struct nonces){0};
    return false;
}

/* The outer header takes the inner one's traffic class (RFC 6040) and its DF bit (RFC 4301, section 5.1.2.1). */
INLINE void vpn_encap_write_outer(const struct vpn_encap *self, uint8_t *outer, uint32_t length, const uint8_t *inner,
                                  uint64_t sequence)
{
    uint8_t protocol = tunnel_has_ah(&self->tunnel) ? PROTO_AH : PROTO_ESP;
    if (self->ip6) {
        *(struct ip6_header *)outer = (struct ip6_header){be32(6U << 28 | traffic_class(inner) << 20),
                                                          be16(length - sizeof(struct ip6_header)),
                                                          protocol,
                                                          self->ttl,
                                                          self->addresses[0],
                                                          self->addresses[1]};
        return;
    }
    uint16_t fragment =
        is_ip6(inner) ? 0 : load16(inner + offsetof(struct ip_header, fragment)) & be16(IP_DONT_FRAGMENT);
    ip_write_header(outer, (struct ip_header){IP_PLAIN, traffic_class(inner), be16(length), be16(sequence), fragment,
                                              self->ttl, protocol, 0, load32(self->addresses),
                                              load32(self->addresses->bytes + sizeof(uint32_t))});
}

INLINE uint64_t vpn_encap_next_sequence(struct vpn_encap *self)
{
    return self->threaded ? __atomic_add_fetch(&self->tunnel.sequence, 1, __ATOMIC_RELAXED) : ++self->tunnel.sequence;
}

/* Writes every header and the trailer, and returns a verdict. `self` is a copy. */
INLINE int vpn_encap_frame(const struct vpn_encap *self, const struct step *step, struct packet *p,
                           struct vpn_encap_job *job)
{
    struct vpn_encap_local *local = step->local;
    const struct tunnel *tunnel = &self->tunnel;
    uint8_t *inner = p->network;
    uint32_t inner_length = whole_ip_length(inner, packet_left(p, inner));
    if (unlikely(!inner_length || inner < p->data))
        return DROP(VPN_ENCAP_NOT_IP);

    bool has_esp = tunnel_has_esp(tunnel), has_ah = tunnel_has_ah(tunnel);
    uint32_t padding = -(inner_length + ESP_TRAILER) % 4, tail = has_esp ? padding + ESP_TRAILER + GCM_TAG : 0;
    uint32_t head =
        outer_header_size(self->ip6) + (has_ah ? ah_size(self->ip6) : 0) + (has_esp ? sizeof(struct esp_header) : 0);
    uint32_t length = head + inner_length + tail;
    if (unlikely(length + (inner - p->data) > PACKET_MAX))
        return DROP(VPN_ENCAP_TOO_LONG);
    if (unlikely(packet_headroom(p) < head || packet_tailroom(p) < tail))
        return NO_ROOM;
    if (unlikely(has_esp && local->nonces.next == local->nonces.end) && !vpn_encap_renew(step->element, &local->nonces))
        return DROP(VPN_ENCAP_FAILED);
    uint64_t sequence = vpn_encap_next_sequence(step->element->state);
    if (unlikely(sequence > (tunnel->extended ? INT64_MAX : UINT32_MAX)))
        return DROP(VPN_ENCAP_EXHAUSTED);

    uint8_t *outer = inner - head, next = is_ip6(inner) ? PROTO_IP6 : PROTO_IP;
    uint64_t start = load64(inner); /* read once, since any store might have changed it for all the compiler knows */
    tunnel_reframe(p, outer, length, self->ip6);
    vpn_encap_write_outer(self, outer, length, (const uint8_t *)&start, sequence);
    if (has_esp) {
        struct esp_header *esp = (struct esp_header *)inner - 1;
        *esp = (struct esp_header){be32(tunnel->spi), be32(sequence), be64(local->nonces.next++)};
        memcpy(inner + inner_length, (const uint8_t[]){1, 2, 3, 4}, 4);
        memcpy(inner + inner_length + padding, (const uint8_t[]){padding, next}, ESP_TRAILER);
        esp_job_set(&job->esp, tunnel, esp, sizeof *esp + inner_length + tail, sequence);
        next = PROTO_ESP;
    }
    if (has_ah) {
        struct ah_header *ah = (struct ah_header *)(outer + outer_header_size(self->ip6));
        memset(ah, 0, ah_size(self->ip6));
        *ah = (struct ah_header){next, ah_size(self->ip6) / 4 - 2, 0, be32(tunnel->spi), be32(sequence)};
    }
    packet_mark_network(p, outer, outer_header_size(self->ip6));
    if (self->ip6)
        packet_set_dst_ip6(p, &self->addresses[1]);
    else
        p->dst_ip = load32(self->addresses->bytes + sizeof(uint32_t));
    job->outer = outer, job->length = length, job->sequence = sequence;
    return 0;
}

INLINE int vpn_encap_protect(const struct vpn_encap *self, struct vpn_encap_local *local,
                             const struct vpn_encap_job *job)
{
    struct ah_header *ah = (struct ah_header *)(job->outer + outer_header_size(self->ip6));
    if (tunnel_has_esp(&self->tunnel))
        esp_seal(&self->tunnel, &job->esp);
    if (tunnel_has_ah(&self->tunnel) && !ah_compute(&self->tunnel, job->outer, job->length, job->sequence, ah->icv))
        return DROP(VPN_ENCAP_FAILED);
    local->count++;
    return 0;
}

/* The cipher reads its inputs as vectors, and would wait for each one that had only just been stored. So the whole
 * batch is framed first. */
INLINE void vpn_encap_batch(const struct step *step, int *verdicts, struct rte_mbuf **mbufs, unsigned count,
                            uint8_t protocol, bool ip6)
{
    const struct vpn_encap *state = step->element->state;
    const struct tunnel *tunnel = &state->tunnel;
    /* No store to a packet can be suspected of changing this copy, so it stays in registers. */
    const struct vpn_encap self = {
        .ttl = state->ttl,
        .ip6 = ip6,
        .addresses = {state->addresses[0], state->addresses[1]},
        .tunnel = {tunnel->spi, protocol, tunnel->extended, .salt = tunnel->salt},
    };
    struct vpn_encap_job jobs[BATCH_MAX];
    for (unsigned i = 0; i < count; i++) {
        int verdict;
        do {
            struct packet opened = packet_open(mbufs[i]), p = opened;
            verdict = vpn_encap_frame(&self, step, &p, &jobs[i]);
            if (likely(!verdict))
                pass_close(&p, &opened, verdict, true);
        } while (unlikely(verdict == NO_ROOM) && packet_make_room(&mbufs[i], VPN_ENCAP_MOST_HEAD, VPN_ENCAP_MOST_TAIL));
        verdicts[i] = verdict == NO_ROOM ? DROP(NO_BUFFER) : verdict;
    }
    for (unsigned i = 0; i < count; i++)
        if (likely(!verdicts[i]))
            verdicts[i] = vpn_encap_protect(state, step->local, &jobs[i]);
}

/* The usual tunnel gets a loop of its own, without the tests for the others. */
INLINE void vpn_encap_prepare(const struct vpn_encap *self, const struct step *step, struct vpn_encap_stage *stage,
                              struct rte_mbuf **mbufs, unsigned count)
{
    if (self->tunnel.protocol == TUNNEL_ESP && !self->ip6)
        vpn_encap_batch(step, stage->verdicts, mbufs, count, TUNNEL_ESP, false);
    else
        vpn_encap_batch(step, stage->verdicts, mbufs, count, self->tunnel.protocol, self->ip6);
}

KERNEL vpn_encap_kernel(const struct vpn_encap *self, const struct step *step, struct packet *p)
{
    return ((const struct vpn_encap_stage *)step->stage)->verdicts[step->index];
}

static bool vpn_encap_configure(struct element *element, GError **error)
{
    struct vpn_encap *self = element->state;
    struct scope scope = element_scope(element);
    uint32_t ends[2];
    if (parse_ip(self->source, scope, &ends[0], NULL) && parse_ip(self->destination, scope, &ends[1], NULL))
        memcpy(self->addresses, ends, sizeof ends);
    else if (!(self->ip6 = parse_ip6(self->source, scope, &self->addresses[0], NULL) &&
                           parse_ip6(self->destination, scope, &self->addresses[1], NULL)))
        return fail(error, "SRC and DST must be two IPv4 or two IPv6 addresses, not '%.80s' and '%.80s'", self->source,
                    self->destination);
    if (!self->nonce_file && !self->tunnel.ephemeral)
        self->nonce_file = g_build_filename(g_get_user_state_dir(), "weir", "vpn-nonces", NULL);
    if (arg_given(element, "UNSAFE_IV") && !options.simtime)
        return fail(error, "UNSAFE_IV repeats nonces, so it works only under --simtime");
    return tunnel_load_keys(&self->tunnel, error);
}

static bool vpn_encap_start(struct element *element, GError **error)
{
    struct vpn_encap *self = element->state;
    self->threaded = element->threads & (element->threads - 1);
    for (unsigned thread = 0; thread < options.threads && tunnel_has_esp(&self->tunnel); thread++) {
        struct nonces *nonces = &((struct vpn_encap_local *)element_local_of(element, thread))->nonces;
        if (arg_given(element, "UNSAFE_IV"))
            *nonces = (struct nonces){self->first_iv + ((uint64_t)thread << 48), self->first_iv - 1};
        else if (!nonces_reserve(nonces, self->tunnel.ephemeral ? NULL : self->nonce_file, error))
            return false;
    }
    return true;
}

static void vpn_encap_inherit(struct element *element, struct element *old)
{
    struct tunnel *tunnel = &((struct vpn_encap *)element->state)->tunnel;
    const struct tunnel *previous = &((struct vpn_encap *)old->state)->tunnel;
    if (tunnel_same(tunnel, previous))
        tunnel->sequence = MAX(tunnel->sequence, previous->sequence);
}

static void vpn_encap_cleanup(struct element *element)
{
    tunnel_forget_keys(&((struct vpn_encap *)element->state)->tunnel);
}

STAGED_ELEMENT(vpn_encap, "VPNEncap",
    .help = "Wraps IPv4 and IPv6 packets in an IPsec tunnel. The IP header must be marked; a link header before it is kept.",
    ARGS(ARG(vpn_encap, source, "SRC", arg_string, REQUIRED, NULL, "The tunnel's near end, an IPv4 or IPv6 address."),
         ARG(vpn_encap, destination, "DST", arg_string, REQUIRED, NULL, "Its far end."),
         TUNNEL_ARGS(vpn_encap, "The last sequence number that was sent."),
         ARG(vpn_encap, ttl, "TTL", arg_unsigned, KEYWORD, "64", "Of the outer header.", .min = 1),
         ARG(vpn_encap, nonce_file, "NONCE_FILE", arg_string, KEYWORD, NULL,
             "The counter that keeps nonces apart across runs; by default ~/.local/state/weir/vpn-nonces."),
         ARG(vpn_encap, first_iv, "UNSAFE_IV", arg_unsigned, KEYWORD, NULL,
             "For tests under --simtime: the first IV, so that runs give equal bytes. It destroys the key's secrecy.")),
    HANDLERS(COUNTER("count", vpn_encap_local, count, "Packets sent into the tunnel.")),
    REASONS("not a whole IP packet", "too long", "sequence numbers used up", "no nonce or digest"),
    LOCAL(vpn_encap_local), .configure = vpn_encap_configure, .start = vpn_encap_start, .inherit = vpn_encap_inherit,
    .cleanup = vpn_encap_cleanup,
    PROFILE(.reads = FIELD_ALL, .writes = FIELD_ALL, .drops = true, .resizes = true, .keeps = true));
