#include "traffic/order.h"

#include <math.h>

#include "traffic/random.h"

/* A group spans at most 1/64 of its rank, so under an exponent of 1 no flow is 0.8% from its exact share. */
enum { GROUP_FRACTION = 64, MOST_GROUPS = 1024 };

/* Vose's alias method: a draw costs one column and one comparison. */
static void build_aliases(struct rank_group *groups, double *weights, unsigned count)
{
    double total = 0;
    for (unsigned i = 0; i < count; i++)
        total += weights[i];
    unsigned light[MOST_GROUPS], heavy[MOST_GROUPS], lights = 0, heavies = 0;
    for (unsigned i = 0; i < count; i++) {
        weights[i] *= count / total;
        groups[i].alias = i;
        *(weights[i] < 1 ? &light[lights++] : &heavy[heavies++]) = i;
    }
    while (lights > 0 && heavies > 0) {
        unsigned column = light[--lights], donor = heavy[heavies - 1];
        groups[column].threshold = (uint32_t)(MAX(weights[column], 0) * UINT32_MAX);
        groups[column].alias = donor;
        weights[donor] -= 1 - weights[column];
        if (weights[donor] < 1)
            light[lights++] = heavy[--heavies];
    }
}

static uint32_t draw_zipf(const struct rank_group *groups, uint32_t group_count, uint64_t *state)
{
    uint64_t random = draw(state), spot = (random >> 32) * group_count;
    uint32_t column = spot >> 32, alias = groups[column].alias;
    /* A mask, since the compiler would make a branch of this coin toss. */
    uint32_t keep = -(uint32_t)((uint32_t)spot < groups[column].threshold);
    const struct rank_group *group = &groups[alias ^ ((alias ^ column) & keep)];
    return group->first + (uint32_t)((random & UINT32_MAX) * group->size >> 32);
}

static void init_zipf(struct flow_order *order, double exponent)
{
    double weights[MOST_GROUPS] = {0};
    order->groups = g_new0(struct rank_group, MOST_GROUPS);
    for (uint32_t first = 0, size; first < order->flows; first += size) {
        size = CLAMP(first / GROUP_FRACTION, 1, order->flows - first);
        weights[order->group_count] = size * pow(first + (size + 1) / 2.0, -exponent);
        order->groups[order->group_count++] = (struct rank_group){first, size};
    }
    build_aliases(order->groups, weights, order->group_count);
    for (unsigned i = 0; i < ORDER_AHEAD; i++)
        order->ahead[i] = draw_zipf(order->groups, order->group_count, &order->random);
}

void flow_order_init(struct flow_order *order, const struct traffic_spec *spec, uint32_t flows, uint64_t seed)
{
    *order = (struct flow_order){spec->distribution, flows, .first_pass = true, .key = scramble(seed), .random = seed};
    if (order->distribution == DISTRIBUTION_ZIPF)
        init_zipf(order, spec->zipf);
    /* A train's length is log-uniform, so its probability falls roughly as 1/length. */
    for (unsigned i = 0; i < TRAIN_QUANTILES; i++)
        order->train_lengths[i] = (uint8_t)pow(LONGEST_TRAIN + 1, (i + 0.5) / TRAIN_QUANTILES);
}

void flow_order_clear(struct flow_order *order)
{
    g_free(order->groups);
}

/* A device lays out flow state in the order in which it meets flows. Later passes in that same order would read its
 * memory in sequence, as no real traffic does, so the first pass is shuffled. */
static void take_in_turn(struct flow_order *order, uint32_t *picks, unsigned count)
{
    while (count > 0) {
        uint32_t position = order->position, run = MIN(count, order->flows - position);
        for (unsigned i = 0; i < run; i++)
            picks[i] = position + i;
        for (unsigned i = 0; order->first_pass && i < run; i++)
            picks[i] = shuffled(picks[i], order->flows, order->key);
        picks += run;
        count -= run;
        if ((order->position += run) == order->flows) {
            order->position = 0;
            order->first_pass = false;
        }
    }
}

static void take_trains(struct flow_order *order, uint32_t *picks, unsigned count)
{
    while (count > 0) {
        if (order->train_left == 0) {
            take_in_turn(order, &order->train_flow, 1);
            order->train_left = order->train_lengths[draw(&order->random) % TRAIN_QUANTILES];
        }
        uint32_t run = MIN(count, order->train_left), flow = order->train_flow;
        for (unsigned i = 0; i < run; i++)
            *picks++ = flow;
        order->train_left -= run;
        count -= run;
    }
}

static void take_zipf(struct flow_order *order, uint32_t *picks, unsigned count, const char *table, size_t entry_bytes)
{
    const struct rank_group *groups = order->groups;
    uint32_t group_count = order->group_count;
    uint64_t state = order->random;
    for (unsigned i = 0; i < count; i++) {
        uint32_t flow = order->ahead[ORDER_AHEAD + i] = draw_zipf(groups, group_count, &state);
        __builtin_prefetch(table + flow * entry_bytes);
    }
    order->random = state;
    memcpy(picks, order->ahead, count * sizeof *picks);
    memmove(order->ahead, order->ahead + count, ORDER_AHEAD * sizeof *picks);
}

void flow_order_next(struct flow_order *order, uint32_t *picks, unsigned count, const void *table, size_t entry_bytes)
{
    if (order->distribution == DISTRIBUTION_ZIPF) {
        take_zipf(order, picks, count, table, entry_bytes);
        return;
    }
    if (order->distribution == DISTRIBUTION_TRAINS) {
        take_trains(order, picks, count);
        return;
    }
    take_in_turn(order, picks, count);
    for (unsigned i = 0; unlikely(order->first_pass) && i < count; i++)
        __builtin_prefetch((const char *)table + picks[i] * entry_bytes);
    const char *next = (const char *)table + order->position * entry_bytes;
    for (size_t offset = 0; offset < count * entry_bytes; offset += CACHE_LINE)
        __builtin_prefetch(next + offset);
}
