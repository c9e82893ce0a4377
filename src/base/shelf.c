#include "base/shelf.h"

#include <stdlib.h>

#include "base/memory.h"

/* A piece on the shelf is as good as freed, and AddressSanitizer should say so. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size)
#endif

void *shelf_take(struct shelf *shelf)
{
    if (shelf->count == 0)
        return must(malloc(PIECE_SIZE));
    void *piece = shelf->pieces[--shelf->count];
    ASAN_UNPOISON_MEMORY_REGION(piece, PIECE_SIZE);
    return piece;
}

void shelf_put(struct shelf *shelf, void *piece)
{
    if (shelf->count == SHELF_ROOM) {
        free(piece);
        return;
    }
    ASAN_POISON_MEMORY_REGION(piece, PIECE_SIZE);
    shelf->pieces[shelf->count++] = piece;
}

void shelf_clear(struct shelf *shelf)
{
    while (shelf->count > 0)
        free(shelf_take(shelf));
}

struct buffer shelf_take_buffer(struct shelf *shelf)
{
    return (struct buffer){shelf_take(shelf), 0, PIECE_SIZE};
}

void shelf_put_buffer(struct shelf *shelf, struct buffer *buffer)
{
    if (buffer->capacity == PIECE_SIZE)
        shelf_put(shelf, buffer->data);
    else
        free(buffer->data);
    *buffer = (struct buffer){};
}
