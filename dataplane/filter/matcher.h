/* Finds the first rule that matches, for a batch of packets.
 *
 * A packet's key is a row of 16-bit lanes, and a term is a mask and a range for each lane. Similar terms are stored in
 * groups of eight, which a few vector instructions compare with a key. To find the groups worth comparing, the most
 * telling bytes of the key each index a table of bit sets, with a bit for each group that allows the byte's value;
 * the sets are intersected. Nothing is cached between packets. */
#pragma once

#include "filter/field.h"
#include "lang/error.h"

enum { BLOCK_LANES = 8, MOST_LANES = 128, GROUP_TERMS = 8, CHUNK_WORDS = 4, MOST_PROBES = 16, MOST_KEYS = 32 };

/* Every key starts with these. In this order, one byte swap turns an IPv4 header's addresses into four lanes. */
enum lane {
    LANE_DESTINATION_LOW,
    LANE_DESTINATION_HIGH,
    LANE_SOURCE_LOW,
    LANE_SOURCE_HIGH,
    LANE_DESTINATION_PORT,
    LANE_SOURCE_PORT,
    LANE_FACTS, /* the protocol, and above it the bits of fact_bit */
    LANE_TRANSPORT_LENGTH,
};

static inline unsigned fact_bit(enum filter_fact fact)
{
    return 1U << (8 + fact - FACT_IPV4);
}

/* Eight lanes of each of a group's terms. A lane passes if (key & mask) - low <= span. */
struct term_block {
    alignas(64) uint16_t mask[GROUP_TERMS][BLOCK_LANES];
    uint16_t low[GROUP_TERMS][BLOCK_LANES];
    uint16_t span[GROUP_TERMS][BLOCK_LANES];
};

enum instruction_set { ISA_PORTABLE, ISA_AVX2, ISA_AVX512 };

struct matcher {
    enum instruction_set instructions;
    unsigned lanes, blocks;                 /* of a key */
    struct filter_field source[MOST_LANES]; /* of the lanes past the first block */
    unsigned groups;
    struct term_block *terms;          /* [group][block] */
    uint32_t (*rule)[GROUP_TERMS + 1]; /* ascending in each group, then `otherwise`; groups ascend by their first */
    uint32_t otherwise;                /* the first rule that matches everything, or else the number of rules */
    unsigned probes, words;            /* words: of a set of groups; a multiple of CHUNK_WORDS */
    uint8_t probe_byte[MOST_PROBES];   /* which byte of the key */
    uint64_t *sets;                    /* [probe][byte's value][word] */
    uint16_t reach[UINT8_MAX + 1];     /* how many transport bytes the rules read, for each protocol */
};

struct rules;
struct matcher *matcher_new(const struct rules *rules, GError **error);
void matcher_free(struct matcher *matcher);

/* `keys` holds `count` keys of matcher->blocks blocks each, and at most MOST_KEYS. */
void matcher_find(const struct matcher *matcher, const uint16_t *keys, unsigned count, uint32_t *rules);
