/* Spare pieces of memory of one size, for one thread. A request takes five, and under load malloc
 * keeps too few at hand. They are ordinary allocations: free and realloc work on them too. */
#ifndef RETRYD_BASE_SHELF_H
#define RETRYD_BASE_SHELF_H

#include "base/buffer.h"

constexpr size_t PIECE_SIZE = 1024;
constexpr int SHELF_ROOM = 1024;

struct shelf {
    size_t count;
    void *pieces[SHELF_ROOM];
};

[[gnu::returns_nonnull]] void *shelf_take(struct shelf *shelf);
void shelf_put(struct shelf *shelf, void *piece);
void shelf_clear(struct shelf *shelf);

struct buffer shelf_take_buffer(struct shelf *shelf);
/* Frees a buffer that has outgrown its piece. */
void shelf_put_buffer(struct shelf *shelf, struct buffer *buffer);

#endif
