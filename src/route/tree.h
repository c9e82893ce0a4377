/* The paths of all routes as a tree of segments, so that matching does not visit each route. */
#ifndef RETRYD_ROUTE_TREE_H
#define RETRYD_ROUTE_TREE_H

#include "base/arena.h"
#include "base/name_map.h"
#include "base/vector.h"
#include "route/match.h"

struct route_node {
    uint32_t route;    /* whose path ends here; 0: none */
    uint32_t wildcard; /* the node below for `*`; 0: none */
};

/* All zeros is an empty tree. Routes are numbered from 1. */
struct route_tree {
    VECTOR(struct route_node) nodes; /* the first is the root */
    struct name_map literals;        /* from a node and a segment to a node */
};

/* Returns the route that has this path: `route`, unless an earlier one does. */
size_t route_tree_add(struct route_tree *tree, struct arena *arena, const char *path, size_t route);

struct route_match route_tree_match(const struct route_tree *tree, struct text path);

void route_tree_free(struct route_tree *tree);

#endif
