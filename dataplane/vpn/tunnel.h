/* One direction of an IPsec tunnel with manual keys: what VPNEncap and VPNDecap have in common. */
#pragma once

#include "engine/element.h"
#include "net/headers.h"
#include "vpn/gcm.h"

enum tunnel_protocol { TUNNEL_ESP, TUNNEL_AH, TUNNEL_AH_ESP };
enum { GCM_SALT = 4, AH_KEY = 32, AH_ICV = 16, ESP_TRAILER = 2 };

/* RFC 4303 and RFC 4106 */
struct WIRE esp_header {
    uint32_t spi, sequence;
    uint64_t iv;
};

/* RFC 4302. In IPv6, four bytes of padding follow. */
struct WIRE ah_header {
    uint8_t next, length;
    uint16_t reserved;
    uint32_t spi, sequence;
    uint8_t icv[AH_ICV];
};

struct tunnel {
    uint32_t spi;
    uint8_t protocol;
    bool extended, ephemeral;
    uint64_t sequence; /* the last one used */
    char *key_file;

    struct gcm *gcm;
    uint32_t salt;
    struct evp_mac_ctx_st *hmac[THREADS_MAX];
    uint8_t identity[32]; /* a digest of the keys */
};

#define TUNNEL_ARGS(state, sequence_help)                                                                              \
    ARG(state, tunnel.spi, "SPI", arg_unsigned, REQUIRED, NULL, "The security parameters index, from 256.",            \
        .min = 256),                                                                                                   \
        ARG(state, tunnel.key_file, "KEY_FILE", arg_input_file, SECRET, NULL,                                          \
            "A file with the keys in hexadecimal: for ESP, an AES key and a 4-byte salt; for AH, 32 bytes."),          \
        ARG(state, tunnel.ephemeral, "EPHEMERAL", arg_bool, KEYWORD, "false",                                          \
            "For benchmarks: in place of KEY_FILE, use random keys that only this process knows."),                    \
        ARG(state, tunnel.protocol, "PROTOCOL", arg_choice, KEYWORD, "esp",                                            \
            "ESP with AES-GCM, AH with HMAC-SHA-256-128, or ESP inside AH.", .choices = NAMES("esp", "ah", "ah+esp")), \
        ARG(state, tunnel.extended, "ESN", arg_bool, KEYWORD, "false", "Use 64-bit sequence numbers."),                \
        ARG(state, tunnel.sequence, "SEQUENCE", arg_unsigned, READABLE, "0", sequence_help)

bool tunnel_load_keys(struct tunnel *tunnel, GError **error);
void tunnel_forget_keys(struct tunnel *tunnel);

/* Whether both are the same security association, so that one may go on from the other's sequence numbers. */
bool tunnel_same(const struct tunnel *a, const struct tunnel *b);

INLINE bool tunnel_has_esp(const struct tunnel *tunnel)
{
    return tunnel->protocol != TUNNEL_AH;
}

INLINE bool tunnel_has_ah(const struct tunnel *tunnel)
{
    return tunnel->protocol != TUNNEL_ESP;
}

INLINE bool is_ip6(const uint8_t *ip)
{
    return *ip >> 4 == 6;
}

INLINE unsigned outer_header_size(bool ip6)
{
    return ip6 ? sizeof(struct ip6_header) : sizeof(struct ip_header);
}

INLINE unsigned ah_size(bool ip6)
{
    return sizeof(struct ah_header) + (ip6 ? 4 : 0);
}

INLINE uint8_t traffic_class(const uint8_t *ip)
{
    return is_ip6(ip) ? be16(load16(ip)) >> 4 : ip[1];
}

/* The length that an IP packet states, or 0 if it is not one or has fewer bytes than that. */
INLINE uint32_t whole_ip_length(const uint8_t *ip, ptrdiff_t available)
{
    if (available < (ptrdiff_t)sizeof(struct ip_header) || (*ip >> 4 != 4 && !is_ip6(ip)))
        return 0;
    uint32_t length = is_ip6(ip) ? sizeof(struct ip6_header) + be16(((const struct ip6_header *)ip)->payload_length)
                                 : be16(((const struct ip_header *)ip)->length);
    uint32_t header = is_ip6(ip) ? sizeof(struct ip6_header) : ip_header_length((const struct ip_header *)ip);
    return header >= sizeof(struct ip_header) && header <= length && length <= available ? length : 0;
}

/* Makes the packet its link header, if it has one, and then the `length` bytes at `ip`. The new header may lie where
 * the link header was, so it is written afterwards. */
INLINE void tunnel_reframe(struct packet *p, uint8_t *ip, uint32_t length, bool ip6)
{
    uint32_t link = p->network - p->data;
    if (link == sizeof(struct eth_header))
        memcpy(ip - link, p->data, sizeof(struct eth_header));
    else if (link)
        memmove(ip - link, p->data, link);
    if (link >= sizeof(struct eth_header))
        memcpy(ip - 2, &(uint16_t){be16(ip6 ? ETHER_IP6 : ETHER_IP)}, 2);
    p->mac = link && p->mac == p->data ? ip - link : NULL;
    p->data = ip - link;
    p->length = link + length;
    p->network = ip;
    p->flow = 0;
}

/* The cipher's inputs for one packet (RFC 4106, sections 4 and 5). */
struct esp_job {
    uint8_t nonce[GCM_NONCE];
    uint32_t header[3];
    uint8_t *data;
    uint32_t length;
};

/* `length` counts from the ESP header to the end of the tag. */
INLINE void esp_job_set(struct esp_job *job, const struct tunnel *tunnel, struct esp_header *esp, uint32_t length,
                        uint64_t sequence)
{
    uint64_t iv = esp->iv;
    memcpy(job->nonce, &tunnel->salt, GCM_SALT);
    memcpy(job->nonce + GCM_SALT, &iv, sizeof iv);
    job->header[0] = esp->spi;
    job->header[1] = be32(tunnel->extended ? sequence >> 32 : sequence);
    job->header[2] = be32(sequence);
    job->data = (uint8_t *)(esp + 1);
    job->length = length - sizeof *esp - GCM_TAG;
}

INLINE void esp_seal(const struct tunnel *tunnel, const struct esp_job *job)
{
    gcm_seal(tunnel->gcm, job->nonce, job->header, tunnel->extended ? 12 : 8, job->data, job->length);
}

INLINE bool esp_open(const struct tunnel *tunnel, const struct esp_job *job)
{
    return gcm_open(tunnel->gcm, job->nonce, job->header, tunnel->extended ? 12 : 8, job->data, job->length);
}

/* The integrity check value of a packet whose AH follows an IP header without options. */
bool ah_compute(const struct tunnel *tunnel, const uint8_t *ip, uint32_t length, uint64_t sequence,
                uint8_t icv[AH_ICV]);
bool ah_verify(const struct tunnel *tunnel, const uint8_t *ip, uint32_t length, uint64_t sequence);
