#include "base/freelist.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/poison.h"

void *freelist_take(struct freelist *freelist)
{
    if (freelist->count == 0)
        return must(malloc(PIECE_SIZE));
    void *piece = freelist->pieces[--freelist->count];
    ASAN_UNPOISON_MEMORY_REGION(piece, PIECE_SIZE);
    return piece;
}

void freelist_put(struct freelist *freelist, void *piece)
{
    if (freelist->count == freelist->room) {
        free(piece);
        return;
    }
    ASAN_POISON_MEMORY_REGION(piece, PIECE_SIZE);
    freelist->pieces[freelist->count++] = piece;
}

void freelist_clear(struct freelist *freelist)
{
    while (freelist->count > 0)
        free(freelist_take(freelist));
}

struct buffer freelist_take_buffer(struct freelist *freelist)
{
    return (struct buffer){freelist_take(freelist), 0, PIECE_SIZE};
}

void freelist_put_buffer(struct freelist *freelist, struct buffer *buffer)
{
    if (buffer->capacity == PIECE_SIZE)
        freelist_put(freelist, buffer->data);
    else
        free(buffer->data);
    *buffer = (struct buffer){};
}
