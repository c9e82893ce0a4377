#include "route/tree.h"

#include "base/memory.h"
#include "route/host.h"
#include "route/path.h"

/* A request that names no port is for one of these. */
static constexpr uint16_t HTTP_PORT = 80;
static constexpr uint16_t HTTPS_PORT = 443;
static constexpr int PORTS_TRIED = 3;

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

static uint32_t root_for(struct route_tree *tree, struct arena *arena, const char *pattern)
{
    if (tree->nodes.count == 0)
        add_node(tree);
    struct host host;
    if (!host_read(&host, text_of(pattern[0] == '*' ? pattern + 1 : pattern)))
        return 0;
    struct text name = text_of(host.name);
    uint32_t root = name_map_find(&tree->hosts, host.port, name);
    if (root == 0) {
        root = add_node(tree);
        name_map_add(&tree->hosts, host.port, text_of(arena_string(arena, name)), root);
    }
    return root;
}

size_t route_tree_add(struct route_tree *tree, struct arena *arena, struct route_entry entry,
                      size_t route)
{
    struct path resolved;
    path_resolve(&resolved, text_of(entry.path), 0);
    uint32_t node = root_for(tree, arena, entry.host);
    while (tree->targets.count <= route)
        *VECTOR_ADD(&tree->targets) = (struct route_target){};
    tree->targets.items[route] =
        (struct route_target){.upstream = (uint32_t)entry.upstream,
                              .stripped = entry.strips_path ? (uint8_t)resolved.depth : 0,
                              .has_host = node != 0};
    for (size_t i = 0; i < resolved.depth; i++)
        node = child_for(tree, arena, node, path_segment(&resolved, i));
    if (tree->nodes.items[node].route == 0)
        tree->nodes.items[node].route = (uint32_t)route;
    return tree->nodes.items[node].route;
}

/* Depth first and literals first, so that of two equally long paths the one with the earlier
 * literal is found first, and stays. */
static size_t longest_match(const struct route_tree *tree, uint32_t root, const struct path *path)
{
    struct visit {
        uint32_t node, depth;
    } pending[SEGMENTS_MAX + 1];
    size_t count = 0, route = 0, route_depth = 0;
    pending[count++] = (struct visit){root, 0};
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

/* The trees that a request's host may use, the best first. */
struct roots {
    size_t count;
    uint32_t items[HOST_LENGTH_MAX * PORTS_TRIED + 1];
};

static void add_roots_of_name(const struct route_tree *tree, const char *name, uint16_t port,
                              struct roots *roots)
{
    const uint16_t given[] = {port, 0}, usual[PORTS_TRIED] = {HTTP_PORT, HTTPS_PORT, 0};
    for (size_t i = 0; i < (port != 0 ? COUNT_OF(given) : COUNT_OF(usual)); i++) {
        uint32_t root = name_map_find(&tree->hosts, port != 0 ? given[i] : usual[i], text_of(name));
        if (root != 0)
            roots->items[roots->count++] = root;
    }
}

static void find_host_roots(const struct route_tree *tree, struct text authority,
                            struct roots *roots)
{
    struct host host;
    roots->count = 0;
    if (tree->hosts.count == 0 || !host_read(&host, authority) || host.name[0] == '.')
        return;
    for (const char *name = host.name; name != nullptr; name = strchr(name + 1, '.'))
        add_roots_of_name(tree, name, host.port, roots);
}

static size_t best_match(const struct route_tree *tree, const struct roots *roots,
                         const struct path *path)
{
    size_t route = 0;
    for (size_t i = 0; route == 0 && i < roots->count; i++)
        route = longest_match(tree, roots->items[i], path);
    return route;
}

struct route_match route_tree_match(const struct route_tree *tree, struct text authority,
                                    struct text path)
{
    if (tree->nodes.count == 0)
        return (struct route_match){};
    struct roots roots;
    find_host_roots(tree, authority, &roots);
    path = text_split(&path, '#');
    if (path.length > 0 && path.at[0] != '/') /* the * of OPTIONS is no path, but has a host */
        path.length = 0;
    else
        roots.items[roots.count++] = 0;
    struct path resolved;
    unsigned choices = path_resolve(&resolved, text_after(path, path.length > 0 ? 1 : 0), 0);
    struct route_match match = {.route = best_match(tree, &roots, &resolved)};
    struct route_target target = tree->targets.items[match.route];
    match.matches_host = target.has_host;
    for (unsigned reading = 0; (reading = path_next_reading(reading, choices)) != 0;) {
        path_resolve(&resolved, path, reading);
        size_t other = best_match(tree, &roots, &resolved);
        match.is_ambiguous |= other != match.route;
        match.splits_upstreams |= tree->targets.items[other].upstream != target.upstream;
    }
    match.splits_upstreams |=
        choices != 0 && path_prefix_length(path, target.stripped) == NO_PREFIX;
    return match;
}

size_t route_tree_stripped_length(const struct route_tree *tree, size_t route, struct text path)
{
    if (route == 0 || tree->targets.items[route].stripped == 0)
        return 0;
    size_t length = path_prefix_length(text_split(&path, '#'), tree->targets.items[route].stripped);
    return length == NO_PREFIX ? 0 : length;
}

void route_tree_free(struct route_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
    VECTOR_FREE(&tree->targets);
    name_map_free(&tree->literals);
    name_map_free(&tree->hosts);
}
