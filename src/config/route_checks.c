/* Which requests each route takes, and where it leads. */
#include "config/loading.h"
#include "config/words.h"

static const char *nearest_upstream(const struct settings *settings, struct text name)
{
    const char *nearest = settings->upstreams[0].name;
    size_t shortest = SIZE_MAX;
    for (size_t i = 0; i < settings->upstream_count; i++) {
        size_t distance = typing_distance(name, text_of(settings->upstreams[i].name));
        if (distance < shortest) {
            shortest = distance;
            nearest = settings->upstreams[i].name;
        }
    }
    return nearest;
}

static void find_upstream(struct loading *loading, size_t index)
{
    struct route *route = &loading->settings->routes[index];
    struct slot slot = slot_of_route(loading->settings, index, KEY_UPSTREAM);
    struct text name = text_of(route->upstream_name);
    if (slot.origin->wrong || is_among(name, "default"))
        return;
    route->upstream = name_map_find(&loading->upstream_names, 0, name);
    slot.origin->wrong = route->upstream == 0;
    if (slot.origin->wrong && loading->errors <= ERRORS_MAX)
        slot_error(loading, slot, "= %.*s names no [upstream NAME] section; did you mean %s?",
                   SHOWN(name), nearest_upstream(loading->settings, name));
}

static void index_route(struct loading *loading, size_t index)
{
    const struct route *routes = loading->settings->routes, *route = &routes[index];
    struct settings_store *store = loading->settings->store;
    struct slot path = slot_of_route(loading->settings, index, KEY_PATH);
    struct slot host = slot_of_route(loading->settings, index, KEY_HOST);
    bool has_host = route->host[0] != '\0';
    if (path.origin->wrong || host.origin->wrong)
        return;
    if (!slot_is_set(path) && !has_host) {
        loading_error(loading, store->origins.items[index].heading,
                      "[route %s] needs a path or a host", route->name);
        return;
    }
    struct route_entry entry = {route->host, route->path, route->upstream, route->strip_path};
    size_t owner = route_tree_add(&store->tree, &store->arena, entry, index);
    if (owner != index)
        loading_error(loading, *(has_host ? host : path).origin,
                      "[route %s] has the same %spath as [route %s]", route->name,
                      has_host ? "host and " : "", routes[owner].name);
    if (route->strip_path && strcmp(route->path, "/") == 0)
        slot_warning(loading, slot_of_route(loading->settings, index, KEY_STRIP_PATH),
                     "has no effect: [route %s] has no path to strip", route->name);
}

void loading_link_routes(struct loading *loading)
{
    for (size_t route = 1; route < loading->settings->route_count; route++) {
        find_upstream(loading, route);
        index_route(loading, route);
    }
}
