#include "ids/prefilter.h"

#include <netinet/in.h>

#include "ids/http_head.h"

/* The content that the rule's author marked, or else the longest. */
static const struct check *choose_content(const struct rule *rule)
{
    const struct check *best = NULL;
    for (unsigned i = 0; i < rule->checks->len; i++) {
        const struct check *check = &g_array_index(rule->checks, struct check, i);
        if (check->kind != CHECK_CONTENT || check->negated)
            continue;
        if (check->fast_pattern)
            return check;
        if (!best || check->bytes->len > best->bytes->len)
            best = check;
    }
    return best;
}

/* A rule in a group. Its ports, modulo 64, let most candidates be dismissed without reading the rule. */
struct member {
    uint64_t ports[2];
    unsigned number;
};

static struct member member_of(const struct rule *rule, unsigned number)
{
    struct member member = {.number = number};
    for (int end = 0; end < 2; end++) {
        uint64_t mask = rule->protocol == IPPROTO_TCP || rule->protocol == IPPROTO_UDP ? 0 : UINT64_MAX;
        for (unsigned i = 0; i < rule->ports[end]->len; i++) {
            struct range range = g_array_index(rule->ports[end], struct range, i);
            for (unsigned port = range.first; port <= range.last && mask != UINT64_MAX; port++)
                mask |= UINT64_C(1) << port % 64;
        }
        member.ports[end] |= mask;
        member.ports[!end] |= rule->both_ways ? mask : 0;
    }
    return member;
}

/* Keeps the end of a long content, since many start alike, as with "User-Agent: ". */
static struct span literal_of(const struct check *check)
{
    unsigned length = check->fast_length ? check->fast_length : check->bytes->len, kept = MIN(length, MAX_LITERAL);
    return (struct span){check->bytes->data + check->fast_offset + length - kept, kept};
}

static char *expression_of(struct span literal, bool nocase)
{
    GString *expression = g_string_new(nocase ? "(?i)" : "");
    for (size_t i = 0; i < literal.length; i++)
        g_string_append_printf(expression, "\\x%02x", literal.bytes[i]);
    return g_string_free(expression, false);
}

static bool belongs(const struct rule *rule, const struct check *content, enum scan scan)
{
    if (content ? content->buffer >= BUFFER_METHOD : rule->buffers & HTTP_BUFFERS)
        return scan == SCAN_HEAD;
    if (scan == SCAN_TCP)
        return rule->protocol == IPPROTO_TCP || rule->protocol == ANY_PROTOCOL;
    return scan == SCAN_DATAGRAM && rule->protocol != IPPROTO_TCP && !(rule->buffers & HTTP_BUFFERS);
}

static void add_unfiltered(struct prefilter *prefilter, enum scan scan, const struct rule *rule, struct member member)
{
    g_array_append_val(prefilter->unfiltered[scan], member);
    for (int end = 0; end < 2; end++) {
        for (unsigned i = 0; i < rule->ports[end]->len; i++) {
            struct range range = g_array_index(rule->ports[end], struct range, i);
            for (unsigned port = range.first, last = range.last; port <= last; port++) {
                prefilter->unfiltered_ports[end][port] |= 1 << scan;
                prefilter->unfiltered_ports[!end][port] |= rule->both_ways << scan;
            }
        }
    }
}

static bool compile(struct prefilter *prefilter, enum scan scan, const GPtrArray *expressions, GError **error)
{
    unsigned *ids = g_new(unsigned, 2 * expressions->len), *flags = ids + expressions->len;
    for (unsigned i = 0; i < expressions->len; i++) {
        ids[i] = i;
        flags[i] = HS_FLAG_SINGLEMATCH;
    }
    hs_compile_error_t *problem;
    hs_error_t status = hs_compile_multi((const char *const *)expressions->pdata, flags, ids, expressions->len,
                                         HS_MODE_BLOCK, NULL, &prefilter->databases[scan], &problem);
    g_free(ids);
    if (status != HS_SUCCESS) {
        fail(error, "Hyperscan: %s", problem->message);
        hs_free_compile_error(problem);
        return false;
    }
    return hs_alloc_scratch(prefilter->databases[scan], &prefilter->scratch) == HS_SUCCESS ||
           fail(error, "Hyperscan has no memory for its scratch space");
}

static bool build(struct prefilter *prefilter, const struct ruleset *set, enum scan scan, GError **error)
{
    g_autoptr(GPtrArray) expressions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) group_of = g_hash_table_new(g_str_hash, g_str_equal);
    prefilter->groups[scan] = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    prefilter->unfiltered[scan] = g_array_new(false, false, sizeof(struct member));
    for (unsigned number = 0; number < set->active->len; number++) {
        const struct rule *rule = ruleset_rule(set, number);
        const struct check *content = choose_content(rule);
        if (!belongs(rule, content, scan))
            continue;
        struct member member = member_of(rule, number);
        if (!content) {
            add_unfiltered(prefilter, scan, rule, member);
            continue;
        }
        struct span literal = literal_of(content);
        if (scan == SCAN_TCP)
            seam_filter_add(&prefilter->seams, literal.bytes, literal.length);
        g_autofree char *expression = expression_of(literal, content->nocase);
        GArray *group = g_hash_table_lookup(group_of, expression);
        if (!group) {
            group = g_array_new(false, false, sizeof member);
            g_ptr_array_add(prefilter->groups[scan], group);
            g_hash_table_insert(group_of, expression, group);
            g_ptr_array_add(expressions, g_steal_pointer(&expression));
        }
        g_array_append_val(group, member);
    }
    return !expressions->len || compile(prefilter, scan, expressions, error);
}

struct prefilter *prefilter_new(const struct ruleset *set, GError **error)
{
    struct prefilter *prefilter = g_new0(struct prefilter, 1);
    for (enum scan scan = 0; scan < SCANS; scan++) {
        if (!build(prefilter, set, scan, error)) {
            prefilter_free(prefilter);
            return NULL;
        }
    }
    return prefilter;
}

void prefilter_free(struct prefilter *prefilter)
{
    for (enum scan scan = 0; scan < SCANS; scan++) {
        hs_free_database(prefilter->databases[scan]);
        g_clear_pointer(&prefilter->groups[scan], g_ptr_array_unref);
        g_clear_pointer(&prefilter->unfiltered[scan], g_array_unref);
    }
    hs_free_scratch(prefilter->scratch);
    g_free(prefilter);
}

void candidates_init(struct candidates *candidates, const struct prefilter *prefilter, unsigned rules)
{
    *candidates =
        (struct candidates){prefilter, .found_in = g_new0(uint64_t, rules), .numbers = g_new(unsigned, rules)};
    if (prefilter->scratch && hs_clone_scratch(prefilter->scratch, &candidates->scratch) != HS_SUCCESS)
        g_error("Hyperscan has no memory for its scratch space");
}

void candidates_clear(struct candidates *candidates)
{
    hs_free_scratch(candidates->scratch);
    g_free(candidates->found_in);
    g_free(candidates->numbers);
}

static void add_group(struct candidates *candidates, const GArray *group)
{
    for (unsigned i = 0; i < group->len; i++) {
        const struct member *member = &g_array_index(group, struct member, i);
        candidates->numbers[candidates->count] = member->number;
        candidates->count +=
            member->ports[0] >> candidates->port_bits[0] & member->ports[1] >> candidates->port_bits[1] & 1;
    }
}

/* A rule is in one group of a scan, so adding each group once keeps the list free of repeats. */
static int on_literal(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *context)
{
    struct candidates *candidates = context;
    if (candidates->found_in[id] != candidates->search)
        add_group(candidates, candidates->groups->pdata[id]);
    candidates->found_in[id] = candidates->search;
    return 0;
}

void candidates_extend(struct candidates *candidates, enum scan scan, const uint8_t *bytes, size_t length)
{
    const hs_database_t *database = candidates->prefilter->databases[scan];
    if (length && database)
        hs_scan(database, (const char *)bytes, length, 0, candidates->scratch, on_literal, candidates);
}

void candidates_find(struct candidates *candidates, enum scan scan, const uint8_t *bytes, size_t length,
                     const uint16_t ports[2])
{
    const struct prefilter *prefilter = candidates->prefilter;
    candidates->count = 0;
    candidates->search++;
    candidates->groups = prefilter->groups[scan];
    candidates->port_bits[0] = ports[0] % 64;
    candidates->port_bits[1] = ports[1] % 64;
    if (prefilter->unfiltered_ports[0][ports[0]] & prefilter->unfiltered_ports[1][ports[1]] & 1 << scan)
        add_group(candidates, prefilter->unfiltered[scan]);
    candidates_extend(candidates, scan, bytes, length);
}
