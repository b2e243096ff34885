#include "engine/kernel.h"
#include "net/checksum.h"

struct check_ip_header {
    uint16_t offset;
    bool checksum, verbose, screens_sources;
    bool details;
    GArray *bad_sources, *good_destinations;
    char *interfaces;
};

struct check_ip_header_local {
    uint64_t count;
};

enum { CHECK_IP_TINY, CHECK_IP_VERSION, CHECK_IP_HEADER_LENGTH, CHECK_IP_LENGTH, CHECK_IP_CHECKSUM, CHECK_IP_SOURCE };

INLINE int check_ip_header_fault(const struct check_ip_header *self, const struct step *step, unsigned reason)
{
    if (self->verbose)
        element_warn(step->element, "IP header check failed: %s", step->element->class->reasons[reason]);
    return REJECT(reason);
}

/* The checks of RFC 1812, 5.2.2. It is inlined twice, so that the usual header's length is a constant. */
INLINE int check_ip_header_sized(const struct check_ip_header *self, const struct step *step, struct packet *p,
                                 struct ip_header *ip, unsigned header_length)
{
    unsigned length = be16(ip->length);
    if (unlikely(length < header_length || self->offset + length > p->length))
        return check_ip_header_fault(self, step, CHECK_IP_LENGTH);
    /* A sum that folds to 0xffff is a multiple of it, which one multiplication tells. */
    if (self->checksum && unlikely(checksum_add(0, ip, header_length) % 0xffff))
        return check_ip_header_fault(self, step, CHECK_IP_CHECKSUM);
    if (self->screens_sources && ip_listed(self->bad_sources, ip->src) && !ip_listed(self->good_destinations, ip->dst))
        return check_ip_header_fault(self, step, CHECK_IP_SOURCE);

    packet_mark_network(p, ip, header_length);
    p->length = self->offset + length;
    p->dst_ip = ip->dst;
    ((struct check_ip_header_local *)step->local)->count++;
    return 0;
}

KERNEL check_ip_header_kernel(const struct check_ip_header *self, const struct step *step, struct packet *p)
{
    struct ip_header *ip = packet_at(p, self->offset, sizeof *ip);
    if (!ip)
        return check_ip_header_fault(self, step, CHECK_IP_TINY);
    if (likely(ip->version_length == IP_PLAIN))
        return check_ip_header_sized(self, step, p, ip, sizeof *ip);
    if (ip->version_length >> 4 != 4)
        return check_ip_header_fault(self, step, CHECK_IP_VERSION);
    if (ip_header_length(ip) < sizeof *ip)
        return check_ip_header_fault(self, step, CHECK_IP_HEADER_LENGTH);
    return check_ip_header_sized(self, step, p, ip, ip_header_length(ip));
}

static void check_ip_header_add(GArray **addresses, uint32_t address)
{
    *addresses = *addresses ?: g_array_new(false, false, sizeof address);
    g_array_append_val(*addresses, address);
}

/* RFC 1812, 5.3.7: no broadcast address is a valid source. */
static bool check_ip_header_configure(struct element *element, GError **error)
{
    struct check_ip_header *self = element->state;
    g_auto(GStrv) words = split_words(self->interfaces ?: "");
    for (char **word = words; *word; word++) {
        struct ip_prefix prefix;
        if (!parse_ip_prefix(*word, element_scope(element), &prefix, error))
            return false;
        check_ip_header_add(&self->bad_sources, prefix.address | ~prefix.mask);
        check_ip_header_add(&self->good_destinations, prefix.address);
    }
    if (*words) {
        check_ip_header_add(&self->bad_sources, 0);
        check_ip_header_add(&self->bad_sources, UINT32_MAX);
    }
    self->screens_sources = self->bad_sources != NULL;
    return true;
}

/* Click's older form: a bare offset, or bare source addresses. */
static bool check_ip_header_item(struct element *element, const char *text, GError **error)
{
    struct check_ip_header *self = element->state;
    uint64_t offset;
    if (!parse_unsigned(text, PACKET_MAX, &offset, NULL))
        return arg_ip_list.parse(element, NULL, text, &self->bad_sources, error);
    self->offset = offset;
    return true;
}

KERNEL_ELEMENT(check_ip_header, "CheckIPHeader",
    .help = "Checks an IPv4 header. It marks a good one, cuts the packet to its length and sets the destination "
            "annotation. A bad packet goes to output 1, if there is one.",
    .ports = "1/1-2", .processing = "a/ah",
    ARGS(ARG(check_ip_header, offset, "OFFSET", arg_unsigned, KEYWORD, "0", "Where the header starts."),
         ARG(check_ip_header, checksum, "CHECKSUM", arg_bool, KEYWORD, "true", "Verify the checksum."),
         ARG(check_ip_header, interfaces, "INTERFACES", arg_text, KEYWORD, NULL,
             "The router's addresses with their masks. Their broadcast addresses are bad sources."),
         ARG(check_ip_header, bad_sources, "BADSRC", arg_ip_list, KEYWORD, NULL, "Sources to reject."),
         ARG(check_ip_header, good_destinations, "GOODDST", arg_ip_list, KEYWORD, NULL, "Destinations exempt from that."),
         ARG(check_ip_header, verbose, "VERBOSE", arg_bool, KEYWORD, "false", "Print why each packet is rejected."),
         ARG(check_ip_header, details, "DETAILS", arg_bool, KEYWORD, NULL,
             "Asks for `drop_details`, which every element has.")),
    .item_help = "OFFSET or BADSRC, without the keyword.",
    HANDLERS(COUNTER("count", check_ip_header_local, count, "Good packets.")),
    REASONS("tiny packet", "bad IPv4 version", "bad IPv4 header length", "bad IPv4 length", "bad IPv4 checksum",
            "bad source address"),
    LOCAL(check_ip_header_local), FIXED_UNTIL(check_ip_header, details),
    PROFILE(.reads = FIELD_IP | FIELD_LENGTH, .writes = FIELD_LENGTH | FIELD_ANNOTATIONS, .drops = true),
    .item = check_ip_header_item, .configure = check_ip_header_configure);
