/* OpenSSL's newer interface, and its one-shot SHA1(), cost several times as much for so short a message. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "splitbox/paper.h"

#include <openssl/sha.h>

#include "net/headers.h"

typedef uint64_t block __attribute__((vector_size(AES_BLOCK), aligned(1)));

INLINE bool hashes_to(const uint8_t *message, unsigned length, bool padded, const uint8_t *expected)
{
    SHA_CTX context;
    SHA1_Init(&context);
    if (padded) {
        SHA1_Transform(&context, message);
        return be32(context.h0) == load32(expected) && be32(context.h1) == load32(expected + 4) &&
               be32(context.h2) == load32(expected + 8) && be32(context.h3) == load32(expected + 12) &&
               be32(context.h4) == load32(expected + 16);
    }
    uint8_t digest[SHA1_BYTES];
    SHA1_Update(&context, message, length);
    SHA1_Final(digest, &context);
    return !memcmp(digest, expected, sizeof digest);
}

uint32_t paper_walk(const struct bundle *bundle, enum sha1_interface interface, uint64_t sequence, const void *header)
{
    const struct tree_step *steps = bundle->steps.data;
    size_t width = bundle->width, blocks = width / AES_BLOCK;
    const uint8_t *hashes =
        (uint8_t *)bundle->hashes.data + sequence % bundle->blind_count * bundle->entry_count * SHA1_BYTES;
    alignas(CACHE_LINE) uint8_t message[HEADER_MAX];
    bool padded = interface == SHA1_BLOCK && width < SHA_CBLOCK;
    if (padded) {
        /* RFC 3174, section 4 */
        uint64_t bits = be64(width * 8);
        memset(message, 0, SHA_CBLOCK);
        message[width] = 0x80;
        memcpy(message + SHA_CBLOCK - sizeof bits, &bits, sizeof bits);
    }
    int32_t at = 0;
    while (at >= 0) {
        const struct tree_step *step = &steps[at];
        for (; step->mask >= 0; step++) {
            for (size_t i = 0; i < blocks; i++)
                ((block *)message)[i] =
                    ((const block *)header)[i] & ((block *)bundle->masks.data)[step->mask * blocks + i];
            if (hashes_to(message, width, padded, hashes + (size_t)step->entry * SHA1_BYTES))
                break;
        }
        at = step->next;
    }
    return ~at;
}
