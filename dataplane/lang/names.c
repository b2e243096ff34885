#include "lang/names.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <string.h>

struct names {
    GHashTable *values; /* "KIND COMPOUND/ NAME" to union named */
};

struct names *names_new(void)
{
    struct names *names = g_new(struct names, 1);
    names->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return names;
}

void names_free(struct names *names)
{
    if (names)
        g_hash_table_unref(names->values);
    g_free(names);
}

/* The length of the compound element's name, with its slash, that encloses the first `length` characters. */
static int enclosing(const char *element, int length)
{
    while (length > 0 && element[length - 1] != '/')
        length--;
    return length;
}

static char *make_key(enum name_kind kind, const char *element, int length, const char *name)
{
    return g_strdup_printf("%d %.*s %s", kind, length, element, name);
}

void names_define(struct scope scope, enum name_kind kind, const char *name, union named value)
{
    const char *element = scope.element ? scope.element : "";
    g_hash_table_insert(scope.names->values, make_key(kind, element, enclosing(element, strlen(element)), name),
                        g_memdup2(&value, sizeof value));
}

static bool find_defined(struct scope scope, enum name_kind kind, const char *name, union named *value)
{
    const char *element = scope.element ? scope.element : "";
    for (int length = strlen(element); scope.names && length >= 0; length--) {
        length = enclosing(element, length);
        g_autofree char *key = make_key(kind, element, length, name);
        const union named *found = g_hash_table_lookup(scope.names->values, key);
        if (found) {
            *value = *found;
            return true;
        }
    }
    return false;
}

static bool read_interface(const struct ifaddrs *interface, enum name_kind kind, union named *value)
{
    int family = interface->ifa_addr ? interface->ifa_addr->sa_family : AF_UNSPEC;
    if (kind == NAME_ETHER && family == AF_PACKET) {
        memcpy(&value->ether, ((struct sockaddr_ll *)interface->ifa_addr)->sll_addr, sizeof value->ether);
        return true;
    }
    if (kind == NAME_ETHER || family != AF_INET)
        return false;
    value->ip.address = ((struct sockaddr_in *)interface->ifa_addr)->sin_addr.s_addr;
    value->ip.mask = kind == NAME_IP ? UINT32_MAX : ((struct sockaddr_in *)interface->ifa_netmask)->sin_addr.s_addr;
    return true;
}

static bool find_interface(enum name_kind kind, const char *name, union named *value)
{
    struct ifaddrs *interfaces;
    /* Callers try numbers and addresses of another kind too, which must not cost a system call each. */
    if (kind > NAME_IP_PREFIX || !g_ascii_isalpha(*name) || strchr(name, ':') || !if_nametoindex(name) ||
        getifaddrs(&interfaces))
        return false;
    bool found = false;
    for (const struct ifaddrs *interface = interfaces; interface && !found; interface = interface->ifa_next)
        found = !strcmp(interface->ifa_name, name) && read_interface(interface, kind, value);
    freeifaddrs(interfaces);
    return found;
}

static bool find_plain(struct scope scope, enum name_kind kind, const char *name, union named *value)
{
    return find_defined(scope, kind, name, value) || find_interface(kind, name, value);
}

bool names_find(struct scope scope, enum name_kind kind, const char *text, union named *value)
{
    static const struct {
        const char *suffix;
        enum name_kind kind;
    } suffixes[] = {
        {":eth", NAME_ETHER},       {":ethernet", NAME_ETHER},   {":ip", NAME_IP},   {":ip4", NAME_IP},
        {":ipnet", NAME_IP_PREFIX}, {":ip4net", NAME_IP_PREFIX}, {":ip6", NAME_IP6}, {":ip6net", NAME_IP6_PREFIX},
    };
    const char *suffix = strrchr(text, ':');
    if (!suffix)
        return find_plain(scope, kind, text, value);
    g_autofree char *name = g_strndup(text, suffix - text);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (!strcmp(suffix, suffixes[i].suffix))
            return kind == suffixes[i].kind && find_plain(scope, kind, name, value);

    bool broadcast = !strcmp(suffix, ":bcast");
    if (kind != NAME_IP || (!broadcast && strcmp(suffix, ":gw") != 0) ||
        !find_plain(scope, NAME_IP_PREFIX, name, value))
        return false;
    struct ip_prefix network = value->ip;
    value->ip.address = (network.address & network.mask) | (broadcast ? ~network.mask : htonl(1));
    value->ip.mask = UINT32_MAX;
    return true;
}

bool names_suggest(struct scope scope, const char *text, GError **error)
{
    if (!error || !scope.names)
        return false;
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(scope.names->values, NULL);
    for (const char **name = names; *name; name++) {
        *name = strrchr(*name, ' ') + 1;
        if (!strcmp(*name, text))
            return false; /* It is of another kind, or out of scope. */
    }
    return suggest(error, text, names);
}
