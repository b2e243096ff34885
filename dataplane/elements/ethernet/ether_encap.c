#include "engine/kernel.h"
#include "net/headers.h"

struct ether_encap {
    struct ether_address dst, src;
    uint16_t wire_type, type;
};

KERNEL ether_encap_kernel(const struct ether_encap *self, const struct step *step, struct packet *p)
{
    uint8_t *header = packet_prepend(p, sizeof(struct eth_header));
    if (!header)
        return NO_ROOM;
    p->mac = memcpy(header, self, sizeof(struct eth_header));
    return 0;
}

static void ether_encap_changed(struct element *element)
{
    struct ether_encap *self = element->state;
    self->wire_type = be16(self->type);
}

static bool ether_encap_configure(struct element *element, GError **error)
{
    ether_encap_changed(element);
    return true;
}

KERNEL_ELEMENT(ether_encap, "EtherEncap",
    .help = "Puts an Ethernet header in front of a packet.",
    ARGS(ARG(ether_encap, type, "ETHERTYPE", arg_unsigned, REQUIRED | WRITABLE, NULL, "The type of the contents."),
         ARG(ether_encap, src, "SRC", arg_ether, REQUIRED | WRITABLE, NULL, "The source address."),
         ARG(ether_encap, dst, "DST", arg_ether, REQUIRED | WRITABLE, NULL, "The destination address.")),
    PROFILE(.writes = FIELD_ETHER, .resizes = true), .configure = ether_encap_configure, .changed = ether_encap_changed);
