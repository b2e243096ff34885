/* Keeps the routes, their next hops and the trie in step. */
#include "elements/routing/routes.h"
#include "net/headers.h"

struct stored {
    struct ip6_address prefix;
    uint32_t length, hop;
    uint64_t order;
};

static unsigned hash_bytes(const struct ip6_address *address, uint64_t more)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return (be64((be64(load64(address->bytes) * odd) ^ load64(address->bytes + 8)) * odd) ^ more) * odd >> 32;
}

static unsigned hash_stored(const void *key)
{
    const struct stored *stored = key;
    return hash_bytes(&stored->prefix, stored->length);
}

static int same_prefix(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct stored, hop)) == 0;
}

static unsigned hash_hop(const void *key)
{
    const struct hop *hop = key;
    return hash_bytes(&hop->gateway, hop->verdict);
}

static int same_hop(const void *a, const void *b)
{
    const struct hop *x = a, *y = b;
    return x->verdict == y->verdict && memcmp(&x->gateway, &y->gateway, sizeof x->gateway) == 0;
}

static const struct hop no_hop = {.verdict = DROP(ROUTES_NO_ROUTE)};

bool routes_init(struct routes *routes, GError **error)
{
    if (routes->by_prefix)
        return true;
    routes->by_prefix = g_hash_table_new_full(hash_stored, same_prefix, g_free, NULL);
    routes->hop_numbers = g_hash_table_new_full(hash_hop, same_hop, g_free, NULL);
    routes->spare_hops = g_array_new(false, false, sizeof(uint32_t));
    routes->hop_array = g_array_append_vals(g_array_new(false, false, sizeof no_hop), &no_hop, 1);
    routes->hops = (struct hop *)routes->hop_array->data;
    return trie_init(&routes->trie) || fail(error, "no memory for the table");
}

void routes_cleanup(struct element *element)
{
    struct routes *routes = element->state;
    if (!routes->by_prefix)
        return;
    trie_free(&routes->trie);
    g_hash_table_unref(routes->by_prefix);
    g_hash_table_unref(routes->hop_numbers);
    g_array_unref(routes->hop_array);
    g_array_unref(routes->spare_hops);
}

/* Routes with the same hop share its number, so that the hops in use stay in the cache. Zero if there are too many. */
static uint32_t take_hop(struct routes *routes, const struct hop *hop)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(routes->hop_numbers, hop));
    if (!number) {
        GArray *spare = routes->spare_hops;
        number = spare->len ? g_array_index(spare, uint32_t, spare->len - 1) : routes->hop_array->len;
        if (number > TRIE_VALUE_MAX)
            return 0;
        g_array_set_size(spare, MAX(spare->len, 1) - 1);
        routes->hops = (struct hop *)g_array_set_size(routes->hop_array, MAX(routes->hop_array->len, number + 1))->data;
        routes->hops[number] = *hop;
        routes->hops[number].users = 0;
        g_hash_table_insert(routes->hop_numbers, g_memdup2(hop, sizeof *hop), GUINT_TO_POINTER(number));
    }
    routes->hops[number].users++;
    return number;
}

static void release_hop(struct routes *routes, uint32_t number)
{
    if (number && !--routes->hops[number].users) {
        g_hash_table_remove(routes->hop_numbers, &routes->hops[number]);
        g_array_append_val(routes->spare_hops, number);
    }
}

static struct stored *find(const struct routes *routes, struct ip6_address prefix, unsigned length)
{
    return g_hash_table_lookup(routes->by_prefix, &(struct stored){prefix, length});
}

bool routes_get(const struct routes *routes, struct route *route)
{
    const struct stored *stored = find(routes, route->prefix, route->length);
    route->hop = stored ? routes->hops[stored->hop] : no_hop;
    return stored != NULL;
}

void route_mask(struct ip6_address *address, unsigned length)
{
    for (unsigned i = length / 8; i < sizeof address->bytes; i++)
        address->bytes[i] &= i == length / 8 ? 0xff00 >> length % 8 : 0;
}

static void withdraw(struct routes *routes, struct stored *stored)
{
    const struct stored *cover = NULL;
    struct ip6_address prefix = stored->prefix;
    for (unsigned length = stored->length; !cover && length-- > 1;) {
        route_mask(&prefix, length);
        cover = find(routes, prefix, length);
    }
    if (stored->length)
        trie_remove(&routes->trie, stored->prefix.bytes, stored->length, cover ? cover->length : 0,
                    cover ? cover->hop : 0);
    else
        routes->hops[0] = no_hop;
    release_hop(routes, stored->hop);
    g_hash_table_remove(routes->by_prefix, stored);
}

bool routes_set(struct routes *routes, const struct route *route, GError **error)
{
    struct stored *stored = find(routes, route->prefix, route->length);
    if (route->hop.verdict < 0) {
        if (stored)
            withdraw(routes, stored);
        return true;
    }

    /* The default route stays out of the trie, where it would touch every page. */
    uint32_t hop = route->length ? take_hop(routes, &route->hop) : 0;
    if (!route->length) {
        routes->hops[0] = route->hop;
    } else if (!hop || !trie_insert(&routes->trie, route->prefix.bytes, route->length, hop)) {
        release_hop(routes, hop);
        return fail(error, "the table is full");
    }
    if (!stored) {
        stored = g_memdup2(&(struct stored){route->prefix, route->length, 0, routes->added++}, sizeof *stored);
        g_hash_table_add(routes->by_prefix, stored);
    }
    release_hop(routes, stored->hop);
    stored->hop = hop;
    return true;
}

static int compare_order(const void *a, const void *b)
{
    uint64_t x = ((const struct stored *)a)->order, y = ((const struct stored *)b)->order;
    return (x > y) - (x < y);
}

GArray *routes_list(const struct routes *routes)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(routes->by_prefix), compare_order);
    GArray *list = g_array_new(false, false, sizeof(struct route));
    for (const GList *item = sorted; item; item = item->next) {
        const struct stored *stored = item->data;
        g_array_append_vals(list, &(struct route){stored->prefix, stored->length, routes->hops[stored->hop]}, 1);
    }
    return list;
}
