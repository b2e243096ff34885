/* The 5-tuple of a packet, and where its transport header lies. */
#pragma once

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* An IPv4 address is followed by zeros. */
union flow_address {
    uint64_t halves[2]; /* first, since {0} clears only a union's first member */
    uint32_t ip;
    uint8_t bytes[16];
};

enum flow_echo { FLOW_ECHO_REQUEST = 1, FLOW_ECHO_REPLY = 2 };

/* In network byte order, with no undefined byte. An ICMP echo's identifier is the port of the host that asks. */
struct flow_key {
    union flow_address source, destination;
    uint16_t source_port, destination_port;
    uint8_t protocol;
    uint8_t version; /* 4 or 6 */
    uint8_t echo;    /* an enum flow_echo, or 0 */
    uint8_t zero;
};

enum flow_packet {
    FLOW_PORTS,      /* TCP, UDP, UDP-Lite, SCTP, DCCP or an ICMP echo, whose fixed header is all there */
    FLOW_PORTLESS,   /* any other protocol or ICMP message: the ports are 0 */
    FLOW_ICMP_ERROR, /* the ports are 0, and flow_key_quoted() tells which flow it is about */
    FLOW_FRAGMENT,   /* not the first fragment, so it has no transport header: the ports are 0 */
    FLOW_TRUNCATED,  /* the packet ends inside the fixed transport header: the ports are 0 */
    FLOW_MALFORMED,  /* not IP, or its IP headers do not fit or repeat a fragment header: the key is all zeros */
};

struct flow_layout {
    enum flow_packet kind;
    uint32_t transport;   /* offset from the IP header, past all options and extension headers */
    uint32_t length;      /* of the IP packet: without link padding, and no more than is there */
    uint32_t fragment_id; /* if fragmented */
    bool fragmented;      /* first fragments too */
};

/* `available` is the number of readable bytes at `ip`. IPv6's AH is a protocol here, as in IPv4, not an extension. */
struct flow_layout flow_key_parse(const uint8_t *ip, uint32_t available, struct flow_key *key);

/* Parses the packet that an ICMP error quotes. Its IP header is FLOW_QUOTE bytes into the error's ICMP header. */
enum { FLOW_QUOTE = 8 };
struct flow_layout flow_key_quoted(const uint8_t *ip, struct flow_layout error, struct flow_key *key);

/* A key's last eight bytes. Keys are written in whole words, since a copy stalls on bytes that were stored one by one.
 */
static inline uint64_t flow_rest(uint32_t ports, uint8_t protocol, uint8_t version, uint8_t echo)
{
    return ports | (uint64_t)protocol << 32 | (uint64_t)version << 40 | (uint64_t)echo << 48;
}

static inline uint64_t flow_key_rest(const struct flow_key *key, bool reversed)
{
    uint32_t first = reversed ? key->destination_port : key->source_port;
    uint32_t second = reversed ? key->source_port : key->destination_port;
    uint8_t echo = reversed && key->echo ? key->echo ^ (FLOW_ECHO_REQUEST | FLOW_ECHO_REPLY) : key->echo;
    return flow_rest(first | second << 16, key->protocol, key->version, echo);
}

static inline void flow_key_set_rest(struct flow_key *key, uint64_t rest)
{
    memcpy((uint8_t *)key + offsetof(struct flow_key, source_port), &rest, sizeof rest);
}

static inline void flow_address_set_ip(union flow_address *address, uint32_t ip)
{
    typedef uint32_t words __attribute__((vector_size(sizeof *address)));
    memcpy(address, &(words){ip}, sizeof *address);
}

static inline struct flow_key flow_key_reverse(const struct flow_key *key)
{
    struct flow_key reverse = {key->destination, key->source};
    flow_key_set_rest(&reverse, flow_key_rest(key, true));
    return reverse;
}

static inline bool flow_address_equal(const union flow_address *a, const union flow_address *b)
{
    return a->halves[0] == b->halves[0] && a->halves[1] == b->halves[1];
}

static inline bool flow_key_equal(const struct flow_key *a, const struct flow_key *b)
{
    return memcmp((const uint8_t *)a, (const uint8_t *)b, sizeof(struct flow_key)) == 0;
}

/* Returns `buffer`. */
char *flow_address_format(const union flow_address *address, unsigned version, char buffer[INET6_ADDRSTRLEN]);

/* An IPv4 key in two registers. `rest` is the last eight bytes of struct flow_key. */
struct flow_words {
    uint64_t addresses, rest;
};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "struct flow_words assumes a little-endian CPU");

static inline void flow_key_set_words(struct flow_key *key, struct flow_words words)
{
    flow_address_set_ip(&key->source, words.addresses);
    flow_address_set_ip(&key->destination, words.addresses >> 32);
    flow_key_set_rest(key, words.rest);
}

enum { FLOW_PLAIN_TRANSPORT = 20 };

/* The fixed header of TCP or UDP, and for other protocols 2^32. A branch on a mix of the two is often mispredicted, and
 * compilers turn comparisons into one. */
static inline ptrdiff_t flow_plain_header(uint8_t protocol)
{
    static const uint8_t lengths[UINT8_MAX + 1] = {[IPPROTO_TCP] = 20, [IPPROTO_UDP] = 8};
    return (ptrdiff_t)(lengths[protocol] - 1U) + 1;
}

/* Of an IPv4 packet: without link padding, and no more than is there. */
static inline ptrdiff_t flow_plain_length(const uint8_t *ip, ptrdiff_t available)
{
    uint16_t field;
    memcpy(&field, ip + 2, sizeof field);
    ptrdiff_t length = __builtin_bswap16(field);
    return length < available ? length : available;
}

/* The short cut for most packets: whole TCP or UDP in IPv4 without options. Others need flow_key_parse(). */
static inline bool flow_words_parse(const uint8_t *ip, ptrdiff_t available, struct flow_words *words)
{
    if (__builtin_expect(available < FLOW_PLAIN_TRANSPORT + 8, 0))
        return false;
    uint64_t first;
    uint32_t ports;
    memcpy(&first, ip, sizeof first);
    memcpy(&words->addresses, ip + 12, sizeof words->addresses);
    memcpy(&ports, ip + FLOW_PLAIN_TRANSPORT, sizeof ports);
    uint8_t protocol = ip[9];
    words->rest = flow_rest(ports, protocol, 4, 0);

    const uint64_t version_and_fragment = 0xff3f0000000000ffULL;
    if (__builtin_expect((first & version_and_fragment) != 0x45, 0))
        return false;
    return flow_plain_length(ip, available) >= FLOW_PLAIN_TRANSPORT + flow_plain_header(protocol);
}

/* Not for ICMP echoes, whose role would have to change too. */
static inline struct flow_words flow_words_reverse(struct flow_words words)
{
    uint32_t ports = words.rest;
    return (struct flow_words){words.addresses << 32 | words.addresses >> 32,
                               (words.rest & ~0xffffffffULL) | ports << 16 | ports >> 16};
}

/* Both halves of the product, so that every input bit reaches every output bit. */
static inline uint64_t flow_mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Equal on every host, for spreading flows over paths. Tables use a secret key instead. */
uint64_t flow_key_hash(const struct flow_key *key, uint64_t seed);
