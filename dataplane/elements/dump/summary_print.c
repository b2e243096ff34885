/* A packet's fields, as the words of a summary dump. */
#include "elements/dump/summary.h"
#include "elements/icmp/names.h"

struct span {
    const uint8_t *data;
    ptrdiff_t length;
};

static const struct ip_header *ip_of(const struct packet *p)
{
    const struct ip_header *ip = packet_network(p, 1);
    return ip && ip->version_length >> 4 == 4 && ip_header_length(ip) >= sizeof *ip ? ip : NULL;
}

/* The layer's header and all that follows it, without the link's padding. */
static struct span find_layer(const struct packet *p, enum layer layer)
{
    if (layer == IN_ETHER)
        return (struct span){p->mac, packet_left(p, p->mac)};
    const struct ip_header *ip = ip_of(p);
    ptrdiff_t left = ip ? packet_left(p, p->network) : 0;
    if (layer == IN_IP)
        return (struct span){p->network, left};
    if (left < (ptrdiff_t)sizeof *ip ||
        (layer != IN_PAYLOAD && (!ip_is_first_fragment(ip) || !summary_layer_fits(layer, ip->protocol))))
        return (struct span){NULL, -1};
    return (struct span){p->network + ip_header_length(ip), MIN(left, be16(ip->length)) - ip_header_length(ip)};
}

const char *summary_complaint(const struct packet *p)
{
    const struct ip_header *ip = ip_of(p);
    if (!ip)
        return p->network ? "IP version or header length" : "no IP header";
    if (packet_left(p, p->network) < ip_header_length(ip))
        return "truncated IP header";
    if (be16(ip->length) < ip_header_length(ip))
        return "IP length";
    if (packet_left(p, p->network) + packet_anno(p, ANNO_EXTRA_LENGTH, 4) < be16(ip->length))
        return "truncated IP length";
    struct span tcp = find_layer(p, IN_TCP), udp = find_layer(p, IN_UDP);
    if (tcp.data &&
        (tcp.length < (ptrdiff_t)sizeof(struct tcp_header) || tcp.length < tcp_header_length((const void *)tcp.data)))
        return "truncated TCP header";
    return udp.data && udp.length < (ptrdiff_t)sizeof(struct udp_header) ? "truncated UDP header" : NULL;
}

static void print_number(GString *out, uint64_t number)
{
    g_string_append_printf(out, "%" G_GUINT64_FORMAT, number);
}

static void print_note(const struct summary_field *field, const struct packet *p, uint32_t extra, GString *out)
{
    uint64_t value = packet_anno(p, field->offset, field->bytes), time = packet_timestamp(p);
    switch (field->style) {
    case AS_TIME:
    case AS_FIRST_TIME:
        return append_time(out, field->style == AS_TIME ? time : value);
    case AS_SECONDS:
        return print_number(out, time / SECOND);
    case AS_MICROSECONDS:
    case AS_ALL_MICROSECONDS:
        return print_number(out, (field->style == AS_MICROSECONDS ? time % SECOND : time) / MICROSECOND);
    case AS_WIRE_LENGTH:
        return print_number(out, (uint64_t)p->length + extra);
    case AS_THREAD:
        return print_number(out, this_worker->index);
    default:
        if (field->style == AS_DIRECTION && value < 2)
            g_string_append_c(out, value ? '<' : '>');
        else
            print_number(out, value + (field->style == AS_COUNT));
    }
}

static void print_digest(struct span payload, bool hex, GString *out)
{
    static const char digits[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@";
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(md5, payload.data, payload.length);
    uint8_t digest[18] = {0};
    g_checksum_get_digest(md5, digest, &(size_t){sizeof digest});
    if (hex)
        g_string_append(out, g_checksum_get_string(md5));
    for (unsigned bit = 0; !hex && bit < 128; bit += 6)
        g_string_append_c(out, digits[load16(digest + bit / 8) >> bit % 8 & 63]);
}

static bool print_payload(const struct summary_field *field, const struct packet *p, uint32_t extra, GString *out)
{
    struct span payload = {p->data, p->length}, tcp = find_layer(p, IN_TCP);
    int64_t claimed = (int64_t)p->length + extra;
    const struct ip_header *ip = ip_of(p);
    if (ip) {
        payload = find_layer(p, IN_PAYLOAD);
        if (!payload.data || (tcp.data && tcp.length <= (ptrdiff_t)offsetof(struct tcp_header, offset)))
            return false;
        unsigned header = tcp.data                     ? tcp_header_length((const void *)tcp.data)
                          : find_layer(p, IN_UDP).data ? sizeof(struct udp_header)
                                                       : 0;
        claimed = (int64_t)be16(ip->length) - ip_header_length(ip) - header;
        payload = (struct span){payload.data + header, MAX(payload.length - header, 0)};
    }
    if (field->style == AS_PAYLOAD_LENGTH) {
        print_number(out, MAX(claimed, 0));
    } else if (field->style == AS_TEXT) {
        g_autofree char *quoted = quote((const char *)payload.data, payload.length);
        g_string_append(out, quoted);
    } else {
        print_digest(payload, field->style == AS_MD5_HEX, out);
    }
    return true;
}

static const char *name_of(const struct summary_field *field, const uint8_t *header, uint32_t value)
{
    switch (field->style) {
    case AS_PROTOCOL:
        return value == PROTO_TCP ? "T" : value == PROTO_UDP ? "U" : value == PROTO_ICMP ? "I" : NULL;
    case AS_ECN:
        return summary_ecn_names[value];
    case AS_FRAGMENT_KIND:
        return value & IP_OFFSET_MASK ? "f" : value & IP_MORE_FRAGMENTS ? "F" : value & IP_DONT_FRAGMENT ? "!" : ".";
    case AS_TCP_FLAGS:
        return value ? NULL : ".";
    case AS_ICMP_TYPE:
        return icmp_type_name(value);
    case AS_ICMP_CODE:
        return icmp_code_name(header[0], value);
    default:
        return NULL;
    }
}

static bool print_header(const struct summary_field *field, struct span header, GString *out)
{
    if (!header.data || header.length < field->offset + field->bytes)
        return false;
    if (field->layer == IN_ICMP && field->offset >= 4 &&
        !(strcmp(field->name, "icmp_nextmtu")
              ? icmp_type_has_sequence(header.data[0])
              : header.data[0] == ICMP_TYPE_UNREACHABLE && header.data[1] == ICMP_CODE_NEED_FRAGMENTS))
        return false;
    char address[ADDRESS_TEXT];
    uint32_t value = summary_field_get(field, header.data);
    const char *name = field->style == AS_ETHER ? format_ether((const void *)(header.data + field->offset), address)
                       : field->style == AS_IP  ? format_ip(be32(value), address)
                                                : name_of(field, header.data, value);
    if (name) {
        g_string_append(out, name);
    } else if (field->style == AS_FRAGMENT_OFFSET) {
        g_string_append_printf(out, "%u%s%s", (value & IP_OFFSET_MASK) * 8, value & IP_MORE_FRAGMENTS ? "+" : "",
                               value & IP_DONT_FRAGMENT ? "!" : "");
    } else if (field->style == AS_TCP_FLAGS) {
        for (unsigned bit = 0; summary_tcp_flags[bit]; bit++)
            if (value >> bit & 1)
                g_string_append_c(out, summary_tcp_flags[bit]);
    } else if (field->style >= AS_OPTIONS && field->style <= AS_SACK_OPTIONS) {
        if (value < 5 || (value > 5 && header.length < value * 4))
            return false;
        summary_print_options(field, header.data + 20, value * 4 - 20, out);
    } else {
        print_number(out, field->style == AS_WORDS            ? value * 4
                          : field->style == AS_CAPTURE_LENGTH ? MIN(value, header.length)
                                                              : value);
    }
    return true;
}

void summary_print(const struct summary_field *field, const struct packet *p, bool extra_length, GString *out)
{
    uint32_t extra = extra_length ? packet_anno(p, ANNO_EXTRA_LENGTH, 4) : 0;
    if (field->layer == IN_NOTES)
        print_note(field, p, extra, out);
    else if (field->layer == IN_PAYLOAD ? !print_payload(field, p, extra, out)
                                        : !print_header(field, find_layer(p, field->layer), out))
        g_string_append_c(out, '-');
}
