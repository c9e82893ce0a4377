/* The paths of all routes as a tree of segments, so that matching does not visit each route. */
#ifndef RETRYD_ROUTE_TREE_H
#define RETRYD_ROUTE_TREE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/name_map.h"

/* All zeros is an empty tree. Routes are numbered from 1. */
struct route_tree {
    struct buffer nodes;      /* an array of struct route_node; the first is the root */
    struct name_map literals; /* from a node and a segment to a node */
};

/* Returns the route that has this path: `route`, unless an earlier one does. */
size_t route_tree_add(struct route_tree *tree, struct arena *arena, const char *path, size_t route);

/* 0 if no route matches. */
size_t route_tree_match(const struct route_tree *tree, struct text path);

void route_tree_free(struct route_tree *tree);

#endif
