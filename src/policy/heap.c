#include "policy/heap.h"

#include <stdlib.h>

#include "base/memory.h"

/* Each level that an entry passes costs a write to another owner, so the tree is kept shallow. */
static constexpr int CHILDREN = 4;

static bool precedes(const struct heap_entry *a, const struct heap_entry *b)
{
    return a->key != b->key ? a->key < b->key : a->tiebreak < b->tiebreak;
}

static void put(struct heap *heap, struct heap_entry entry, size_t index)
{
    heap->entries[index] = entry;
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
        if (precedes(&heap->entries[child], &heap->entries[found]))
            found = child;
    return found;
}

/* Moves the hole up or down to where `entry` belongs. */
static void fill_hole(struct heap *heap, size_t hole, struct heap_entry entry)
{
    for (; hole > 0 && precedes(&entry, &heap->entries[parent_of(hole)]); hole = parent_of(hole))
        put(heap, heap->entries[parent_of(hole)], hole);
    for (size_t child = 0; (child = least_child(heap, hole)) < heap->count; hole = child) {
        if (!precedes(&heap->entries[child], &entry))
            break;
        put(heap, heap->entries[child], hole);
    }
    put(heap, entry, hole);
}

void heap_add(struct heap *heap, struct heap_entry entry)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 1;
        heap->entries = must(reallocarray(heap->entries, heap->capacity, sizeof entry));
    }
    fill_hole(heap, heap->count++, entry);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    struct heap_entry last = heap->entries[--heap->count];
    if (last.node != node)
        fill_hole(heap, node->index, last);
}

void heap_free(struct heap *heap)
{
    free(heap->entries);
}
