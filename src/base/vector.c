#include "base/vector.h"

#include "base/memory.h"

void *vector_grow(void *items, size_t *capacity, size_t item_size)
{
    *capacity = *capacity > 0 ? 2 * *capacity : 4;
    return must(reallocarray(items, *capacity, item_size));
}
