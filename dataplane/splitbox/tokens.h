/* The default scheme's tokens: the first 64 bits of AES, under a key that serves one packet, of a masked header string
 * that holds its mask's number. Longer strings are chained as in CBC-MAC, which is a pseudorandom function here
 * because all strings under one key have one length. */
#pragma once

#include "splitbox/bundle.h"

/* For one thread at a time. */
struct tokenizer;

/* `strings` are the masks at the entry, and the values at the client. They must outlive the tokenizer. */
struct tokenizer *tokenizer_new(const void *strings, unsigned count, unsigned width);
void tokenizer_free(struct tokenizer *tokenizer);
void tokenizer_set_key(struct tokenizer *tokenizer, const uint8_t key[AES_BLOCK]);

/* How many records to make at once: at most BATCH_USUAL, and fewer if they are long. */
unsigned tokenizer_batch(const struct tokenizer *tokenizer);

/* Makes a record of `count` tokens for each number from `first` on, under the key for that number / `for_each_key`.
 * The strings mask the record's header, unless `headers` is NULL. The result, which has headroom, lasts until the next
 * call. */
uint64_t *tokenizer_run(struct tokenizer *tokenizer, uint64_t first, unsigned records, unsigned for_each_key,
                        const void *headers);
