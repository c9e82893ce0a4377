/* Decodes HPACK for the soak's two ends, since Python's decoder costs more than all the rest. */
#include <nghttp2/nghttp2.h>
#include <string.h>

/* Writes each name and value with a NUL after it. Returns the length, or -1. */
// NOLINTNEXTLINE(misc-use-internal-linkage): Python calls it
ssize_t decode(nghttp2_hd_inflater *inflater, const uint8_t *block, size_t length, char *out,
               size_t room)
{
    size_t written = 0;
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
        nghttp2_nv field = {};
        flags = 0;
        ssize_t used = nghttp2_hd_inflate_hd2(inflater, &field, &flags, block, length, 1);
        if (used < 0 || written + field.namelen + field.valuelen + 2 > room)
            return -1;
        block += used;
        length -= (size_t)used;
        if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0)
            continue;
        memcpy(out + written, field.name, field.namelen + 1);
        written += field.namelen + 1;
        memcpy(out + written, field.value, field.valuelen + 1);
        written += field.valuelen + 1;
    }
    nghttp2_hd_inflate_end_headers(inflater);
    return (ssize_t)written;
}
