/* One rule in the language of Snort 2.9. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "ids/ranges.h"

enum buffer {
    BUFFER_PAYLOAD,
    BUFFER_CLIENT_BODY,
    BUFFER_FILE_DATA,
    BUFFER_METHOD, /* this and the rest come from the head of an HTTP message */
    BUFFER_URI,
    BUFFER_RAW_URI,
    BUFFER_HEADER,
    BUFFER_RAW_HEADER,
    BUFFER_COOKIE,
    BUFFER_STATUS_CODE,
    BUFFER_STATUS_TEXT,
    BUFFERS
};

enum {
    PAYLOAD_BUFFER = 1 << BUFFER_PAYLOAD,
    BODY_BUFFERS = 1 << BUFFER_CLIENT_BODY | 1 << BUFFER_FILE_DATA,
    HTTP_BUFFERS = (1 << BUFFERS) - 1 - PAYLOAD_BUFFER,
    MAX_CHECKS = 64, /* a set of checks is one word */
    NO_CHECK = -1,
};

/* A constant, or the value that an earlier byte_extract read. */
struct operand {
    int64_t constant;
    int check;
};

struct interval {
    int64_t low, high;
    bool negated;
};

static inline bool interval_holds(struct interval interval, int64_t value)
{
    return (value >= interval.low && value <= interval.high) != interval.negated;
}

enum check_kind { CHECK_CONTENT, CHECK_PCRE, CHECK_TEST, CHECK_JUMP, CHECK_EXTRACT, CHECK_DATA_AT, CHECK_LENGTH };
enum comparison { LESS, AT_MOST, EQUAL, AT_LEAST, GREATER, BITS_AND, BITS_XOR };

/* An option that looks at a buffer's bytes. */
struct check {
    enum check_kind kind;
    enum buffer buffer;
    bool negated, relative;
    bool names_buffer; /* by a modifier of its own */
    bool restarts;     /* file_data or pkt_data came just before */
    int after;         /* the check whose end `offset` counts from; NO_CHECK for the buffer's start */
    uint64_t blame;    /* the earlier checks whose next match could turn this one's failure into success */
    struct operand offset;

    /* content */
    GByteArray *bytes;
    struct operand depth;
    bool bounded, absolute, nocase, fast_pattern, fast_only;
    unsigned fast_offset, fast_length;

    pcre2_code *pcre;
    bool pinned; /* the flag A */

    /* byte_test, byte_jump and byte_extract */
    unsigned width, base; /* base is 0 for a binary number */
    bool little_endian, from_beginning, from_end;
    unsigned align;
    int64_t multiplier, post_offset, bitmask;
    enum comparison comparison;
    struct operand value;
    char *name;

    struct interval length; /* urilen */
};

enum header_field {
    HEADER_DSIZE,
    HEADER_TTL,
    HEADER_IP_PROTO,
    HEADER_ITYPE,
    HEADER_ICODE,
    HEADER_ICMP_ID,
    HEADER_ICMP_SEQ,
    HEADER_SEQ,
    HEADER_ACK,
    HEADER_WINDOW,
};

struct field_test {
    enum header_field field;
    struct interval interval;
};

/* What `flow` can ask about a packet. */
enum { TO_SERVER = 1, TO_CLIENT = 2, ESTABLISHED = 4, NOT_ESTABLISHED = 8 };

enum flowbit_verb { FLOWBIT_SET, FLOWBIT_UNSET, FLOWBIT_TOGGLE, FLOWBIT_ISSET, FLOWBIT_ISNOTSET };

struct flowbit_option {
    enum flowbit_verb verb;
    bool any; /* a|b, as against a&b */
    char **names;
    unsigned *bits; /* filled in by the rule set */
};

enum rate_kind { RATE_NONE, RATE_LIMIT, RATE_THRESHOLD, RATE_BOTH, RATE_DETECTION };

struct rate {
    enum rate_kind kind;
    bool by_destination;
    uint32_t count, seconds;
};

enum action { ACTION_PASS, ACTION_DROP, ACTION_ALERT };
enum { ANY_PROTOCOL = 256 };

struct rule {
    unsigned protocol; /* IPPROTO_ICMP stands for ICMPv6 too */
    uint8_t flow;      /* all of these must hold */
    char flags_mode;   /* one of = + * !, or 0 without `flags` */
    uint8_t flags, ignored_flags;
    bool both_ways, same_ip;
    GArray *addresses[2], *ports[2]; /* source, destination */
    GArray *fields, *checks, *flowbits;

    unsigned buffers; /* a bit for each that the checks read */
    bool packet_only, stream_only;
    bool floating; /* nothing in it depends on where the payload starts or on what is absent */

    enum action action;
    bool silent; /* flowbits:noalert: it neither alerts nor drops */
    bool sdrop, rejects;
    struct rate threshold, detection_filter;
    uint32_t gid, sid, rev, priority;
    char *message, *classtype;
    struct place place;
    char *inactive; /* why, or NULL */
};

/* Fills in as much of a zeroed `rule` as it can, its sid and flowbits above all, even when it fails. */
bool rule_parse(struct rule *rule, const char *text, GHashTable *variables, GError **error);
void rule_free(struct rule *rule);

static inline bool check_moves_cursor(const struct check *check)
{
    if (check->kind == CHECK_CONTENT || check->kind == CHECK_PCRE)
        return !check->negated && !check->fast_only;
    return check->kind == CHECK_JUMP || check->kind == CHECK_EXTRACT;
}

/* Whether it has an option that tests flowbits, or else one that changes them. */
static inline bool rule_has_flowbits(const struct rule *rule, bool tests)
{
    for (unsigned i = 0; i < rule->flowbits->len; i++)
        if ((g_array_index(rule->flowbits, struct flowbit_option, i).verb >= FLOWBIT_ISSET) == tests)
            return true;
    return false;
}
