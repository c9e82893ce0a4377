#include "http/extent.h"

#include <inttypes.h>

#include "base/memory.h"

struct extent_fields {
    struct text etag, encoding, length, range, accepts;
};

/* False if one is repeated. */
static bool find_fields(struct text lines, struct extent_fields *found)
{
    const struct {
        struct text name, *value;
    } wanted[] = {{TEXT("etag"), &found->etag},
                  {TEXT("content-encoding"), &found->encoding},
                  {TEXT("content-length"), &found->length},
                  {TEXT("content-range"), &found->range},
                  {TEXT("accept-ranges"), &found->accepts}};
    for (struct field field; field_next(&lines, &field);) {
        for (size_t i = 0; i < COUNT_OF(wanted); i++) {
            if (!text_equals_any_case(field.name, wanted[i].name))
                continue;
            if (wanted[i].value->at != nullptr && wanted[i].value != &found->accepts)
                return false;
            *wanted[i].value = field.value;
        }
    }
    return true;
}

static bool is_strong(struct text etag)
{
    return etag.length >= 2 && etag.at[0] == '"' &&
           memchr(etag.at + 1, '"', etag.length - 1) == etag.at + etag.length - 1;
}

static bool read_range(struct text range, struct extent *extent)
{
    uint64_t last = 0;
    bool is_sound = text_equals_any_case(text_split(&range, ' '), TEXT("bytes")) &&
                    number_read(text_split(&range, '-'), &extent->start) &&
                    number_read(text_split(&range, '/'), &last) &&
                    number_read(range, &extent->total) && extent->start <= last &&
                    last < extent->total;
    extent->end = last + 1;
    return is_sound;
}

bool extent_read(const struct response *response, struct extent *extent)
{
    struct extent_fields fields = {};
    uint64_t length = LENGTH_UNKNOWN;
    if (!find_fields(response_field_lines(response), &fields) || !is_strong(fields.etag) ||
        text_equals_any_case(fields.accepts, TEXT("none")) ||
        (fields.length.at != nullptr && !number_read(fields.length, &length)))
        return false;
    bool is_encoded = !text_equals_any_case(fields.encoding, TEXT("identity"));
    *extent = (struct extent){0, length, length, fields.etag,
                              is_encoded ? fields.encoding : (struct text){}};
    bool is_sound = response->status == 206
                        ? read_range(fields.range, extent) &&
                              (fields.length.at == nullptr || length == extent->end - extent->start)
                        : response->status == 200 && fields.range.at == nullptr;
    return is_sound && extent->total != LENGTH_UNKNOWN;
}

bool extent_is_same_version(const struct extent *a, const struct extent *b)
{
    return a->total == b->total && text_equals(a->etag, b->etag) &&
           text_equals_any_case(a->encoding, b->encoding);
}

void extent_write_request(const struct extent *extent, struct buffer *out)
{
    buffer_printf(out, "Range: bytes=%" PRIu64 "-", extent->start);
    if (extent->end < extent->total)
        buffer_add_number(out, extent->end - 1);
    buffer_add(out, TEXT("\r\n"));
    field_write(out, TEXT("If-Range"), extent->etag);
}
