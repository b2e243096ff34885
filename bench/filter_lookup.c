/* The filter's matcher beside rte_acl, on the same 5-tuple rules and the same keys, which are drawn from the rules.
 * Arguments: rule files. Prints a line of JSON for each. bench/firewall.py builds and runs it. */
#include <rte_acl.h>
#include <rte_eal.h>
#include <rte_vect.h>
#include <stdio.h>

#include "filter/matcher.h"
#include "filter/rules.h"

enum { KEYS = 1 << 16, BURST = 32, ROUNDS = 15 };
enum { PROTOCOL, SOURCE, DESTINATION, SOURCE_PORT, DESTINATION_PORT, FIELDS };

struct wire_key {
    uint32_t protocol; /* in the first byte */
    rte_be32_t source, destination;
    rte_be16_t source_port, destination_port;
};

struct box {
    uint32_t low[FIELDS], high[FIELDS];
};

RTE_ACL_RULE_DEF(acl_rule, FIELDS);

static struct wire_key wire_keys[KEYS];
static uint16_t lane_keys[KEYS][BLOCK_LANES];
static uint32_t ours[KEYS], theirs[KEYS];

static struct box box_of(const struct term *term)
{
    const struct filter_field fields[] = {fact_field(FACT_PROTOCOL), header_field(FILTER_IP, 12, 4),
                                          header_field(FILTER_IP, 16, 4), header_field(FILTER_TRANSPORT, 0, 2),
                                          header_field(FILTER_TRANSPORT, 2, 2)};
    struct box box = {.high = {UINT8_MAX, UINT32_MAX, UINT32_MAX, UINT16_MAX, UINT16_MAX}};
    for (const struct condition *each = term->conditions; each < term->conditions + term->count; each++)
        for (unsigned field = 0; field < FIELDS; field++)
            if (same_field(each->field, fields[field]))
                box.low[field] = each->low, box.high[field] = each->high;
    return box;
}

static struct rte_acl_ctx *build_acl(const struct rules *rules)
{
    struct rte_acl_param parameters = {"bench", SOCKET_ID_ANY, RTE_ACL_RULE_SZ(FIELDS), rules->list->len};
    struct rte_acl_ctx *acl = rte_acl_create(&parameters);
    for (unsigned i = 0; i < rules->list->len; i++) {
        struct box box = box_of(rule_at(rules, i)->terms->pdata[0]);
        struct acl_rule rule = {.data = {1, RTE_ACL_MAX_PRIORITY - i, i + 1}};
        for (unsigned field = 0; field < FIELDS; field++) {
            uint32_t span = box.high[field] - box.low[field];
            rule.field[field].value.u32 = box.low[field];
            rule.field[field].mask_range.u32 = field == PROTOCOL     ? (uint8_t)~span
                                               : field < SOURCE_PORT ? (uint32_t)__builtin_popcount(~span)
                                                                     : box.high[field];
        }
        rte_acl_add_rules(acl, (struct rte_acl_rule *)&rule, 1);
    }
    struct rte_acl_config config = {1,
                                    FIELDS,
                                    {{RTE_ACL_FIELD_TYPE_BITMASK, 1, PROTOCOL, 0, 0},
                                     {RTE_ACL_FIELD_TYPE_MASK, 4, SOURCE, 1, 4},
                                     {RTE_ACL_FIELD_TYPE_MASK, 4, DESTINATION, 2, 8},
                                     {RTE_ACL_FIELD_TYPE_RANGE, 2, SOURCE_PORT, 3, 12},
                                     {RTE_ACL_FIELD_TYPE_RANGE, 2, DESTINATION_PORT, 3, 14}}};
    if (rte_acl_build(acl, &config))
        g_error("rte_acl_build failed");
    return acl;
}

static void draw_keys(const struct rules *rules)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (unsigned i = 0; i < KEYS; i++) {
        struct box box = box_of(rule_at(rules, g_rand_int_range(random, 0, rules->list->len))->terms->pdata[0]);
        uint32_t v[FIELDS];
        for (unsigned field = 0; field < FIELDS; field++)
            v[field] = box.low[field] + g_rand_int(random) % (1ULL + box.high[field] - box.low[field]);
        wire_keys[i] = (struct wire_key){v[PROTOCOL], g_htonl(v[SOURCE]), g_htonl(v[DESTINATION]),
                                         g_htons(v[SOURCE_PORT]), g_htons(v[DESTINATION_PORT])};
        uint16_t lanes[] = {v[DESTINATION],
                            v[DESTINATION] >> 16,
                            v[SOURCE],
                            v[SOURCE] >> 16,
                            v[DESTINATION_PORT],
                            v[SOURCE_PORT],
                            v[PROTOCOL] | fact_bit(FACT_IPV4),
                            20};
        memcpy(lane_keys[i], lanes, sizeof lanes);
    }
}

/* Nanoseconds a key, in the fastest round. One of the two classifiers is NULL. */
static double measure(const struct matcher *matcher, const struct rte_acl_ctx *acl)
{
    static const uint8_t *pointers[KEYS];
    for (unsigned i = 0; i < KEYS; i++)
        pointers[i] = (const uint8_t *)&wire_keys[i];
    gint64 least = G_MAXINT64;
    for (unsigned round = 0; round < ROUNDS; round++) {
        gint64 start = g_get_monotonic_time();
        for (unsigned i = 0; i < KEYS; i += BURST) {
            if (matcher)
                matcher_find(matcher, lane_keys[i], BURST, ours + i);
            else
                rte_acl_classify(acl, pointers + i, theirs + i, BURST, 1);
        }
        gint64 elapsed = g_get_monotonic_time() - start;
        least = MIN(least, elapsed);
    }
    return least * 1e3 / KEYS;
}

static double fastest_acl(struct rte_acl_ctx *acl)
{
    double least = G_MAXDOUBLE;
    for (int method = RTE_ACL_CLASSIFY_SCALAR; method <= RTE_ACL_CLASSIFY_AVX512X32; method++) {
        double time = rte_acl_set_ctx_classify(acl, method) ? least : measure(NULL, acl);
        least = MIN(least, time);
    }
    return least;
}

static void compare(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *argument = g_strdup_printf("file '%s'", path);
    struct rules *rules = rules_new(1, (struct scope){0});
    if (!rules_read(rules, argument, (struct place){0}, &error))
        g_error("%s", error->message);
    gint64 start = g_get_monotonic_time();
    struct matcher *matcher = matcher_new(rules, NULL);
    gint64 middle = g_get_monotonic_time();
    struct rte_acl_ctx *acl = build_acl(rules);
    gint64 end = g_get_monotonic_time();
    draw_keys(rules);
    double acl_time = fastest_acl(acl), time = measure(matcher, NULL);
    unsigned differences = 0;
    for (unsigned i = 0; i < KEYS; i++)
        differences += ours[i] + 1 != theirs[i];
    printf("{\"rules\": %u, \"probes\": %u, \"ns\": %.1f, \"acl_ns\": %.1f, \"build_s\": %.3f, \"acl_build_s\": %.3f, "
           "\"differences\": %u}\n",
           rules->list->len, matcher->probes, time, acl_time, (middle - start) / 1e6, (end - middle) / 1e6,
           differences);
    rte_acl_free(acl);
    matcher_free(matcher);
    rules_free(rules);
}

int main(int count, char **arguments)
{
    char *eal[] = {arguments[0],  "--no-pci",       "--no-huge",
                   "--no-shconf", "--no-telemetry", "-m",
                   "1024",        "--log-level=3",  "--force-max-simd-bitwidth=512"};
    if (rte_eal_init(G_N_ELEMENTS(eal), eal) < 0)
        return 1;
    for (int i = 1; i < count; i++)
        compare(arguments[i]);
    return 0;
}
