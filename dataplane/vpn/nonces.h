/* Ranges of AES-GCM initialisation vectors that no other thread, process or later run will get. */
#pragma once

#include "engine/base.h"

struct nonces {
    uint64_t next, end;
};

/* Takes a range from the counter in the file at `path`, which is on disk before this returns. Without a path, the
 * range is unique only within the process, which is enough for a key that dies with it. */
bool nonces_reserve(struct nonces *nonces, const char *path, GError **error);
