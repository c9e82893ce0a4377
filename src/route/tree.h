/* The paths of all routes as a tree of segments for each host, so that matching does not visit
 * each route. */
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

/* Where a route leads. All zeros is that of requests that match none. */
struct route_target {
    uint32_t upstream;
    uint8_t stripped; /* segments */
    bool has_host;
};

struct route_entry {
    const char *host; /* "" for any; else perhaps with "*." before it and a port after it */
    const char *path;
    size_t upstream;
    bool strips_path;
};

/* All zeros is an empty tree. Routes are numbered from 1. */
struct route_tree {
    VECTOR(struct route_node) nodes; /* the first is the root for any host */
    struct name_map literals;        /* from a node and a segment to a node */
    struct name_map hosts;           /* from a port and a name to a root; ".a.test" is "*.a.test" */
    VECTOR(struct route_target) targets; /* by route */
};

/* Returns the route that has this host and path: `route`, unless an earlier one does. */
size_t route_tree_add(struct route_tree *tree, struct arena *arena, struct route_entry entry,
                      size_t route);

struct route_match route_tree_match(const struct route_tree *tree, struct text authority,
                                    struct text path);
/* 0 unless the route strips its path, and that can be done soundly. */
size_t route_tree_stripped_length(const struct route_tree *tree, size_t route, struct text path);

void route_tree_free(struct route_tree *tree);

#endif
