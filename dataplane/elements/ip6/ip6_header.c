/* Kernels on the IPv6 header. */
#include "engine/kernel.h"
#include "net/headers.h"

struct check_ip6 {
    uint16_t offset;
    bool extensions, has_bad;
    char *bad_text;
    GArray *bad;
};

struct check_ip6_local {
    uint64_t count;
};

enum { CHECK_IP6_TINY, CHECK_IP6_VERSION, CHECK_IP6_LENGTH, CHECK_IP6_SOURCE };

static COLD bool check_ip6_is_listed(const GArray *bad, const struct ip6_address *address)
{
    for (unsigned i = 0; i < bad->len; i++)
        if (!memcmp(&g_array_index(bad, struct ip6_address, i), address, sizeof *address))
            return true;
    return false;
}

KERNEL check_ip6_kernel(const struct check_ip6 *self, const struct step *step, struct packet *p)
{
    struct ip6_header *ip6 = packet_at(p, self->offset, sizeof *ip6);
    if (!ip6)
        return REJECT(CHECK_IP6_TINY);
    if (unlikely(*(uint8_t *)ip6 >> 4 != 6))
        return REJECT(CHECK_IP6_VERSION);
    uint32_t end = self->offset + sizeof *ip6 + be16(ip6->payload_length);
    if (unlikely(end > p->length))
        return REJECT(CHECK_IP6_LENGTH);
    /* A multicast address is never a source (RFC 4291, section 2.7). */
    if (unlikely(ip6->src.bytes[0] == 0xff) || (self->has_bad && check_ip6_is_listed(self->bad, &ip6->src)))
        return REJECT(CHECK_IP6_SOURCE);

    uint32_t header = sizeof *ip6;
    if (self->extensions) {
        uint8_t next = ip6->next;
        while (next == PROTO_HOP_BY_HOP || next == PROTO_ROUTING || next == PROTO_DESTINATION_OPTIONS) {
            const uint8_t *extension = (uint8_t *)ip6 + header;
            if (self->offset + header + 2 > end || self->offset + (header += 8 + 8 * extension[1]) > end)
                return REJECT(CHECK_IP6_LENGTH);
            next = extension[0];
        }
        packet_set_anno_byte(p, ANNO_IP6_NEXT, next);
    }
    p->length = end;
    packet_mark_network(p, ip6, header);
    ((struct check_ip6_local *)step->local)->count++;
    return 0;
}

static bool check_ip6_configure(struct element *element, GError **error)
{
    struct check_ip6 *self = element->state;
    g_auto(GStrv) words = split_words(self->bad_text ? self->bad_text : "");
    self->bad = g_array_new(false, false, sizeof(struct ip6_address));
    for (char **word = words; *word; word++) {
        struct ip6_address address;
        if (!parse_ip6(*word, element_scope(element), &address, error))
            return false;
        g_array_append_val(self->bad, address);
    }
    self->has_bad = self->bad->len;
    return true;
}

static void check_ip6_cleanup(struct element *element)
{
    g_clear_pointer(&((struct check_ip6 *)element->state)->bad, g_array_unref);
}

KERNEL_ELEMENT(check_ip6, "CheckIP6Header",
               .help = "Checks the IPv6 header, marks it, and removes the link's padding. A bad packet goes to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(check_ip6, bad_text, "BADADDRS", arg_text, POSITIONAL, NULL, "Sources to refuse, besides multicast."),
                    ARG(check_ip6, offset, "OFFSET", arg_unsigned, POSITIONAL, "0", "Where the header starts."),
                    ARG(check_ip6, extensions, "PROCESS_EH", arg_bool, KEYWORD, "false", "Marks the transport header after any options and routing headers.")),
               HANDLERS(COUNTER("count", check_ip6_local, count, "Good packets.")), LOCAL(check_ip6_local),
               REASONS("tiny packet", "bad IPv6 version", "bad IPv6 length", "bad source address"),
               .configure = check_ip6_configure, .cleanup = check_ip6_cleanup, FIXED_UNTIL(check_ip6, bad_text),
               PROFILE(.reads = FIELD_IP | FIELD_LENGTH, .writes = FIELD_LENGTH | FIELD_ANNOTATIONS, .drops = true));

struct mark_ip6 {
    uint16_t offset;
};

KERNEL mark_ip6_kernel(const struct mark_ip6 *self, const struct step *step, struct packet *p)
{
    struct ip6_header *ip6 = packet_at(p, self->offset, sizeof *ip6);
    if (ip6)
        packet_mark_network(p, ip6, sizeof *ip6);
    return ip6 ? 0 : DROP(0);
}

KERNEL_ELEMENT(mark_ip6, "MarkIP6Header", .help = "Marks the IPv6 header without checking it.",
               ARGS(ARG(mark_ip6, offset, "OFFSET", arg_unsigned, POSITIONAL, "0", "Where it starts.")), REASONS("tiny packet"),
               FIXED(mark_ip6), PROFILE(.writes = FIELD_ANNOTATIONS, .drops = true));

struct get_ip6 {
    uint16_t offset;
};

KERNEL get_ip6_kernel(const struct get_ip6 *self, const struct step *step, struct packet *p)
{
    const struct ip6_address *address = packet_at(p, self->offset, sizeof *address);
    if (address)
        packet_set_dst_ip6(p, address);
    return address ? 0 : DROP(0);
}

KERNEL_ELEMENT(get_ip6, "GetIP6Address", .help = "Copies an address from the packet to the IPv6 destination annotation.",
               ARGS(ARG(get_ip6, offset, "OFFSET", arg_unsigned, REQUIRED, NULL, "Where it is: 24 for the destination.")),
               REASONS("tiny packet"), FIXED(get_ip6), PROFILE(.reads = FIELD_ALL, .writes = FIELD_ANNOTATIONS, .drops = true));

struct set_ip6 {
    struct ip6_address address;
};

KERNEL set_ip6_kernel(const struct set_ip6 *self, const struct step *step, struct packet *p)
{
    packet_set_dst_ip6(p, &self->address);
    return 0;
}

KERNEL_ELEMENT(set_ip6, "SetIP6Address", .help = "Sets the IPv6 destination annotation.",
               ARGS(ARG(set_ip6, address, "ADDR", arg_ip6, REQUIRED | WRITABLE, NULL, "The address.")), PROFILE(.writes = FIELD_ANNOTATIONS));

struct dec_hop_limit {
    char unused;
};

enum { DEC_HOP_LIMIT_EXPIRED, DEC_HOP_LIMIT_NO_HEADER };

KERNEL dec_hop_limit_kernel(const struct dec_hop_limit *self, const struct step *step, struct packet *p)
{
    struct ip6_header *ip6 = packet_network(p, sizeof *ip6);
    if (!ip6)
        return DROP(DEC_HOP_LIMIT_NO_HEADER);
    if (unlikely(ip6->hop_limit <= 1))
        return REJECT(DEC_HOP_LIMIT_EXPIRED);
    ip6->hop_limit--;
    return 0;
}

KERNEL_ELEMENT(dec_hop_limit, "DecIP6HLIM", .help = "Decrements the hop limit. An expired packet goes to output 1, if there is one.", .ports = "1/1-2",
               .processing = "a/ah", REASONS("hop limit expired", "no IPv6 header"), FIXED(dec_hop_limit),
               PROFILE(.reads = FIELD_TTL, .writes = FIELD_TTL, .drops = true));
