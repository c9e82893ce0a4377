#include "base/bins.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/poison.h"

struct spare {
    struct spare *next;
};

void *bins_take(struct bins *bins, size_t size)
{
    if (size > BINNED_MOST || size == 0)
        return malloc(size > 0 ? size : 1);
    size_t bin = (size + BIN_STEP - 1) / BIN_STEP;
    struct spare *spare = bins->spares[bin];
    if (spare == nullptr)
        return malloc(bin * BIN_STEP);
    ASAN_UNPOISON_MEMORY_REGION(spare, bin * BIN_STEP);
    bins->spares[bin] = spare->next;
    bins->room += bin * BIN_STEP;
    __builtin_prefetch(spare->next, 1);
    return spare;
}

void bins_put(struct bins *bins, void *memory)
{
    if (memory == nullptr)
        return;
    size_t bin = malloc_usable_size(memory) / BIN_STEP;
    if (bin == 0 || bin >= BIN_COUNT || bin * BIN_STEP > bins->room) {
        free(memory);
        return;
    }
    struct spare *spare = memory;
    spare->next = bins->spares[bin];
    bins->spares[bin] = spare;
    bins->room -= bin * BIN_STEP;
    ASAN_POISON_MEMORY_REGION(spare, bin * BIN_STEP);
}

void bins_clear(struct bins *bins)
{
    for (size_t bin = 1; bin < BIN_COUNT; bin++)
        while (bins->spares[bin] != nullptr)
            free(bins_take(bins, bin * BIN_STEP));
}

void bins_reserve_buffer(struct bins *bins, struct buffer *buffer, size_t size)
{
    if (buffer->data == nullptr && size > 0)
        *buffer = (struct buffer){must(bins_take(bins, size)), 0, size};
}

void bins_add_to_buffer(struct bins *bins, struct buffer *buffer, struct text text)
{
    bins_reserve_buffer(bins, buffer, text.length);
    buffer_add(buffer, text);
}

void bins_put_buffer(struct bins *bins, struct buffer *buffer)
{
    bins_put(bins, buffer->data);
    *buffer = (struct buffer){};
}
