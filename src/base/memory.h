/* Allocation that cannot fail: when memory runs out, the process says so and exits with 1. */
#ifndef RETRYD_BASE_MEMORY_H
#define RETRYD_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The structure of which `pointer` points to that member. */
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

/* Passes on the result of any allocating call, unless it is nullptr. */
[[gnu::returns_nonnull]] void *must(void *allocated);

[[gnu::returns_nonnull, gnu::malloc]] void *must_zeroed(size_t size);

/* For memory that the caller can do without. When it returns nullptr, some is left for `must`. */
[[gnu::malloc]] void *memory_try(size_t size);

/* Freed memory stays with the process until memory_give_back, since mapping fresh pages for each
 * large body costs more than copying the body. */
void memory_keep_freed();
void memory_give_back();

/* With hundreds of requests open, one's state has left the cache by its next turn. Asked for at
 * once, its parts come side by side. Any address is harmless. */
static inline void memory_prefetch(const void *memory, size_t size)
{
    constexpr size_t line = 64;
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += line)
        __builtin_prefetch((const char *)memory + at);
}

#endif
