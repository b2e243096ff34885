/* One test of Click's filter language, such as "src tcp port >= 1024", as written and as a formula. */
#pragma once

#include "filter/formula.h"
#include "lang/value.h"

enum subject {
    SUBJECT_NONE,
    SUBJECT_HOST,
    SUBJECT_NET,
    SUBJECT_PROTOCOL,
    SUBJECT_PORT,
    SUBJECT_TCP_FLAGS,
    SUBJECT_FRAGMENT,
    SUBJECT_WHOLE, /* not a fragment */
    SUBJECT_ECT,
    SUBJECT_CE,
    SUBJECT_BITS,
};

enum sides { SIDES_UNSAID, SIDES_SOURCE, SIDES_DESTINATION, SIDES_BOTH, SIDES_EITHER };
enum family { FAMILY_UNSAID, FAMILY_IPV4, FAMILY_IPV6, FAMILY_ETHER };
enum relation { EQUAL, UNEQUAL, GREATER, AT_LEAST, LESS, AT_MOST };
enum { PROTOCOL_UNSAID = -1, PROTOCOL_TCP_OR_UDP = 256, PROTOCOL_ANY };

/* `width` bits that end `shift` bits before the end of a field. */
struct header_bits {
    struct filter_field field;
    uint8_t shift, width;
};

/* A number in a header. The two versions of IP keep it in different places; a width of 0 means nowhere. */
struct header_number {
    struct header_bits ipv4, ipv6;
};

struct address_pattern {
    enum family family; /* unsaid if there is no address */
    uint8_t bytes[16], mask[16];
};

struct primitive {
    enum subject subject;
    enum sides sides;
    enum family family;
    int protocol;
    struct header_number bits;
    enum relation relation;
    bool has_number, has_mask;
    uint32_t number, mask;
    struct address_pattern address;
};

struct formula *primitive_formula(const struct primitive *primitive, GError **error);

/* Each returns false if the word is not of its kind. */
bool primitive_subject(const char *word, struct primitive *primitive);
bool primitive_protocol(const char *word, int *protocol);
bool primitive_address(const char *word, struct scope scope, bool prefer_net, struct address_pattern *address);
bool primitive_tcp_flag(const char *word, uint32_t *flag);

/* Adds the nearest word of the language to *error. Returns false. */
bool primitive_suggest(const char *word, GError **error);
