/* AES-GCM with 12-byte nonces and 16-byte tags, in place. Several threads may share a key. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { GCM_NONCE = 12, GCM_TAG = 16 };

struct gcm;

/* The key has 16, 24 or 32 bytes. Returns NULL on a CPU without AES instructions. */
struct gcm *gcm_new(const uint8_t *key, size_t length);
void gcm_free(struct gcm *gcm);

/* The tag follows the `length` bytes of `data`. If gcm_open returns false, `data` must not be used. */
void gcm_seal(const struct gcm *gcm, const void *nonce, const void *header, size_t header_length, uint8_t *data,
              size_t length);
/* As gcm_seal, with no header, for text that lies elsewhere. */
void gcm_seal_from(const struct gcm *gcm, const void *nonce, const void *text, uint8_t *data, size_t length);
bool gcm_open(const struct gcm *gcm, const void *nonce, const void *header, size_t header_length, uint8_t *data,
              size_t length);
