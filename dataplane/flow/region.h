/* Zeroed memory that is reserved at its full size and paid for as it is touched, so that tables grow without copying.
 */
#pragma once

#include <stddef.h>

struct region {
    void *start; /* aligned to a huge page */
    void *mapping;
    size_t mapped;
};

/* `start` is NULL if the address space could not be had. */
struct region region_reserve(size_t size);
void region_free(struct region *region);
