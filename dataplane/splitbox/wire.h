/* The messages between parties. Each is one UDP payload, and its numbers are little-endian. */
#pragma once

#include "net/headers.h"

enum message_kind {
    MESSAGE_HELLO = 1,
    MESSAGE_WELCOME,
    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_PACKET,  /* entry to client: a struct packet_part, and that part of the packet */
    MESSAGE_TOKENS,  /* to a processor: a struct token_run, and tokens. The client's are its tables */
    MESSAGE_REPLIES, /* processor to client: an epoch, then a packet's number and its leaf, or share, for each */
};

/* In the clear before every message. It is also the GCM nonce, and so is authenticated. */
struct WIRE envelope {
    uint8_t kind, from;
    uint32_t session;
    uint64_t counter : 48;
};

enum { NONCE_BYTES = 16, PROOF_BYTES = 16 };

/* A hello or a welcome. */
struct WIRE greeting {
    struct envelope envelope;
    uint8_t caller[NONCE_BYTES], answerer[NONCE_BYTES];
    uint8_t proof[PROOF_BYTES];
};

/* Packets are numbered from 1 in each epoch, which is a session between the entry and the client. */
enum { FIRST_PACKET = 1 };

struct WIRE packet_part {
    uint64_t sequence;
    uint16_t total, offset;           /* a dummy has no bytes */
    uint16_t mac, network, transport; /* a header's offset plus one, or zero */
};

/* The tokens start `offset` tokens into the record `number`, and run on into the next records. */
struct WIRE token_run {
    uint64_t epoch, number;
    uint32_t offset;
};

enum { TOKENS_HEADROOM = 8 }; /* words that hold a struct token_run, and keep a cache line's alignment */

/* Why a message or a packet ended. All three elements have the same list. */
enum {
    KEPT = -1, /* the receiver of the message keeps its buffer */
    USED,
    BAD_MESSAGE,
    NO_SESSION,
    ALTERED,
    REPLAYED,
    LATE,
    MALFORMED,
    EVASIVE,
    DENIED,
    MISSING_REPLY,
    DISAGREEMENT,
    INCOMPLETE,
    DUMMY,
};
#define SPLITBOX_REASONS                                                                                         \
    REASONS("used", "bad message", "no session", "altered", "replayed", "late", "malformed", "evasive fragment", \
            "denied", "missing reply", "disagreement", "incomplete", "dummy")
