/* A hash table from a name within a numbered parent to a number other than 0. */
#ifndef RETRYD_BASE_NAME_MAP_H
#define RETRYD_BASE_NAME_MAP_H

#include <stdint.h>

#include "base/text.h"

/* All zeros is an empty map. */
struct name_map {
    struct name_entry *entries;
    size_t count, capacity;
};

/* 0 if it is not there. */
uint32_t name_map_find(const struct name_map *map, uint32_t parent, struct text name);

/* The name must be new within its parent, and outlive the map. */
void name_map_add(struct name_map *map, uint32_t parent, struct text name, uint32_t number);

void name_map_free(struct name_map *map);

#endif
