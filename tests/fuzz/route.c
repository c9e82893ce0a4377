/* Route matching, against trying each route in turn. Input: a request's path, then a line for the
 * path of each route, in which a byte after a NUL picks its host, its upstream and strip_path. A
 * last byte picks the request's host. */
#include <ctype.h>
#include <stdlib.h>

#include "../unit/exact_copy.h"
#include "config/settings.h"
#include "route/path.h"
#include "target.h"

static constexpr int ROUTES_MOST = 12;

static constexpr unsigned READINGS = 2 * KEEPS_EMPTY_SEGMENTS;

/* Takes a segment as it is written. */
static struct text split_segment(struct text *rest, unsigned reading)
{
    struct text whole = *rest, segment = text_split(rest, '/');
    for (size_t i = 0; (reading & KEEPS_ENCODED_SLASHES) == 0 && i < segment.length; i++) {
        if (text_equals_any_case(text_first(text_after(segment, i), 3), TEXT("%2f"))) {
            *rest = text_after(whole, i + 3);
            return text_first(segment, i);
        }
    }
    return segment;
}

/* A slash within a segment becomes 256 bytes, since no route has either. */
static void add_decoded(struct buffer *out, struct text name)
{
    while (name.length > 0) {
        char byte = (char)take_byte(&name);
        if (byte == '%' && name.length >= 2 && isxdigit((unsigned char)name.at[0]) &&
            isxdigit((unsigned char)name.at[1])) {
            byte = (char)strtol((char[]){name.at[0], name.at[1], '\0'}, nullptr, 16);
            name = text_after(name, 2);
        }
        if (byte == '/')
            buffer_printf(out, "%0256d", 0);
        else
            buffer_add(out, (struct text){&byte, 1});
    }
}

/* Decodes escapes, drops parameters and dot segments, and ends each segment with a slash. */
static struct buffer resolve(struct text path, unsigned reading)
{
    struct buffer resolved = {};
    buffer_reserve(&resolved, path.length + 1);
    for (struct text rest = text_split(&path, '#'); rest.length > 0;) {
        struct text written = split_segment(&rest, reading), parameters = written;
        struct text name = text_split(&parameters, ';');
        size_t start = resolved.length;
        add_decoded(&resolved, name);
        struct text segment = text_after(buffer_text(&resolved), start);
        unsigned keeping = KEEPS_DOTS | (segment.length < name.length ? KEEPS_ENCODED_DOTS : 0) |
                           (name.length < written.length ? KEEPS_DOTS_WITH_PARAMETERS : 0);
        if ((reading & keeping) == 0 && text_equals(segment, TEXT(".."))) {
            resolved.length = start - (start > 0);
            while (resolved.length > 0 && resolved.data[resolved.length - 1] != '/')
                resolved.length--;
        } else if ((reading & keeping) == 0 && text_equals(segment, TEXT("."))) {
            resolved.length = start;
        } else if (segment.length > 0 || (reading & KEEPS_EMPTY_SEGMENTS) != 0) {
            buffer_add(&resolved, TEXT("/"));
        }
    }
    return resolved;
}

/* 0 if it does not match. Else a leading 1, and a bit for each segment: 1 for a literal. So longer
 * routes rank higher, and then those with the earlier literal. */
static uint64_t rank_of(struct text route, struct text resolved_request)
{
    struct buffer resolved = resolve(route, 0);
    uint64_t rank = 1;
    for (struct text rest = buffer_text(&resolved); rest.length > 0 && rank > 0;) {
        struct text wanted = text_split(&rest, '/');
        struct text given = {};
        while (given.length == 0 && resolved_request.length > 0)
            given = text_split(&resolved_request, '/');
        if (text_equals(wanted, TEXT("*")))
            rank = given.length > 0 ? 2 * rank : 0;
        else
            rank = text_equals(wanted, given) ? 2 * rank + 1 : 0;
    }
    buffer_free(&resolved);
    return rank;
}

/* 0 if it does not match. Any host ranks lowest, then wildcards by length, then the name itself. */
static size_t host_rank(const char *pattern, const char *name)
{
    size_t length = strlen(pattern), given = strlen(name);
    if (pattern[0] == '*')
        return given >= length && strcmp(name + given - (length - 1), pattern + 1) == 0 ? length
                                                                                        : 0;
    if (length == 0)
        return 1;
    return strcmp(pattern, name) == 0 ? SIZE_MAX : 0;
}

struct request {
    const char *name;
    struct text authority, path;
};

static size_t best_route(const struct settings *settings, struct request request,
                         const struct text *paths, unsigned reading)
{
    bool is_path =
        request.path.length == 0 || request.path.at[0] == '/' || request.path.at[0] == '#';
    struct buffer resolved = resolve(is_path ? request.path : TEXT(""), reading);
    size_t best = 0, best_host = is_path ? 1 : 2;
    uint64_t best_rank = 0;
    for (size_t route = 1; route < settings->route_count; route++) {
        uint64_t rank = rank_of(paths[route - 1], buffer_text(&resolved));
        REQUIRE(rank == rank_of(text_of(settings->routes[route].path), buffer_text(&resolved)));
        size_t host = host_rank(settings->routes[route].host, request.name);
        if (rank > 0 && (host > best_host || (host == best_host && rank > best_rank))) {
            best = route;
            best_host = host;
            best_rank = rank;
        }
    }
    buffer_free(&resolved);
    return best;
}

/* In every reading, the two parts must mean together what the whole does. */
static void check_stripping(const struct settings *settings, size_t route, struct text path)
{
    size_t length = settings_stripped_length(settings, route, path);
    struct text rest = text_after(path, length);
    REQUIRE(length > 0 && (rest.length == 0 || rest.at[0] == '/' || rest.at[0] == '#'));
    if (rest.length > 0 && rest.at[0] == '/')
        rest = text_after(rest, 1);
    for (unsigned reading = 0; reading < READINGS; reading++) {
        struct buffer whole = resolve(path, reading), tail = resolve(rest, reading);
        struct buffer head = resolve(text_first(path, length), reading);
        REQUIRE(rank_of(text_of(settings->routes[route].path), buffer_text(&head)) > 0);
        buffer_add(&head, buffer_text(&tail));
        REQUIRE(text_equals(buffer_text(&head), buffer_text(&whole)));
        buffer_free(&whole);
        buffer_free(&head);
        buffer_free(&tail);
    }
}

static void check_match(const struct settings *settings, struct request request,
                        const struct text *paths)
{
    size_t best = best_route(settings, request, paths, 0);
    const struct route *route = &settings->routes[best];
    bool is_ambiguous = false, splits = false;
    for (unsigned reading = 1; reading < READINGS && !splits; reading++) {
        size_t other = best_route(settings, request, paths, reading);
        is_ambiguous |= other != best;
        splits = settings->routes[other].upstream != route->upstream;
    }
    char *copy = exact_copy(request.path);
    struct text path = {copy, request.path.length};
    struct route_match match = settings_match(settings, request.authority, path);
    REQUIRE(match.route == best && match.is_ambiguous == is_ambiguous);
    REQUIRE(match.matches_host == (route->host[0] != '\0'));
    bool strips = route->strip_path && strcmp(route->path, "/") != 0;
    REQUIRE(match.splits_upstreams == splits || (strips && match.splits_upstreams));
    if (strips && !match.splits_upstreams)
        check_stripping(settings, best, path);
    free(copy);
}

static char *route_flag(size_t route, const char *key, struct text value)
{
    struct buffer flag = {};
    buffer_printf(&flag, "route.r%zu.%s=", route, key);
    buffer_add(&flag, value);
    buffer_add(&flag, TEXT("\0"));
    return flag.data;
}

void fuzz(struct text input)
{
    static const char *const hosts[] = {"", "a.b.test", "*.b.test", "*.test"};
    static const char *const names[][2] = {
        {"", ""}, {"a.b.test", "A.b.Test.:81"}, {"c.b.test", "c.b.test"}, {"b.test", "b.test:80"}};
    struct request request = {.path = text_split(&input, '\n')};
    struct text paths[ROUTES_MOST] = {};
    char *flags[4 * ROUTES_MOST + 1] = {strdup("upstream.u.url=")};
    size_t routes = 0, count = 1;
    for (; routes < ROUTES_MOST && input.length > 0 && input.at[0] == '/'; routes++) {
        struct text line = text_split(&input, '\n');
        paths[routes] = text_trim(text_split(&line, '\0'));
        unsigned bits = line.length > 0 ? (uint8_t)line.at[0] : 0;
        flags[count++] = route_flag(routes, "path", paths[routes]);
        flags[count++] = route_flag(routes, "host", text_of(hosts[bits % 4]));
        flags[count++] = route_flag(routes, "upstream", bits & 4 ? TEXT("u") : TEXT("default"));
        flags[count++] = route_flag(routes, "strip_path", bits & 8 ? TEXT("on") : TEXT("off"));
    }
    const char *const *name = names[input.length > 0 ? (uint8_t)input.at[0] % 4 : 0];
    request.name = name[0];
    request.authority = text_of(name[1]);
    struct settings *settings =
        settings_load(&(struct settings_sources){.overrides = flags, .override_count = count});
    if (settings != nullptr) {
        REQUIRE(settings->route_count == routes + 1);
        check_match(settings, request, paths);
    }
    settings_free(settings);
    while (count > 0)
        free(flags[--count]);
}
