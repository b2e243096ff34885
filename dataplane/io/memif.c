/* When a peer leaves, DPDK's driver marks the link down and unmaps the shared memory from the interrupt thread, without
 * waiting for the bursts that are under way. It announces neither, so the waiting is done in munmap itself. */
#include <dlfcn.h>
#include <linux/membarrier.h>
#include <rte_interrupts.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "engine/worker.h"
#include "io/memif.h"

static struct {
    atomic_uint_fast64_t crossings __attribute__((aligned(CACHE_LINE))); /* odd while it is in the driver */
} threads[THREADS_MAX];

/* A fence here would stall on the ring's contended lines, so `await_bursts` has the kernel run one instead. */
static void cross(void)
{
    atomic_uint_fast64_t *crossings = &threads[this_worker->index].crossings;
    atomic_store_explicit(crossings, atomic_load_explicit(crossings, memory_order_relaxed) + 1, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

/* The driver looks up its ring before it asks this, and so could take one from a peer that is only half connected. */
static bool is_up(uint16_t port)
{
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status;
}

uint16_t memif_receive(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t most)
{
    cross();
    uint16_t count = is_up(port) ? rte_eth_rx_burst(port, queue, mbufs, most) : 0;
    cross();
    return count;
}

uint16_t memif_send(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count)
{
    cross();
    uint16_t sent = is_up(port) ? rte_eth_tx_burst(port, queue, mbufs, count) : 0;
    cross();
    return sent;
}

static void await_bursts(void)
{
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    for (unsigned thread = 0; thread < THREADS_MAX; thread++)
        for (uint64_t seen = threads[thread].crossings; seen % 2 && threads[thread].crossings == seen;)
            g_usleep(1);
}

/* The program's definition comes before the C library's, for the driver too. ThreadSanitizer calls it while it
 * reports, and would deadlock in its own hooks. */
[[gnu::no_sanitize("thread")]] int munmap(void *addr, size_t len)
{
    if (rte_thread_is_intr())
        await_bursts();
    return ((typeof(munmap) *)dlsym(RTLD_NEXT, "munmap"))(addr, len);
}
