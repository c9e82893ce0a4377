/* From a heading to its section, which for a new route comes into being. */
#include <stdlib.h>

#include "base/memory.h"
#include "config/loading.h"
#include "config/words.h"

static constexpr int ROUTE_NAME_MAX = 64;

static const struct section WRONG = {.kind = SECTION_WRONG};

size_t loading_add_route(struct loading *loading, const char *name, struct origin origin)
{
    struct settings *settings = loading->settings;
    struct settings_store *store = settings->store;
    *VECTOR_ADD(&store->routes) =
        (struct route){.name = arena_string(&store->arena, text_of(name)), .path = "/"};
    *VECTOR_ADD(&store->origins) = (struct route_origins){.heading = origin};
    settings->routes = store->routes.items;
    return settings->route_count++;
}

static struct section route_section(struct loading *loading, struct text typed,
                                    struct origin origin)
{
    if (typed.length == 0 || typed.length > ROUTE_NAME_MAX || !is_made_of(typed, "-_") ||
        is_among(typed, "default")) {
        loading_error(loading, origin,
                      "\"%.*s\" cannot name a route: write [route NAME] with 1 to %d letters, "
                      "digits, - and _, other than \"default\"",
                      SHOWN(typed), ROUTE_NAME_MAX);
        return WRONG;
    }
    char name[ROUTE_NAME_MAX + 1] = "";
    memcpy(name, typed.at, typed.length);
    to_lower_case(name);
    size_t route = name_map_find(&loading->route_names, 0, text_of(name));
    if (route == 0 && loading->settings->route_count > ROUTES_MAX) {
        loading_error(loading, origin, "more than %d routes", ROUTES_MAX);
        return WRONG;
    }
    if (route == 0) {
        route = loading_add_route(loading, name, origin);
        name_map_add(&loading->route_names, 0, text_of(loading->settings->routes[route].name),
                     (uint32_t)route);
    }
    return (struct section){.kind = SECTION_ROUTE, .route = route};
}

static void report_unknown(struct loading *loading, struct text heading, struct origin origin)
{
    struct text word = text_first(heading, length_before(heading, " \t"));
    const char *nearest = "route NAME";
    size_t shortest = typing_distance(word, TEXT("route"));
    for (size_t i = 0; i < slot_count(loading->settings); i++) {
        const char *name = slot_at(loading->settings, i).setting->section;
        size_t distance = typing_distance(word, text_of(name));
        if (distance < shortest) {
            shortest = distance;
            nearest = name;
        }
    }
    loading_error(loading, origin, "unknown section [%.*s]; did you mean [%s]?", SHOWN(heading),
                  nearest);
}

struct section loading_section(struct loading *loading, struct text heading, struct origin origin)
{
    heading = unquoted(heading);
    struct text word = text_first(heading, length_before(heading, " \t.:"));
    if (is_among(word, "route")) {
        struct text name = text_after(heading, text_first(heading, word.length + 1).length);
        return route_section(loading, unquoted(name), origin);
    }
    for (size_t i = 0; i < slot_count(loading->settings); i++) {
        const char *name = slot_at(loading->settings, i).setting->section;
        if (text_equals_any_case(heading, text_of(name)))
            return (struct section){.kind = SECTION_PLAIN, .name = name};
    }
    report_unknown(loading, heading, origin);
    return WRONG;
}
