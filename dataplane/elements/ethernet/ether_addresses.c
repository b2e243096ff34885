/* Kernels on a frame's addresses. */
#include "engine/kernel.h"
#include "net/headers.h"

struct ether_rewrite {
    struct ether_address dst, src;
};

KERNEL ether_rewrite_kernel(const struct ether_rewrite *self, const struct step *step, struct packet *p)
{
    struct eth_header *eth = packet_at(p, 0, sizeof *eth);
    if (!eth)
        return DROP(0);
    memcpy(eth, self, sizeof *self);
    return 0;
}

KERNEL_ELEMENT(ether_rewrite, "EtherRewrite", .help = "Replaces both addresses of an Ethernet frame.",
               ARGS(ARG(ether_rewrite, src, "SRC", arg_ether, REQUIRED | WRITABLE, NULL, "The source."),
                    ARG(ether_rewrite, dst, "DST", arg_ether, REQUIRED | WRITABLE, NULL, "The destination.")),
               REASONS("tiny packet"), PROFILE(.writes = FIELD_ETHER, .drops = true));

struct store_ether {
    uint32_t offset;
    struct ether_address address;
    char *place;
};

KERNEL store_ether_kernel(const struct store_ether *self, const struct step *step, struct packet *p)
{
    struct ether_address *address = packet_at(p, self->offset, sizeof *address);
    if (!address)
        return REJECT(0);
    *address = self->address;
    return 0;
}

static bool store_ether_configure(struct element *element, GError **error)
{
    struct store_ether *self = element->state;
    uint64_t offset = g_ascii_strcasecmp(self->place, "src") ? 0 : offsetof(struct eth_header, src);
    bool parsed =
        offset || !g_ascii_strcasecmp(self->place, "dst") || parse_unsigned(self->place, UINT16_MAX, &offset, error);
    self->offset = offset;
    return parsed;
}

KERNEL_ELEMENT(store_ether, "StoreEtherAddress",
               .help = "Writes an Ethernet address into the packet. One that is too short goes to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(store_ether, address, "ADDR", arg_ether, REQUIRED | WRITABLE, NULL, "The address."),
                    ARG(store_ether, place, "OFFSET", arg_text, REQUIRED, NULL, "A number, `src` or `dst`.")),
               REASONS("tiny packet"), .configure = store_ether_configure, FIXED_UNTIL(store_ether, address));

struct host_filter {
    struct ether_address own;
    bool drop_own, drop_other;
    uint16_t offset;
};

enum { HOST_FILTER_TINY, HOST_FILTER_OWN, HOST_FILTER_OTHER };

KERNEL host_filter_kernel(const struct host_filter *self, const struct step *step, struct packet *p)
{
    const struct eth_header *eth = packet_at(p, self->offset, sizeof *eth);
    if (!eth)
        return REJECT(HOST_FILTER_TINY);
    if (self->drop_own && !memcmp(&eth->src, &self->own, sizeof self->own))
        return REJECT(HOST_FILTER_OWN);
    if (eth->dst.bytes[0] & 1)
        p->kind = memcmp(&eth->dst, "\xff\xff\xff\xff\xff\xff", sizeof eth->dst) ? FOR_MULTICAST : FOR_BROADCAST;
    else
        p->kind = memcmp(&eth->dst, &self->own, sizeof self->own) ? FOR_OTHER_HOST : FOR_HOST;
    return p->kind == FOR_OTHER_HOST && self->drop_other ? REJECT(HOST_FILTER_OTHER) : 0;
}

KERNEL_ELEMENT(host_filter, "HostEtherFilter",
               .help = "Filters frames as a NIC would, and notes whether each is a broadcast. Others go to output 1, if there is one.",
               .ports = "1/1-2", .processing = "a/ah",
               ARGS(ARG(host_filter, own, "ETHER", arg_ether, REQUIRED, NULL, "The host's address."),
                    ARG(host_filter, drop_own, "DROP_OWN", arg_bool, POSITIONAL, "false", "Refuses frames from it."),
                    ARG(host_filter, drop_other, "DROP_OTHER", arg_bool, POSITIONAL, "true", "Refuses frames for other hosts."),
                    ARG(host_filter, offset, "OFFSET", arg_unsigned, KEYWORD, "0", "Where the header starts.")),
               REASONS("tiny packet", "from this host", "for another host"), FIXED(host_filter),
               PROFILE(.reads = FIELD_ETHER, .writes = FIELD_ANNOTATIONS, .drops = true));
