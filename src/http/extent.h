/* Which bytes of which version of a resource a response holds. */
#ifndef RETRYD_HTTP_EXTENT_H
#define RETRYD_HTTP_EXTENT_H

#include "http/response.h"

struct extent {
    uint64_t start, end, total; /* `end` is past the last byte */
    struct text etag, encoding; /* borrowed from the response */
};

/* False unless it is a 200, or a 206 of one range, that says all of this once and has a strong
 * ETag. */
[[nodiscard]] bool extent_read(const struct response *response, struct extent *extent);

bool extent_is_same_version(const struct extent *a, const struct extent *b);

/* The Range and If-Range lines that ask for it. */
void extent_write_request(const struct extent *extent, struct buffer *out);

#endif
