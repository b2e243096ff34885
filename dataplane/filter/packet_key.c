#include "filter/packet_key.h"

#include "flow/parse.h"
#include "net/headers.h"

/* Where each layer starts, and how many bytes it has. */
struct layers {
    const uint8_t *start[FILTER_TRANSPORT + 1];
    uint32_t length[FILTER_TRANSPORT + 1];
};

/* `addresses` and `ports` are as they lie on the wire. */
INLINE void store_first_block(uint16_t *key, uint64_t addresses, uint32_t ports, uint64_t facts, uint64_t length)
{
    uint64_t halves[] = {be64(addresses), be32(ports) | facts << 32 | length << 48};
    memcpy(key, halves, sizeof halves);
}

INLINE uint16_t read_lane(struct filter_field field, const struct layers *layers, const uint16_t *key)
{
    if (field.layer == FILTER_FACT) {
        if (field.offset < FACT_TRANSPORT_LENGTH)
            return key[LANE_FACTS];
        return layers->length[field.offset == FACT_TRANSPORT_LENGTH ? FILTER_TRANSPORT
                              : field.offset == FACT_IP_LENGTH      ? FILTER_IP
                                                                    : FILTER_LINK];
    }
    if (field.offset + field.bits / 8U > layers->length[field.layer])
        return 0;
    const uint8_t *bytes = layers->start[field.layer] + field.offset;
    return field.bits == 8 ? *bytes : be16(load16(bytes));
}

INLINE void store_other_blocks(const struct matcher *matcher, const struct packet *p, uint32_t transport, uint16_t *key)
{
    struct layers layers = {
        {[FILTER_LINK] = p->mac, [FILTER_IP] = p->network, [FILTER_TRANSPORT] = p->network + transport},
        {[FILTER_LINK] = MAX(packet_left(p, p->mac), 0),
         [FILTER_IP] = packet_left(p, p->network),
         [FILTER_TRANSPORT] = key[LANE_TRANSPORT_LENGTH]},
    };
    /* The last block's unused lanes are masked out, but are read. */
    memset(key + (matcher->blocks - 1) * BLOCK_LANES, 0, BLOCK_LANES * sizeof *key);
    for (unsigned lane = BLOCK_LANES; lane < matcher->lanes; lane++)
        key[lane] = read_lane(matcher->source[lane], &layers, key);
}

/* RFC 1858: a first fragment must hold all that the rules read, and no later one may overwrite it. */
static bool is_evasive(const uint8_t *ip, struct flow_layout layout, unsigned version, unsigned reach)
{
    if (layout.kind != FLOW_FRAGMENT)
        return layout.fragmented && layout.length - layout.transport < reach;
    unsigned offset = version == 4 ? 8 * (be16(load16(ip + offsetof(struct ip_header, fragment))) & IP_OFFSET_MASK)
                                   : be16(load16(ip + layout.transport - 6)) & ~7U;
    return offset < reach;
}

static __attribute__((noinline)) enum key_outcome make_any_key(const struct matcher *matcher, struct rte_mbuf *mbuf,
                                                               uint16_t *key)
{
    struct packet p = packet_open(mbuf);
    struct flow_key tuple;
    struct flow_layout layout = flow_parse(p.network, MAX(packet_left(&p, p.network), 0), false, &tuple);
    if (!p.network || layout.kind == FLOW_MALFORMED) {
        memset(key, 0, matcher->blocks * BLOCK_LANES * sizeof *key);
        return KEY_MALFORMED;
    }
    uint32_t length = layout.kind == FLOW_FRAGMENT ? 0 : layout.length - layout.transport, ports = 0;
    if (likely(length >= sizeof ports))
        ports = load32(p.network + layout.transport);
    for (unsigned i = 0; length < sizeof ports && i < length; i++)
        ports |= p.network[layout.transport + i] << 8 * i;
    unsigned facts = tuple.protocol | fact_bit(tuple.version == 4 ? FACT_IPV4 : FACT_IPV6) |
                     (layout.fragmented ? fact_bit(FACT_FRAGMENT) : 0);
    store_first_block(key, load64(p.network + offsetof(struct ip_header, src)), ports, facts, length);
    if (matcher->blocks > 1)
        store_other_blocks(matcher, &p, layout.transport, key);
    return is_evasive(p.network, layout, tuple.version, matcher->reach[tuple.protocol]) ? KEY_EVASIVE : KEY_MADE;
}

INLINE bool make_keys(const struct matcher *matcher, struct rte_mbuf **mbufs, unsigned count, uint16_t *key,
                      uint8_t *outcomes, unsigned blocks)
{
    unsigned refused = 0;
    memset(outcomes, KEY_MADE, count);
    for (unsigned i = 0; i < count; i++, key += blocks * BLOCK_LANES) {
        struct packet p = packet_open(mbufs[i]);
        const struct ip_header *ip = packet_network(&p, sizeof *ip + sizeof(uint32_t));
        uint32_t length = ip ? be16(ip->length) : 0;
        if (unlikely(length < sizeof *ip + sizeof(uint32_t) || length > packet_left(&p, p.network) ||
                     ip->version_length != IP_PLAIN || ip_is_fragment(ip))) {
            refused |= outcomes[i] = make_any_key(matcher, mbufs[i], key);
            continue;
        }
        store_first_block(key, load64(p.network + offsetof(struct ip_header, src)), load32(ip + 1),
                          ip->protocol | fact_bit(FACT_IPV4), length - sizeof *ip);
        if (blocks > 1)
            store_other_blocks(matcher, &p, sizeof *ip, key);
    }
    return !refused;
}

bool filter_make_keys(const struct matcher *matcher, struct rte_mbuf **mbufs, unsigned count, uint16_t *keys,
                      uint8_t *outcomes)
{
    return matcher->blocks == 1 ? make_keys(matcher, mbufs, count, keys, outcomes, 1)
                                : make_keys(matcher, mbufs, count, keys, outcomes, matcher->blocks);
}
