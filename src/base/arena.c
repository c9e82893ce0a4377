#include "base/arena.h"

#include <stdlib.h>

#include "base/memory.h"

struct arena_block {
    struct arena_block *older;
    max_align_t data[];
};

void *arena_zeroed(struct arena *arena, size_t size)
{
    struct arena_block *block = must_zeroed(sizeof *block + size);
    block->older = arena->newest;
    arena->newest = block;
    return block->data;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    return memcpy(arena_zeroed(arena, size), bytes, size);
}

char *arena_string(struct arena *arena, struct text text)
{
    char *string = arena_zeroed(arena, text.length + 1);
    if (text.length > 0)
        memcpy(string, text.at, text.length);
    return string;
}

void arena_free(struct arena *arena)
{
    while (arena->newest != nullptr) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
