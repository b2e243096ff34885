/* A packet from a line of a summary dump. */
#include "elements/arg_types.h"
#include "elements/dump/summary.h"
#include "elements/icmp/names.h"
#include "elements/transport/segment.h"

enum { DEFAULT_TTL = 100, HEADER_MAX = 20 + OPTIONS_MAX };

struct draft {
    uint8_t ether[sizeof(struct eth_header)], ip[HEADER_MAX], transport[HEADER_MAX];
    bool has_ether, has_ip;
    GString *payload;
    int64_t ip_length, payload_length, wire_length; /* negative unless stated */
    struct notes notes;
};

static bool set_note(struct draft *draft, const struct summary_field *field, const char *word, GError **error)
{
    uint64_t value = 0, *timestamp = &draft->notes.timestamp;
    if (field->style == AS_TIME)
        return parse_time(word, (int64_t *)timestamp, error);
    if (field->offset == ANNO_PAINT && !word[1] && strchr("><LRX", *word))
        value = *word != '>' && *word != 'L';
    else if (field->style == AS_FIRST_TIME
                 ? !parse_time(word, (int64_t *)&value, error)
                 : !parse_unsigned(word,
                                   field->bytes == 1                     ? UINT8_MAX
                                   : field->style == AS_ALL_MICROSECONDS ? INT64_MAX / MICROSECOND
                                                                         : UINT32_MAX,
                                   &value, error))
        return false;
    if (field->style == AS_SECONDS)
        *timestamp = value * SECOND + *timestamp % SECOND;
    else if (field->style == AS_MICROSECONDS)
        *timestamp = *timestamp / SECOND * SECOND + value * MICROSECOND;
    else if (field->style == AS_ALL_MICROSECONDS)
        *timestamp = value * MICROSECOND;
    else if (field->style == AS_WIRE_LENGTH)
        draft->wire_length = value;
    value -= field->style == AS_COUNT && value;
    memcpy(draft->notes.bytes + field->offset, &value, field->bytes);
    return true;
}

static bool parse_tcp_flags(const char *word, uint64_t *value, GError **error)
{
    if (g_ascii_isdigit(*word))
        return parse_unsigned(word, UINT16_MAX, value, error);
    for (const char *letter = word + (*word == '.'); *letter; letter++) {
        const char *found = strchr(summary_tcp_flags, *letter == 'X'                     ? 'E'
                                                      : *letter == 'W' || *letter == 'Y' ? 'C'
                                                                                         : *letter);
        if (!found)
            return fail(error, "expected letters from %s, not '%.80s'", summary_tcp_flags, word);
        *value |= 1U << (found - summary_tcp_flags);
    }
    return true;
}

static bool parse_fragment(const char *word, enum style style, uint64_t *value, GError **error)
{
    size_t digits = style == AS_FRAGMENT_OFFSET ? strspn(word, "0123456789") : 0;
    uint64_t offset = digits ? g_ascii_strtoull(word, NULL, 10) : *word == 'f' ? 800 : 0;
    if (offset % 8 || offset > UINT16_MAX || word[digits + strspn(word + digits, digits ? "+!" : "Ff!.")])
        return fail(error, "'%.80s' does not describe a fragment", word);
    *value = offset / 8 | (strpbrk(word, "+F") ? IP_MORE_FRAGMENTS : 0) | (strchr(word, '!') ? IP_DONT_FRAGMENT : 0);
    return true;
}

static bool parse_value(const struct summary_field *field, const uint8_t *header, const char *word, uint64_t *value,
                        GError **error)
{
    uint8_t byte = 0;
    uint32_t address = 0;
    bool parsed;
    if (field->layer == IN_ICMP && field->bytes == 1) {
        parsed = field->offset ? parse_icmp_code(word, header[0], &byte, error) : parse_icmp_type(word, &byte, error);
    } else if (field->style == AS_PROTOCOL) {
        parsed = summary_parse_protocol(word, &byte, error);
    } else if (field->style == AS_IP) {
        parsed = parse_ip(word, (struct scope){0}, &address, error);
    } else if (field->style == AS_TCP_FLAGS) {
        return parse_tcp_flags(word, value, error);
    } else if (field->style == AS_FRAGMENT_KIND || field->style == AS_FRAGMENT_OFFSET) {
        return parse_fragment(word, field->style, value, error);
    } else {
        for (*value = 0; field->style == AS_ECN && summary_ecn_names[*value]; ++*value)
            if (!g_ascii_strcasecmp(word, summary_ecn_names[*value]))
                return true;
        return parse_unsigned(word, UINT32_MAX, value, error);
    }
    *value = byte | be32(address);
    return parsed;
}

static bool set_header(struct draft *draft, const struct summary_field *field, uint8_t *header, const char *word,
                       GError **error)
{
    uint64_t value = 0;
    if (field->style == AS_ETHER)
        return parse_ether(word, (struct scope){0}, (struct ether_address *)(header + field->offset), error);
    if (field->style >= AS_OPTIONS && field->style <= AS_SACK_OPTIONS) {
        g_autoptr(GByteArray) bytes = g_byte_array_sized_new(OPTIONS_MAX);
        if (!summary_parse_options(field->layer, word, bytes, error))
            return false;
        memcpy(header + 20, bytes->data, bytes->len);
        return summary_field_set(field, header, MAX(summary_field_get(field, header), 5 + bytes->len / 4), error);
    }
    if (!parse_value(field, header, word, &value, error))
        return false;
    if (field->style == AS_IP_LENGTH)
        draft->ip_length = value;
    if (field->style == AS_IP_LENGTH || field->style == AS_CAPTURE_LENGTH)
        return true;
    if (field->style == AS_WORDS && (value < 20 || value > HEADER_MAX || value % 4))
        return fail(error, "a header's length is a multiple of 4 from 20 to 60");
    return summary_field_set(field, header, field->style == AS_WORDS ? value / 4 : value, error);
}

static bool set_payload(struct draft *draft, const struct summary_field *field, const char *word, GError **error)
{
    uint64_t length = 0;
    if (field->style == AS_TEXT && !draft->payload)
        draft->payload = unquote(word);
    if (field->style != AS_PAYLOAD_LENGTH)
        return true;
    bool parsed = parse_unsigned(word, INT32_MAX, &length, error);
    draft->payload_length = length;
    return parsed;
}

static bool set_field(struct draft *draft, const struct summary_field *field, const char *word, GError **error)
{
    const struct ip_header *ip = (const void *)draft->ip;
    draft->has_ether |= field->layer == IN_ETHER;
    draft->has_ip |= field->layer >= IN_IP;
    switch (field->layer) {
    case IN_NOTES:
        return set_note(draft, field, word, error);
    case IN_ETHER:
        return set_header(draft, field, draft->ether, word, error);
    case IN_IP:
        return set_header(draft, field, draft->ip, word, error);
    case IN_PAYLOAD:
        return set_payload(draft, field, word, error);
    default:
        return !summary_layer_fits(field->layer, ip->protocol) ||
               set_header(draft, field, draft->transport, word, error);
    }
}

/* The IP header goes first, since its protocol decides which other fields apply. */
static bool set_fields(struct draft *draft, const GPtrArray *fields, char **words,
                       const struct summary_defaults *defaults, GError **error)
{
    struct ip_header *ip = (void *)draft->ip;
    unsigned count = MIN(fields->len, g_strv_length(words));
    for (unsigned i = 0; i < count && !defaults->protocol_stated; i++) {
        enum layer layer = ((const struct summary_field *)fields->pdata[i])->layer;
        if (strcmp(words[i], "-") != 0 && (layer == IN_UDP || layer == IN_ICMP))
            ip->protocol = layer == IN_UDP ? PROTO_UDP : PROTO_ICMP;
    }
    for (int late = false; late <= true; late++) {
        if (late && summary_layer_fits(IN_PORTS, ip->protocol))
            memcpy(draft->transport, (uint16_t[]){be16(defaults->src_port), be16(defaults->dst_port)}, 4);
        if (late && ip->protocol == PROTO_TCP)
            ((struct tcp_header *)draft->transport)->offset = 5 << 4;
        for (unsigned i = 0; i < count; i++) {
            const struct summary_field *field = fields->pdata[i];
            bool absent = !strcmp(words[i], "-") || !strcmp(words[i], "?");
            if ((field->layer > IN_IP) == late && !absent && !set_field(draft, field, words[i], error)) {
                g_prefix_error(error, "%s: ", field->name);
                return false;
            }
        }
    }
    return true;
}

static unsigned transport_header_length(const struct draft *draft)
{
    const struct ip_header *ip = (const void *)draft->ip;
    if (!ip_is_first_fragment(ip))
        return 0;
    if (ip->protocol == PROTO_TCP)
        return tcp_header_length((const void *)draft->transport);
    if (ip->protocol == PROTO_ICMP)
        return icmp_type_header_length(draft->transport[0]);
    return summary_layer_fits(IN_PORTS, ip->protocol) ? sizeof(struct udp_header) : 0;
}

/* Appends the IP packet, and returns the length that it claims, which may be more. */
static uint64_t assemble_ip(struct draft *draft, bool whole, GByteArray *bytes)
{
    struct ip_header *ip = (void *)draft->ip;
    uint64_t start = bytes->len, header = ip_header_length(ip), transport = transport_header_length(draft);
    uint64_t payload = draft->payload ? draft->payload->len : 0;
    uint64_t length = draft->ip_length > 0                  ? (uint64_t)draft->ip_length
                      : draft->payload_length >= 0          ? header + transport + draft->payload_length
                      : draft->wire_length > (int64_t)start ? draft->wire_length - start
                                                            : header + transport + payload;
    ip->length = be16(MIN(length, UINT16_MAX));
    struct udp_header *udp = (void *)draft->transport;
    if (ip->protocol == PROTO_UDP && !udp->length)
        udp->length = be16(be16(ip->length) - header);
    g_byte_array_append(bytes, draft->ip, header);
    g_byte_array_append(bytes, draft->transport, MIN(transport, length - MIN(length, header)));
    if (payload)
        g_byte_array_append(bytes, (const uint8_t *)draft->payload->str, payload);
    unsigned held = bytes->len;
    if (whole && start + be16(ip->length) > held)
        memset(g_byte_array_set_size(bytes, start + be16(ip->length))->data + held, 0, start + be16(ip->length) - held);
    return length;
}

struct rte_mbuf *summary_build(const GPtrArray *fields, const char *line, const struct summary_defaults *defaults,
                               GError **error)
{
    struct draft draft = {.has_ip = defaults->has_flow, .ip_length = -1, .payload_length = -1, .wire_length = -1};
    struct ip_header *ip = (void *)draft.ip;
    *ip = (struct ip_header){IP_PLAIN, .ttl = DEFAULT_TTL, .protocol = defaults->protocol, .src = defaults->src,
                             .dst = defaults->dst};
    ((struct eth_header *)draft.ether)->type = be16(ETHER_IP);
    memcpy(draft.notes.bytes + ANNO_AGGREGATE, &defaults->aggregate, sizeof defaults->aggregate);
    g_auto(GStrv) words = split_words(line);
    bool parsed = set_fields(&draft, fields, words, defaults, error);
    g_autoptr(GString) payload = draft.payload;
    if (!parsed)
        return NULL;

    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(128);
    unsigned link = draft.has_ether ? sizeof draft.ether : 0;
    g_byte_array_append(bytes, draft.ether, link);
    uint64_t claimed =
        draft.has_ip ? link + assemble_ip(&draft, defaults->checksum, bytes) : (uint64_t)MAX(draft.wire_length, 0);
    if (bytes->len > PACKET_MAX)
        fail(error, "the packet has more than %d bytes", PACKET_MAX);
    struct rte_mbuf *mbuf = packet_new(bytes->data, bytes->len);
    if (!mbuf)
        return NULL;
    struct packet p = packet_open(mbuf);
    *packet_notes(&p) = draft.notes;
    packet_set_anno_byte(&p, ANNO_PAINT, draft.notes.bytes[ANNO_PAINT]);
    packet_set_anno(&p, ANNO_EXTRA_LENGTH, 4, claimed - MIN(claimed, p.length));
    p.mac = draft.has_ether ? p.data : NULL;
    if (draft.has_ip) {
        packet_mark_network(&p, p.data + link, ip_header_length(ip));
        p.dst_ip = ip->dst;
    }
    if (draft.has_ip && defaults->checksum) {
        ip_set_checksum((void *)p.network);
        transport_set_checksum(&p, ip->protocol);
    }
    return packet_close(&p);
}
