/* What AH authenticates. */
#include <openssl/evp.h>

#include "vpn/tunnel.h"

/* RFC 4302, section 3.3.3: the fields that routers may change count as zero, and so does the value itself. */
static void zero_mutable_fields(uint8_t *headers, bool ip6)
{
    if (ip6) {
        struct ip6_header *ip = (struct ip6_header *)headers;
        ip->version_class_flow &= be32(0xf0000000);
        ip->hop_limit = 0;
    } else {
        struct ip_header *ip = (struct ip_header *)headers;
        ip->tos = ip->ttl = 0;
        ip->fragment = ip->checksum = 0;
    }
    memset(headers + outer_header_size(ip6) + offsetof(struct ah_header, icv), 0, AH_ICV);
}

bool ah_compute(const struct tunnel *tunnel, const uint8_t *ip, uint32_t length, uint64_t sequence, uint8_t icv[AH_ICV])
{
    uint8_t headers[sizeof(struct ip6_header) + sizeof(struct ah_header)], digest[32];
    size_t size = outer_header_size(is_ip6(ip)) + sizeof(struct ah_header);
    memcpy(headers, ip, size);
    zero_mutable_fields(headers, is_ip6(ip));
    uint32_t high = be32(sequence >> 32);
    EVP_MAC_CTX *hmac = tunnel->hmac[this_worker->index];
    if (!EVP_MAC_init(hmac, NULL, 0, NULL) || !EVP_MAC_update(hmac, headers, size) ||
        !EVP_MAC_update(hmac, ip + size, length - size) ||
        (tunnel->extended && !EVP_MAC_update(hmac, (const uint8_t *)&high, sizeof high)) ||
        !EVP_MAC_final(hmac, digest, &size, sizeof digest))
        return false;
    memcpy(icv, digest, AH_ICV);
    return true;
}

bool ah_verify(const struct tunnel *tunnel, const uint8_t *ip, uint32_t length, uint64_t sequence)
{
    const struct ah_header *ah = (const struct ah_header *)(ip + outer_header_size(is_ip6(ip)));
    uint8_t icv[AH_ICV];
    return ah_compute(tunnel, ip, length, sequence, icv) && CRYPTO_memcmp(icv, ah->icv, AH_ICV) == 0;
}
