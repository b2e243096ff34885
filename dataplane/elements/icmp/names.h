/* ICMP's types and codes (RFC 792, RFC 1812), by the names that Click gives them. */
#pragma once

#include "net/headers.h"

enum {
    ICMP_TYPE_ECHO_REPLY = 0,
    ICMP_TYPE_UNREACHABLE = 3,
    ICMP_TYPE_SOURCE_QUENCH = 4,
    ICMP_TYPE_REDIRECT = 5,
    ICMP_TYPE_ECHO = 8,
    ICMP_TYPE_TIME_EXCEEDED = 11,
    ICMP_TYPE_PARAMETER_PROBLEM = 12,
    ICMP_TYPE_TIMESTAMP = 13,
    ICMP_TYPE_MASK_REPLY = 18,
};
enum { ICMP_CODE_PROTOCOL = 2, ICMP_CODE_PORT = 3, ICMP_CODE_NEED_FRAGMENTS = 4 };

INLINE bool icmp_type_is_error(uint8_t type)
{
    return (type >= ICMP_TYPE_UNREACHABLE && type <= ICMP_TYPE_REDIRECT) || type == ICMP_TYPE_TIME_EXCEEDED ||
           type == ICMP_TYPE_PARAMETER_PROBLEM;
}

INLINE bool icmp_type_has_sequence(uint8_t type)
{
    return type == ICMP_TYPE_ECHO_REPLY || type == ICMP_TYPE_ECHO ||
           (type >= ICMP_TYPE_TIMESTAMP && type <= ICMP_TYPE_MASK_REPLY);
}

/* A timestamp and its reply have three times after the usual header. */
INLINE unsigned icmp_type_header_length(uint8_t type)
{
    return sizeof(struct icmp_header) + (type == ICMP_TYPE_TIMESTAMP || type == ICMP_TYPE_TIMESTAMP + 1 ? 12 : 0);
}

/* NULL for a number without a name. */
const char *icmp_type_name(uint8_t type);
const char *icmp_code_name(uint8_t type, uint8_t code);

/* A name or a number. */
bool parse_icmp_type(const char *text, uint8_t *type, GError **error);
bool parse_icmp_code(const char *text, uint8_t type, uint8_t *code, GError **error);
