/* Bursts on a memif port, which may lose its peer at any moment. */
#pragma once

#include <rte_ethdev.h>

uint16_t memif_receive(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t most);
uint16_t memif_send(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count);
