/* The link between two parties. Each session's keys come from their shared secret and a fresh nonce of each, so
 * neither a restart nor a replayed greeting brings old keys back. */
#pragma once

#include <rte_spinlock.h>

#include "splitbox/bundle.h"
#include "splitbox/wire.h"
#include "vpn/gcm.h"
#include "vpn/replay_window.h"

struct session {
    uint32_t id;
    uint64_t epoch; /* this and the token key serve only between the entry and the client */
    uint8_t token_key[AES_BLOCK];
    struct greeting welcome;
    struct gcm *out, *in; /* NULL in the paper's scheme, whose links are in the clear */
    alignas(CACHE_LINE) uint64_t sent;
    rte_spinlock_t window_lock;
    struct replay_window window;
};

struct channel {
    const uint8_t *secret; /* NULL if the two parties have no link */
    bool clear, calls;     /* the party with the lower number calls */
    bool shared; /* by several threads. A locked instruction would keep one message's cipher from overlapping the next's
                  */
    uint8_t self;
    struct session *current;
    struct session *pending; /* was offered, and becomes current once the caller has used it */

    /* Only for the caller. */
    bool calling;
    struct greeting hello;
    uint64_t heard, next_hello, next_ping;
};

void channel_init(struct channel *channel, const struct bundle *bundle, unsigned peer);
void channel_clear(struct channel *channel);

/* The caller's hello if one is due, because there is no session, or the peer is silent, or the keys are worn. */
const struct greeting *channel_call(struct channel *channel, uint64_t now);
bool channel_ping_due(struct channel *channel, uint64_t now);

bool channel_trusts(const struct channel *channel, const struct greeting *greeting);
/* These take a trusted greeting. One that is stale gives NULL or false. */
const struct greeting *channel_answer(struct channel *channel, const struct greeting *hello);
bool channel_accept(struct channel *channel, const struct greeting *welcome, uint64_t now);
void channel_promote(struct channel *channel);

INLINE unsigned channel_tag_bytes(const struct channel *channel)
{
    return channel->clear ? 0 : GCM_TAG;
}

/* The next message's. A processor's threads may call this and the two below at once. */
struct envelope channel_envelope(struct channel *channel, enum message_kind kind);
/* Puts the body, which may be there already, after the envelope, and the tag after that. */
void channel_seal(const struct channel *channel, struct envelope *envelope, const void *body, size_t length);
/* Decrypts a body of that length in place. Returns USED, ALTERED or REPLAYED. */
int channel_open(const struct channel *channel, struct session *session, struct envelope *envelope, size_t length);
