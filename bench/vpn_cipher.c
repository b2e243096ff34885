/* The libraries' own speed on one buffer that stays in the cache. Argument: its length. Prints nanoseconds a call, as
 * JSON. bench/firewall.py builds and runs it. */
#include <glib.h>
#include <intel-ipsec-mb.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALLS = 20000, ROUNDS = 9 };

#define REPORT(name, call)                                   \
    do {                                                     \
        gint64 least = G_MAXINT64;                           \
        for (unsigned round = 0; round < ROUNDS; round++) {  \
            gint64 start = g_get_monotonic_time();           \
            for (unsigned i = 0; i < CALLS; i++) {           \
                call;                                        \
            }                                                \
            gint64 elapsed = g_get_monotonic_time() - start; \
            least = MIN(least, elapsed);                     \
        }                                                    \
        printf("\"%s\": %.1f, ", name, least * 1e3 / CALLS); \
    } while (0)

int main(int count, char **arguments)
{
    static _Alignas(64) uint8_t data[1 << 16], key[32], nonce[16], tag[32];
    static _Alignas(64) struct gcm_key_data expanded;
    struct gcm_context_data context;
    int length = (uint16_t)strtoul(arguments[1], NULL, 10), written;

    IMB_MGR *manager = alloc_mb_mgr(0);
    init_mb_mgr_auto(manager, NULL);
    IMB_AES128_GCM_PRE(manager, key, &expanded);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    EVP_EncryptInit_ex(cipher, EVP_aes_128_gcm(), NULL, key, nonce);
    EVP_MAC_CTX *hmac = EVP_MAC_CTX_new(EVP_MAC_fetch(NULL, "HMAC", NULL));
    EVP_MAC_init(hmac, key, sizeof key,
                 (OSSL_PARAM[]){OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6), OSSL_PARAM_END});

    printf("{");
    REPORT("seal", IMB_AES128_GCM_ENC(manager, &expanded, &context, data, data, length, nonce, key, 8, tag, 16));
    REPORT("open", IMB_AES128_GCM_DEC(manager, &expanded, &context, data, data, length, nonce, key, 8, tag, 16));
    REPORT("openssl_seal",
           (EVP_EncryptInit_ex(cipher, NULL, NULL, NULL, nonce), EVP_EncryptUpdate(cipher, NULL, &written, key, 8),
            EVP_EncryptUpdate(cipher, data, &written, data, length), EVP_EncryptFinal_ex(cipher, tag, &written)));
    REPORT("hmac", (EVP_MAC_init(hmac, NULL, 0, NULL), EVP_MAC_update(hmac, data, length),
                    EVP_MAC_final(hmac, tag, &(size_t){0}, sizeof tag)));
    printf("\"length\": %d}\n", length);
    return 0;
}
