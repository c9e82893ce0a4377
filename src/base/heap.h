/* A priority queue of nodes that live in their owners, so that any one can leave in O(log n). */
#ifndef RETRYD_BASE_HEAP_H
#define RETRYD_BASE_HEAP_H

#include <stdint.h>

#include "base/vector.h"

struct heap_node {
    size_t index;
};

/* The order is kept here, so that sorting reads no owner's memory. */
struct heap_entry {
    int64_t key, tiebreak; /* the least comes first */
    struct heap_node *node;
};

struct heap {
    VECTOR_MEMBERS(struct heap_entry); /* items[0] is the first */
};

void heap_add(struct heap *heap, struct heap_entry entry);
void heap_remove(struct heap *heap, struct heap_node *node);
void heap_free(struct heap *heap);

#endif
