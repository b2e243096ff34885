/* Printers of bytes, ARP and IPv6. */
#include "elements/print/printer.h"
#include "net/headers.h"

struct print {
    struct printer printer;
    int32_t most;
    enum contents contents;
    bool annotations, room, thread;
};

static size_t shown(const struct print *self, const struct packet *p)
{
    return self->most < 0 ? p->length : MIN(p->length, (uint32_t)self->most);
}

static void describe_bytes(struct element *element, const struct packet *p, GString *line)
{
    const struct print *self = element->state;
    if (self->thread)
        g_string_append_printf(line, "(%u) ", this_worker->index);
    g_string_append_printf(line, "%4u", p->length);
    if (self->room)
        g_string_append_printf(line, " (h%u t%u)", packet_headroom(p), packet_tailroom(p));
    for (unsigned i = 0; self->annotations && i < ANNO_BYTES; i++)
        g_string_append_printf(line, "%s%02x", i ? "" : " | ", packet_anno_byte(p, i));
    if (self->contents != NO_CONTENTS && shown(self, p))
        append_contents(g_string_append(line, " | "), p->data, shown(self, p), self->contents, false);
}

static void push_bytes(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    printer_push(element, mbufs, count, describe_bytes);
}

ELEMENT(print, "Print", .help = "Prints each packet's length and first bytes on standard error.",
        ARGS(PRINTER_LABEL_ARG(print),
             ARG(print, most, "MAXLENGTH", arg_signed, POSITIONAL, "24", "Bytes to print; negative for all."),
             ARG(print, contents, "CONTENTS", arg_contents, KEYWORD, "HEX", "How to print them."),
             ARG(print, annotations, "PRINTANNO", arg_bool, KEYWORD, "false", "Prints the annotation bytes."),
             ARG(print, room, "HEADROOM", arg_bool, KEYWORD, "false", "Prints the room before and after the data."),
             ARG(print, thread, "CPU", arg_bool, KEYWORD, "false", "Prints the thread's number."),
             PRINTER_ARGS(print, "false")),
        .push = push_bytes, PRINTER_CLASS);

static void describe_arp(struct element *element, const struct packet *p, GString *line)
{
    const struct print *self = element->state;
    const struct arp_header *arp =
        p->network ? packet_network(p, sizeof *arp) : packet_at(p, sizeof(struct eth_header), sizeof *arp);
    char first[ADDRESS_TEXT], second[ADDRESS_TEXT];
    if (self->printer.ether)
        append_ether_pair(line, p);
    if (!arp)
        g_string_append(line, "truncated-arp");
    else if (arp->protocol != be16(ETHER_IP) || arp->hardware_length != 6 || arp->protocol_length != 4)
        g_string_append_printf(line, "arp for protocol %u", be16(arp->protocol));
    else if (arp->operation == be16(1))
        g_string_append_printf(line, "arp who-has %s tell %s", format_ip(arp->target_ip, first),
                               format_ip(arp->sender_ip, second));
    else if (arp->operation == be16(2))
        g_string_append_printf(line, "arp reply %s is-at %s", format_ip(arp->sender_ip, first),
                               format_ether(&arp->sender_ether, second));
    else
        g_string_append_printf(line, "arp-#%u", be16(arp->operation));
}

static void push_arp(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    printer_push(element, mbufs, count, describe_arp);
}

ELEMENT_NAMED(arp_print, print, "ARPPrint", .help = "Prints ARP packets, much as tcpdump does.",
              ARGS(PRINTER_LABEL_ARG(print), PRINTER_ETHER_ARG(print), PRINTER_ARGS(print, "true")), .push = push_arp,
              PRINTER_CLASS);

static void describe_ip6(struct element *element, const struct packet *p, GString *line)
{
    const struct print *self = element->state;
    const struct ip6_header *ip6 = packet_network(p, sizeof *ip6);
    char src[ADDRESS_TEXT], dst[ADDRESS_TEXT];
    if (ip6)
        g_string_append_printf(line, "%s -> %s plen %u, next %u, hlim %u", format_ip6(&ip6->src, src),
                               format_ip6(&ip6->dst, dst), be16(ip6->payload_length), ip6->next, ip6->hop_limit);
    else
        g_string_append(line, "truncated-ip6");
    append_contents(line, p->data, shown(self, p), self->contents, true);
}

static void push_ip6(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    printer_push(element, mbufs, count, describe_ip6);
}

ELEMENT_NAMED(ip6_print, print, "IP6Print", .help = "Prints each packet's IPv6 header.",
              ARGS(PRINTER_LABEL_ARG(print),
                   ARG(print, most, "NBYTES", arg_signed, KEYWORD, "1500", "Bytes of contents; negative for all."),
                   ARG(print, contents, "CONTENTS", arg_contents, KEYWORD, "NONE", "How to print them."),
                   PRINTER_ARGS(print, "false")),
              .push = push_ip6, PRINTER_CLASS);
