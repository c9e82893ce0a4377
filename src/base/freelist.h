/* Spare pieces of memory of one size, for one thread. A request takes several, and under load
 * malloc keeps too few at hand. They are ordinary allocations: free and realloc work on them too.
 */
#ifndef RETRYD_BASE_FREELIST_H
#define RETRYD_BASE_FREELIST_H

#include "base/buffer.h"

constexpr size_t PIECE_SIZE = 1024;
constexpr int FREELIST_ROOM = 1024;

struct freelist {
    size_t count, room; /* at most FREELIST_ROOM */
    void *pieces[FREELIST_ROOM];
};

[[gnu::returns_nonnull]] void *freelist_take(struct freelist *freelist);
void freelist_put(struct freelist *freelist, void *piece);
void freelist_clear(struct freelist *freelist);

struct buffer freelist_take_buffer(struct freelist *freelist);
/* Frees a buffer that has outgrown its piece. */
void freelist_put_buffer(struct freelist *freelist, struct buffer *buffer);

#endif
