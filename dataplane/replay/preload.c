/* What LD_PRELOAD names. It stands between a program and the calls of ethdev that set a port up or count its packets.
 *
 * It links nothing but libc, and loads the rest when a port is first used. So it is harmless in a shell or a compiler
 * that inherits it, and works in a program that loads DPDK late, from a plug-in.
 */
#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "replay/hooks.h"

static void *from_ethdev(const char *name)
{
    void *ethdev = dlopen(ETHDEV_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (!ethdev)
        errx(1, "Weir's replay library is built for %s, and this program uses another DPDK", ETHDEV_LIBRARY);
    return dlsym(ethdev, name);
}

static void *from_ports(const char *name)
{
    Dl_info self;
    char path[PATH_MAX];
    dladdr((void *)from_ports, &self);
    snprintf(path, sizeof path, "%.*s-ports.so", (int)(strlen(self.dli_fname) - strlen(".so")), self.dli_fname);
    void *ports = dlopen(path, RTLD_NOW);
    if (!ports)
        errx(1, "Weir's replay library is incomplete: %s", dlerror());
    return dlsym(ports, name);
}

#define ETHDEV(function) ((typeof(&(function)))from_ethdev(#function))
#define PORTS(function) ((typeof(&(function)))from_ports(#function))

EXPORTED int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors, unsigned socket,
                                    const void *settings, struct rte_mempool *pool)
{
    int status = ETHDEV(rte_eth_rx_queue_setup)(port, queue, descriptors, socket, settings, pool);
    if (status == 0)
        PORTS(replay_queue_made)(port, queue, descriptors, pool);
    return status;
}

EXPORTED int rte_eth_dev_start(uint16_t port)
{
    int status = ETHDEV(rte_eth_dev_start)(port);
    if (status == 0)
        PORTS(replay_port_started)(port);
    return status;
}

EXPORTED int rte_eth_dev_stop(uint16_t port)
{
    int status = ETHDEV(rte_eth_dev_stop)(port);
    if (status == 0)
        PORTS(replay_port_stopped)(port);
    return status;
}

EXPORTED int rte_eth_stats_get(uint16_t port, struct rte_eth_stats *counts)
{
    int status = ETHDEV(rte_eth_stats_get)(port, counts);
    if (status == 0)
        PORTS(replay_add_counts)(port, counts);
    return status;
}
