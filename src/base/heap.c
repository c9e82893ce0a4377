#include "base/heap.h"

/* Each level that an entry passes costs a write to another owner, so the tree is kept shallow. */
static constexpr int CHILDREN = 4;

static bool precedes(const struct heap_entry *a, const struct heap_entry *b)
{
    return a->key != b->key ? a->key < b->key : a->tiebreak < b->tiebreak;
}

static void put(struct heap *heap, struct heap_entry entry, size_t index)
{
    heap->items[index] = entry;
    entry.node->index = index;
}

static size_t parent_of(size_t index)
{
    return (index - 1) / CHILDREN;
}

static size_t least_child(const struct heap *heap, size_t parent)
{
    size_t first = CHILDREN * parent + 1;
    size_t found = first;
    for (size_t child = first + 1; child < first + CHILDREN && child < heap->count; child++)
        if (precedes(&heap->items[child], &heap->items[found]))
            found = child;
    return found;
}

/* Moves the hole up or down to where `entry` belongs. */
static void fill_hole(struct heap *heap, size_t hole, struct heap_entry entry)
{
    for (; hole > 0 && precedes(&entry, &heap->items[parent_of(hole)]); hole = parent_of(hole))
        put(heap, heap->items[parent_of(hole)], hole);
    for (size_t child = 0; (child = least_child(heap, hole)) < heap->count; hole = child) {
        if (!precedes(&heap->items[child], &entry))
            break;
        put(heap, heap->items[child], hole);
    }
    put(heap, entry, hole);
}

void heap_add(struct heap *heap, struct heap_entry entry)
{
    *VECTOR_ADD(heap) = entry;
    fill_hole(heap, heap->count - 1, entry);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    struct heap_entry last = heap->items[--heap->count];
    if (last.node != node)
        fill_hole(heap, node->index, last);
}

void heap_free(struct heap *heap)
{
    VECTOR_FREE(heap);
}
