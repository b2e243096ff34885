#include <rte_mbuf.h>
#include <stdatomic.h>

#include "engine/buffers.h"
#include "engine/handover.h"
#include "engine/mbufs.h"
#include "engine/worker.h"

enum { FIRST_POOL = 4095, POOLS_MAX = 12, POOL_CACHE = 256, DATA_ROOM = RTE_MBUF_DEFAULT_BUF_SIZE };

/* AddressSanitizer sees a read past a packet's end only if its buffer ends there. */
#ifdef __SANITIZE_ADDRESS__
enum { POOLED_MAX = 0 };
#else
enum { POOLED_MAX = DATA_ROOM };
#endif

/* Each is twice the one before, and is made when those are empty. */
static struct rte_mempool *_Atomic pools[POOLS_MAX];
static bool dma, exhausted;
_Atomic bool heap_buffers_used;

struct rte_mempool *pool_new(unsigned count, unsigned data_room, unsigned cache, int socket, bool for_dma)
{
    static atomic_uint made;
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "weir%u", made++);
    struct rte_pktmbuf_pool_private layout = {
        .mbuf_data_room_size = data_room,
        .mbuf_priv_size = RTE_ALIGN_CEIL(sizeof(struct annotations), CACHE_LINE),
    };
    return rte_mempool_create(name, count, sizeof(struct rte_mbuf) + layout.mbuf_priv_size + data_room,
                              MIN(cache, count / 2), sizeof layout, rte_pktmbuf_pool_init, &layout, rte_pktmbuf_init,
                              NULL, socket, for_dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

void buffers_require_dma(void)
{
    dma = true;
}

void buffers_confine(struct rte_mempool *pool)
{
    for (unsigned i = 0; i < POOLS_MAX; i++)
        pools[i] = i ? NULL : pool;
    exhausted = true;
}

static COLD bool add_pool(unsigned index)
{
    static GMutex mutex;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mutex);
    if (!pools[index] && !exhausted)
        pools[index] = pool_new(((FIRST_POOL + 1) << index) - 1, DATA_ROOM, POOL_CACHE, SOCKET_ID_ANY, dma);
    exhausted = !pools[index];
    return !exhausted;
}

static bool take_mbufs(struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < POOLS_MAX && (pools[i] || add_pool(i)); i++)
        if (rte_mempool_get_bulk(pools[i], (void **)mbufs, count) == 0)
            return true;
    return false;
}

static void free_heap_buffer(void *buffer, void *shared)
{
    g_free(buffer);
    g_free(shared);
}

static void attach_heap_buffer(struct rte_mbuf *mbuf, uint16_t size)
{
    struct rte_mbuf_ext_shared_info *shared = g_new(struct rte_mbuf_ext_shared_info, 1);
    *shared = (struct rte_mbuf_ext_shared_info){.free_cb = free_heap_buffer, .fcb_opaque = shared, .refcnt = 1};
    rte_pktmbuf_attach_extbuf(mbuf, g_malloc(size), RTE_BAD_IOVA, size, shared);
    if (!heap_buffers_used)
        heap_buffers_used = true;
}

static bool allocate(struct rte_mbuf **mbufs, unsigned count, uint32_t headroom, uint32_t length, uint32_t tailroom)
{
    uint64_t size = (uint64_t)headroom + length + tailroom;
    if (size >= UINT16_MAX || !take_mbufs(mbufs, count))
        return false;
    for (unsigned i = 0; unlikely(size > POOLED_MAX) && i < count; i++)
        attach_heap_buffer(mbufs[i], size);

    mbuf_reset reset =
        mbuf_reset_for(RTE_MBUF_PORT_INVALID) | (mbuf_reset){0, size > POOLED_MAX ? RTE_MBUF_F_EXTERNAL : 0};
    reset[0] ^= PACKET_HEADROOM ^ headroom;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *mbuf = mbufs[i];
        reset_mbuf(mbuf, reset, length);
        memset(annotations_of(mbuf), 0, offsetof(struct annotations, notes));
    }
    return true;
}

bool packets_new(struct rte_mbuf **mbufs, unsigned count, uint32_t length)
{
    if (!allocate(mbufs, count, PACKET_HEADROOM, length, 0))
        return false;
    this_worker->ledger.created += count;
    return true;
}

struct rte_mbuf *packet_new(const void *data, uint32_t length)
{
    struct rte_mbuf *mbuf;
    if (!packets_new(&mbuf, 1, length))
        return NULL;
    if (data)
        memcpy(rte_pktmbuf_mtod(mbuf, void *), data, length);
    return mbuf;
}

/* The headroom is copied too, since stripped headers can be restored from it. It can only grow. */
static struct rte_mbuf *duplicate(struct rte_mbuf *from, uint32_t headroom, uint32_t tailroom)
{
    struct rte_mbuf *to;
    headroom = MAX(headroom, from->data_off);
    if (!allocate(&to, 1, headroom, from->pkt_len, tailroom))
        return NULL;

    unsigned shift = headroom - from->data_off;
    uint8_t *next = mempcpy(memset(to->buf_addr, 0, shift) + shift, from->buf_addr, from->data_off + from->data_len);
    for (const struct rte_mbuf *segment = from->next; segment; segment = segment->next)
        next = mempcpy(next, rte_pktmbuf_mtod(segment, void *), segment->data_len);

    struct annotations *moved = annotations_of(to);
    *moved = *annotations_of(from);
    moved->mac += moved->mac ? shift : 0;
    moved->network += moved->network ? shift : 0;
    moved->transport += moved->transport ? shift : 0;
    to->port = from->port;
    return to;
}

struct rte_mbuf *packet_copy(struct rte_mbuf *mbuf)
{
    struct rte_mbuf *copy = duplicate(mbuf, 0, 0);
    this_worker->ledger.created += copy != NULL;
    return copy;
}

void packet_copy_annotations(struct packet *to, const struct packet *from)
{
    to->dst_ip = from->dst_ip;
    to->tags = from->tags;
    to->kind = from->kind;
    to->noted = from->noted;
    if (from->noted)
        annotations_of(to->mbuf)->notes = annotations_of(from->mbuf)->notes;
}

bool packet_move(struct rte_mbuf **mbuf, uint32_t headroom, uint32_t tailroom)
{
    struct rte_mbuf *moved = duplicate(*mbuf, headroom, tailroom);
    if (!moved)
        return false;
    rte_pktmbuf_free(*mbuf);
    *mbuf = moved;
    return true;
}

bool packet_make_room(struct rte_mbuf **mbuf, uint32_t headroom, uint32_t tailroom)
{
    bool fits =
        (*mbuf)->nb_segs == 1 && rte_pktmbuf_headroom(*mbuf) >= headroom && rte_pktmbuf_tailroom(*mbuf) >= tailroom;
    return fits || packet_move(mbuf, headroom, tailroom);
}

bool packet_to_segments(struct rte_mbuf **mbuf, struct rte_mempool *pool)
{
    struct rte_mbuf *chain = rte_pktmbuf_copy(*mbuf, pool, 0, UINT32_MAX);
    if (!chain)
        return false;
    rte_pktmbuf_free(*mbuf);
    *mbuf = chain;
    return true;
}

void packets_free(struct rte_mbuf **mbufs, unsigned count)
{
    free_mbufs(mbufs, count);
}
