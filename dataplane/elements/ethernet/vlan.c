/* IEEE 802.1Q tags. */
#include "engine/kernel.h"
#include "net/headers.h"

enum { VLAN_ID_MASK = 0xfff, VLAN_PRIORITY_SHIFT = 13, VLAN_ADDRESSES = offsetof(struct eth_header, type) };
enum vlan_job { VLAN_INSERT, VLAN_WITH_ETHER, VLAN_ONLY_ANNO };

/* They may overlap. memmove() would be a call. */
INLINE uint8_t *vlan_move_addresses(uint8_t *to, const uint8_t *from)
{
    uint64_t head = load64(from);
    uint32_t tail = load32(from + sizeof head);
    memcpy(to + sizeof head, &tail, sizeof tail);
    return memcpy(to, &head, sizeof head);
}

struct vlan_encap {
    uint8_t job;
    bool from_anno;
    uint16_t tag_type, other_bits;
    int16_t native;
    uint16_t id;
    uint8_t priority;
    struct eth_header ether;
    char *tci_text;
};

KERNEL vlan_encap_kernel(const struct vlan_encap *self, const struct step *step, struct packet *p)
{
    uint16_t tci = self->from_anno ? be16(packet_anno(p, ANNO_VLAN_TCI, 2))
                                   : self->priority << VLAN_PRIORITY_SHIFT | self->other_bits | self->id;
    if (self->job == VLAN_ONLY_ANNO) {
        packet_set_anno(p, ANNO_VLAN_TCI, 2, be16(tci));
        return 0;
    }
    if (self->job == VLAN_INSERT && p->length < sizeof(struct eth_header))
        return DROP(0);
    uint32_t tag = (tci & VLAN_ID_MASK) == self->native ? 0 : sizeof(struct vlan_header);
    if (!packet_prepend(p, tag + (self->job == VLAN_WITH_ETHER ? sizeof self->ether : 0)))
        return NO_ROOM;
    p->mac = vlan_move_addresses(p->data, self->job == VLAN_WITH_ETHER ? (const uint8_t *)&self->ether : p->data + tag);
    if (tag)
        memcpy(p->data + VLAN_ADDRESSES, &(uint32_t){be32((uint32_t)self->tag_type << 16 | tci)},
               sizeof(struct vlan_header));
    if (self->job == VLAN_WITH_ETHER)
        memcpy(p->data + VLAN_ADDRESSES + tag, &(uint16_t){be16(self->ether.type)}, sizeof self->ether.type);
    return 0;
}

static bool vlan_encap_configure(struct element *element, GError **error)
{
    struct vlan_encap *self = element->state;
    const char *name = element->class->name;
    self->job = !strcmp(name, "VLANEncap")     ? VLAN_INSERT
                : !strcmp(name, "SetVLANAnno") ? VLAN_ONLY_ANNO
                                               : VLAN_WITH_ETHER;
    self->tag_type = self->job == VLAN_INSERT ? self->tag_type : ETHER_VLAN;
    self->from_anno = self->tci_text ? !strcmp(self->tci_text, "ANNO") : !arg_given(element, "VLAN_ID");
    uint64_t tci = 0;
    if (self->tci_text && arg_given(element, "VLAN_ID"))
        return fail(error, "VLAN_TCI and VLAN_ID exclude each other");
    if (self->tci_text && !self->from_anno && !parse_unsigned(self->tci_text, UINT16_MAX, &tci, error))
        return false;
    self->id |= tci & VLAN_ID_MASK;
    self->other_bits = tci & 1 << 12;
    self->priority |= tci >> VLAN_PRIORITY_SHIFT;
    return true;
}

#define VLAN_TAG_ARGS                                                                                               \
    ARG(vlan_encap, tci_text, "VLAN_TCI", arg_text, POSITIONAL, NULL,                                               \
        "The whole tag, or ANNO, the default, for the annotation."),                                                \
        ARG(vlan_encap, priority, "VLAN_PCP", arg_unsigned, POSITIONAL | WRITABLE, "0", "The priority.", .max = 7), \
        ARG(vlan_encap, id, "VLAN_ID", arg_unsigned, WRITABLE, NULL, "The VLAN, in the place of VLAN_TCI.",         \
            .max = VLAN_ID_MASK)
#define VLAN_NATIVE_ARG                                                                                       \
    ARG(vlan_encap, native, "NATIVE_VLAN", arg_signed, KEYWORD, "0", "A VLAN that gets no tag; -1 for none.", \
        .min = -1, .max = VLAN_ID_MASK)
#define VLAN_ENCAP_CLASS .configure = vlan_encap_configure, FIXED_UNTIL(vlan_encap, id)

KERNEL_ELEMENT(vlan_encap, "VLANEncap", .help = "Inserts a VLAN tag into an Ethernet frame.",
               ARGS(VLAN_TAG_ARGS, VLAN_NATIVE_ARG, ARG(vlan_encap, tag_type, "ETHERTYPE", arg_unsigned, KEYWORD, "0x8100", "The tag's type.")),
               REASONS("tiny packet"), VLAN_ENCAP_CLASS);

KERNEL_VARIANT(ether_vlan_encap, vlan_encap, "EtherVLANEncap", .help = "Puts an Ethernet header with a VLAN tag before each packet.",
               ARGS(ARG(vlan_encap, ether.type, "ETHERTYPE", arg_unsigned, REQUIRED | WRITABLE, NULL, "The payload's type."),
                    ARG(vlan_encap, ether.src, "SRC", arg_ether, REQUIRED | WRITABLE, NULL, "The source."),
                    ARG(vlan_encap, ether.dst, "DST", arg_ether, REQUIRED | WRITABLE, NULL, "The destination."), VLAN_TAG_ARGS, VLAN_NATIVE_ARG),
               VLAN_ENCAP_CLASS);

KERNEL_VARIANT(set_vlan_anno, vlan_encap, "SetVLANAnno", .help = "Sets the VLAN annotation.", ARGS(VLAN_TAG_ARGS), VLAN_ENCAP_CLASS,
               PROFILE(.writes = FIELD_ANNOTATIONS));

struct vlan_decap {
    bool anno, whole_header;
    uint16_t tag_type;
    int32_t native;
};

enum { VLAN_DECAP_TINY, VLAN_DECAP_UNTAGGED };

KERNEL vlan_decap_kernel(const struct vlan_decap *self, const struct step *step, struct packet *p)
{
    const struct eth_header *eth = packet_at(p, 0, sizeof *eth);
    bool tagged = eth && eth->type == be16(self->tag_type);
    const struct vlan_header *tag = tagged ? packet_at(p, sizeof *eth, sizeof *tag) : NULL;
    if (!eth || (tagged && !tag))
        return DROP(VLAN_DECAP_TINY);
    if (!tag && self->native < 0)
        return REJECT(VLAN_DECAP_UNTAGGED);
    if (self->anno)
        packet_set_anno(p, ANNO_VLAN_TCI, 2, tag ? tag->tci : be16(self->native));
    if (tag && !self->whole_header)
        p->mac = vlan_move_addresses(p->data + sizeof *tag, p->data);
    packet_strip(p, (tag ? sizeof *tag : 0) + (self->whole_header ? sizeof *eth : 0));
    return 0;
}

static bool vlan_decap_configure_whole(struct element *element, GError **error)
{
    struct vlan_decap *self = element->state;
    self->anno = self->whole_header = true;
    self->tag_type = ETHER_VLAN;
    return true;
}

KERNEL_ELEMENT(vlan_decap, "VLANDecap", .help = "Removes the VLAN tag of an Ethernet frame that has one.",
               ARGS(ARG(vlan_decap, anno, "ANNO", arg_bool, POSITIONAL, "true", "Keeps the tag, or zero, in the VLAN annotation."),
                    ARG(vlan_decap, tag_type, "ETHERTYPE", arg_unsigned, KEYWORD, "0x8100", "The tag's type.")),
               REASONS("tiny packet"), FIXED(vlan_decap));

KERNEL_VARIANT(strip_ether_vlan, vlan_decap, "StripEtherVLANHeader",
               .help = "Removes the Ethernet header and any VLAN tag, which it keeps in the annotation.", .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(vlan_decap, native, "NATIVE_VLAN", arg_signed, POSITIONAL, "0",
                        "The VLAN of frames without a tag. If negative, they go to output 1, if there is one.", .max = VLAN_ID_MASK, .min = -1)),
               REASONS("tiny packet", "no tag"), .configure = vlan_decap_configure_whole, FIXED(vlan_decap));
