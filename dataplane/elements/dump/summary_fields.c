#include "elements/dump/summary.h"

static const struct summary_field table[] = {
    {"timestamp", IN_NOTES, .style = AS_TIME},
    {"ts_sec", IN_NOTES, .style = AS_SECONDS},
    {"ts_usec", IN_NOTES, .style = AS_MICROSECONDS},
    {"ts_usec1", IN_NOTES, .style = AS_ALL_MICROSECONDS},
    {"first_timestamp", IN_NOTES, ANNO_FIRST_TIMESTAMP, 8, AS_FIRST_TIME},
    {"count", IN_NOTES, ANNO_EXTRA_PACKETS, 4, AS_COUNT},
    {"link", IN_NOTES, ANNO_PAINT, 1},
    {"paint", IN_NOTES, ANNO_PAINT, 1},
    {"direction", IN_NOTES, ANNO_PAINT, 1, AS_DIRECTION},
    {"aggregate", IN_NOTES, ANNO_AGGREGATE, 4},
    {"wire_len", IN_NOTES, .style = AS_WIRE_LENGTH},
    {"thread", IN_NOTES, .style = AS_THREAD},
    {"eth_dst", IN_ETHER, 0, 6, AS_ETHER},
    {"eth_src", IN_ETHER, 6, 6, AS_ETHER},
    {"eth_type", IN_ETHER, 12, 2},
    {"ip_hl", IN_IP, 0, 1, AS_WORDS, 0, 4},
    {"ip_tos", IN_IP, 1, 1},
    {"ip_dscp", IN_IP, 1, 1, AS_NUMBER, 2, 6},
    {"ip_ecn", IN_IP, 1, 1, AS_ECN, 0, 2},
    {"ip_len", IN_IP, 2, 2, AS_IP_LENGTH},
    {"ip_capture_len", IN_IP, 2, 2, AS_CAPTURE_LENGTH},
    {"ip_id", IN_IP, 4, 2},
    {"ip_frag", IN_IP, 6, 2, AS_FRAGMENT_KIND},
    {"ip_fragoff", IN_IP, 6, 2, AS_FRAGMENT_OFFSET},
    {"ip_ttl", IN_IP, 8, 1},
    {"ip_proto", IN_IP, 9, 1, AS_PROTOCOL},
    {"ip_sum", IN_IP, 10, 2},
    {"ip_src", IN_IP, 12, 4, AS_IP},
    {"ip_dst", IN_IP, 16, 4, AS_IP},
    {"ip_opt", IN_IP, 0, 1, AS_OPTIONS, 0, 4},
    {"sport", IN_PORTS, 0, 2},
    {"dport", IN_PORTS, 2, 2},
    {"tcp_seq", IN_TCP, 4, 4},
    {"tcp_ack", IN_TCP, 8, 4},
    {"tcp_off", IN_TCP, 12, 1, AS_WORDS, 4, 4},
    {"tcp_flags", IN_TCP, 12, 2, AS_TCP_FLAGS, 0, 9},
    {"tcp_window", IN_TCP, 14, 2},
    {"tcp_urp", IN_TCP, 18, 2},
    {"tcp_opt", IN_TCP, 12, 1, AS_OPTIONS, 4, 4},
    {"tcp_ntopt", IN_TCP, 12, 1, AS_OPTIONS_BUT_TIMESTAMP, 4, 4},
    {"tcp_sack", IN_TCP, 12, 1, AS_SACK_OPTIONS, 4, 4},
    {"udp_len", IN_UDP, 4, 2},
    {"icmp_type", IN_ICMP, 0, 1},
    {"icmp_type_name", IN_ICMP, 0, 1, AS_ICMP_TYPE},
    {"icmp_code", IN_ICMP, 1, 1},
    {"icmp_code_name", IN_ICMP, 1, 1, AS_ICMP_CODE},
    {"icmp_flowid", IN_ICMP, 4, 2},
    {"icmp_seq", IN_ICMP, 6, 2},
    {"icmp_nextmtu", IN_ICMP, 6, 2},
    {"payload", IN_PAYLOAD, .style = AS_TEXT},
    {"payload_len", IN_PAYLOAD, .style = AS_PAYLOAD_LENGTH},
    {"payload_md5", IN_PAYLOAD, .style = AS_MD5},
    {"payload_md5_hex", IN_PAYLOAD, .style = AS_MD5_HEX},
};

static const char *const synonyms[][2] = {
    {"src", "ip_src"},           {"dst", "ip_dst"},
    {"proto", "ip_proto"},       {"len", "ip_len"},
    {"length", "ip_len"},        {"frag", "ip_frag"},
    {"fragoff", "ip_fragoff"},   {"ts", "timestamp"},
    {"utimestamp", "timestamp"}, {"ntimestamp", "timestamp"},
    {"sec", "ts_sec"},           {"usec", "ts_usec"},
    {"usec1", "ts_usec1"},       {"first_ts", "first_timestamp"},
    {"agg", "aggregate"},        {"pkt_count", "count"},
    {"tcp_win", "tcp_window"},   {"tcp_seqno", "tcp_seq"},
    {"tcp_ackno", "tcp_ack"},    {"payload_length", "payload_len"},
};

const char summary_tcp_flags[] = "FSRPAUECN";
const char *const summary_ecn_names[] = {"no", "ect1", "ect2", "ce", NULL};

static bool add_field(const char *name, GPtrArray *fields, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        if (!g_ascii_strcasecmp(name, synonyms[i][0]))
            name = synonyms[i][1];
    const char *names[G_N_ELEMENTS(table) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (!g_ascii_strcasecmp(name, names[i] = table[i].name)) {
            g_ptr_array_add(fields, (void *)&table[i]);
            return true;
        }
    }
    fail(error, "unknown field '%.80s'", name);
    return suggest(error, name, names);
}

bool summary_parse_fields(const char *text, GPtrArray *fields, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    for (char **word = words; *word; word++) {
        g_autoptr(GString) name = unquote(*word);
        if (!add_field(g_strdelimit(name->str, " ", '_'), fields, error))
            return false;
    }
    return fields->len || fail(error, "no field is named");
}

static uint32_t mask_of(const struct summary_field *field)
{
    return (UINT64_C(1) << (field->bits ? field->bits : 8 * field->bytes)) - 1;
}

uint32_t summary_field_get(const struct summary_field *field, const uint8_t *header)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < field->bytes; i++)
        value = value << 8 | header[field->offset + i];
    return value >> field->shift & mask_of(field);
}

bool summary_field_set(const struct summary_field *field, uint8_t *header, uint64_t value, GError **error)
{
    if (value > mask_of(field))
        return fail(error, "%" G_GUINT64_FORMAT " is too large", value);
    uint32_t bits = value << field->shift, mask = mask_of(field) << field->shift;
    for (unsigned i = field->bytes; i--; bits >>= 8, mask >>= 8)
        header[field->offset + i] = (header[field->offset + i] & ~mask) | bits;
    return true;
}

bool summary_layer_fits(enum layer layer, uint8_t protocol)
{
    enum { DCCP = 33, SCTP = 132, UDP_LITE = 136 };
    if (layer == IN_PORTS)
        return protocol == PROTO_TCP || protocol == PROTO_UDP || protocol == DCCP || protocol == SCTP ||
               protocol == UDP_LITE;
    return protocol == (layer == IN_TCP ? PROTO_TCP : layer == IN_UDP ? PROTO_UDP : PROTO_ICMP);
}

bool summary_parse_protocol(const char *text, uint8_t *protocol, GError **error)
{
    int letter = text[0] && !text[1] ? g_ascii_toupper(*text) : 0;
    *protocol = letter == 'T' ? PROTO_TCP : letter == 'U' ? PROTO_UDP : letter == 'I' ? PROTO_ICMP : 0;
    return *protocol || parse_ip_protocol(text, protocol, error);
}
