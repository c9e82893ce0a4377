#include "route/path.h"

#include "base/hex.h"

static constexpr size_t ESCAPE_LENGTH = 3;

/* The byte that an escape at the start of `rest` stands for, or -1. */
static int escaped_byte(struct text rest)
{
    const char *at = rest.at;
    bool is_escape = at[0] == '%' && rest.length >= ESCAPE_LENGTH && hex_value(at[1]) < 16 &&
                     hex_value(at[2]) < 16;
    return is_escape ? (int)(hex_value(at[1]) * 16 + hex_value(at[2])) : -1;
}

/* For speed: most segments end at the first byte that has a meaning. Returns how many it copied. */
static size_t copy_plain(struct text text, char *into)
{
    static const bool has_meaning[UINT8_MAX + 1] = {['/'] = true, ['%'] = true, [';'] = true};
    size_t length = 0;
    for (; length < text.length && !has_meaning[(uint8_t)text.at[length]]; length++)
        into[length] = text.at[length];
    return length;
}

/* Returns the choices that it met, and those that it would raise if it is a dot segment. */
static unsigned take_segment(struct text *from, struct segment *segment, unsigned reading)
{
    size_t length = copy_plain(text_first(*from, SEGMENT_MAX), segment->bytes);
    struct text rest = text_after(*from, length);
    unsigned met = 0;
    while (rest.length > 0) {
        char byte = rest.at[0];
        if (byte == '/') {
            rest = text_after(rest, 1);
            break;
        }
        int escaped = escaped_byte(rest);
        rest = text_after(rest, escaped < 0 ? 1 : ESCAPE_LENGTH);
        if (byte == ';') {
            met |= KEEPS_DOTS_WITH_PARAMETERS;
        } else if (escaped == '/') {
            met |= KEEPS_ENCODED_SLASHES;
            if ((reading & KEEPS_ENCODED_SLASHES) == 0)
                break;
        }
        if ((met & KEEPS_DOTS_WITH_PARAMETERS) != 0)
            continue;
        if (escaped >= 0) {
            met |= KEEPS_ENCODED_DOTS;
            byte = (char)escaped;
        }
        if (length < SEGMENT_MAX)
            segment->bytes[length] = byte;
        length++;
    }
    segment->length = length;
    *from = rest;
    return met;
}

static bool is_dots(const struct segment *segment)
{
    return (segment->length == 1 || segment->length == 2) && segment->bytes[0] == '.' &&
           segment->bytes[segment->length - 1] == '.';
}

/* Empty segments never match, so they are only counted, for a later ".." to take. */
static void add_empty(struct path *path)
{
    if (path->depth >= SEGMENTS_MAX)
        path->depth++;
    else if (path->depth > 0)
        path->segments[path->depth - 1].empties_after++;
}

static void go_up(struct path *path)
{
    path->climbs |= path->depth == 0;
    if (path->depth == 0)
        return;
    if (path->depth <= SEGMENTS_MAX && path->segments[path->depth - 1].empties_after > 0)
        path->segments[path->depth - 1].empties_after--;
    else
        path->depth--;
}

unsigned path_resolve(struct path *path, struct text encoded, unsigned reading)
{
    unsigned choices = 0, if_dots = KEEPS_DOTS;
    path->depth = 0;
    path->climbs = false;
    while (encoded.length > 0) {
        struct segment *segment =
            &path->segments[path->depth < SEGMENTS_MAX ? path->depth : SEGMENTS_MAX];
        unsigned met = take_segment(&encoded, segment, reading);
        unsigned keeping = KEEPS_DOTS | (met & ~KEEPS_ENCODED_SLASHES);
        choices |= is_dots(segment) ? met | if_dots : met & KEEPS_ENCODED_SLASHES;
        if (segment->length == 0) {
            if_dots |= KEEPS_EMPTY_SEGMENTS;
            if ((reading & KEEPS_EMPTY_SEGMENTS) != 0)
                add_empty(path);
        } else if (!is_dots(segment) || (reading & keeping) != 0) {
            segment->empties_after = 0;
            path->depth++;
        } else if (segment->length == 2) {
            go_up(path);
        }
    }
    return choices;
}

unsigned path_next_reading(unsigned reading, unsigned choices)
{
    /* Every subset of the choices. With all dots kept, those that refine it add nothing. */
    do
        reading = (reading - 1) & choices;
    while ((reading & KEEPS_DOTS) != 0 && (reading & ~KEEPS_ENCODED_SLASHES) != KEEPS_DOTS);
    return reading;
}

static bool may_climb(struct text encoded)
{
    struct path path;
    unsigned choices = path_resolve(&path, encoded, 0);
    for (unsigned reading = 0;
         !path.climbs && (reading = path_next_reading(reading, choices)) != 0;)
        path_resolve(&path, encoded, reading);
    return path.climbs;
}

size_t path_prefix_length(struct text encoded, size_t depth)
{
    if (depth == 0)
        return 0;
    for (struct text rest = encoded; rest.length > 0;) {
        struct text written = text_split(&rest, '/');
        size_t end = (size_t)(written.at - encoded.at) + written.length;
        struct segment segment;
        if ((take_segment(&written, &segment, 0) & KEEPS_ENCODED_SLASHES) != 0 || is_dots(&segment))
            break;
        if (segment.length > 0 && --depth == 0)
            return may_climb(rest) ? NO_PREFIX : end;
    }
    return NO_PREFIX;
}
