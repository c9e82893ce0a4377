#include "net/tls/memory.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/memory.h"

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

void tls_memory_install()
{
    CRYPTO_set_mem_functions(tls_allocate, tls_reallocate, tls_release);
}
