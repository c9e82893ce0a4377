#include "config/path.h"

#include <ctype.h>

#include "config/types.h"
#include "config/words.h"

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10;
}

/* A % that starts no escape stands for itself. */
static char take_decoded(struct text *rest)
{
    const char *at = rest->at;
    bool escape = at[0] == '%' && rest->length >= 3 && isxdigit((unsigned char)at[1]) &&
                  isxdigit((unsigned char)at[2]);
    *rest = text_after(*rest, escape ? 3 : 1);
    return (char)(escape ? hex_value(at[1]) * 16 + hex_value(at[2]) : at[0]);
}

static struct text take_segment(struct text *rest, struct segment *segment)
{
    size_t length = 0;
    while (rest->length > 0) {
        char byte = take_decoded(rest);
        if (byte == '/')
            break;
        if (length < SEGMENT_MAX)
            segment->bytes[length] = byte;
        length++;
    }
    segment->length = length;
    return text_first((struct text){segment->bytes, length}, SEGMENT_MAX);
}

void path_resolve(struct path *path, struct text encoded)
{
    size_t depth = 0;
    while (encoded.length > 0) {
        struct text segment =
            take_segment(&encoded, &path->segments[depth < SEGMENTS_MAX ? depth : SEGMENTS_MAX]);
        if (text_equals(segment, TEXT("..")))
            depth -= depth > 0 ? 1 : 0;
        else if (segment.length > 0 && !text_equals(segment, TEXT(".")))
            depth++;
    }
    path->depth = depth;
}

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
        if (is_made_of(byte, "-._~!$&()*+,;=:@"))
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
    if (has_any_of(text, "{}"))
        return reading_fails(reading, "write * for a segment that varies");
    if (has_any_of(text, " \t"))
        return reading_fails(reading, "a route has one path, in which a space is written %%20");
    struct path path;
    path_resolve(&path, text);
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
