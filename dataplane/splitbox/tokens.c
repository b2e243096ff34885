#include "splitbox/tokens.h"

#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include "splitbox/wire.h"

/* The blocks in work stay in the first cache, and a batch of tokens in the second. */
enum { CHUNK = 128, TOKENS_AT_ONCE = 8192, SCHEDULE_BYTES = 11 * AES_BLOCK };

#ifdef __SANITIZE_THREAD__
/* The loader would run the instrumented chooser before the sanitizer has started. */
#define VECTORIZED
#else
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#endif

struct tokenizer {
    alignas(CACHE_LINE) uint64_t blocks[2 * CHUNK];
    uint8_t keys[BATCH_USUAL][AES_BLOCK], schedules[BATCH_USUAL][SCHEDULE_BYTES];
    uint8_t session_schedule[SCHEDULE_BYTES];
    IMB_MGR *manager;
    const uint64_t *strings;
    size_t count, words; /* words: of a string */
    uint64_t *tokens;
};

unsigned tokenizer_batch(const struct tokenizer *tokenizer)
{
    return CLAMP(TOKENS_AT_ONCE / tokenizer->count, 1, BATCH_USUAL);
}

struct tokenizer *tokenizer_new(const void *strings, unsigned count, unsigned width)
{
    struct tokenizer *tokenizer = g_aligned_alloc0(1, sizeof *tokenizer, CACHE_LINE);
    tokenizer->manager = alloc_mb_mgr(0);
    init_mb_mgr_auto(tokenizer->manager, NULL);
    tokenizer->strings = strings;
    tokenizer->count = count;
    tokenizer->words = width / sizeof(uint64_t);
    tokenizer->tokens =
        g_aligned_alloc(TOKENS_HEADROOM + tokenizer->count * tokenizer_batch(tokenizer), sizeof(uint64_t), CACHE_LINE);
    return tokenizer;
}

void tokenizer_free(struct tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    free_mb_mgr(tokenizer->manager);
    g_aligned_free(tokenizer->tokens);
    OPENSSL_cleanse(tokenizer, sizeof *tokenizer);
    g_aligned_free(tokenizer);
}

void tokenizer_set_key(struct tokenizer *tokenizer, const uint8_t key[AES_BLOCK])
{
    aes_keyexp_128_enc_sse(key, tokenizer->session_schedule);
}

INLINE void encrypt_blocks(IMB_MGR *manager, const void *schedule, const void *from, void *to, size_t count)
{
    IMB_JOB *job = IMB_GET_NEXT_JOB(manager);
    job->cipher_mode = IMB_CIPHER_ECB;
    job->cipher_direction = IMB_DIR_ENCRYPT;
    job->chain_order = IMB_ORDER_CIPHER_HASH;
    job->hash_alg = IMB_AUTH_NULL;
    job->enc_keys = schedule;
    job->key_len_in_bytes = AES_BLOCK;
    job->src = from;
    job->dst = to;
    job->cipher_start_src_offset_in_bytes = 0;
    job->msg_len_to_cipher_in_bytes = count * AES_BLOCK;
    /* Blocks that were left as they are would be sent as tokens. */
    job = IMB_SUBMIT_JOB_NOCHECK(manager) ?: IMB_FLUSH_JOB(manager);
    g_assert(job && job->status == IMB_STATUS_COMPLETED);
}

static VECTORIZED void mask_blocks(uint64_t *restrict blocks, const uint64_t *restrict masks, size_t count,
                                   uint64_t low, uint64_t high)
{
    for (size_t i = 0; i < count; i++) {
        blocks[2 * i] = masks[2 * i] & low;
        blocks[2 * i + 1] = masks[2 * i + 1] & high;
    }
}

static VECTORIZED void take_halves(uint64_t *restrict tokens, const uint64_t *restrict blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tokens[i] = blocks[2 * i];
}

static void chain_blocks(struct tokenizer *self, const void *schedule, const uint64_t *strings, size_t count,
                         const uint64_t *header)
{
    memset(self->blocks, 0, count * AES_BLOCK);
    for (size_t word = 0; word < self->words; word += 2) {
        uint64_t low = header ? header[word] : UINT64_MAX, high = header ? header[word + 1] : UINT64_MAX;
        for (size_t i = 0; i < count; i++) {
            self->blocks[2 * i] ^= strings[i * self->words + word] & low;
            self->blocks[2 * i + 1] ^= strings[i * self->words + word + 1] & high;
        }
        encrypt_blocks(self->manager, schedule, self->blocks, self->blocks, count);
    }
}

static void make_record(struct tokenizer *self, const void *schedule, const uint64_t *header, uint64_t *tokens)
{
    for (size_t done = 0; done < self->count; done += CHUNK) {
        const uint64_t *strings = self->strings + done * self->words;
        size_t count = MIN(CHUNK, self->count - done);
        if (self->words > 2) {
            chain_blocks(self, schedule, strings, count, header);
        } else {
            if (header)
                mask_blocks(self->blocks, strings, count, header[0], header[1]);
            encrypt_blocks(self->manager, schedule, header ? self->blocks : strings, self->blocks, count);
        }
        take_halves(tokens + done, self->blocks, count);
    }
}

uint64_t *tokenizer_run(struct tokenizer *self, uint64_t first, unsigned records, unsigned for_each_key,
                        const void *headers)
{
    for (size_t i = 0; i < records; i++) {
        self->blocks[2 * i] = (first + i) >> __builtin_ctz(for_each_key);
        self->blocks[2 * i + 1] = 0;
    }
    encrypt_blocks(self->manager, self->session_schedule, self->blocks, self->keys, records);
    /* Each expansion is one long dependency, so they overlap only if they are done together. */
    for (unsigned i = 0; i < records; i++)
        aes_keyexp_128_enc_sse(self->keys[i], self->schedules[i]);
    for (size_t i = 0; i < records; i++)
        make_record(self, self->schedules[i], headers ? (const uint64_t *)headers + i * self->words : NULL,
                    self->tokens + TOKENS_HEADROOM + i * self->count);
    return self->tokens + TOKENS_HEADROOM;
}
