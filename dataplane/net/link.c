#include "net/link.h"

#include <pcap/dlt.h>

static const struct link_layer layers[] = {
    {"ETHER", DLT_EN10MB, 14, 12},  {"IP", DLT_RAW, 0, NO_TYPE},     {"IP", DLT_IPV4, 0, NO_TYPE},
    {"IP", DLT_IPV6, 0, NO_TYPE},   {"NULL", DLT_NULL, 4, NO_TYPE},  {"LOOP", DLT_LOOP, 4, NO_TYPE},
    {"SLL", DLT_LINUX_SLL, 16, 14}, {"SLL2", DLT_LINUX_SLL2, 20, 0}, {"HDLC", DLT_C_HDLC, 4, 2},
};

const struct link_layer *link_layer_of(int type)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(layers); i++)
        if (layers[i].type == type)
            return &layers[i];
    return NULL;
}

const char *link_name(int type)
{
    return link_layer_of(type) ? link_layer_of(type)->name : NULL;
}

int link_type(const char *name)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(layers); i++)
        if (g_ascii_strcasecmp(layers[i].name, name) == 0)
            return layers[i].type;
    return -1;
}

int link_ip_offset(int type, const uint8_t *frame, uint32_t length)
{
    const struct link_layer *layer = link_layer_of(type);
    if (!layer || length < layer->length)
        return -1;
    unsigned offset = layer->length;
    if (layer->ether_type_at != NO_TYPE) {
        uint16_t next = be16(load16(frame + layer->ether_type_at));
        for (; (next == ETHER_VLAN || next == ETHER_QINQ) && offset + 4 <= length; offset += 4)
            next = be16(((const struct vlan_header *)(frame + offset))->type);
        if (next != ETHER_IP && next != ETHER_IP6)
            return -1;
    }
    if (length - offset < sizeof(struct ip_header))
        return -1;
    unsigned header = ip_any_header_length(frame + offset);
    return header >= sizeof(struct ip_header) && header <= length - offset ? (int)offset : -1;
}
