#include "splitbox/channel.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "engine/options.h"

#define HELLO_PERIOD (20 * MILLISECOND)
#define PING_PERIOD (100 * MILLISECOND)
#define SILENCE SECOND
/* Keeps one key to about 2^45 blocks, and the counter far from its 48 bits. */
#define MESSAGES_FOR_A_KEY (UINT64_C(1) << 38)

/* No message has this kind, so no proof that was sent is a key. */
enum { KIND_OF_KEYS = 0xff };

static_assert(sizeof(struct envelope) == GCM_NONCE, "the envelope is the nonce");

union digest {
    uint8_t bytes[64];
    struct {
        uint8_t from_caller[AES_BLOCK], to_caller[AES_BLOCK], tokens[AES_BLOCK];
        uint64_t epoch;
        uint32_t id;
    };
};

static union digest digest_of(const struct channel *channel, const struct greeting *greeting)
{
    union digest digest;
    if (!HMAC(EVP_sha512(), channel->secret, SECRET_BYTES, (const uint8_t *)greeting, offsetof(struct greeting, proof),
              digest.bytes, NULL))
        g_error("OpenSSL has no HMAC-SHA-512");
    return digest;
}

/* Draws this party's nonce, and signs. */
static void finish_greeting(const struct channel *channel, struct greeting *greeting)
{
    greeting->envelope = (struct envelope){channel->calls ? MESSAGE_HELLO : MESSAGE_WELCOME, channel->self};
    if (RAND_bytes(channel->calls ? greeting->caller : greeting->answerer, NONCE_BYTES) != 1)
        g_error("the system's random source failed");
    union digest digest = digest_of(channel, greeting);
    memcpy(greeting->proof, digest.bytes, PROOF_BYTES);
}

static struct session *session_new(const struct channel *channel, const struct greeting *welcome)
{
    struct greeting label = *welcome;
    label.envelope.kind = KIND_OF_KEYS;
    union digest keys = digest_of(channel, &label);
    struct session *session = g_aligned_alloc0(1, sizeof *session, CACHE_LINE);
    session->id = keys.id;
    session->epoch = keys.epoch;
    session->welcome = *welcome;
    memcpy(session->token_key, keys.tokens, AES_BLOCK);
    if (!channel->clear) {
        session->out = gcm_new(channel->calls ? keys.from_caller : keys.to_caller, AES_BLOCK);
        session->in = gcm_new(channel->calls ? keys.to_caller : keys.from_caller, AES_BLOCK);
        g_assert(session->out && session->in);
    }
    window_start(&session->window, WIDEST_WINDOW, 0);
    OPENSSL_cleanse(&keys, sizeof keys);
    return session;
}

static void replace_session(struct session **place, struct session *next)
{
    struct session *old = *place;
    *place = next;
    if (!old)
        return;
    gcm_free(old->out);
    gcm_free(old->in);
    OPENSSL_cleanse(old, sizeof *old);
    g_aligned_free(old);
}

void channel_init(struct channel *channel, const struct bundle *bundle, unsigned peer)
{
    bool linked = peer != bundle->party && MIN(peer, bundle->party) < PROCESSOR;
    *channel = (struct channel){
        .secret = linked ? (uint8_t *)bundle->secrets.data + (size_t)peer * SECRET_BYTES : NULL,
        .clear = bundle->paper,
        .calls = linked && bundle->party < peer,
        .shared = bundle->party >= PROCESSOR && options.threads > 1,
        .self = bundle->party,
    };
}

void channel_clear(struct channel *channel)
{
    replace_session(&channel->current, NULL);
    replace_session(&channel->pending, NULL);
}

const struct greeting *channel_call(struct channel *channel, uint64_t now)
{
    const struct session *session = channel->current;
    bool wanted =
        !session || now > channel->heard + SILENCE || MAX(session->sent, session->window.top) > MESSAGES_FOR_A_KEY;
    if (wanted && !channel->calling)
        finish_greeting(channel, &channel->hello);
    channel->calling = wanted;
    if (!wanted || now < channel->next_hello)
        return NULL;
    channel->next_hello = now + HELLO_PERIOD;
    return &channel->hello;
}

bool channel_ping_due(struct channel *channel, uint64_t now)
{
    if (!channel->current || now < channel->next_ping)
        return false;
    channel->next_ping = now + PING_PERIOD;
    return true;
}

bool channel_trusts(const struct channel *channel, const struct greeting *greeting)
{
    if (!channel->secret || greeting->envelope.kind != (channel->calls ? MESSAGE_WELCOME : MESSAGE_HELLO))
        return false;
    union digest digest = digest_of(channel, greeting);
    return CRYPTO_memcmp(digest.bytes, greeting->proof, PROOF_BYTES) == 0;
}

static bool answers(const struct session *session, const struct greeting *hello)
{
    return session && !memcmp(session->welcome.caller, hello->caller, NONCE_BYTES);
}

const struct greeting *channel_answer(struct channel *channel, const struct greeting *hello)
{
    if (answers(channel->current, hello))
        return NULL;
    if (!answers(channel->pending, hello)) {
        struct greeting welcome = *hello;
        finish_greeting(channel, &welcome);
        replace_session(&channel->pending, session_new(channel, &welcome));
    }
    return &channel->pending->welcome;
}

bool channel_accept(struct channel *channel, const struct greeting *welcome, uint64_t now)
{
    if (!channel->calling || memcmp(welcome->caller, channel->hello.caller, NONCE_BYTES) != 0)
        return false;
    replace_session(&channel->current, session_new(channel, welcome));
    channel->calling = false;
    channel->heard = now;
    return true;
}

void channel_promote(struct channel *channel)
{
    replace_session(&channel->current, g_steal_pointer(&channel->pending));
}

struct envelope channel_envelope(struct channel *channel, enum message_kind kind)
{
    struct session *session = channel->current;
    uint64_t counter = channel->shared ? __atomic_add_fetch(&session->sent, 1, __ATOMIC_RELAXED) : ++session->sent;
    return (struct envelope){kind, channel->self, session->id, counter};
}

void channel_seal(const struct channel *channel, struct envelope *envelope, const void *body, size_t length)
{
    if (!channel->clear)
        gcm_seal_from(channel->current->out, envelope, body, (uint8_t *)(envelope + 1), length);
    else if (body != envelope + 1)
        memcpy(envelope + 1, body, length);
}

int channel_open(const struct channel *channel, struct session *session, struct envelope *envelope, size_t length)
{
    if (!channel->clear && !gcm_open(session->in, envelope, NULL, 0, (uint8_t *)(envelope + 1), length))
        return ALTERED;
    if (channel->shared)
        rte_spinlock_lock(&session->window_lock);
    bool fresh = window_is_fresh(&session->window, envelope->counter);
    if (fresh)
        window_accept(&session->window, envelope->counter);
    if (channel->shared)
        rte_spinlock_unlock(&session->window_lock);
    return fresh ? USED : REPLAYED;
}
