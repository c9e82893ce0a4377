/* A path as routes see it: percent-decoded, without dot segments and empty segments. */
#ifndef RETRYD_ROUTE_PATH_H
#define RETRYD_ROUTE_PATH_H

#include "base/text.h"

/* The limits of a route's path. A request's may be of any size. */
constexpr int SEGMENTS_MAX = 32;
constexpr int SEGMENT_MAX = 255;

struct segment {
    size_t length; /* past SEGMENT_MAX, only the first bytes are kept */
    char bytes[SEGMENT_MAX];
};

struct path {
    size_t depth;                              /* past SEGMENTS_MAX, segments are only counted */
    struct segment segments[SEGMENTS_MAX + 1]; /* the last takes in turn those that are not kept */
};

void path_resolve(struct path *path, struct text encoded);

/* Empty, as no segment of a route is, if it was too long to keep. */
static inline struct text path_segment(const struct path *path, size_t index)
{
    const struct segment *segment = &path->segments[index];
    return (struct text){segment->bytes, segment->length <= SEGMENT_MAX ? segment->length : 0};
}

#endif
