/* IP summary dumps: a line of text for each packet, with a word for each field. */
#pragma once

#include "engine/element.h"
#include "net/headers.h"

enum layer { IN_NOTES, IN_ETHER, IN_IP, IN_PORTS, IN_TCP, IN_UDP, IN_ICMP, IN_PAYLOAD };

enum style {
    AS_NUMBER,
    AS_IP,
    AS_ETHER,
    AS_PROTOCOL,
    AS_ECN,
    AS_FRAGMENT_KIND,
    AS_FRAGMENT_OFFSET,
    AS_IP_LENGTH,
    AS_CAPTURE_LENGTH,
    AS_WORDS, /* a header's length, which it holds in units of four bytes */
    AS_OPTIONS,
    AS_OPTIONS_BUT_TIMESTAMP,
    AS_SACK_OPTIONS,
    AS_TCP_FLAGS,
    AS_ICMP_TYPE,
    AS_ICMP_CODE,
    AS_TIME,
    AS_SECONDS,
    AS_MICROSECONDS,
    AS_ALL_MICROSECONDS,
    AS_FIRST_TIME,
    AS_DIRECTION,
    AS_COUNT,
    AS_WIRE_LENGTH,
    AS_THREAD,
    AS_TEXT,
    AS_PAYLOAD_LENGTH,
    AS_MD5,
    AS_MD5_HEX,
};

struct summary_field {
    const char *name;
    enum layer layer;
    uint8_t offset, bytes; /* in the header or the annotations */
    enum style style;
    uint8_t shift, bits; /* if it takes only some of those bytes' bits */
};

/* Appends a `const struct summary_field *` for each of the names in `text`. */
bool summary_parse_fields(const char *text, GPtrArray *fields, GError **error);

/* The field's bits, from a header in network order. */
uint32_t summary_field_get(const struct summary_field *field, const uint8_t *header);
bool summary_field_set(const struct summary_field *field, uint8_t *header, uint64_t value, GError **error);
bool summary_layer_fits(enum layer layer, uint8_t protocol);
bool summary_parse_protocol(const char *text, uint8_t *protocol, GError **error);

extern const char summary_tcp_flags[];
extern const char *const summary_ecn_names[];

/* What a packet has unless its line says otherwise. */
struct summary_defaults {
    uint8_t protocol;
    bool protocol_stated, has_flow, checksum;
    uint32_t src, dst, aggregate;
    uint16_t src_port, dst_port;
};

/* NULL without an error if there is no buffer just now. */
struct rte_mbuf *summary_build(const GPtrArray *fields, const char *line, const struct summary_defaults *defaults,
                               GError **error);

void summary_print(const struct summary_field *field, const struct packet *p, bool extra_length, GString *out);
/* Why the headers cannot be trusted, or NULL. */
const char *summary_complaint(const struct packet *p);

enum { OPTIONS_MAX = 40 };
bool summary_parse_options(enum layer layer, const char *text, GByteArray *bytes, GError **error);
void summary_print_options(const struct summary_field *field, const uint8_t *bytes, size_t length, GString *out);
