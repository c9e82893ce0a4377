#include "route/tree.h"

#include "route/path.h"

struct route_node {
    uint32_t route;    /* whose path ends here; 0: none */
    uint32_t wildcard; /* the node below for `*`; 0: none */
};

static struct route_node *node_at(const struct route_tree *tree, uint32_t index)
{
    return (struct route_node *)tree->nodes.data + index;
}

static uint32_t add_node(struct route_tree *tree)
{
    const struct route_node node = {};
    buffer_add(&tree->nodes, (struct text){(const char *)&node, sizeof node});
    return (uint32_t)(tree->nodes.length / sizeof node - 1);
}

static uint32_t child_for(struct route_tree *tree, struct arena *arena, uint32_t parent,
                          struct text segment)
{
    bool wild = text_equals(segment, TEXT("*"));
    uint32_t child =
        wild ? node_at(tree, parent)->wildcard : name_map_find(&tree->literals, parent, segment);
    if (child != 0)
        return child;
    child = add_node(tree);
    if (wild)
        node_at(tree, parent)->wildcard = child;
    else
        name_map_add(&tree->literals, parent,
                     (struct text){arena_string(arena, segment), segment.length}, child);
    return child;
}

size_t route_tree_add(struct route_tree *tree, struct arena *arena, const char *path, size_t route)
{
    struct path resolved;
    path_resolve(&resolved, text_of(path));
    uint32_t node = tree->nodes.length > 0 ? 0 : add_node(tree);
    for (size_t i = 0; i < resolved.depth; i++)
        node = child_for(tree, arena, node, path_segment(&resolved, i));
    if (node_at(tree, node)->route == 0)
        node_at(tree, node)->route = (uint32_t)route;
    return node_at(tree, node)->route;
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
        const struct route_node *node = node_at(tree, visit.node);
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

size_t route_tree_match(const struct route_tree *tree, struct text path)
{
    bool is_path = path.length == 0 || path.at[0] == '/'; /* the * of OPTIONS is none */
    if (tree->nodes.length == 0 || !is_path)
        return 0;
    struct path resolved;
    path_resolve(&resolved, path);
    return longest_match(tree, &resolved);
}

void route_tree_free(struct route_tree *tree)
{
    buffer_free(&tree->nodes);
    name_map_free(&tree->literals);
}
