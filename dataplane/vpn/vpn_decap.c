#include "engine/kernel.h"
#include "flow/key.h"
#include "net/checksum.h"
#include "vpn/replay_window.h"
#include "vpn/tunnel.h"

struct vpn_decap {
    uint32_t width;
    uint64_t count;
    struct tunnel tunnel;
    struct replay_window window; /* of the outermost protocol, which covers any other */
};

enum {
    VPN_DECAP_FOREIGN,
    VPN_DECAP_MALFORMED,
    VPN_DECAP_FRAGMENT,
    VPN_DECAP_REPLAYED,
    VPN_DECAP_FORGED,
    VPN_DECAP_DUMMY,
    VPN_DECAP_CONGESTED,
};
enum { VPN_DECAP_ECT_1 = 1, VPN_DECAP_CE = 3, VPN_DECAP_ECN = 3 };

/* What is left of a packet as its layers come off. */
struct vpn_decap_rest {
    uint8_t *start;
    uint32_t length;
    uint8_t protocol;
};

struct vpn_decap_job {
    int verdict;
    struct vpn_decap_rest rest;
    struct esp_job esp;
    uint64_t sequence; /* that `esp` was set for */
};

struct vpn_decap_stage {
    struct vpn_decap_job jobs[BATCH_MAX];
};

INLINE uint64_t vpn_decap_sequence(const struct vpn_decap *self, uint32_t on_wire)
{
    return self->tunnel.extended ? window_extend(&self->window, be32(on_wire)) : be32(on_wire);
}

INLINE void vpn_decap_accept(struct vpn_decap *self, uint64_t sequence)
{
    window_accept(&self->window, sequence);
    self->tunnel.sequence = self->window.top;
}

/* This and the next four return a verdict, which is 0 if the packet goes on. */
INLINE int vpn_decap_ah(struct vpn_decap *self, const uint8_t *outer, struct vpn_decap_rest *rest)
{
    const struct ah_header *ah = (const struct ah_header *)rest->start;
    uint32_t header = outer_header_size(is_ip6(outer)), size = ah_size(is_ip6(outer));
    if (rest->length >= offsetof(struct ah_header, sequence) && ah->spi != be32(self->tunnel.spi))
        return REJECT(VPN_DECAP_FOREIGN);
    if (rest->length < size || ah->length != size / 4 - 2 || rest->start != outer + header)
        return DROP(VPN_DECAP_MALFORMED);
    uint64_t sequence = vpn_decap_sequence(self, ah->sequence);
    if (!window_is_fresh(&self->window, sequence))
        return DROP(VPN_DECAP_REPLAYED);
    if (!ah_verify(&self->tunnel, outer, header + rest->length, sequence))
        return DROP(VPN_DECAP_FORGED);
    vpn_decap_accept(self, sequence);
    *rest = (struct vpn_decap_rest){rest->start + size, rest->length - size, ah->next};
    return tunnel_has_esp(&self->tunnel) && rest->protocol != PROTO_ESP ? DROP(VPN_DECAP_MALFORMED) : 0;
}

/* Sets the cipher's inputs. */
INLINE int vpn_decap_aim(const struct vpn_decap *self, struct vpn_decap_job *job)
{
    struct esp_header *esp = (struct esp_header *)job->rest.start;
    if (unlikely(job->rest.length < sizeof *esp + ESP_TRAILER + GCM_TAG))
        return DROP(VPN_DECAP_MALFORMED);
    job->sequence = vpn_decap_sequence(self, esp->sequence);
    esp_job_set(&job->esp, &self->tunnel, esp, job->rest.length, job->sequence);
    return 0;
}

INLINE int vpn_decap_esp(struct vpn_decap *self, struct vpn_decap_job *job)
{
    bool outermost = !tunnel_has_ah(&self->tunnel);
    uint32_t on_wire = ((const struct esp_header *)job->rest.start)->sequence;
    /* Earlier packets of the batch have moved the window, and with it perhaps this number's high half. */
    if (unlikely(outermost && job->sequence != vpn_decap_sequence(self, on_wire)))
        vpn_decap_aim(self, job);
    if (unlikely(outermost && !window_is_fresh(&self->window, job->sequence)))
        return DROP(VPN_DECAP_REPLAYED);
    if (unlikely(!esp_open(&self->tunnel, &job->esp)))
        return DROP(VPN_DECAP_FORGED);
    if (outermost)
        vpn_decap_accept(self, job->sequence);
    return 0;
}

INLINE int vpn_decap_unpad(const struct esp_job *esp, struct vpn_decap_rest *rest)
{
    uint32_t padded = esp->length - ESP_TRAILER;
    const uint8_t *trailer = esp->data + padded;
    *rest = (struct vpn_decap_rest){esp->data, padded - trailer[0], trailer[1]};
    return trailer[0] > padded ? DROP(VPN_DECAP_MALFORMED) : 0;
}

/* Takes off all that lies outside ESP. */
INLINE int vpn_decap_outer(struct vpn_decap *self, const struct packet *p, struct vpn_decap_job *job)
{
    uint8_t *outer = p->network;
    const struct ip_header *ip = (const struct ip_header *)outer;
    uint32_t length = whole_ip_length(outer, packet_left(p, outer));
    bool fragmented = false, has_ah = tunnel_has_ah(&self->tunnel);
    if (likely(length && *outer == IP_PLAIN && !(ip->fragment & ~be16(IP_DONT_FRAGMENT)))) {
        job->rest = (struct vpn_decap_rest){outer + sizeof *ip, length - sizeof *ip, ip->protocol};
    } else if (!outer) {
        return REJECT(VPN_DECAP_FOREIGN);
    } else {
        struct flow_key key;
        struct flow_layout layout = flow_key_parse(outer, MAX(packet_left(p, outer), 0), &key);
        job->rest = (struct vpn_decap_rest){outer + layout.transport, layout.length - layout.transport, key.protocol};
        fragmented = layout.fragmented;
    }
    if (unlikely(job->rest.protocol != (has_ah ? PROTO_AH : PROTO_ESP)))
        return REJECT(VPN_DECAP_FOREIGN);
    if (unlikely(fragmented || outer < p->data))
        return DROP(fragmented ? VPN_DECAP_FRAGMENT : VPN_DECAP_MALFORMED);
    if (!has_ah && job->rest.length >= sizeof(uint32_t) && load32(job->rest.start) != be32(self->tunnel.spi))
        return REJECT(VPN_DECAP_FOREIGN);
    int verdict = has_ah ? vpn_decap_ah(self, outer, &job->rest) : 0;
    return verdict || !tunnel_has_esp(&self->tunnel) ? verdict : vpn_decap_aim(self, job);
}

/* As in VPNEncap, the cipher goes through the batch with nothing between its calls that it would have to wait for. */
INLINE void vpn_decap_prepare(const struct vpn_decap *copy, const struct step *step, struct vpn_decap_stage *stage,
                              struct rte_mbuf **mbufs, unsigned count)
{
    struct vpn_decap *self = step->element->state;
    for (unsigned i = 0; i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        stage->jobs[i].verdict = vpn_decap_outer(self, &p, &stage->jobs[i]);
    }
    for (unsigned i = 0; i < count && tunnel_has_esp(&self->tunnel); i++)
        if (likely(!stage->jobs[i].verdict))
            stage->jobs[i].verdict = vpn_decap_esp(self, &stage->jobs[i]);
}

/* RFC 6040, section 4.2, for an outer mark of ECT(1) or CE: the more severe of the two marks goes on. An inner packet
 * that cannot carry a mark is lost to CE. */
INLINE bool vpn_decap_mark_congestion(uint8_t *inner, uint8_t mark)
{
    uint8_t own = traffic_class(inner) & VPN_DECAP_ECN;
    if (!own)
        return mark != VPN_DECAP_CE;
    if (own == VPN_DECAP_CE)
        return true;
    uint16_t before = load16(inner);
    inner[1] ^= (own ^ mark) << (is_ip6(inner) ? 4 : 0);
    struct ip_header *ip = (struct ip_header *)inner;
    if (!is_ip6(inner))
        ip->checksum = checksum_replace(ip->checksum, before, load16(inner));
    return true;
}

/* Marks the transport header and the destination, as CheckIPHeader would. */
INLINE void vpn_decap_mark(struct packet *p)
{
    const struct ip_header *ip = (const struct ip_header *)p->network;
    if (is_ip6(p->network))
        packet_set_dst_ip6(p, p->network + offsetof(struct ip6_header, dst));
    else
        p->dst_ip = ip->dst;
    packet_mark_network(p, p->network, is_ip6(p->network) ? sizeof(struct ip6_header) : ip_header_length(ip));
}

KERNEL vpn_decap_kernel(const struct vpn_decap *copy, const struct step *step, struct packet *p)
{
    struct vpn_decap *self = step->element->state;
    const struct vpn_decap_job *job = &((const struct vpn_decap_stage *)step->stage)->jobs[step->index];
    if (unlikely(job->verdict))
        return job->verdict;
    const uint8_t *outer = p->network;
    struct vpn_decap_rest rest = job->rest;
    int verdict = tunnel_has_esp(&self->tunnel) ? vpn_decap_unpad(&job->esp, &rest) : 0;
    if (unlikely(verdict))
        return verdict;
    if (unlikely(rest.protocol == PROTO_NONE))
        return DROP(VPN_DECAP_DUMMY);
    uint32_t length = whole_ip_length(rest.start, rest.length);
    if (unlikely(!length || rest.protocol != (is_ip6(rest.start) ? PROTO_IP6 : PROTO_IP)))
        return DROP(VPN_DECAP_MALFORMED);
    uint8_t mark = traffic_class(outer) & VPN_DECAP_ECN;
    if (unlikely(mark & VPN_DECAP_ECT_1) && !vpn_decap_mark_congestion(rest.start, mark))
        return DROP(VPN_DECAP_CONGESTED);
    tunnel_reframe(p, rest.start, length, is_ip6(rest.start));
    vpn_decap_mark(p);
    self->count++;
    return 0;
}

static bool vpn_decap_configure(struct element *element, GError **error)
{
    struct vpn_decap *self = element->state;
    window_start(&self->window, self->width, self->tunnel.sequence);
    return tunnel_load_keys(&self->tunnel, error);
}

static void vpn_decap_inherit(struct element *element, struct element *old)
{
    struct vpn_decap *self = element->state;
    const struct vpn_decap *previous = old->state;
    if (tunnel_same(&self->tunnel, &previous->tunnel) && previous->window.top > self->window.top) {
        self->window = previous->window;
        self->window.width = self->width;
        self->tunnel.sequence = self->window.top;
    }
}

static void vpn_decap_cleanup(struct element *element)
{
    tunnel_forget_keys(&((struct vpn_decap *)element->state)->tunnel);
}

STAGED_ELEMENT(vpn_decap, "VPNDecap",
    .help = "Takes packets out of an IPsec tunnel, and drops forged and replayed ones. Packets of another protocol or SPI "
            "go unchanged to output 1, if there is one.",
    .ports = "1/1-2", .processing = "a/ah", .sharing = SERIAL,
    ARGS(TUNNEL_ARGS(vpn_decap, "The highest sequence number that was received."),
         ARG(vpn_decap, width, "WINDOW", arg_unsigned, KEYWORD, "1024", "How far a packet may fall behind the newest one.",
             .min = 32, .max = WIDEST_WINDOW)),
    HANDLERS(FIELD("count", vpn_decap, count, arg_unsigned, READABLE, "Packets taken out of the tunnel.")),
    REASONS("not of this tunnel", "malformed", "fragment", "replayed", "authentication failed", "dummy packet",
            "congestion without ECN"),
    .configure = vpn_decap_configure, .inherit = vpn_decap_inherit, .cleanup = vpn_decap_cleanup,
    PROFILE(.reads = FIELD_ALL, .writes = FIELD_ALL, .drops = true, .resizes = true, .keeps = true));
