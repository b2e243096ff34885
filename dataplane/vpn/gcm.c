/* intel-ipsec-mb, since OpenSSL before 3.1 does not use the vector AES instructions. */
#include "vpn/gcm.h"

#include <glib.h>
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include "net/headers.h"

struct gcm {
    struct gcm_key_data key;
    aes_gcm_enc_dec_t encrypt, decrypt;
};

/* It only names the functions for this CPU, and costs far more to set up than a key. */
static void *new_manager(void *unused)
{
    IMB_MGR *manager = alloc_mb_mgr(0);
    init_mb_mgr_auto(manager, NULL);
    return manager;
}

struct gcm *gcm_new(const uint8_t *key, size_t length)
{
    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul"))
        return NULL;
    static GOnce once = G_ONCE_INIT;
    const IMB_MGR *manager = g_once(&once, new_manager, NULL);
    const struct {
        aes_gcm_pre_t expand;
        aes_gcm_enc_dec_t encrypt, decrypt;
    } sizes[] =
        {
            {manager->gcm128_pre, manager->gcm128_enc, manager->gcm128_dec},
            {manager->gcm192_pre, manager->gcm192_enc, manager->gcm192_dec},
            {manager->gcm256_pre, manager->gcm256_enc, manager->gcm256_dec},
        },
      *size = &sizes[(length - 16) / 8];
    struct gcm *gcm = g_aligned_alloc0(1, sizeof *gcm, 64);
    size->expand(key, &gcm->key);
    gcm->encrypt = size->encrypt;
    gcm->decrypt = size->decrypt;
    return gcm;
}

void gcm_free(struct gcm *gcm)
{
    if (gcm)
        OPENSSL_cleanse(gcm, sizeof *gcm);
    g_aligned_free(gcm);
}

void gcm_seal(const struct gcm *gcm, const void *nonce, const void *header, size_t header_length, uint8_t *data,
              size_t length)
{
    struct gcm_context_data context;
    gcm->encrypt(&gcm->key, &context, data, data, length, nonce, header, header_length, data + length, GCM_TAG);
}

void gcm_seal_from(const struct gcm *gcm, const void *nonce, const void *text, uint8_t *data, size_t length)
{
    struct gcm_context_data context;
    gcm->encrypt(&gcm->key, &context, data, text, length, nonce, NULL, 0, data + length, GCM_TAG);
}

bool gcm_open(const struct gcm *gcm, const void *nonce, const void *header, size_t header_length, uint8_t *data,
              size_t length)
{
    struct gcm_context_data context;
    uint8_t tag[GCM_TAG];
    gcm->decrypt(&gcm->key, &context, data, data, length, nonce, header, header_length, tag, GCM_TAG);
    /* No branch, so the time tells nothing about where a forged tag differs. */
    return !((load64(tag) ^ load64(data + length)) | (load64(tag + 8) ^ load64(data + length + 8)));
}
