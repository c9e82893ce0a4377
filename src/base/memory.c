#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"

void *must(void *allocated)
{
    if (allocated == nullptr) {
        message("out of memory");
        _exit(EXIT_FAILURE);
    }
    return allocated;
}

void *must_zeroed(size_t size)
{
    return must(calloc(1, size));
}

void *memory_try(size_t size)
{
    constexpr size_t reserve_size = 2 * 1024 * 1024;
    static void *_Atomic reserve;
    if (size >= reserve_size / 32 && reserve == nullptr) {
        void *made = malloc(reserve_size);
        if (made == nullptr)
            return nullptr;
        free(atomic_exchange(&reserve, made));
    }
    void *memory = malloc(size);
    if (memory == nullptr)
        free(atomic_exchange(&reserve, nullptr));
    return memory;
}

void memory_keep_freed()
{
#ifdef __GLIBC__
    constexpr size_t MAPPED_FROM = 32 * 1024 * 1024;
    constexpr int TRIMMED_FROM = 2 * MAPPED_FROM;
    mallopt(M_MMAP_THRESHOLD, MAPPED_FROM);
    mallopt(M_TRIM_THRESHOLD, TRIMMED_FROM);
    /* With an arena for each thread, each would keep as much as max_buffered. */
    mallopt(M_ARENA_MAX, 1);
#endif
}

void memory_give_back()
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
