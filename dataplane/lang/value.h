/* Values as Click writes them. Each parser takes the whole text or fails, saying what it expected. */
#pragma once

#include <stdint.h>

#include "lang/error.h"

struct ether_address {
    uint8_t bytes[6];
};

struct ip6_address {
    uint8_t bytes[16];
};

/* IPv4 addresses are uint32_t in network byte order everywhere. A prefix keeps its host bits. */
struct ip_prefix {
    uint32_t address, mask;
};

struct ip6_prefix {
    struct ip6_address address;
    unsigned length;
};

bool parse_bool(const char *text, bool *value, GError **error);
bool parse_unsigned(const char *text, uint64_t maximum, uint64_t *value, GError **error);
bool parse_signed(const char *text, int64_t minimum, int64_t maximum, int64_t *value, GError **error);
bool parse_real(const char *text, double *value, GError **error);
/* Seconds, unless a unit follows. */
bool parse_duration(const char *text, uint64_t *nanoseconds, GError **error);
bool parse_bandwidth(const char *text, uint64_t *bytes_per_second, GError **error);

/* The names that AddressInfo and PortInfo define, as seen from one element. */
struct names;
struct scope {
    struct names *names; /* NULL if there are none */
    const char *element;
};

struct names *names_new(void);
void names_free(struct names *names);

bool parse_ip(const char *text, struct scope scope, uint32_t *address, GError **error);
/* A bare address is a /32. */
bool parse_ip_prefix(const char *text, struct scope scope, struct ip_prefix *prefix, GError **error);
bool parse_ip6(const char *text, struct scope scope, struct ip6_address *address, GError **error);
bool parse_ip6_prefix(const char *text, struct scope scope, struct ip6_prefix *prefix, GError **error);
bool parse_ether(const char *text, struct scope scope, struct ether_address *address, GError **error);
/* A number or a service name; the result is in host byte order. */
bool parse_port(const char *text, struct scope scope, uint8_t protocol, uint16_t *port, GError **error);
bool parse_ip_protocol(const char *text, uint8_t *protocol, GError **error);

/* Room for any address or prefix as text. The formatters return `buffer`. */
enum { ADDRESS_TEXT = 56 };
char *format_ip(uint32_t address, char buffer[ADDRESS_TEXT]);
char *format_ip_prefix(struct ip_prefix prefix, char buffer[ADDRESS_TEXT]);
char *format_ip6(const struct ip6_address *address, char buffer[ADDRESS_TEXT]);
char *format_ether(const struct ether_address *address, char buffer[ADDRESS_TEXT]);

/* Seconds with six decimals, or with nine if the time needs them. */
void append_time(GString *out, int64_t nanoseconds);
