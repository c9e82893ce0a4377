/* Route matching, against trying each route in turn. Input: a request's path, then a line for the
 * path of each route. */
#include <ctype.h>
#include <stdlib.h>

#include "../unit/exact_copy.h"
#include "config/settings.h"
#include "target.h"

static constexpr int ROUTES_MOST = 12;

/* Decodes escapes, drops empty and dot segments, and ends each segment with a slash. */
static struct buffer resolve(struct text path)
{
    struct buffer decoded = {}, resolved = {};
    buffer_reserve(&resolved, path.length + 1);
    while (path.length > 0) {
        char byte = (char)take_byte(&path);
        if (byte == '%' && path.length >= 2 && isxdigit((unsigned char)path.at[0]) &&
            isxdigit((unsigned char)path.at[1])) {
            byte = (char)strtol((char[]){path.at[0], path.at[1], '\0'}, nullptr, 16);
            path = text_after(path, 2);
        }
        buffer_add(&decoded, (struct text){&byte, 1});
    }
    for (struct text rest = buffer_text(&decoded); rest.length > 0;) {
        struct text segment = text_split(&rest, '/');
        if (text_equals(segment, TEXT(".."))) {
            resolved.length -= resolved.length > 0;
            while (resolved.length > 0 && resolved.data[resolved.length - 1] != '/')
                resolved.length--;
        } else if (segment.length > 0 && !text_equals(segment, TEXT("."))) {
            buffer_add(&resolved, segment);
            buffer_add(&resolved, TEXT("/"));
        }
    }
    buffer_free(&decoded);
    return resolved;
}

/* 0 if it does not match. Else a leading 1, and a bit for each segment: 1 for a literal. So longer
 * routes rank higher, and then those with the earlier literal. */
static uint64_t rank_of(struct text route, struct text resolved_request)
{
    struct buffer resolved = resolve(route);
    uint64_t rank = 1;
    for (struct text rest = buffer_text(&resolved); rest.length > 0 && rank > 0;) {
        struct text wanted = text_split(&rest, '/');
        struct text given = text_split(&resolved_request, '/');
        if (text_equals(wanted, TEXT("*")))
            rank = given.length > 0 ? 2 * rank : 0;
        else
            rank = text_equals(wanted, given) ? 2 * rank + 1 : 0;
    }
    buffer_free(&resolved);
    return rank;
}

static void check_match(const struct settings *settings, struct text request,
                        const struct text *paths)
{
    struct buffer resolved = resolve(request);
    bool is_path = request.length == 0 || request.at[0] == '/';
    size_t best = 0;
    uint64_t best_rank = 0;
    for (size_t route = 1; is_path && route < settings->route_count; route++) {
        uint64_t rank = rank_of(paths[route - 1], buffer_text(&resolved));
        REQUIRE(rank == rank_of(text_of(settings->routes[route].path), buffer_text(&resolved)));
        if (rank > best_rank) {
            best = route;
            best_rank = rank;
        }
    }
    char *copy = exact_copy(request);
    REQUIRE(settings_route(settings, (struct text){copy, request.length}) == best);
    free(copy);
    buffer_free(&resolved);
}

void fuzz(struct text input)
{
    struct text request = text_split(&input, '\n');
    struct text paths[ROUTES_MOST] = {};
    char *flags[ROUTES_MOST];
    size_t count = 0;
    for (; count < ROUTES_MOST && input.length > 0 && input.at[0] == '/'; count++) {
        struct text line = text_split(&input, '\n');
        paths[count] = text_trim(text_split(&line, '\0'));
        struct buffer flag = {};
        buffer_printf(&flag, "route.r%zu.path=", count);
        buffer_add(&flag, paths[count]);
        buffer_add(&flag, TEXT("\0"));
        flags[count] = flag.data;
    }
    struct settings *settings =
        settings_load(&(struct settings_sources){.overrides = flags, .override_count = count});
    if (settings != nullptr) {
        REQUIRE(settings->route_count == count + 1);
        check_match(settings, request, paths);
    }
    settings_free(settings);
    while (count > 0)
        free(flags[--count]);
}
