/* Picks the bytes of the key that best rule groups out, by trying them on keys drawn from the rules themselves. */
#include <string.h>

#include "filter/matcher_build.h"

enum { SAMPLES = 512, MOST_CANDIDATE_BYTES = 96 };
/* Comparing a group in vain costs about this many table reads, mostly for the mispredicted branch. */
enum { READS_PER_GROUP = 40 };

struct trial {
    struct matcher *matcher;
    unsigned bytes;
    uint64_t *tables;    /* [byte][value][word] */
    uint64_t *remaining; /* [sample][word]: the groups that the probes so far let through */
    uint16_t keys[SAMPLES][MOST_CANDIDATE_BYTES / 2];
};

static struct lane_test stored_test(const struct matcher *matcher, size_t group, unsigned term, unsigned lane)
{
    const struct term_block *block = &matcher->terms[group * matcher->blocks + lane / BLOCK_LANES];
    lane %= BLOCK_LANES;
    return (struct lane_test){block->mask[term][lane], block->low[term][lane],
                              block->low[term][lane] + block->span[term][lane]};
}

static void allow_values(struct lane_test test, bool upper, uint8_t allowed[256])
{
    unsigned shift = upper ? 8 : 0;
    uint8_t mask = test.mask >> shift, low = test.low >> shift, high = test.high >> shift;
    if (!upper && test.low >> 8 != test.high >> 8)
        low = 0, high = UINT8_MAX;
    for (unsigned value = 0; value < 256; value++)
        allowed[value] |= (uint8_t)((value & mask) - low) <= (uint8_t)(high - low);
}

static uint64_t *table_of(const struct trial *trial, size_t byte)
{
    return trial->tables + byte * 256 * trial->matcher->words;
}

static void fill_table(struct trial *trial, unsigned byte)
{
    const struct matcher *matcher = trial->matcher;
    uint64_t *table = table_of(trial, byte);
    for (unsigned group = 0; group < matcher->groups; group++) {
        uint8_t allowed[256] = {0};
        for (unsigned term = 0; term < GROUP_TERMS; term++)
            allow_values(stored_test(matcher, group, term, byte / 2), byte % 2 == (G_BYTE_ORDER == G_LITTLE_ENDIAN),
                         allowed);
        for (size_t value = 0; value < 256; value++)
            table[value * matcher->words + group / 64] |= (uint64_t)allowed[value] << group % 64;
    }
}

static void draw_keys(struct trial *trial)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned sample = 0; sample < SAMPLES && trial->matcher->groups; sample++) {
        unsigned term = g_rand_int_range(random, 0, trial->matcher->groups * GROUP_TERMS);
        for (unsigned lane = 0; lane < trial->bytes / 2; lane++) {
            struct lane_test test = stored_test(trial->matcher, term / GROUP_TERMS, term % GROUP_TERMS, lane);
            trial->keys[sample][lane] =
                (g_rand_int_range(random, test.low, test.high + 1) & test.mask) | (g_rand_int(random) & ~test.mask);
        }
    }
}

/* How many groups the samples would have left after a probe of `byte`. */
static size_t try_probe(struct trial *trial, unsigned byte, bool keep)
{
    size_t words = trial->matcher->words, groups = 0;
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        const uint64_t *set = table_of(trial, byte) + ((uint8_t *)trial->keys[sample])[byte] * words;
        uint64_t *remaining = trial->remaining + sample * words;
        for (size_t word = 0; word < words; word++) {
            uint64_t both = remaining[word] & set[word];
            groups += both ? __builtin_popcountll(both) : 0;
            remaining[word] = keep ? both : remaining[word];
        }
    }
    return groups;
}

static void choose_probes(struct trial *trial)
{
    struct matcher *matcher = trial->matcher;
    /* The first probe is always taken, since it also clears the bits past the last group. */
    for (size_t before = SIZE_MAX; matcher->probes < MOST_PROBES;) {
        size_t least = SIZE_MAX;
        unsigned best = 0;
        for (unsigned byte = 0; byte < trial->bytes; byte++) {
            size_t groups = try_probe(trial, byte, false);
            if (groups < least)
                least = groups, best = byte;
        }
        if (before - least < SAMPLES / READS_PER_GROUP)
            return;
        before = try_probe(trial, best, true);
        matcher->probe_byte[matcher->probes++] = best;
    }
}

void matcher_index(struct matcher *matcher)
{
    size_t chunks = (MAX(matcher->groups, 1) + 64 * CHUNK_WORDS - 1) / (64 * CHUNK_WORDS);
    size_t words = matcher->words = chunks * CHUNK_WORDS, table_size = 256 * words * sizeof(uint64_t);
    unsigned bytes = MIN(2 * matcher->lanes, MOST_CANDIDATE_BYTES);
    g_autofree uint64_t *tables = g_malloc0_n(bytes, table_size);
    g_autofree uint64_t *remaining = g_new(uint64_t, SAMPLES *words);
    memset(remaining, 0xff, SAMPLES * words * sizeof *remaining);
    struct trial trial = {matcher, bytes, tables, remaining};
    for (unsigned byte = 0; byte < bytes; byte++)
        fill_table(&trial, byte);
    draw_keys(&trial);
    choose_probes(&trial);
    matcher->sets = g_aligned_alloc(matcher->probes, table_size, 64);
    for (size_t probe = 0; probe < matcher->probes; probe++)
        memcpy(matcher->sets + probe * 256 * words, table_of(&trial, matcher->probe_byte[probe]), table_size);
}
