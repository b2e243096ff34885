#pragma once

#include "engine/router.h"

/* Bytes that all flow tables of a router have used. */
uint64_t flow_tables_memory(const struct router *router);
