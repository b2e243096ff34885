/* Elements that only say something about the configuration. */
#include "engine/router.h"
#include "lang/names.h"

struct info {
    uint64_t seed;
};

static bool define_address(struct scope scope, const char *name, const char *word, GError **error)
{
    union named value;
    bool prefix = strchr(word, '/');
    if (parse_ip_prefix(word, scope, &value.ip, NULL)) {
        if (prefix)
            names_define(scope, NAME_IP_PREFIX, name, value);
        value.ip.mask = UINT32_MAX;
        names_define(scope, NAME_IP, name, value);
    } else if (parse_ether(word, scope, &value.ether, NULL)) {
        names_define(scope, NAME_ETHER, name, value);
    } else if (parse_ip6_prefix(word, scope, &value.ip6, NULL)) {
        if (prefix)
            names_define(scope, NAME_IP6_PREFIX, name, value);
        value.ip6.length = 128;
        names_define(scope, NAME_IP6, name, value);
    } else {
        fail(error, "expected an IP, IPv6 or Ethernet address, not '%.80s'", word);
        return names_suggest(scope, word, error);
    }
    return true;
}

static bool add_addresses(struct element *element, const char *text, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    if (words[0] && !words[1])
        return fail(error, "expected a name and then its addresses, not '%.80s'", text);
    for (unsigned i = 1; words[0] && words[i]; i++)
        if (!define_address(element_scope(element), words[0], words[i], error))
            return false;
    return true;
}

ELEMENT(info, "AddressInfo",
        .help = "Gives names to addresses, for the elements of its compound element and those inside it. `NAME:ip`, "
                "`NAME:ipnet`, `NAME:eth`, `NAME:ip6`, `NAME:ip6net`, `NAME:bcast` and `NAME:gw` pick one meaning.",
        .ports = "0/0", .phase = -100, .item = add_addresses,
        .item_help = "NAME ADDRESS...: any of an IP address or prefix, an IPv6 one, and an Ethernet address.");

/* Takes the lines of /etc/services as well as "NAME PORT". */
static bool add_port(struct element *element, const char *text, GError **error)
{
    g_autofree char *line = g_strndup(text, strcspn(text, "#"));
    g_auto(GStrv) words = split_words(line);
    if (!words[0])
        return true;
    if (!words[1])
        return fail(error, "expected a name and then its port, not '%.80s'", text);
    char *protocol = strchrnul(words[1], '/');
    bool tcp = !*protocol || !strcmp(protocol, "/tcp"), udp = !*protocol || !strcmp(protocol, "/udp");
    if (!tcp && !udp)
        return fail(error, "expected /tcp or /udp after the port, not '%.80s'", protocol);
    *protocol = '\0';
    uint64_t port;
    if (!parse_unsigned(words[1], UINT16_MAX, &port, error))
        return false;
    for (unsigned i = 0; words[i]; i += i ? 1 : 2) {
        if (tcp)
            names_define(element_scope(element), NAME_TCP_PORT, words[i], (union named){.port = port});
        if (udp)
            names_define(element_scope(element), NAME_UDP_PORT, words[i], (union named){.port = port});
    }
    return true;
}

ELEMENT_NAMED(port_info, info, "PortInfo", .help = "Gives names to TCP and UDP ports, with the scope of AddressInfo's.",
              .ports = "0/0", .phase = -100, .item = add_port,
              .item_help = "NAME PORT[/tcp|/udp] [ALIAS...]: as a line of /etc/services.");

static bool check_alignment(struct element *element, const char *text, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    for (unsigned i = 1; words[0] && words[i]; i++)
        if (!parse_unsigned(words[i], UINT16_MAX, &(uint64_t){0}, error))
            return false;
    return true;
}

ELEMENT_NAMED(alignment_info, info, "AlignmentInfo",
              .help = "States how packets are aligned. Every element works at any alignment, so it changes nothing.",
              .ports = "0/0", .item = check_alignment, .item_help = "ELEMENT [MODULUS OFFSET]...");

static bool seed_threads(struct element *element, GError **error)
{
    const struct info *self = element->state;
    for (unsigned i = 0; arg_given(element, "SEED") && i < options.threads; i++)
        workers[i].random = self->seed + ((uint64_t)i << 32);
    return true;
}

ELEMENT_NAMED(random_seed, info, "RandomSeed", .help = "Seeds the random numbers, in the place of `--seed`.",
              .ports = "0/0", .phase = -100, .start = seed_threads,
              ARGS(ARG(info, seed, "SEED", arg_unsigned, POSITIONAL, NULL, "Without it, nothing changes.")));
