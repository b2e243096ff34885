/* A routing table of either IP version: its routes as text, its next hops, and the trie that finds them. */
#pragma once

#include "elements/routing/trie.h"
#include "engine/kernel.h"

enum { ROUTES_NO_ROUTE };

struct hop {
    int verdict;                /* an output, or a drop */
    struct ip6_address gateway; /* an IPv4 address is in the first bytes */
    bool indirect;
    uint64_t users;
};

struct route {
    struct ip6_address prefix;
    unsigned length;
    struct hop hop;
};

struct routes {
    struct trie trie;
    struct hop *hops; /* by the trie's values; the first is the default route's */
    bool large;       /* its entries are unlikely to be in the cache */
    bool ip6;

    GArray *hop_array, *spare_hops;
    GHashTable *hop_numbers, *by_prefix;
    uint64_t added;
    char *file, *spread;
};

/* These need a `struct routes` at the start of the element's state, and `ip6` set. */
bool routes_add_text(struct element *element, const char *text, GError **error);
bool routes_configure(struct element *element, GError **error);
void routes_cleanup(struct element *element);

/* Parses "PREFIX [GATEWAY] OUTPUT". If `partial`, the prefix may stand alone, and the verdict is then negative. */
bool route_parse(struct element *element, const char *text, bool partial, struct route *route, GError **error);
bool route_parse_address(struct element *element, const char *text, struct ip6_address *address, GError **error);
void route_format_address(const struct routes *routes, const struct ip6_address *address, GString *out);

/* Does nothing if it has been done. */
bool routes_init(struct routes *routes, GError **error);
void route_mask(struct ip6_address *address, unsigned length);
/* Fills in the hop of the route's prefix. Returns false if there is none. */
bool routes_get(const struct routes *routes, struct route *route);
/* Adds or replaces the route, or removes it if its verdict is negative. */
bool routes_set(struct routes *routes, const struct route *route, GError **error);
/* Returns struct routes, in the order of their adding. */
GArray *routes_list(const struct routes *routes);

enum route_command { ROUTE_ADD, ROUTE_SET, ROUTE_REMOVE, ROUTE_SEVERAL };
bool routes_write(struct call *call);
bool routes_read_table(struct call *call);
bool routes_read_lookup(struct call *call);
bool routes_read_count(struct call *call);

/* What the classes of both versions declare alike. */
#define ROUTES_DECLARATION                                                                                            \
    .ports = "1/-", .processing = "h/h",                                                                              \
    .item_help = "ROUTE: `PREFIX [GATEWAY] OUTPUT`. Of two routes for one prefix, the first counts.",                 \
    ARGS(ARG(routes, file, "FILE", arg_input_file, KEYWORD, NULL,                                                     \
             "More routes, one a line, perhaps compressed with gzip. Commas may separate the fields."),               \
         ARG(routes, spread, "HOPS", arg_string, KEYWORD, NULL,                                                       \
             "Hops as `[GATEWAY] OUTPUT`, separated by `|`. FILE then has a prefix and a number on each line, as a "  \
             "BGP "                                                                                                   \
             "table has the origin AS, and that number picks the hop.")),                                             \
    HANDLERS(WRITE("add", routes_write, "Adds a route, unless its prefix has one.", .which = ROUTE_ADD),              \
             WRITE("set", routes_write, "Adds or replaces a route.", .which = ROUTE_SET),                             \
             WRITE("remove", routes_write, "Removes a prefix's route.", .which = ROUTE_REMOVE),                       \
             WRITE("ctrl", routes_write, "Lines of `add`, `set` and `remove`: all or none.", .which = ROUTE_SEVERAL), \
             READ("table", routes_read_table, "The routes."),                                                         \
             READ("routes", routes_read_count, "How many there are."),                                                \
             READ("lookup", routes_read_lookup, "An address's output and gateway, or -1.", .parameter = true)),       \
    REASONS("no route"), .cleanup = routes_cleanup,                                                                   \
    PROFILE(.reads = FIELD_ANNOTATIONS, .writes = FIELD_ANNOTATIONS, .drops = true)
