#include "flow/region.h"

#include <stdint.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

struct region region_reserve(size_t size)
{
    size_t mapped = size + 2 * (size_t)HUGE_PAGE;
    void *mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return (struct region){0};
    /* Lookups land anywhere in a table, and with small pages most of them would miss the TLB. */
    madvise(mapping, mapped, MADV_HUGEPAGE);
    return (struct region){(void *)(((uintptr_t)mapping + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE), mapping, mapped};
}

void region_free(struct region *region)
{
    if (region->mapping)
        munmap(region->mapping, region->mapped);
    *region = (struct region){0};
}
