/* Kernels that move the start or the end of the data. */
#include "elements/data/grow.h"
#include "engine/kernel.h"
#include "net/headers.h"

struct resize {
    int32_t head, tail;
};

KERNEL resize_kernel(const struct resize *self, const struct step *step, struct packet *p)
{
    if ((self->head > 0 && packet_headroom(p) < (uint32_t)self->head) ||
        (self->tail > 0 && packet_tailroom(p) < (uint32_t)self->tail))
        return NO_ROOM;
    if (self->head < 0)
        packet_strip(p, -self->head);
    else
        packet_prepend(p, self->head);
    if (self->tail < 0)
        p->length -= MIN(p->length, (uint32_t)-self->tail);
    else
        packet_grow_to(p, p->length + self->tail);
    return 0;
}

KERNEL_ELEMENT(resize, "Resize", .help = "Adds bytes at the front and at the end, or for a negative number removes them.",
               ARGS(ARG(resize, head, "HEAD", arg_signed, POSITIONAL, "0", "At the front.", .min = -UINT16_MAX, .max = 4096),
                    ARG(resize, tail, "TAIL", arg_signed, POSITIONAL, "0", "At the end.", .min = -UINT16_MAX, .max = PACKET_MAX)),
               FIXED(resize));

KERNEL_VARIANT(unstrip, resize, "Unstrip", .help = "Puts back bytes that were stripped from the front.",
               ARGS(ARG(resize, head, "LENGTH", arg_unsigned, REQUIRED, NULL, "How many.", .max = 4096)), FIXED(resize));

struct unstrip_anno {
    uint8_t anno;
};

KERNEL unstrip_anno_kernel(const struct unstrip_anno *self, const struct step *step, struct packet *p)
{
    return packet_prepend(p, packet_anno(p, self->anno, 2)) ? 0 : DROP(0);
}

KERNEL_ELEMENT(unstrip_anno, "UnstripAnno", .help = "Puts back as many bytes as an annotation says, such as Search's.",
               ARGS(ARG(unstrip_anno, anno, "ANNO", arg_anno, POSITIONAL, "16", "The annotation.", .width = 2)),
               REASONS("more than was stripped"), FIXED(unstrip_anno));

struct search {
    bool after, set_anno;
    uint8_t anno;
    GString *pattern;
};

KERNEL search_kernel(const struct search *self, const struct step *step, struct packet *p)
{
    const uint8_t *found = memmem(p->data, p->length, self->pattern->str, self->pattern->len);
    if (!found)
        return REJECT(0);
    uint32_t skipped = found - p->data + (self->after ? self->pattern->len : 0);
    packet_strip(p, skipped);
    if (self->set_anno)
        packet_set_anno(p, self->anno, 2, skipped);
    return 0;
}

KERNEL_ELEMENT(search, "Search", .help = "Strips a packet up to some bytes. One without them goes to output 1, if there is one.",
               .ports = "1/1-2", .processing = "h/h",
               ARGS(ARG(search, pattern, "PATTERN", arg_bytes, REQUIRED, NULL, "The bytes."),
                    ARG(search, after, "STRIP_AFTER", arg_bool, KEYWORD, "true", "Strips those too."),
                    ARG(search, set_anno, "SET_ANNO", arg_bool, KEYWORD, "true", "Notes how much was stripped."),
                    ARG(search, anno, "ANNO", arg_anno, KEYWORD, "16", "In this annotation.", .width = 2)),
               REASONS("not found"), FIXED_UNTIL(search, pattern));

enum start_at_place { START_AT_NETWORK, START_AT_TRANSPORT, START_AT_PAYLOAD };

struct start_at {
    uint8_t place;
};

KERNEL start_at_kernel(const struct start_at *self, const struct step *step, struct packet *p)
{
    uint8_t *start = self->place == START_AT_NETWORK ? p->network : p->transport;
    if (self->place == START_AT_PAYLOAD) {
        const struct ip_header *ip = packet_network(p, sizeof *ip);
        bool udp = ip && ip->protocol == PROTO_UDP;
        const void *header = packet_transport(p, udp ? sizeof(struct udp_header) : sizeof(struct tcp_header));
        start = header ? start + (udp ? sizeof(struct udp_header) : tcp_header_length(header)) : NULL;
    }
    if (packet_left(p, start) < 0)
        return DROP(0);
    p->length = packet_left(p, start);
    p->data = start;
    return 0;
}

static bool start_at_configure(struct element *element, GError **error)
{
    const char *name = element->class->name;
    ((struct start_at *)element->state)->place = !strcmp(name, "StripIPHeader")    ? START_AT_TRANSPORT
                                                 : !strcmp(name, "StripTCPHeader") ? START_AT_PAYLOAD
                                                                                   : START_AT_NETWORK;
    return true;
}

#define START_AT_CLASS REASONS("no such header"), .configure = start_at_configure, FIXED(start_at)

KERNEL_ELEMENT(start_at, "StripToNetworkHeader", .aliases = NAMES("UnstripIPHeader"),
               .help = "Makes the packet start at its marked network header.", START_AT_CLASS);
KERNEL_VARIANT(strip_ip_header, start_at, "StripIPHeader", .help = "Makes the packet start after its IP header.", START_AT_CLASS);
KERNEL_VARIANT(strip_tcp_header, start_at, "StripTCPHeader", .aliases = NAMES("StripTransportHeader"),
               .help = "Makes the packet start after its TCP or UDP header.", START_AT_CLASS);

struct truncate {
    uint32_t length;
    bool extra_length;
};

KERNEL truncate_kernel(const struct truncate *self, const struct step *step, struct packet *p)
{
    if (p->length > self->length && self->extra_length)
        packet_set_anno(p, ANNO_EXTRA_LENGTH, 4, packet_anno(p, ANNO_EXTRA_LENGTH, 4) + p->length - self->length);
    p->length = MIN(p->length, self->length);
    return 0;
}

KERNEL_ELEMENT(truncate, "Truncate", .help = "Cuts packets to a length.",
               ARGS(ARG(truncate, length, "LENGTH", arg_unsigned, REQUIRED | WRITABLE, NULL, "The length."),
                    ARG(truncate, extra_length, "EXTRA_LENGTH", arg_bool, POSITIONAL, "true", "Adds what was cut to the extra length annotation.")));

struct pad {
    uint32_t length, longest;
    bool zero, random;
};

KERNEL pad_kernel(const struct pad *self, const struct step *step, struct packet *p)
{
    uint64_t extra = packet_anno(p, ANNO_EXTRA_LENGTH, 4), before = p->length;
    uint64_t wanted =
        MIN(self->length ? MAX(self->length, before) : before + extra, self->longest ? self->longest : UINT32_MAX);
    if (wanted > PACKET_MAX)
        return DROP(NO_BUFFER);
    if (!packet_grow_to(p, wanted))
        return NO_ROOM;
    for (uint64_t i = before; self->random && i < wanted; i++)
        p->data[i] = random_next();
    p->length = wanted;
    if (extra)
        packet_set_anno(p, ANNO_EXTRA_LENGTH, 4, 0);
    return 0;
}

KERNEL_ELEMENT(pad, "Pad", .help = "Lengthens packets with zeros, and clears the extra length annotation.",
               ARGS(ARG(pad, length, "LENGTH", arg_unsigned, POSITIONAL, NULL, "The least length. Without it, a packet grows by its extra length.", .max = PACKET_MAX),
                    ARG(pad, longest, "MAXLENGTH", arg_unsigned, KEYWORD, NULL, "Cuts packets to this length."),
                    ARG(pad, zero, "ZERO", arg_bool, KEYWORD, "true", "Even if this is false, no stale bytes are sent."),
                    ARG(pad, random, "RANDOM", arg_bool, KEYWORD, "false", "Adds random bytes instead.")),
               FIXED(pad));

struct mark_mac {
    uint16_t offset;
};

KERNEL mark_mac_kernel(const struct mark_mac *self, const struct step *step, struct packet *p)
{
    p->mac = packet_at(p, self->offset, 0);
    return 0;
}

KERNEL_ELEMENT(mark_mac, "MarkMACHeader", .help = "Marks where the link's header starts.",
               ARGS(ARG(mark_mac, offset, "OFFSET", arg_unsigned, POSITIONAL, "0", "Its offset.")), FIXED(mark_mac),
               PROFILE(.writes = FIELD_ANNOTATIONS));
