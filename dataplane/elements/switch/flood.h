#pragma once

#include "engine/element.h"

/* Sends the packets to every output but `except`: copies to all but the last. */
void element_flood(struct element *element, unsigned except, struct rte_mbuf **mbufs, unsigned count);
