/* Matching in the paper's scheme, which leaks headers and rules to each processor. It is here to reproduce figures. */
#pragma once

#include "splitbox/bundle.h"

/* OpenSSL's compression function on a block that is padded in advance, or its Init, Update and Final. */
enum sha1_interface { SHA1_BLOCK, SHA1_STREAM };

/* Returns the leaf that a blinded header string reaches. It hashes once for each step on the way. */
uint32_t paper_walk(const struct bundle *bundle, enum sha1_interface interface, uint64_t sequence, const void *header);
