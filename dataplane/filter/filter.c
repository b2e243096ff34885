#include "filter/filter.h"

#include "engine/kernel.h"
#include "filter/packet_key.h"
#include "filter/rules.h"

struct filter *filter_new(struct rules *rules, GError **error)
{
    struct filter *filter = g_new(struct filter, 1);
    *filter = (struct filter){rules, matcher_new(rules, error)};
    if (!filter->matcher) {
        filter_free(filter);
        return NULL;
    }
    unsigned count = rules->list->len;
    filter->verdicts = g_new(int, count + 1);
    for (unsigned i = 0; i < count; i++)
        filter->verdicts[i] =
            rule_at(rules, i)->action == ACTION_DROP ? DROP(FILTER_DENIED) : rule_at(rules, i)->action;
    filter->verdicts[count] = DROP(FILTER_UNMATCHED);
    /* The gap keeps two threads' counters out of one cache line. */
    filter->hits_stride = count + 1 + CACHE_LINE / sizeof *filter->hits;
    filter->hits = g_new0(uint64_t, options.threads * filter->hits_stride);
    return filter;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    rules_free(filter->rules);
    matcher_free(filter->matcher);
    g_free(filter->verdicts);
    g_free(filter->hits);
    g_free(filter);
}

static void judge_some(const struct filter *filter, struct rte_mbuf **mbufs, unsigned count, int *restrict verdicts)
{
    alignas(CACHE_LINE) uint16_t keys[MOST_KEYS * MOST_LANES];
    uint8_t outcomes[MOST_KEYS];
    uint32_t rules[MOST_KEYS];
    bool all_made = filter_make_keys(filter->matcher, mbufs, count, keys, outcomes);
    matcher_find(filter->matcher, keys, count, rules);
    uint64_t *hits = filter->hits + this_worker->index * filter->hits_stride;
    const int *by_rule = filter->verdicts;
    for (unsigned i = 0; i < count; i++) {
        if (unlikely(!all_made) && outcomes[i] != KEY_MADE) {
            verdicts[i] = DROP(outcomes[i] == KEY_MALFORMED ? FILTER_MALFORMED : FILTER_EVASIVE);
            continue;
        }
        verdicts[i] = by_rule[rules[i]];
        hits[rules[i]]++;
    }
}

void filter_judge(const struct filter *filter, struct rte_mbuf **mbufs, unsigned count, int *verdicts)
{
    for (unsigned done = 0; done < count; done += MOST_KEYS)
        judge_some(filter, mbufs + done, MIN(count - done, MOST_KEYS), verdicts + done);
}

uint64_t filter_hits(const struct filter *filter, unsigned rule)
{
    uint64_t sum = 0;
    for (unsigned thread = 0; thread < options.threads; thread++)
        sum += filter->hits[thread * filter->hits_stride + rule];
    return sum;
}

void filter_reset_hits(struct filter *filter)
{
    memset(filter->hits, 0, options.threads * filter->hits_stride * sizeof *filter->hits);
}
