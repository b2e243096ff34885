/* One search, instantiated for each instruction set around its two vector steps. */
#include "engine/base.h"

#include "filter/matcher.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef uint64_t chunk __attribute__((vector_size(8 * CHUNK_WORDS)));

/* A bit for each word that is not zero. */
typedef unsigned occupied_words(const chunk *set);
/* The first of a group's terms that matches, or GROUP_TERMS. */
typedef unsigned first_match(const struct term_block *terms, const uint16_t *key, unsigned blocks);

INLINE void intersect(const struct matcher *matcher, const uint16_t *key, size_t words, unsigned word, chunk *set)
{
    const uint8_t *bytes = (const uint8_t *)key;
    const uint64_t *table = matcher->sets + word;
    chunk result = ~(chunk){0};
    for (unsigned probe = 0; probe < matcher->probes; probe++, table += 256 * words)
        result &= *(const chunk *)(table + bytes[matcher->probe_byte[probe]] * words);
    *set = result;
}

INLINE uint32_t find_one(const struct matcher *matcher, const uint16_t *key, const chunk *first_set, unsigned blocks,
                         unsigned words, occupied_words occupied, first_match compare)
{
    uint32_t best = matcher->otherwise;
    chunk later_set;
    const chunk *set = first_set;
    for (unsigned word = 0;; set = &later_set) {
        for (unsigned busy = occupied(set); busy; busy &= busy - 1) {
            unsigned index = __builtin_ctz(busy);
            uint64_t candidates = ((const uint64_t *)set)[index];
            do {
                size_t group = (word + index) * 64 + __builtin_ctzll(candidates);
                const uint32_t *rules = matcher->rule[group];
                if (rules[0] >= best)
                    return best;
                uint32_t rule = rules[compare(matcher->terms + group * blocks, key, blocks)];
                best = rule < best ? rule : best;
            } while (candidates &= candidates - 1);
        }
        word += CHUNK_WORDS;
        if (word >= words || matcher->rule[(size_t)word * 64][0] >= best)
            return best;
        intersect(matcher, key, words, word, &later_set);
    }
}

/* Two loops, so that the table reads of different packets overlap and are not behind the search's branches. */
INLINE void find_some(const struct matcher *restrict matcher, const uint16_t *keys, unsigned count,
                      uint32_t *restrict rules, unsigned blocks, unsigned words, occupied_words occupied,
                      first_match compare)
{
    chunk sets[MOST_KEYS];
    size_t lanes = (size_t)blocks * BLOCK_LANES;
    for (unsigned i = 0; i < count; i++)
        intersect(matcher, keys + i * lanes, words, 0, &sets[i]);
    for (unsigned i = 0; i < count; i++)
        rules[i] = find_one(matcher, keys + i * lanes, &sets[i], blocks, words, occupied, compare);
}

INLINE void find(const struct matcher *matcher, const uint16_t *keys, unsigned count, uint32_t *rules,
                 occupied_words occupied, first_match compare)
{
    /* Up to 2,048 terms on the 5-tuple are the usual case, and constants remove two of its loops. */
    if (matcher->blocks == 1 && matcher->words == CHUNK_WORDS)
        find_some(matcher, keys, count, rules, 1, CHUNK_WORDS, occupied, compare);
    else
        find_some(matcher, keys, count, rules, matcher->blocks, matcher->words, occupied, compare);
}

INLINE unsigned occupied_portable(const chunk *set)
{
    unsigned busy = 0;
    for (unsigned i = 0; i < CHUNK_WORDS; i++)
        busy |= ((*set)[i] != 0) << i;
    return busy;
}

INLINE unsigned compare_portable(const struct term_block *terms, const uint16_t *key, unsigned blocks)
{
    unsigned matches = 1 << GROUP_TERMS;
    for (unsigned term = 0; term < GROUP_TERMS; term++) {
        uint16_t fails = 0;
        for (const struct term_block *block = terms; block < terms + blocks; block++)
            for (unsigned lane = 0; lane < BLOCK_LANES; lane++)
                fails |= (uint16_t)((key[(block - terms) * BLOCK_LANES + lane] & block->mask[term][lane]) -
                                    block->low[term][lane]) > block->span[term][lane];
        matches |= !fails << term;
    }
    return __builtin_ctz(matches);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi")))
#define AVX512 __attribute__((target("avx512bw,avx512vl,bmi")))

AVX2 INLINE unsigned zero_words(__m256i words)
{
    return _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(words, _mm256_setzero_si256())));
}

AVX2 INLINE unsigned occupied_avx2(const chunk *set)
{
    return zero_words((__m256i)*set) ^ 0xf;
}

AVX2 INLINE unsigned compare_avx2(const struct term_block *terms, const uint16_t *key, unsigned blocks)
{
    unsigned passed = UINT16_MAX; /* a bit for each half of each term */
    for (const struct term_block *block = terms; block < terms + blocks; block++, key += BLOCK_LANES) {
        __m256i lanes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)key));
        unsigned halves = 0;
        for (unsigned term = 0; term < GROUP_TERMS; term += 2) {
            __m256i offset =
                _mm256_sub_epi16(lanes & *(const __m256i *)block->mask[term], *(const __m256i *)block->low[term]);
            halves |= zero_words(_mm256_subs_epu16(offset, *(const __m256i *)block->span[term])) << 2 * term;
        }
        passed &= halves;
    }
    return __builtin_ctz((passed & passed >> 1 & 0x5555) | 1 << 2 * GROUP_TERMS) / 2;
}

AVX512 INLINE unsigned compare_avx512(const struct term_block *terms, const uint16_t *key, unsigned blocks)
{
    uint64_t failed = 0; /* a byte for each term */
    for (const struct term_block *block = terms; block < terms + blocks; block++, key += BLOCK_LANES) {
        __m512i lanes = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)key));
        for (unsigned term = 0; term < GROUP_TERMS; term += 4) {
            __m512i offset =
                _mm512_sub_epi16(lanes & *(const __m512i *)block->mask[term], *(const __m512i *)block->low[term]);
            failed |= (uint64_t)_mm512_cmpgt_epu16_mask(offset, *(const __m512i *)block->span[term]) << 8 * term;
        }
    }
    /* The lowest zero byte is the first in which subtracting 1 sets a top bit that was clear. */
    return _tzcnt_u64((failed - 0x0101010101010101) & ~failed & 0x8080808080808080) / 8;
}

AVX2 static void find_avx2(const struct matcher *matcher, const uint16_t *keys, unsigned count, uint32_t *rules)
{
    find(matcher, keys, count, rules, occupied_avx2, compare_avx2);
}

AVX512 static void find_avx512(const struct matcher *matcher, const uint16_t *keys, unsigned count, uint32_t *rules)
{
    find(matcher, keys, count, rules, occupied_avx2, compare_avx512);
}
#endif

static void find_portable(const struct matcher *matcher, const uint16_t *keys, unsigned count, uint32_t *rules)
{
    find(matcher, keys, count, rules, occupied_portable, compare_portable);
}

void matcher_find(const struct matcher *matcher, const uint16_t *keys, unsigned count, uint32_t *rules)
{
    static typeof(matcher_find) *const variants[] = {
        [ISA_PORTABLE] = find_portable,
#ifdef __x86_64__
        [ISA_AVX2] = find_avx2,
        [ISA_AVX512] = find_avx512,
#endif
    };
    variants[matcher->instructions](matcher, keys, count, rules);
}
