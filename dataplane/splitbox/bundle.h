/* What one party knows, as `weir splitbox setup` wrote it. weir/splitbox/ packs the same structs. */
#pragma once

#include "engine/base.h"
#include "filter/field.h"

/* The parties' numbers. Those after PROCESSOR are the other processors. */
enum { ENTRY, CLIENT, PROCESSOR, PROCESSORS_MAX = 64, PARTIES_MAX = PROCESSOR + PROCESSORS_MAX };

enum { SECRET_BYTES = 32, AES_BLOCK = 16, HEADER_MAX = 256, SHA1_BYTES = 20 };
/* A blind of the paper's scheme covers the header string, and then this many of the packet's own first bytes. */
enum { BLINDED_BYTES = 64 };

/* A bit of the header string that says whether a length is at least so much. As a range it would take 16 prefixes. */
struct threshold {
    uint16_t lane, least, bit;
};

/* A processor takes the steps in turn until one matches. `next` is a later step, or the complement of a leaf. */
struct tree_step {
    int32_t mask; /* negative if the step always matches */
    uint32_t entry;
    int32_t next;
};

struct rewritable {
    uint8_t src[4], dst[4], src6[16], dst6[16], ports[4];
};

/* All zeros is a drop. */
struct action {
    uint8_t passes, output, rewrites, unused[5];
    struct rewritable value, mask;
};

struct blob {
    void *data;
    size_t size;
};

struct bundle {
    bool paper;
    unsigned party, processors;
    unsigned window, packets_per_key; /* powers of two */
    unsigned width;                   /* of the header string, in bytes: whole AES blocks */
    unsigned mask_count, entry_count, leaf_count, blind_count;
    double dummies;

    struct blob secrets;                  /* one for each party, and zeros for those that are not this one's peers */
    struct blob lanes, thresholds, reach; /* how the entry makes a header string */
    struct blob masks, values;            /* header strings that hold their mask's number */
    struct blob steps;
    struct blob actions; /* for each leaf; a processor of the paper's scheme has shares */
    struct blob blinds, hashes;
};

/* `role` is ENTRY, CLIENT or PROCESSOR. No message quotes the file. */
struct bundle *bundle_read(const char *path, unsigned role, GError **error);
void bundle_free(struct bundle *bundle);

INLINE const uint8_t *bundle_blind(const struct bundle *bundle, uint64_t sequence)
{
    return (uint8_t *)bundle->blinds.data + sequence % bundle->blind_count * (bundle->width + BLINDED_BYTES);
}

INLINE void xor_bytes(void *restrict into, const void *restrict from, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)into)[i] ^= ((const uint8_t *)from)[i];
}
