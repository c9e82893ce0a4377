/* A path as routes see it: percent-decoded, without ;parameters, dot segments and empty segments.
 */
#ifndef RETRYD_ROUTE_PATH_H
#define RETRYD_ROUTE_PATH_H

#include "base/text.h"

/* The limits of a route's path. A request's may be of any size. */
constexpr int SEGMENTS_MAX = 32;
constexpr int SEGMENT_MAX = 255;

/* Where servers differ in reading a path. A reading is a set of these; routes go by the empty one.
 */
enum path_choice : unsigned {
    KEEPS_ENCODED_SLASHES = 1,      /* %2F is part of its segment */
    KEEPS_DOTS = 2,                 /* "." and ".." are names like any other, */
    KEEPS_ENCODED_DOTS = 4,         /* or only when written as in %2e%2e, */
    KEEPS_DOTS_WITH_PARAMETERS = 8, /* or as in ..;x */
    KEEPS_EMPTY_SEGMENTS = 16       /* /a//../b is /a/b */
};

struct segment {
    size_t empties_after;
    size_t length; /* past SEGMENT_MAX, only the first bytes are kept */
    char bytes[SEGMENT_MAX];
};

struct path {
    bool climbs;                               /* a ".." had nothing to take */
    size_t depth;                              /* past SEGMENTS_MAX, segments are only counted */
    struct segment segments[SEGMENTS_MAX + 1]; /* the last takes in turn those that are not kept */
};

/* Returns the choices that could matter to this path: none for a plain one. */
unsigned path_resolve(struct path *path, struct text encoded, unsigned reading);

/* The next reading to try after this one, of those that `choices` allow. It starts from 0, and
 * comes back to 0 after the last. */
unsigned path_next_reading(unsigned reading, unsigned choices);

constexpr size_t NO_PREFIX = SIZE_MAX;

/* How many bytes its first `depth` segments take, without the slash after them. NO_PREFIX if they
 * hold a dot segment or %2F, or if in some reading the rest climbs back into them. */
size_t path_prefix_length(struct text encoded, size_t depth);

/* Empty, as no segment of a route is, if it was too long to keep. */
static inline struct text path_segment(const struct path *path, size_t index)
{
    const struct segment *segment = &path->segments[index];
    return (struct text){segment->bytes, segment->length <= SEGMENT_MAX ? segment->length : 0};
}

#endif
