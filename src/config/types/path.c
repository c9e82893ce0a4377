/* A route's path. */
#include "route/path.h"

#include "config/types/types.h"
#include "config/words.h"

static bool check_segments(struct reading *reading, const struct path *path)
{
    if (path->depth > SEGMENTS_MAX)
        return reading_fails(reading, "a path has at most %d segments", SEGMENTS_MAX);
    for (size_t i = 0; i < path->depth; i++) {
        struct text segment = path_segment(path, i);
        if (segment.length == 0)
            return reading_fails(reading, "a segment has at most %d bytes", SEGMENT_MAX);
        if (segment.length > 1 && has_any_of(segment, "*"))
            return reading_fails(reading, "* stands alone, for one whole segment; a path also "
                                          "matches everything below it");
    }
    return true;
}

static void add_encoded(struct buffer *out, struct text segment)
{
    for (size_t i = 0; i < segment.length; i++) {
        struct text byte = {segment.at + i, 1};
        if (is_made_of(byte, "-._~!$&()*+,=:@"))
            buffer_add(out, byte);
        else
            buffer_printf(out, "%%%02X", (unsigned char)segment.at[i]);
    }
}

static bool read_path(struct reading *reading, struct text text, void *value)
{
    if (text.length == 0 || text.at[0] != '/')
        return reading_fails(reading, "a path starts with /");
    if (has_any_of(text, "?#"))
        return reading_fails(reading, "routes match the path alone, without ? or #");
    if (has_any_of(text, ";"))
        return reading_fails(reading, "routes ignore ;parameters, so leave them out; %%3B matches "
                                      "an encoded semicolon");
    if (has_any_of(text, "{}"))
        return reading_fails(reading, "write * for a segment that varies");
    if (has_any_of(text, " \t"))
        return reading_fails(reading, "a route has one path, in which a space is written %%20");
    struct path path;
    path_resolve(&path, text, 0);
    if (!check_segments(reading, &path))
        return false;
    struct buffer spelling = {};
    for (size_t i = 0; i < path.depth; i++) {
        buffer_add(&spelling, TEXT("/"));
        add_encoded(&spelling, path_segment(&path, i));
    }
    *(char **)value =
        arena_string(reading->arena, path.depth > 0 ? buffer_text(&spelling) : TEXT("/"));
    buffer_free(&spelling);
    return true;
}

const struct value_type TYPE_PATH = {sizeof(char *), read_path, print_string};
