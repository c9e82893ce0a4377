/* Route matching, against trying each route in turn. Input: a request's path, then a line for the
 * path of each route. */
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

static size_t best_route(const struct settings *settings, struct text request,
                         const struct text *paths, unsigned reading)
{
    struct buffer resolved = resolve(request, reading);
    bool is_path = request.length == 0 || request.at[0] == '/' || request.at[0] == '#';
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
    buffer_free(&resolved);
    return best;
}

static void check_match(const struct settings *settings, struct text request,
                        const struct text *paths)
{
    size_t best = best_route(settings, request, paths, 0);
    bool is_ambiguous = false;
    for (unsigned reading = 1; reading < READINGS && !is_ambiguous; reading++)
        is_ambiguous = best_route(settings, request, paths, reading) != best;
    char *copy = exact_copy(request);
    struct route_match match = settings_match_route(settings, (struct text){copy, request.length});
    REQUIRE(match.route == best && match.is_ambiguous == is_ambiguous);
    free(copy);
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
