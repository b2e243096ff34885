/* For GLib's hash tables, where senders choose the keys and so must not know which ones collide. */
#pragma once

#include <stdint.h>

unsigned secret_hash(uint64_t first, uint64_t second);
