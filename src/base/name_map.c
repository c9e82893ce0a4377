#include "base/name_map.h"

#include <stdlib.h>

#include "base/memory.h"

static constexpr int FIRST_CAPACITY = 16;

struct name_entry {
    struct text name;
    uint32_t parent, number;
};

/* FNV-1a, folded so that the low bits depend on all the others. */
static size_t hash_of(uint32_t parent, struct text name)
{
    const uint64_t prime = 0x100000001b3;
    uint64_t hash = (0xcbf29ce484222325 ^ parent) * prime;
    for (size_t i = 0; i < name.length; i++)
        hash = (hash ^ (unsigned char)name.at[i]) * prime;
    return (size_t)(hash ^ hash >> 32);
}

/* Where the name is, or the free entry where it would go. */
static struct name_entry *entry_for(const struct name_map *map, uint32_t parent, struct text name)
{
    for (size_t i = hash_of(parent, name);; i++) {
        struct name_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (entry->number == 0 || (entry->parent == parent && text_equals(entry->name, name)))
            return entry;
    }
}

static void grow(struct name_map *map)
{
    struct name_map old = *map;
    map->capacity = old.capacity > 0 ? old.capacity * 2 : FIRST_CAPACITY;
    map->entries = must_zeroed(map->capacity * sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].number != 0)
            *entry_for(map, old.entries[i].parent, old.entries[i].name) = old.entries[i];
    free(old.entries);
}

uint32_t name_map_find(const struct name_map *map, uint32_t parent, struct text name)
{
    return map->count > 0 ? entry_for(map, parent, name)->number : 0;
}

void name_map_add(struct name_map *map, uint32_t parent, struct text name, uint32_t number)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    *entry_for(map, parent, name) = (struct name_entry){name, parent, number};
    map->count++;
}

void name_map_free(struct name_map *map)
{
    free(map->entries);
    *map = (struct name_map){};
}
