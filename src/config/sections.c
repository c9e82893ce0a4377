/* From a heading to its section, which for a new route or upstream comes into being. */
#include <stdlib.h>

#include "base/memory.h"
#include "config/loading.h"
#include "config/words.h"

static constexpr int NAME_LENGTH_MAX = 64;

static const struct section WRONG = {.kind = SECTION_WRONG};

size_t loading_add_route(struct loading *loading, const char *name, struct origin origin)
{
    struct settings *settings = loading->settings;
    struct settings_store *store = settings->store;
    *VECTOR_ADD(&store->routes) = (struct route){.name = arena_string(&store->arena, text_of(name)),
                                                 .host = "",
                                                 .path = "/",
                                                 .upstream_name = "default"};
    *VECTOR_ADD(&store->origins) = (struct section_origins){.heading = origin};
    settings->routes = store->routes.items;
    return settings->route_count++;
}

size_t loading_add_upstream(struct loading *loading, const char *name, struct origin origin)
{
    struct settings *settings = loading->settings;
    struct settings_store *store = settings->store;
    *VECTOR_ADD(&store->upstreams) = (struct upstream_settings){
        .name = arena_string(&store->arena, text_of(name)),
        .upstream = {.ca_file = "", .server_name = "", .cert_file = "", .key_file = ""}};
    *VECTOR_ADD(&store->upstream_origins) = (struct section_origins){.heading = origin};
    settings->upstreams = store->upstreams.items;
    return settings->upstream_count++;
}

static struct section named_section(struct loading *loading, bool is_route, struct text typed,
                                    struct origin origin)
{
    const char *kind = is_route ? "route" : "upstream";
    if (typed.length == 0 || typed.length > NAME_LENGTH_MAX || !is_made_of(typed, "-_") ||
        is_among(typed, "default")) {
        loading_error(loading, origin,
                      "\"%.*s\" cannot name %s %s: write [%s NAME] with 1 to %d letters, "
                      "digits, - and _, other than \"default\"",
                      SHOWN(typed), is_route ? "a" : "an", kind, kind, NAME_LENGTH_MAX);
        return WRONG;
    }
    char name[NAME_LENGTH_MAX + 1] = "";
    memcpy(name, typed.at, typed.length);
    to_lower_case(name);
    struct name_map *names = is_route ? &loading->route_names : &loading->upstream_names;
    size_t index = name_map_find(names, 0, text_of(name));
    size_t most = is_route ? ROUTES_MAX : UPSTREAMS_MAX;
    if (index == 0 && names->count >= most) {
        loading_error(loading, origin, "more than %zu %ss", most, kind);
        return WRONG;
    }
    if (index == 0) {
        index = (is_route ? loading_add_route : loading_add_upstream)(loading, name, origin);
        const struct settings *settings = loading->settings;
        const char *kept =
            is_route ? settings->routes[index].name : settings->upstreams[index].name;
        name_map_add(names, 0, text_of(kept), (uint32_t)index);
    }
    return (struct section){.kind = is_route ? SECTION_ROUTE : SECTION_UPSTREAM, .index = index};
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
    if (strcmp(nearest, "upstream") == 0 && word.length < heading.length)
        nearest = "upstream NAME";
    loading_error(loading, origin, "unknown section [%.*s]; did you mean [%s]?", SHOWN(heading),
                  nearest);
}

struct section loading_section(struct loading *loading, struct text heading, struct origin origin)
{
    heading = unquoted(heading);
    struct text word = text_first(heading, length_before(heading, " \t.:"));
    bool is_route = is_among(word, "route");
    if (is_route || (is_among(word, "upstream") && word.length < heading.length)) {
        struct text name = text_after(heading, text_first(heading, word.length + 1).length);
        return named_section(loading, is_route, unquoted(name), origin);
    }
    for (size_t i = 0; i < slot_count(loading->settings); i++) {
        const char *name = slot_at(loading->settings, i).setting->section;
        if (text_equals_any_case(heading, text_of(name)))
            return (struct section){.kind = SECTION_PLAIN, .name = name};
    }
    report_unknown(loading, heading, origin);
    return WRONG;
}
