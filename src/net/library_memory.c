#include "net/library_memory.h"

#include <event2/event.h>
#include <openssl/crypto.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static constexpr size_t ARENA_SIZE = 64 * 1024;
static constexpr size_t ALIGNMENT = alignof(max_align_t);

/* libevent passes its allocator no argument. */
static thread_local struct {
    bool is_open;
    size_t used, allocations;
    alignas(max_align_t) char bytes[ARENA_SIZE];
} arena;

static void *allocate(size_t size)
{
    if (!arena.is_open || size >= ARENA_SIZE - arena.used)
        return must(malloc(size));
    void *memory = arena.bytes + arena.used;
    arena.used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    arena.allocations++;
    return memory;
}

static size_t offset_in_arena(const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)arena.bytes;
}

static void release(void *memory)
{
    if (offset_in_arena(memory) >= ARENA_SIZE)
        free(memory);
    else if (--arena.allocations == 0)
        arena.used = 0;
}

static void *reallocate(void *memory, size_t size)
{
    size_t offset = offset_in_arena(memory);
    if (offset >= ARENA_SIZE)
        return must(realloc(memory, size > 0 ? size : 1));
    void *moved = must(malloc(size > 0 ? size : 1));
    memcpy(moved, arena.bytes + offset, size < arena.used - offset ? size : arena.used - offset);
    release(memory);
    return moved;
}

static void *tls_allocate(size_t size, const char *, int)
{
    return size > 0 ? must(malloc(size)) : nullptr;
}

static void tls_release(void *memory, const char *, int)
{
    free(memory);
}

static void *tls_reallocate(void *memory, size_t size, const char *file, int line)
{
    if (size > 0)
        return must(realloc(memory, size));
    tls_release(memory, file, line);
    return nullptr;
}

void library_memory_install()
{
    event_set_mem_functions(allocate, reallocate, release);
    CRYPTO_set_mem_functions(tls_allocate, tls_reallocate, tls_release);
}

void library_memory_expect_brief(bool brief)
{
    arena.is_open = brief;
}
