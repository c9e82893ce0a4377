/* An array that grows at its end. All zeros is an empty one. The macros take a pointer to it, which
 * they evaluate more than once. */
#ifndef RETRYD_BASE_VECTOR_H
#define RETRYD_BASE_VECTOR_H

#include <stddef.h>
#include <stdlib.h>

#define VECTOR_MEMBERS(type) \
    typeof(type) *items;     \
    size_t count, capacity

#define VECTOR(type)          \
    struct {                  \
        VECTOR_MEMBERS(type); \
    }

/* Adds an item that the caller then sets, and gives a pointer to it. Other items may move. */
#define VECTOR_ADD(vector)                                                                     \
    ((vector)->items = vector_with_room((vector)->items, (vector)->count, &(vector)->capacity, \
                                        sizeof(typeof(*(vector)->items))),                     \
     &(vector)->items[(vector)->count++])

/* Leaves it empty and usable. */
#define VECTOR_FREE(vector) (free((vector)->items), *(vector) = (typeof(*(vector))){})

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name that it declares
#define VECTOR_EACH(item, vector)     \
    for (auto item = (vector)->items; \
         (vector)->count > 0 && item < (vector)->items + (vector)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

[[gnu::returns_nonnull]] void *vector_grow(void *items, size_t *capacity, size_t item_size);

static inline void *vector_with_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    return count < *capacity ? items : vector_grow(items, capacity, item_size);
}

#endif
