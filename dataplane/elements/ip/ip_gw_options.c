#include "engine/kernel.h"
#include "net/checksum.h"
#include "net/ip_options.h"

struct ip_gw_options {
    uint32_t address;
    GArray *others;
};

enum { IP_GW_OPTIONS_BAD, IP_GW_OPTIONS_NO_HEADER };
enum { IP_GW_LENGTH = 1, IP_GW_POINTER = 2, IP_GW_FLAGS = 3 }; /* places in an option */
enum { IP_GW_STAMP_ONLY = 0, IP_GW_STAMP_ADDRESS = 1, IP_GW_STAMP_NAMED = 3 };

KERNEL ip_gw_options_kernel(const struct ip_gw_options *self, const struct step *step, struct packet *p)
{
    const struct ip_header *ip = packet_network(p, sizeof *ip);
    if (!ip)
        return DROP(IP_GW_OPTIONS_NO_HEADER);
    return likely(p->transport == p->network + sizeof *ip) ? 0 : SLOW;
}

/* These two return the place of the option's bad byte, or zero. */
static unsigned ip_gw_options_record_route(const struct ip_gw_options *self, uint8_t *option, int length)
{
    if (length <= IP_GW_POINTER)
        return IP_GW_LENGTH;
    int used = option[IP_GW_POINTER] - 1;
    if (used < 3 || used + 4 > length)
        return used == length ? 0 : IP_GW_POINTER;
    memcpy(option + used, &self->address, 4);
    option[IP_GW_POINTER] += 4;
    return 0;
}

static bool ip_gw_options_is_ours(const struct ip_gw_options *self, uint32_t address)
{
    return address == self->address || ip_listed(self->others, address);
}

static unsigned ip_gw_options_timestamp(const struct ip_gw_options *self, uint8_t *option, int length)
{
    if (length <= IP_GW_FLAGS)
        return IP_GW_LENGTH;
    int used = option[IP_GW_POINTER] - 1, kind = option[IP_GW_FLAGS] & 15, size = kind == IP_GW_STAMP_ONLY ? 4 : 8;
    if (used < 4)
        return IP_GW_POINTER;
    if (kind != IP_GW_STAMP_ONLY && kind != IP_GW_STAMP_ADDRESS && kind != IP_GW_STAMP_NAMED)
        return IP_GW_FLAGS;
    if (used + size > length) {
        /* The upper four bits count the routers that found no room. */
        if (option[IP_GW_FLAGS] >> 4 == 15)
            return IP_GW_FLAGS;
        option[IP_GW_FLAGS] += 16;
        return 0;
    }
    if (kind == IP_GW_STAMP_NAMED && !ip_gw_options_is_ours(self, load32(option + used)))
        return 0;
    if (kind == IP_GW_STAMP_ADDRESS)
        memcpy(option + used, &self->address, 4);
    uint32_t since_midnight = be32(time_now() % (86400 * SECOND) / MILLISECOND);
    memcpy(option + used + size - 4, &since_midnight, 4);
    option[IP_GW_POINTER] += size;
    return 0;
}

/* Returns the place of the header's bad byte, or zero. */
static unsigned ip_gw_options_walk(const struct ip_gw_options *self, uint8_t *header, unsigned end)
{
    int length;
    for (unsigned at = sizeof(struct ip_header); (length = ip_option_length(header, at, end)); at += length) {
        unsigned bad = length < 0                          ? IP_GW_LENGTH
                       : header[at] == OPTION_RECORD_ROUTE ? ip_gw_options_record_route(self, header + at, length)
                       : header[at] == OPTION_TIMESTAMP    ? ip_gw_options_timestamp(self, header + at, length)
                                                           : 0;
        if (bad)
            return at + bad;
    }
    return 0;
}

static void ip_gw_options_process(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    struct ip_header *ip = packet_network(&p, sizeof *ip);
    unsigned length = ip ? ip_header_length(ip) : 0;
    if (!ip || !packet_network(&p, length)) {
        element_drop(element, IP_GW_OPTIONS_NO_HEADER, &mbuf, 1);
        return;
    }
    uint16_t before = checksum_fold(checksum_add(0, ip, length));
    unsigned bad = ip_gw_options_walk(element->state, p.network, length);
    if (checksum_fold(checksum_add(0, ip, length)) != before)
        ip_set_checksum(ip);
    if (!bad) {
        element_push(element, 0, &mbuf, 1);
        return;
    }
    packet_set_anno_byte(&p, ANNO_ICMP_POINTER, bad);
    packet_close(&p);
    element_reject(element, IP_GW_OPTIONS_BAD, &mbuf, 1);
}

KERNEL_ELEMENT(ip_gw_options, "IPGWOptions",
    .help = "Fills in the Record Route and Timestamp options. A packet with a bad option goes to output 1, if there is "
            "one, annotated for an ICMP parameter problem.",
    .ports = "1/1-2", .processing = "a/ah",
    ARGS(ARG(ip_gw_options, address, "MYADDR", arg_ip, REQUIRED, NULL, "The outgoing interface's address."),
         ARG(ip_gw_options, others, "OTHERADDRS", arg_ip_list, POSITIONAL, NULL, "The router's other addresses.")),
    REASONS("bad option", "no IP header"),
    PROFILE(.reads = FIELD_IP_OTHER, .writes = FIELD_IP_OTHER | FIELD_ANNOTATIONS, .drops = true),
    .slow = ip_gw_options_process);
