#include "route/tree.h"

#include "route/path.h"

static uint32_t add_node(struct route_tree *tree)
{
    *VECTOR_ADD(&tree->nodes) = (struct route_node){};
    return (uint32_t)(tree->nodes.count - 1);
}

static uint32_t child_for(struct route_tree *tree, struct arena *arena, uint32_t parent,
                          struct text segment)
{
    bool wild = text_equals(segment, TEXT("*"));
    uint32_t child =
        wild ? tree->nodes.items[parent].wildcard : name_map_find(&tree->literals, parent, segment);
    if (child != 0)
        return child;
    child = add_node(tree);
    if (wild)
        tree->nodes.items[parent].wildcard = child;
    else
        name_map_add(&tree->literals, parent,
                     (struct text){arena_string(arena, segment), segment.length}, child);
    return child;
}

size_t route_tree_add(struct route_tree *tree, struct arena *arena, const char *path, size_t route)
{
    struct path resolved;
    path_resolve(&resolved, text_of(path), 0);
    uint32_t node = tree->nodes.count > 0 ? 0 : add_node(tree);
    for (size_t i = 0; i < resolved.depth; i++)
        node = child_for(tree, arena, node, path_segment(&resolved, i));
    if (tree->nodes.items[node].route == 0)
        tree->nodes.items[node].route = (uint32_t)route;
    return tree->nodes.items[node].route;
}

/* Depth first and literals first, so that of two equally long paths the one with the earlier
 * literal is found first, and stays. */
static size_t longest_match(const struct route_tree *tree, const struct path *path)
{
    struct visit {
        uint32_t node, depth;
    } pending[SEGMENTS_MAX + 1];
    size_t count = 0, route = 0, route_depth = 0;
    pending[count++] = (struct visit){0, 0};
    while (count > 0) {
        struct visit visit = pending[--count];
        const struct route_node *node = &tree->nodes.items[visit.node];
        if (node->route != 0 && (route == 0 || visit.depth > route_depth)) {
            route = node->route;
            route_depth = visit.depth;
        }
        if (visit.depth == path->depth || visit.depth == SEGMENTS_MAX)
            continue;
        uint32_t literal =
            name_map_find(&tree->literals, visit.node, path_segment(path, visit.depth));
        if (node->wildcard != 0)
            pending[count++] = (struct visit){node->wildcard, visit.depth + 1};
        if (literal != 0)
            pending[count++] = (struct visit){literal, visit.depth + 1};
    }
    return route;
}

struct route_match route_tree_match(const struct route_tree *tree, struct text path)
{
    if (tree->nodes.count == 0)
        return (struct route_match){};
    path = text_split(&path, '#');
    if (path.length > 0 && path.at[0] != '/') /* the * of OPTIONS is no path */
        return (struct route_match){};
    struct path resolved;
    unsigned choices = path_resolve(&resolved, text_after(path, path.length > 0 ? 1 : 0), 0);
    struct route_match match = {.route = longest_match(tree, &resolved)};
    /* Every subset of the choices. With all dots kept, those that refine it add nothing. */
    for (unsigned reading = choices; reading != 0 && !match.is_ambiguous;
         reading = (reading - 1) & choices) {
        if ((reading & KEEPS_DOTS) != 0 && (reading & ~KEEPS_ENCODED_SLASHES) != KEEPS_DOTS)
            continue;
        path_resolve(&resolved, path, reading);
        match.is_ambiguous = longest_match(tree, &resolved) != match.route;
    }
    return match;
}

void route_tree_free(struct route_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
    name_map_free(&tree->literals);
}
