/* What every file of the engine takes for granted. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lang/error.h"

#define INLINE static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))

#ifndef likely
#define likely(x) __builtin_expect(!!(x), 1)
#endif
#ifndef unlikely
#define unlikely(x) __builtin_expect(!!(x), 0)
#endif

enum { BATCH_MAX = 256, BATCH_USUAL = 32, THREADS_MAX = 64, CACHE_LINE = 64 };

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* A static array of the arguments that ends in a zeroed entry. */
#define LIST(type, ...) ((type const[]){__VA_ARGS__, {0}})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct element;
struct router;

/* Zeroed memory for a large table. It is on transparent huge pages, and only the pages that are touched cost anything.
 * Returns NULL if there is no room. */
void *table_new(size_t bytes);
void table_free(void *table, size_t bytes);
