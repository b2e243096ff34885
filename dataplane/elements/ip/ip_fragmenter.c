#include "engine/kernel.h"
#include "net/checksum.h"
#include "net/ip_options.h"

struct ip_fragmenter {
    uint16_t mtu, headroom;
    bool honor_df, verbose;
};

struct ip_fragmenter_local {
    uint64_t fragments;
};

enum { IP_FRAGMENTER_FORBIDDEN, IP_FRAGMENTER_MALFORMED, IP_FRAGMENTER_REPLACED };
enum { IP_FRAGMENTER_HEADER_MAX = 60 };

KERNEL ip_fragmenter_kernel(const struct ip_fragmenter *self, const struct step *step, struct packet *p)
{
    return likely(packet_left(p, p->network) <= self->mtu) ? 0 : SLOW;
}

/* The header of every fragment but the first has only the options that ask to be copied. Returns its length. */
static unsigned ip_fragmenter_later_header(const struct ip_header *ip, uint8_t later[IP_FRAGMENTER_HEADER_MAX])
{
    const uint8_t *header = (const uint8_t *)ip;
    unsigned size = sizeof *ip;
    int length;
    memcpy(later, ip, size);
    for (unsigned at = size; (length = ip_option_length(header, at, ip_header_length(ip))) > 0; at += length) {
        if (header[at] & OPTION_COPIED) {
            memcpy(later + size, header + at, length);
            size += length;
        }
    }
    while (size % 4)
        later[size++] = OPTION_END;
    later[0] = 0x40 | size / 4;
    return size;
}

/* The first fragment also keeps whatever precedes the IP header. */
static struct rte_mbuf *ip_fragmenter_cut(const struct ip_fragmenter *self, const struct packet *whole,
                                          const void *header, unsigned offset, unsigned size, bool last)
{
    unsigned header_length = ip_header_length(header);
    struct rte_mbuf *mbuf = offset ? packet_new(NULL, header_length + size) : packet_copy(whole->mbuf);
    if (!mbuf)
        return NULL;
    packet_make_room(&mbuf, self->headroom, 0);
    struct packet p = packet_open(mbuf);
    if (offset) {
        packet_copy_annotations(&p, whole);
        packet_mark_network(&p, memcpy(p.data, header, header_length), header_length);
        memcpy(p.transport, whole->network + ip_header_length((struct ip_header *)whole->network) + offset, size);
    }
    ptrdiff_t lead = offset ? 0 : whole->network - whole->data;
    p.length = MAX(lead + header_length + size, 0);

    struct ip_header *ip = (struct ip_header *)(p.data + lead);
    ip->length = be16(header_length + size);
    ip->fragment = be16((be16(ip->fragment) + offset / 8) | (last ? 0 : IP_MORE_FRAGMENTS));
    ip_set_checksum(ip);
    return packet_close(&p);
}

static void ip_fragmenter_split(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    const struct ip_fragmenter *self = element->state;
    struct packet whole = packet_open(mbuf);
    struct ip_header *ip = packet_network(&whole, sizeof *ip);
    unsigned header_length = ip ? ip_header_length(ip) : 0, total = ip ? be16(ip->length) : 0;
    if (!ip || header_length < sizeof *ip || total < header_length || !packet_network(&whole, total) ||
        (be16(ip->fragment) & IP_OFFSET_MASK) * 8 + total > UINT16_MAX) {
        element_drop(element, IP_FRAGMENTER_MALFORMED, &mbuf, 1);
        return;
    }
    if ((self->honor_df && ip->fragment & be16(IP_DONT_FRAGMENT)) || self->mtu < header_length + 8) {
        if (self->verbose)
            element_warn(element, "a packet of %u bytes cannot be fragmented", total);
        element_reject(element, IP_FRAGMENTER_FORBIDDEN, &mbuf, 1);
        return;
    }
    /* A sender that forbids fragmenting need not keep its identifications apart (RFC 6864). */
    if (ip->fragment & be16(IP_DONT_FRAGMENT))
        ip->id = random_next();
    ip->fragment &= ~be16(IP_DONT_FRAGMENT);

    uint8_t later[IP_FRAGMENTER_HEADER_MAX];
    unsigned later_length = ip_fragmenter_later_header(ip, later), payload = total - header_length, offset = 0;
    struct rte_mbuf *fragment;
    do {
        unsigned size = MIN((self->mtu - (offset ? later_length : header_length)) & ~7U, payload - offset);
        if (!(fragment = ip_fragmenter_cut(self, &whole, offset ? later : whole.network, offset, size,
                                           offset + size == payload)))
            break;
        ((struct ip_fragmenter_local *)element_local(element))->fragments++;
        element_push(element, 0, &fragment, 1);
        offset += size;
    } while (offset < payload);
    element_drop(element, offset < payload ? NO_BUFFER : IP_FRAGMENTER_REPLACED, &mbuf, 1);
}

static bool ip_fragmenter_read_drops(struct call *call)
{
    return reply(call, "%" G_GUINT64_FORMAT, element_refused(call->element, IP_FRAGMENTER_FORBIDDEN));
}

KERNEL_ELEMENT(ip_fragmenter, "IPFragmenter",
    .help = "Fragments IPv4 packets that exceed the MTU. One that must stay whole goes to output 1, if there is one.",
    .ports = "1/1-2", .processing = "a/ah",
    ARGS(ARG(ip_fragmenter, mtu, "MTU", arg_unsigned, REQUIRED, NULL, "The longest IP packet.", .min = 8),
         ARG(ip_fragmenter, honor_df, "HONOR_DF", arg_bool, POSITIONAL, "true", "Obey the Don't Fragment flag."),
         ARG(ip_fragmenter, verbose, "VERBOSE", arg_bool, POSITIONAL, "false", "Print each refusal."),
         ARG(ip_fragmenter, headroom, "HEADROOM", arg_unsigned, KEYWORD, NULL, "The least headroom of a fragment.")),
    HANDLERS(COUNTER("fragments", ip_fragmenter_local, fragments, "Fragments made."),
             READ("drops", ip_fragmenter_read_drops, "Packets that had to stay whole.")),
    REASONS("must stay whole", "malformed", "fragmented"), LOCAL(ip_fragmenter_local), FIXED(ip_fragmenter),
    .slow = ip_fragmenter_split);
