/* Allocations that are freed together, so that values can share what they point to. */
#ifndef RETRYD_BASE_ARENA_H
#define RETRYD_BASE_ARENA_H

#include "base/text.h"

/* All zeros is an empty arena. */
struct arena {
    struct arena_block *newest;
};

[[gnu::returns_nonnull]] void *arena_zeroed(struct arena *arena, size_t size);
[[gnu::returns_nonnull]] void *arena_copy(struct arena *arena, const void *bytes, size_t size);
[[gnu::returns_nonnull]] char *arena_string(struct arena *arena, struct text text);
void arena_free(struct arena *arena);

#endif
