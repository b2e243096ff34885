/* From packets to the matcher's keys. */
#pragma once

#include "engine/packet.h"
#include "filter/matcher.h"

/* Why a packet is refused before any rule sees it. */
enum key_outcome { KEY_MADE, KEY_MALFORMED, KEY_EVASIVE };

/* Writes `count` keys and their outcomes. Returns whether all were made. */
bool filter_make_keys(const struct matcher *matcher, struct rte_mbuf **mbufs, unsigned count, uint16_t *keys,
                      uint8_t *outcomes);
