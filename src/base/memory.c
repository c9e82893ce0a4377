#include "base/memory.h"

#include <malloc.h>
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

void memory_keep_freed()
{
#ifdef __GLIBC__
    constexpr size_t MAPPED_FROM = 32 * 1024 * 1024;
    constexpr int TRIMMED_FROM = 2 * MAPPED_FROM;
    mallopt(M_MMAP_THRESHOLD, MAPPED_FROM);
    mallopt(M_TRIM_THRESHOLD, TRIMMED_FROM);
#endif
}

void memory_give_back()
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
