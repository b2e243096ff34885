/* A packet is an rte_mbuf: one contiguous segment with one owner, and its annotations in the private area.
 *
 * Code works on a `struct packet`, a view of the mbuf that the compiler keeps in registers. When kernels are fused,
 * what one writes and the next reads never reaches memory. That holds only while no function that is not inlined is
 * given the view's address, so pass such a function the values that it needs.
 */
#pragma once

#include <rte_mbuf_core.h>

#include "engine/base.h"

enum packet_kind { FOR_HOST, FOR_BROADCAST, FOR_MULTICAST, FOR_OTHER_HOST, OUTGOING };

/* Places in Click's annotation area. */
enum {
    ANNO_DST_IP = 0,
    ANNO_DST_IP6 = 0,
    ANNO_ICMP_POINTER = 16,
    ANNO_IP6_NEXT = 16,
    ANNO_PAINT = 17,
    ANNO_FIX_IP_SRC = 19,
    ANNO_VLAN_TCI = 20,
    ANNO_AGGREGATE = 20,
    ANNO_EXTRA_PACKETS = 24,
    ANNO_EXTRA_LENGTH = 28,
    ANNO_FIRST_TIMESTAMP = 32,
    ANNO_BYTES = 48,
};
enum { ANNO_TAGS = 16 }; /* the first of the four bytes that `tags` holds */

struct packet {
    struct rte_mbuf *mbuf;
    uint8_t *data;
    uint32_t length;
    uint8_t *mac, *network, *transport; /* NULL until an element marks the header */
    uint32_t dst_ip;                    /* annotation bytes 0 to 3 */
    uint32_t tags;                      /* annotation bytes 16 to 19 */
    uint64_t flow;                      /* the flow table's, which finds a flow once for a whole chain */
    uint8_t kind;
    bool noted; /* until it is set, the notes count as zero, so a new packet need not clear them */
};

/* The annotations that most packets never get. */
struct notes {
    uint64_t timestamp; /* nanoseconds since 1970 */
    uint8_t bytes[ANNO_BYTES];
};

/* The mbuf's private area. A header's place is its offset in the buffer plus one, and zero if it is not marked. */
struct annotations {
    uint32_t dst_ip, tags;
    uint16_t mac, network, transport;
    uint8_t kind;
    bool noted;
    uint64_t flow;
    struct notes notes;
};

INLINE struct annotations *annotations_of(struct rte_mbuf *mbuf)
{
    return (struct annotations *)(mbuf + 1);
}

INLINE uint8_t *packet_header_at(struct rte_mbuf *mbuf, uint16_t place)
{
    return place ? (uint8_t *)mbuf->buf_addr + place - 1 : NULL;
}

INLINE uint16_t packet_place_of(const struct rte_mbuf *mbuf, const uint8_t *header)
{
    return header ? header - (uint8_t *)mbuf->buf_addr + 1 : 0;
}

INLINE struct packet packet_open(struct rte_mbuf *mbuf)
{
    const struct annotations *stored = annotations_of(mbuf);
    return (struct packet){
        .mbuf = mbuf,
        .data = (uint8_t *)mbuf->buf_addr + mbuf->data_off,
        .length = mbuf->data_len,
        .mac = packet_header_at(mbuf, stored->mac),
        .network = packet_header_at(mbuf, stored->network),
        .transport = packet_header_at(mbuf, stored->transport),
        .dst_ip = stored->dst_ip,
        .tags = stored->tags,
        .flow = stored->flow,
        .kind = stored->kind,
        .noted = stored->noted,
    };
}

/* True unless the compiler can prove the field unchanged, so it costs no comparison. */
#define PACKET_MAY_DIFFER(field) \
    (!opened || !(__builtin_constant_p(p->field == opened->field) && p->field == opened->field))

/* Stores the bounds that differ from `opened`, or both if that is NULL. */
INLINE void packet_store_bounds(const struct packet *p, const struct packet *opened)
{
    if (!opened || p->data != opened->data)
        p->mbuf->data_off = p->data - (uint8_t *)p->mbuf->buf_addr;
    if (!opened || p->length != opened->length)
        p->mbuf->pkt_len = p->mbuf->data_len = p->length;
}

INLINE void packet_store_annotations(const struct packet *p, const struct packet *opened)
{
    struct annotations *stored = annotations_of(p->mbuf);
    uint16_t mac = packet_place_of(p->mbuf, p->mac), network = packet_place_of(p->mbuf, p->network);
    uint16_t transport = packet_place_of(p->mbuf, p->transport);
    if (PACKET_MAY_DIFFER(dst_ip))
        stored->dst_ip = p->dst_ip;
    if (PACKET_MAY_DIFFER(tags))
        stored->tags = p->tags;
    if (PACKET_MAY_DIFFER(mac))
        stored->mac = mac;
    if (PACKET_MAY_DIFFER(network))
        stored->network = network;
    if (PACKET_MAY_DIFFER(transport))
        stored->transport = transport;
    if (PACKET_MAY_DIFFER(kind))
        stored->kind = p->kind;
    if (PACKET_MAY_DIFFER(noted))
        stored->noted = p->noted;
    if (PACKET_MAY_DIFFER(flow))
        stored->flow = p->flow;
}

/* Writes the view back. The engine does this for a kernel; other code does it before it passes the mbuf on. */
INLINE struct rte_mbuf *packet_close(const struct packet *p)
{
    packet_store_bounds(p, NULL);
    packet_store_annotations(p, NULL);
    return p->mbuf;
}

/* Forgets every annotation and header mark. */
INLINE void packet_clear(struct packet *p)
{
    *p = (struct packet){.mbuf = p->mbuf, .data = p->data, .length = p->length};
}

/* Bytes from `header` to the end of the packet: negative if the packet ends before it, or it is not marked. */
INLINE ptrdiff_t packet_left(const struct packet *p, const uint8_t *header)
{
    return header ? p->data - header + p->length : -1;
}

/* Each of these returns NULL unless the packet holds that many bytes there. */
INLINE void *packet_at(const struct packet *p, uint32_t offset, uint32_t bytes)
{
    return likely((uint64_t)offset + bytes <= p->length) ? p->data + offset : NULL;
}

INLINE void *packet_network(const struct packet *p, uint32_t bytes)
{
    return likely(packet_left(p, p->network) >= (ptrdiff_t)bytes) ? p->network : NULL;
}

INLINE void *packet_transport(const struct packet *p, uint32_t bytes)
{
    return likely(packet_left(p, p->transport) >= (ptrdiff_t)bytes) ? p->transport : NULL;
}

INLINE void packet_mark_network(struct packet *p, void *header, uint32_t header_length)
{
    p->network = header;
    p->transport = p->network + header_length;
}

INLINE uint32_t packet_headroom(const struct packet *p)
{
    return p->data - (uint8_t *)p->mbuf->buf_addr;
}

INLINE uint32_t packet_tailroom(const struct packet *p)
{
    return p->mbuf->buf_len - packet_headroom(p) - p->length;
}

/* Grow the packet at its front or end, and return the new bytes. Without room they change nothing and return NULL,
 * on which a kernel returns NO_ROOM and other code calls packet_make_room. */
INLINE void *packet_prepend(struct packet *p, uint32_t bytes)
{
    if (unlikely(packet_headroom(p) < bytes))
        return NULL;
    p->length += bytes;
    return p->data -= bytes;
}

INLINE void *packet_append(struct packet *p, uint32_t bytes)
{
    if (unlikely(packet_tailroom(p) < bytes))
        return NULL;
    p->length += bytes;
    return p->data + p->length - bytes;
}

/* Removes bytes from the front, or as many as there are. To shorten the end, lower `length`. */
INLINE void packet_strip(struct packet *p, uint32_t bytes)
{
    if (unlikely(bytes > p->length)) {
        p->data += p->length;
        p->length = 0;
        return;
    }
    p->data += bytes;
    p->length -= bytes;
}

INLINE struct notes *packet_notes(struct packet *p)
{
    struct notes *notes = &annotations_of(p->mbuf)->notes;
    if (!p->noted)
        memset(notes, 0, sizeof *notes);
    p->noted = true;
    return notes;
}

INLINE uint64_t packet_timestamp(const struct packet *p)
{
    return p->noted ? annotations_of(p->mbuf)->notes.timestamp : 0;
}

INLINE uint8_t packet_anno_byte(const struct packet *p, unsigned offset)
{
    if (offset - ANNO_TAGS < 4)
        return p->tags >> (offset - ANNO_TAGS) * 8;
    if (offset < 4)
        return p->dst_ip >> offset * 8;
    return p->noted ? annotations_of(p->mbuf)->notes.bytes[offset] : 0;
}

INLINE void packet_set_anno_byte(struct packet *p, unsigned offset, uint8_t value)
{
    unsigned shift = offset % 4 * 8;
    if (offset - ANNO_TAGS < 4)
        p->tags = (p->tags & ~(0xffU << shift)) | (uint32_t)value << shift;
    else if (offset < 4)
        p->dst_ip = (p->dst_ip & ~(0xffU << shift)) | (uint32_t)value << shift;
    else
        packet_notes(p)->bytes[offset] = value;
}

/* Reads up to eight annotation bytes as they would lie in memory. */
INLINE uint64_t packet_anno(const struct packet *p, unsigned offset, unsigned bytes)
{
    uint64_t value = 0;
    if (offset == ANNO_DST_IP && bytes == 4)
        return p->dst_ip;
    if (bytes > 1 && (offset >= ANNO_TAGS + 4 || (offset >= 4 && offset + bytes <= ANNO_TAGS))) {
        if (p->noted)
            memcpy(&value, annotations_of(p->mbuf)->notes.bytes + offset, bytes);
        return value;
    }
    for (unsigned i = 0; i < bytes; i++)
        value |= (uint64_t)packet_anno_byte(p, offset + i) << i * 8;
    return value;
}

INLINE void packet_set_anno(struct packet *p, unsigned offset, unsigned bytes, uint64_t value)
{
    if (offset == ANNO_DST_IP && bytes == 4)
        p->dst_ip = value;
    else if (bytes > 1 && (offset >= ANNO_TAGS + 4 || (offset >= 4 && offset + bytes <= ANNO_TAGS)))
        memcpy(packet_notes(p)->bytes + offset, &value, bytes);
    else
        for (unsigned i = 0; i < bytes; i++)
            packet_set_anno_byte(p, offset + i, value >> i * 8);
}

/* The 16 bytes of the IPv6 destination annotation. */
INLINE void packet_dst_ip6(const struct packet *p, void *address)
{
    uint64_t halves[2] = {p->dst_ip | packet_anno(p, 4, 4) << 32, packet_anno(p, 8, 8)};
    memcpy(address, halves, sizeof halves);
}

INLINE void packet_set_dst_ip6(struct packet *p, const void *address)
{
    uint32_t first;
    memcpy(&first, address, sizeof first);
    p->dst_ip = first;
    memcpy(packet_notes(p)->bytes, address, 16);
}

static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN, "annotation bytes are packed into words from the low end");
