/* Keys come only from files, so that no configuration, log or result can hold one. No message here quotes the file. */
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdio.h>

#include "vpn/tunnel.h"

enum { LONGEST_KEY = 36, LONGEST_FILE = 4096 };

struct key {
    uint8_t bytes[LONGEST_KEY];
    size_t length;
};

struct keys {
    struct key esp, ah;
};

static bool parse_key(const char *word, struct key *key)
{
    if (!word)
        return false;
    word += g_ascii_strncasecmp(word, "0x", 2) ? 0 : 2;
    return OPENSSL_hexstr2buf_ex(key->bytes, sizeof key->bytes, &key->length, word, ':');
}

static bool parse_keys(const struct tunnel *tunnel, char *text, struct keys *keys, GError **error)
{
    static const char blank[] = " \t\r\n\xef\xbb\xbf"; /* with the bytes of a byte order mark */
    char *rest, *word = strtok_r(text, blank, &rest);
    if (tunnel_has_esp(tunnel)) {
        size_t length = parse_key(word, &keys->esp) ? keys->esp.length - GCM_SALT : 0;
        if (length != 16 && length != 24 && length != 32)
            return fail(error, "KEY_FILE must start with 40, 56 or 72 hexadecimal digits: an AES key and its salt");
        word = strtok_r(NULL, blank, &rest);
    }
    if (tunnel_has_ah(tunnel)) {
        if (!parse_key(word, &keys->ah) || keys->ah.length != AH_KEY)
            return fail(error, "KEY_FILE must end with AH's key, as one word of 64 hexadecimal digits");
        word = strtok_r(NULL, blank, &rest);
    }
    return !word || fail(error, "KEY_FILE has more words than this PROTOCOL has keys");
}

static bool read_keys(const struct tunnel *tunnel, struct keys *keys, GError **error)
{
    FILE *file = fopen(tunnel->key_file, "re");
    if (!file)
        return fail(error, "cannot read KEY_FILE: %s", g_strerror(errno));
    char text[LONGEST_FILE];
    setvbuf(file, NULL, _IONBF, 0);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    bool valid = parse_keys(tunnel, text, keys, error);
    OPENSSL_cleanse(text, sizeof text);
    return valid;
}

/* The same for every element of the process, so that one can undo another's work. */
static bool ephemeral_keys(struct keys *keys, GError **error)
{
    static struct keys drawn = {.esp.length = 16 + GCM_SALT, .ah.length = AH_KEY};
    static gsize outcome;
    enum { DRAWN = 1, FAILED };
    if (g_once_init_enter(&outcome)) {
        bool done = RAND_bytes(drawn.esp.bytes, LONGEST_KEY) == 1 && RAND_bytes(drawn.ah.bytes, LONGEST_KEY) == 1;
        g_once_init_leave(&outcome, done ? DRAWN : FAILED);
    }
    *keys = drawn;
    return outcome == DRAWN || fail(error, "the system has no source of random keys");
}

static bool install_esp(struct tunnel *tunnel, const struct key *key, GError **error)
{
    tunnel->salt = load32(key->bytes + key->length - GCM_SALT);
    tunnel->gcm = gcm_new(key->bytes, key->length - GCM_SALT);
    return tunnel->gcm || fail(error, "ESP needs a CPU with AES-NI");
}

static bool install_ah(struct tunnel *tunnel, const struct key *key, GError **error)
{
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    const OSSL_PARAM digest[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6), OSSL_PARAM_END};
    bool installed = hmac;
    for (unsigned thread = 0; thread < options.threads && installed; thread++)
        installed = (tunnel->hmac[thread] = EVP_MAC_CTX_new(hmac)) &&
                    EVP_MAC_init(tunnel->hmac[thread], key->bytes, key->length, digest);
    EVP_MAC_free(hmac);
    return installed || fail(error, "OpenSSL does not offer HMAC-SHA-256");
}

bool tunnel_load_keys(struct tunnel *tunnel, GError **error)
{
    if (tunnel->ephemeral == (tunnel->key_file != NULL))
        return fail(error, "give either KEY_FILE or, for a benchmark, EPHEMERAL true");
    if (!tunnel->extended && tunnel->sequence > UINT32_MAX)
        return fail(error, "a SEQUENCE above 32 bits needs ESN true");
    struct keys keys;
    OPENSSL_cleanse(&keys, sizeof keys);
    bool loaded = (tunnel->ephemeral ? ephemeral_keys(&keys, error) : read_keys(tunnel, &keys, error)) &&
                  (!tunnel_has_esp(tunnel) || install_esp(tunnel, &keys.esp, error)) &&
                  (!tunnel_has_ah(tunnel) || install_ah(tunnel, &keys.ah, error));
    EVP_Digest(&keys, sizeof keys, tunnel->identity, NULL, EVP_sha256(), NULL);
    OPENSSL_cleanse(&keys, sizeof keys);
    return loaded;
}

void tunnel_forget_keys(struct tunnel *tunnel)
{
    gcm_free(tunnel->gcm);
    for (unsigned thread = 0; thread < THREADS_MAX; thread++)
        EVP_MAC_CTX_free(tunnel->hmac[thread]);
}

bool tunnel_same(const struct tunnel *a, const struct tunnel *b)
{
    return a->spi == b->spi && a->extended == b->extended && !memcmp(a->identity, b->identity, sizeof a->identity);
}
