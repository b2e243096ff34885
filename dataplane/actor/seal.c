#include "actor/seal.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "lang/input.h"

enum { SHORTEST_SECRET = 32, KEY_BYTES = 16 };

static const struct seal_header blank = {{2, 'W', 'E', 'I', 'R'}, 0, {2, 'W', 'E', 'I', 'R'}, 0, {0x88, 0xb5}};

struct key_file {
    uint8_t *secret;
    unsigned lines;
};

static bool take_line(char *line, struct place place, void *data, GError **error)
{
    struct key_file *file = data;
    size_t length = strlen(line);
    bool first = !file->lines++;
    EVP_Digest(line, length, file->secret, NULL, EVP_sha256(), NULL);
    OPENSSL_cleanse(line, length);
    return (first && length >= SHORTEST_SECRET) ||
           fail(error, "KEY_FILE must be one line of at least %d characters; `weir cluster key` makes one",
                SHORTEST_SECRET);
}

bool seal_read_secret(struct seal *seal, const char *path, GError **error)
{
    struct key_file file = {seal->secret};
    return input_each_line(path, take_line, &file, error) && (file.lines || fail(error, "KEY_FILE is empty"));
}

bool seal_admit(struct seal *seal, struct actor_name name, GError **error)
{
    typeof(seal->members[0]) *member = &seal->members[name.slot];
    if (member->incarnation == name.incarnation)
        return true;
    g_clear_pointer(&member->gcm, gcm_free);
    member->incarnation = name.incarnation;
    member->counter = 0;
    if (!name.incarnation)
        return true;
    uint8_t key[EVP_MAX_MD_SIZE];
    if (HMAC(EVP_sha256(), seal->secret, SEAL_SECRET, (const uint8_t *)&name, sizeof name, key, NULL))
        member->gcm = gcm_new(key, KEY_BYTES);
    OPENSSL_cleanse(key, sizeof key);
    return member->gcm || fail(error, "a cluster needs a CPU with AES-NI");
}

void seal_clear(struct seal *seal)
{
    for (unsigned slot = 0; slot < ACTOR_SLOTS; slot++)
        gcm_free(seal->members[slot].gcm);
    OPENSSL_cleanse(seal, sizeof *seal);
}

/* The nonce is the header's last 12 bytes, which hold the sender and its counter. The frame names its receiver. */
static const uint8_t *nonce_of(const uint8_t *header)
{
    return header + sizeof(struct seal_header) - GCM_NONCE;
}

void seal_frame(struct seal *seal, unsigned to, const struct actor_frame *frame, struct byte_reader bytes,
                uint8_t *place)
{
    struct seal_header header = blank;
    header.to = to;
    header.from = seal->own;
    header.counter = ++seal->members[seal->own].counter;
    uint8_t *body = mempcpy(place, &header, sizeof header);
    size_t size = bytes.end - bytes.next;
    memcpy(body, frame, sizeof *frame);
    if (size)
        memcpy(body + sizeof *frame, bytes.next, size);
    gcm_seal(seal->members[seal->own].gcm, nonce_of(place), place, 0, body, sizeof *frame + size);
}

enum seal_verdict seal_open(struct seal *seal, uint8_t *data, size_t length, struct actor_frame *frame,
                            struct byte_reader *bytes)
{
    struct seal_header header;
    if (length < SEAL_OVERHEAD)
        return SEAL_NOT_OURS;
    memcpy(&header, data, sizeof header);
    if (header.to != seal->own || memcmp(header.to_prefix, blank.to_prefix, sizeof blank.to_prefix) != 0 ||
        memcmp(header.type, blank.type, sizeof blank.type) != 0)
        return SEAL_NOT_OURS;
    if (header.from >= ACTOR_SLOTS || header.from == seal->own || !seal->members[header.from].gcm)
        return SEAL_STRANGER;
    uint8_t *body = data + sizeof header;
    size_t size = length - sizeof header - GCM_TAG;
    if (!gcm_open(seal->members[header.from].gcm, nonce_of(data), data, 0, body, size))
        return SEAL_FORGED;
    /* A channel is proof against repeats, but a recording must not make a dead member seem alive. */
    if (header.counter <= seal->members[header.from].counter)
        return SEAL_OLD;
    seal->members[header.from].counter = header.counter;
    memcpy(frame, body, sizeof *frame);
    *bytes = (struct byte_reader){body + sizeof *frame, body + size};
    return SEAL_OPENED;
}
