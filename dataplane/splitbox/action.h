#pragma once

#include "engine/packet.h"
#include "splitbox/bundle.h"

/* Rewrites the packet's addresses and ports, and changes its checksums by as much. */
void action_rewrite(const struct action *action, const struct packet *p);
