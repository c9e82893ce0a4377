/* A header block to send, made from field lines. */
#ifndef RETRYD_WIRE_HTTP2_NAME_VALUES_H
#define RETRYD_WIRE_HTTP2_NAME_VALUES_H

#include <nghttp2/nghttp2.h>

#include "http/fields.h"

struct name_values {
    VECTOR_MEMBERS(nghttp2_nv);
};

enum lines_use : uint8_t {
    LINES_COPIED = NGHTTP2_NV_FLAG_NONE,
    /* They must last until nghttp2 has made the frame. */
    LINES_LENT = NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE,
};

/* Leaves the first `pseudo_count` items for the caller to set. Puts the names in lower case, which
 * may move the lines. Leaves out what HTTP/2 forbids, and Host, whose value it returns. */
struct text name_values_from_lines(struct name_values *list, size_t pseudo_count,
                                   struct buffer *lines, size_t start, enum lines_use use);

/* The name is a literal in lower case. nghttp2 copies the value. */
static inline nghttp2_nv name_value_of(struct text name, struct text value)
{
    return (nghttp2_nv){(uint8_t *)name.at, (uint8_t *)value.at, name.length, value.length,
                        NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

/* For lines from an HTTP/1 client: a space takes the place of each byte that HTTP/2 forbids. */
void name_values_blank_controls(struct name_values *list, size_t pseudo_count);

#endif
