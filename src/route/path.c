#include "route/path.h"

#include "base/hex.h"

/* A % that starts no escape stands for itself. */
static char take_decoded(struct text *rest)
{
    const char *at = rest->at;
    bool escape =
        at[0] == '%' && rest->length >= 3 && hex_value(at[1]) < 16 && hex_value(at[2]) < 16;
    *rest = text_after(*rest, escape ? 3 : 1);
    return (char)(escape ? hex_value(at[1]) * 16 + hex_value(at[2]) : (unsigned char)at[0]);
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
