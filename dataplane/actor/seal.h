/* Frames between members: Ethernet, a counter, and the rest under AES-GCM.
 *
 * Each incarnation of a member seals with a key of its own, derived from the cluster's secret. So its counter is never
 * used twice, and nothing recorded before a restart opens after it. */
#pragma once

#include "actor/node.h"
#include "vpn/gcm.h"

/* An address is 02:57:45:49:52 and the slot. The type is IEEE 802's first for local experiments. */
struct __attribute__((packed)) seal_header {
    uint8_t to_prefix[5], to, from_prefix[5], from;
    uint8_t type[2];
    uint64_t counter;
};

enum { SEAL_SECRET = 32, SEAL_OVERHEAD = sizeof(struct seal_header) + sizeof(struct actor_frame) + GCM_TAG };

struct seal {
    uint8_t secret[SEAL_SECRET];
    unsigned own;
    struct {
        struct gcm *gcm;
        uint64_t incarnation, counter;
    } members[ACTOR_SLOTS];
};

bool seal_read_secret(struct seal *seal, const char *path, GError **error);
/* An incarnation of 0 empties the slot. */
bool seal_admit(struct seal *seal, struct actor_name name, GError **error);
void seal_clear(struct seal *seal);

/* `place` has room for SEAL_OVERHEAD and the bytes. */
void seal_frame(struct seal *seal, unsigned to, const struct actor_frame *frame, struct byte_reader bytes,
                uint8_t *place);

enum seal_verdict { SEAL_OPENED, SEAL_NOT_OURS, SEAL_STRANGER, SEAL_FORGED, SEAL_OLD };
enum seal_verdict seal_open(struct seal *seal, uint8_t *data, size_t length, struct actor_frame *frame,
                            struct byte_reader *bytes);
