#include "engine/kernel.h"
#include "net/headers.h"

struct get_ip_address {
    uint16_t offset;
    uint8_t anno, destination;
    bool from_header;
};

enum { GET_IP_ADDRESS_TOO_SHORT };

KERNEL get_ip_address_kernel(const struct get_ip_address *self, const struct step *step, struct packet *p)
{
    const uint8_t *bytes =
        self->from_header ? packet_network(p, sizeof(struct ip_header)) : packet_at(p, self->offset, 4);
    if (!bytes)
        return DROP(GET_IP_ADDRESS_TOO_SHORT);
    unsigned field = self->destination ? offsetof(struct ip_header, dst) : offsetof(struct ip_header, src);
    packet_set_anno(p, self->anno, 4, load32(bytes + (self->from_header ? field : 0)));
    return 0;
}

static bool get_ip_address_configure(struct element *element, GError **error)
{
    struct get_ip_address *self = element->state;
    self->from_header = arg_given(element, "IP");
    return self->from_header != arg_given(element, "OFFSET") || fail(error, "give one of OFFSET and IP");
}

KERNEL_ELEMENT(get_ip_address, "GetIPAddress",
    .help = "Copies an IPv4 address from the packet to the destination annotation.",
    ARGS(ARG(get_ip_address, offset, "OFFSET", arg_unsigned, POSITIONAL, NULL, "Where the address is."),
         ARG(get_ip_address, anno, "ANNO", arg_anno, POSITIONAL, "DST_IP", "Another annotation to set.", .width = 4),
         ARG(get_ip_address, destination, "IP", arg_choice, KEYWORD, NULL, "Take it from the marked IP header.",
             .choices = NAMES("src", "dst"))),
    REASONS("too short"), FIXED(get_ip_address), PROFILE(.reads = FIELD_ALL, .writes = FIELD_ANNOTATIONS, .drops = true),
    .configure = get_ip_address_configure);
