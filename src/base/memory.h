/* Allocation that cannot fail: when memory runs out, the process says so and exits with 1. */
#ifndef RETRYD_BASE_MEMORY_H
#define RETRYD_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Passes on the result of any allocating call, unless it is nullptr. */
[[gnu::returns_nonnull]] void *must(void *allocated);

[[gnu::returns_nonnull, gnu::malloc]] void *must_zeroed(size_t size);

/* Freed memory stays with the process until memory_give_back, since mapping fresh pages for each
 * large body costs more than copying the body. */
void memory_keep_freed();
void memory_give_back();

#endif
