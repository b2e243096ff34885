/* What the entry, the processors and the client have in common: bundles, sessions, and sending and receiving.
 *
 * Nothing is pushed while state is being changed. Messages wait in an outbox until party_flush, so the parties may be
 * wired to each other directly, and an answer may arrive inside the push that asked for it. */
#pragma once

#include "engine/element.h"
#include "splitbox/channel.h"

/* All that belongs to one bundle. While the rules change, a party has two. */
struct generation {
    struct party *party;
    struct bundle *bundle;
    struct channel channels[PARTIES_MAX];
    void *state; /* the role's */
};

/* An authentic message, decrypted. */
struct message {
    struct rte_mbuf *mbuf;
    enum message_kind kind;
    unsigned from;
    uint8_t *body;
    uint32_t length;
};

/* `open` and `close` are required. */
struct role {
    unsigned number; /* ENTRY, CLIENT or PROCESSOR */
    bool (*open)(struct generation *generation, GError **error);
    void (*close)(struct generation *generation);
    void (*begin_epoch)(struct generation *generation, const struct session *session);
    int (*deliver)(struct generation *generation, const struct message *message); /* returns a reason, or KEPT */
    bool (*settle)(struct generation *generation); /* after a batch; true if it has more to do after a flush */
    void (*tick)(struct generation *generation, uint64_t now); /* each millisecond */
};

enum { NEWEST, OLDER, GENERATIONS };

/* The state of all three elements. */
struct party {
    char *path;
    unsigned mtu;
    uint64_t grace;
    unsigned ahead;   /* the client's */
    uint64_t timeout; /* the client's */
    uint8_t sha1;     /* a processor's */

    const struct role *role;
    struct element *element;
    GRWLock lock; /* messages share it; a change of sessions or generations has it alone */
    struct generation *generations[GENERATIONS];
    uint64_t retirement; /* of the older one */
};

struct party_local {
    GPtrArray *outbox[PARTIES_MAX];                     /* by output */
    uint64_t messages[PARTIES_MAX], bytes[PARTIES_MAX]; /* by peer */
    uint64_t count, late, sessions;
};

INLINE struct party_local *party_local(const struct party *party)
{
    return element_local(party->element);
}

/* The most bytes of a message's body. */
INLINE unsigned party_room(const struct party *party)
{
    return party->mtu - sizeof(struct ip_header) - sizeof(struct udp_header) - sizeof(struct envelope) - GCM_TAG;
}

/* Whether every peer that this party calls has answered. */
bool generation_is_connected(const struct generation *generation);

/* Takes buffers that each hold a body, with room for the envelope before it and the tag after it. */
void party_send(struct generation *generation, unsigned peer, enum message_kind kind, struct rte_mbuf **mbufs,
                unsigned count);
/* The same for one body that it copies from two pieces. Without a session or a buffer, the message is lost. */
void party_post(struct generation *generation, unsigned peer, enum message_kind kind, const void *head,
                size_t head_length, const void *rest, size_t rest_length);
/* Sends each processor `records` records of `each` tokens, the first of which has that number. It overwrites
 * the tokens, and TOKENS_HEADROOM words before them. */
void party_post_tokens(struct generation *generation, uint64_t epoch, uint64_t number, uint64_t *tokens,
                       unsigned records, unsigned each);
void party_greet(struct party *party, unsigned peer, const struct greeting *greeting);
void party_queue(struct party *party, unsigned output, struct rte_mbuf *mbuf);
void party_flush(struct party *party);

bool party_configure(struct element *element, const struct role *role, GError **error);
bool party_start(struct element *element, GError **error);
void party_receive(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count);
void party_finish(struct element *element);
void party_cleanup(struct element *element);
extern const struct handler party_handlers[];

#define PARTY_ARGS                                                                                                  \
    ARG(party, path, "BUNDLE", arg_input_file, REQUIRED, NULL, "This party's file from `weir splitbox setup`."),    \
        ARG(party, mtu, "MTU", arg_unsigned, KEYWORD, "1500", "The longest IPv4 packet that a message may become.", \
            .min = 576, .max = 9000),                                                                               \
        ARG(party, grace, "GRACE", arg_duration, KEYWORD, "10s", "How long the old bundle serves beside a new one.")
#define PARTY_CLASS                                                                                              \
    .processing = "h/h", .handlers = party_handlers, SPLITBOX_REASONS, LOCAL(party_local), .start = party_start, \
    .finish = party_finish, .cleanup = party_cleanup
