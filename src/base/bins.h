/* Spare small allocations by size, for one thread. Under load, malloc's own cache holds too few.
 * They are ordinary allocations: free and realloc work on them too. */
#ifndef RETRYD_BASE_BINS_H
#define RETRYD_BASE_BINS_H

#include "base/buffer.h"

constexpr size_t BIN_STEP = 32;
constexpr size_t BIN_COUNT = 64;
constexpr size_t BINNED_MOST = (BIN_COUNT - 1) * BIN_STEP;

struct bins {
    size_t room; /* how many more bytes may lie spare */
    struct spare *spares[BIN_COUNT];
};

/* As malloc and free. `bins_put` takes any allocation. */
void *bins_take(struct bins *bins, size_t size);
void bins_put(struct bins *bins, void *memory);
void bins_clear(struct bins *bins);

/* Gives a buffer that has no memory yet room for `size` bytes. */
void bins_reserve_buffer(struct bins *bins, struct buffer *buffer, size_t size);

/* As buffer_add and buffer_free. */
void bins_add_to_buffer(struct bins *bins, struct buffer *buffer, struct text text);
void bins_put_buffer(struct bins *bins, struct buffer *buffer);

#endif
