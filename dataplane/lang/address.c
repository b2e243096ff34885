/* Addresses, prefixes, ports and protocols. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "lang/names.h"

static bool expected(const char *what, const char *text, struct scope scope, GError **error)
{
    fail(error, "expected %s, not '%.80s'", what, text);
    return names_suggest(scope, text, error);
}

/* Reads up to four dotted bytes that fill [text, end). Returns how many, or 0. */
static unsigned scan_dotted(const char *text, const char *end, uint32_t *address)
{
    uint32_t bytes = 0;
    for (unsigned count = 1; count <= 4; count++) {
        unsigned byte = 0, digits = 0;
        for (; digits < 3 && g_ascii_isdigit(*text); digits++)
            byte = byte * 10 + (*text++ - '0');
        if (!digits || byte > UINT8_MAX)
            return 0;
        bytes |= byte << (32 - 8 * count);
        if (text == end) {
            *address = htonl(bytes);
            return count;
        }
        if (*text++ != '.')
            return 0;
    }
    return 0;
}

bool parse_ip(const char *text, struct scope scope, uint32_t *address, GError **error)
{
    union named value;
    if (scan_dotted(text, strchr(text, '\0'), &value.ip.address) != 4 && !names_find(scope, NAME_IP, text, &value))
        return expected("an IP address", text, scope, error);
    *address = value.ip.address;
    return true;
}

static bool scan_length(const char *text, unsigned maximum, unsigned *length)
{
    const char *digit = text;
    for (*length = 0; g_ascii_isdigit(*digit) && *length <= maximum; digit++)
        *length = *length * 10 + (*digit - '0');
    return digit > text && !*digit && *length <= maximum;
}

static bool scan_ip_prefix(const char *text, struct scope scope, union named *value)
{
    struct ip_prefix *prefix = &value->ip;
    const char *slash = strrchr(text, '/');
    if (!slash) {
        prefix->mask = UINT32_MAX;
        return parse_ip(text, scope, &prefix->address, NULL) || names_find(scope, NAME_IP_PREFIX, text, value);
    }
    unsigned length;
    if (scan_length(slash + 1, 32, &length))
        prefix->mask = length ? htonl(UINT32_MAX << (32 - length)) : 0;
    else if (!parse_ip(slash + 1, scope, &prefix->mask, NULL))
        return false;
    /* "18.26/16" may leave out the bytes that its mask does not cover. */
    unsigned bytes = scan_dotted(text, slash, &prefix->address);
    if (bytes)
        return bytes == 4 || !(ntohl(prefix->mask) << (8 * bytes));
    g_autofree char *name = g_strndup(text, slash - text);
    return parse_ip(name, scope, &prefix->address, NULL);
}

bool parse_ip_prefix(const char *text, struct scope scope, struct ip_prefix *prefix, GError **error)
{
    union named value;
    if (!scan_ip_prefix(text, scope, &value))
        return expected("an IP prefix such as 10.0.0.0/8", text, scope, error);
    *prefix = value.ip;
    return true;
}

bool parse_ip6(const char *text, struct scope scope, struct ip6_address *address, GError **error)
{
    union named value;
    if (inet_pton(AF_INET6, text, &value.ip6.address) != 1 && !names_find(scope, NAME_IP6, text, &value))
        return expected("an IPv6 address", text, scope, error);
    *address = value.ip6.address;
    return true;
}

static bool scan_ip6_mask(const char *text, struct scope scope, unsigned *length)
{
    struct ip6_address mask = {0};
    if (!parse_ip6(text, scope, &mask, NULL))
        return false;
    *length = 0;
    for (unsigned bit = 0; bit < 128; bit++)
        if (mask.bytes[bit / 8] & (0x80 >> bit % 8) && (*length)++ != bit)
            return false;
    return true;
}

bool parse_ip6_prefix(const char *text, struct scope scope, struct ip6_prefix *prefix, GError **error)
{
    union named value = {.ip6.length = 128};
    const char *slash = strrchr(text, '/');
    g_autofree char *address = slash ? g_strndup(text, slash - text) : g_strdup(text);
    bool valid = parse_ip6(address, scope, &value.ip6.address, NULL);
    if (slash)
        valid = valid &&
                (scan_length(slash + 1, 128, &value.ip6.length) || scan_ip6_mask(slash + 1, scope, &value.ip6.length));
    else
        valid = valid || names_find(scope, NAME_IP6_PREFIX, text, &value);
    if (!valid)
        return expected("an IPv6 prefix such as 2001:db8::/32", text, scope, error);
    *prefix = value.ip6;
    return true;
}

/* Six groups of one byte between colons or dashes, or three of two bytes between dots. */
static bool scan_ether(const char *text, struct ether_address *address)
{
    char separator = text[strspn(text, "0123456789abcdefABCDEF")];
    if (separator != ':' && separator != '-' && separator != '.')
        return false;
    unsigned width = separator == '.' ? 2 : 1;
    for (unsigned i = 0; i < sizeof address->bytes; i += width) {
        unsigned group = 0, digits = 0;
        for (; digits < 2 * width && g_ascii_isxdigit(*text); digits++)
            group = group << 4 | g_ascii_xdigit_value(*text++);
        if (digits < (width == 2 ? 4 : 1) || *text++ != (i + width < sizeof address->bytes ? separator : '\0'))
            return false;
        address->bytes[i] = group >> 8;
        address->bytes[i + width - 1] = group;
    }
    return true;
}

bool parse_ether(const char *text, struct scope scope, struct ether_address *address, GError **error)
{
    union named value;
    if (!scan_ether(text, &value.ether) && !names_find(scope, NAME_ETHER, text, &value))
        return expected("an Ethernet address", text, scope, error);
    *address = value.ether;
    return true;
}

struct number_name {
    const char *name;
    uint16_t number;
};

static bool find_number(const struct number_name *table, const char *name, uint16_t *number)
{
    for (; table->name; table++) {
        if (!g_ascii_strcasecmp(table->name, name)) {
            *number = table->number;
            return true;
        }
    }
    return false;
}

/* The common names are built in, so that a configuration means the same on a host without /etc/services. */
static const struct number_name services[] = {
    {"echo", 7},
    {"discard", 9},
    {"daytime", 13},
    {"chargen", 19},
    {"ftp-data", 20},
    {"ftp", 21},
    {"ssh", 22},
    {"telnet", 23},
    {"smtp", 25},
    {"domain", 53},
    {"dns", 53},
    {"bootps", 67},
    {"bootpc", 68},
    {"tftp", 69},
    {"finger", 79},
    {"www", 80},
    {"http", 80},
    {"pop3", 110},
    {"sunrpc", 111},
    {"auth", 113},
    {"nntp", 119},
    {"ntp", 123},
    {"netbios-ns", 137},
    {"netbios-dgm", 138},
    {"netbios-ssn", 139},
    {"imap", 143},
    {"snmp", 161},
    {"snmp-trap", 162},
    {"bgp", 179},
    {"irc", 194},
    {"imap3", 220},
    {"https", 443},
    {"rip", 520},
    {"route", 520},
    {"imaps", 993},
    {"pop3s", 995},
    {0},
};

bool parse_port(const char *text, struct scope scope, uint8_t protocol, uint16_t *port, GError **error)
{
    uint64_t number;
    if (parse_unsigned(text, UINT16_MAX, &number, NULL)) {
        *port = number;
        return true;
    }
    union named value;
    if (names_find(scope, protocol == IPPROTO_UDP ? NAME_UDP_PORT : NAME_TCP_PORT, text, &value)) {
        *port = value.port;
        return true;
    }
    if (find_number(services, text, port))
        return true;
    const struct servent *service =
        g_ascii_isalpha(*text) ? getservbyname(text, protocol == IPPROTO_UDP ? "udp" : "tcp") : NULL;
    if (!service)
        return expected("a port from 0 to 65535 or a service name", text, scope, error);
    *port = ntohs(service->s_port);
    return true;
}

bool parse_ip_protocol(const char *text, uint8_t *protocol, GError **error)
{
    static const struct number_name protocols[] = {
        {"icmp", 1},  {"igmp", 2},   {"ipip", 4},      {"tcp", 6}, {"udp", 17},   {"dccp", 33},
        {"ipv6", 41}, {"gre", 47},   {"esp", 50},      {"ah", 51}, {"icmp6", 58}, {"icmpv6", 58},
        {"ospf", 89}, {"sctp", 132}, {"udplite", 136}, {0},
    };
    uint16_t named;
    uint64_t number;
    if (find_number(protocols, text, &named))
        number = named;
    else if (!parse_unsigned(text, UINT8_MAX, &number, NULL))
        return fail(error, "expected an IP protocol such as tcp, udp or 47, not '%.80s'", text);
    *protocol = number;
    return true;
}

char *format_ip(uint32_t address, char buffer[ADDRESS_TEXT])
{
    inet_ntop(AF_INET, &address, buffer, ADDRESS_TEXT);
    return buffer;
}

char *format_ip_prefix(struct ip_prefix prefix, char buffer[ADDRESS_TEXT])
{
    size_t length = strlen(format_ip(prefix.address, buffer));
    buffer[length++] = '/';
    uint32_t host_bits = ~ntohl(prefix.mask);
    if (host_bits & (host_bits + 1))
        inet_ntop(AF_INET, &prefix.mask, buffer + length, ADDRESS_TEXT - length);
    else
        snprintf(buffer + length, ADDRESS_TEXT - length, "%d", __builtin_popcount(prefix.mask));
    return buffer;
}

char *format_ip6(const struct ip6_address *address, char buffer[ADDRESS_TEXT])
{
    inet_ntop(AF_INET6, address, buffer, ADDRESS_TEXT);
    return buffer;
}

char *format_ether(const struct ether_address *address, char buffer[ADDRESS_TEXT])
{
    const uint8_t *b = address->bytes;
    snprintf(buffer, ADDRESS_TEXT, "%02X-%02X-%02X-%02X-%02X-%02X", b[0], b[1], b[2], b[3], b[4], b[5]);
    return buffer;
}
