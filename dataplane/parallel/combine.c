/* The merge of two versions of a packet, for NFP's modify operation and for ParaBox. */
#include "net/checksum.h"
#include "parallel/anatomy.h"

/* Most fields are too short to repay a call. */
INLINE bool same(struct span a, struct span b)
{
    if (a.length != b.length)
        return false;
    if (a.length == 2)
        return load16(a.bytes) == load16(b.bytes);
    if (a.length == 4)
        return load32(a.bytes) == load32(b.bytes);
    return !a.length || (*a.bytes == *b.bytes && (a.length == 1 || memcmp(a.bytes, b.bytes, a.length) == 0));
}

/* ParaBox's merge: the XOR of each version with the original is what it changed. */
static bool carry_bytes(uint8_t *merged, const uint8_t *other, const uint8_t *original, uint32_t length)
{
    bool clash = false;
    for (uint32_t i = 0; i < length; i++)
        clash |= (merged[i] != original[i]) & (other[i] != original[i]) & (merged[i] != other[i]);
    for (uint32_t i = 0; i < length && !clash; i++)
        merged[i] = ((merged[i] ^ original[i]) | (other[i] ^ original[i])) ^ original[i];
    return !clash;
}

/* `merged` has bytes inserted or removed. The other's changes must lie where it still agrees with the original,
 * counting from the start or from the end. */
static bool carry_around(struct span merged, struct span other, struct span original)
{
    uint32_t shorter = MIN(merged.length, original.length), before = 0, after = 0;
    while (before < shorter && merged.bytes[before] == original.bytes[before])
        before++;
    while (before + after < shorter &&
           merged.bytes[merged.length - after - 1] == original.bytes[original.length - after - 1])
        after++;
    uint32_t tail = original.length - after;
    if (memcmp(other.bytes + before, original.bytes + before, tail - before) != 0)
        return false;
    memcpy(merged.bytes, other.bytes, before);
    memcpy(merged.bytes + merged.length - after, other.bytes + tail, after);
    return true;
}

static bool carry(enum part part, struct span merged, struct span other, struct span original)
{
    if (other.length != original.length || !merged.length)
        return false;
    if (merged.length != original.length)
        return carry_around(merged, other, original);
    if (part == PART_PAYLOAD || part == PART_TRANSPORT_START || part == PART_TRANSPORT_REST)
        return carry_bytes(merged.bytes, other.bytes, original.bytes, merged.length);
    /* Half of one address and half of another is neither. */
    if (!same(merged, original))
        return same(merged, other);
    memcpy(merged.bytes, other.bytes, merged.length);
    return true;
}

INLINE uint16_t sum_of(const struct anatomy *anatomy, struct span span)
{
    uint16_t sum = checksum_fold(checksum_add(0, span.bytes, span.length));
    return anatomy->network && (span.bytes - anatomy->network) % 2 ? __builtin_bswap16(sum) : sum;
}

static void adjust(struct span checksum, uint16_t old, uint16_t new, bool udp)
{
    /* RFC 768: zero means that there is no checksum. */
    if (!checksum.length || (udp && !load16(checksum.bytes)))
        return;
    uint16_t value = checksum_replace(load16(checksum.bytes), old, new);
    value = udp && !value ? UINT16_MAX : value;
    memcpy(checksum.bytes, &value, sizeof value);
}

static void repair(const struct anatomy *merged, enum part part, uint16_t old, uint16_t new)
{
    bool pseudo_header = (part == PART_SOURCE || part == PART_DESTINATION) && merged->protocol != PROTO_ICMP;
    if (part >= PART_IP_START && part <= PART_IP_OPTIONS)
        adjust(merged->parts[PART_IP_CHECKSUM], old, new, false);
    if (part > PART_IP_OPTIONS || pseudo_header)
        adjust(merged->parts[PART_TRANSPORT_CHECKSUM], old, new, merged->protocol == PROTO_UDP);
}

unsigned anatomy_combine(const struct anatomy *merged, const struct anatomy *other, const struct anatomy *original,
                         unsigned fields)
{
    static const enum part checksums[] = {PART_IP_CHECKSUM, PART_TRANSPORT_CHECKSUM};
    bool untouched[2];
    for (unsigned i = 0; i < 2; i++)
        untouched[i] = same(merged->parts[checksums[i]], original->parts[checksums[i]]);

    unsigned conflicts = 0;
    for (enum part part = 0; part < PARTS; part++) {
        struct span to = merged->parts[part], from = other->parts[part], was = original->parts[part];
        if (part == PART_IP_CHECKSUM || part == PART_TRANSPORT_CHECKSUM || !((was.fields | from.fields) & fields) ||
            same(from, was))
            continue;
        /* In a tunnel, these parts are the outer packet's. */
        bool wrapped = part != PART_LINK && merged->protocol != original->protocol;
        uint16_t old = sum_of(merged, to);
        if (!wrapped && carry(part, to, from, was))
            repair(merged, part, old, sum_of(merged, to));
        else
            conflicts |= was.fields | from.fields;
    }

    /* A checksum that only the other version has changed is its own, which may have been computed afresh. */
    for (unsigned i = 0; i < 2 && !(conflicts & ~FIELD_ETHER); i++) {
        struct span from = other->parts[checksums[i]], to = merged->parts[checksums[i]];
        if (untouched[i] && to.length && from.length)
            memcpy(to.bytes, from.bytes, to.length);
    }
    return conflicts;
}
