#include <sys/mman.h>

#include "engine/base.h"

enum { HUGE_PAGE = 2 << 20 };

static size_t whole_pages(size_t bytes)
{
    return (MAX(bytes, 1) + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

void *table_new(size_t bytes)
{
    size_t size = whole_pages(bytes);
    char *area =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return NULL;

    /* The kernel gives huge pages only to aligned ranges. */
    size_t lead = -(uintptr_t)area % HUGE_PAGE;
    if (lead)
        munmap(area, lead);
    munmap(area + lead + size, HUGE_PAGE - lead);
    madvise(area + lead, size, MADV_HUGEPAGE);
    return area + lead;
}

void table_free(void *table, size_t bytes)
{
    if (table)
        munmap(table, whole_pages(bytes));
}
