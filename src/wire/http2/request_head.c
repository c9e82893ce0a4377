#include "wire/http2/request_head.h"

struct pseudo_fields {
    struct text method, scheme, authority, path;
};

static void note_pseudo_field(struct pseudo_fields *pseudo, struct field field)
{
    if (text_equals(field.name, TEXT(":method")))
        pseudo->method = field.value;
    else if (text_equals(field.name, TEXT(":scheme")))
        pseudo->scheme = field.value;
    else if (text_equals(field.name, TEXT(":path")))
        pseudo->path = field.value;
    else if (text_equals(field.name, TEXT(":authority")))
        pseudo->authority = field.value;
}

static enum fault check_pseudo_fields(const struct pseudo_fields *pseudo)
{
    if (text_equals(pseudo->method, TEXT("CONNECT")))
        return FAULT_CONNECT;
    struct text path = pseudo->path;
    bool is_http = text_equals_any_case(pseudo->scheme, TEXT("http")) ||
                   text_equals_any_case(pseudo->scheme, TEXT("https"));
    if (!is_http || path.length == 0 || (path.at[0] != '/' && path.at[0] != '*') ||
        memchr(path.at, '#', path.length) != nullptr)
        return FAULT_BAD_REQUEST_LINE;
    return request_check_line(pseudo->method, path);
}

/* HTTP/2 may split the field, and HTTP/1 must not. It stands where its first part did. */
static void join_cookies(struct fields *fields, struct buffer *joined)
{
    struct field *first = nullptr;
    VECTOR_EACH(field, fields) {
        if (!text_equals(field->name, TEXT("cookie")))
            continue;
        if (first == nullptr) {
            first = field;
            continue;
        }
        if (joined->length == 0)
            buffer_add(joined, first->value);
        buffer_add(joined, TEXT("; "));
        buffer_add(joined, field->value);
        first->value = buffer_text(joined);
        field->kind = FIELD_HOP_BY_HOP;
    }
}

/* A Host that agrees with :authority is dropped. One that differs is refused as a second. */
static struct pseudo_fields split_block(const struct block *block, struct fields *fields,
                                        uint64_t *length)
{
    struct pseudo_fields pseudo = {};
    struct text rest = buffer_text(&block->bytes);
    fields->count = 0;
    VECTOR_EACH(lengths, &block->fields) {
        struct field field = block_next(lengths, &rest);
        if (field.name.at[0] == ':') {
            note_pseudo_field(&pseudo, field);
            if (pseudo.authority.at == field.value.at)
                fields_add(fields, TEXT("host"), field.value);
        } else if (!text_equals(field.name, TEXT("host")) ||
                   !text_equals_any_case(field.value, pseudo.authority)) {
            fields_add(fields, field.name, field.value);
            if (fields->items[fields->count - 1].kind == FIELD_CONTENT_LENGTH)
                (void)number_read(field.value, length);
        }
    }
    return pseudo;
}

enum fault http2_request_read(struct request *request, const struct block *block,
                              struct fields *fields, uint64_t *length)
{
    struct pseudo_fields pseudo = split_block(block, fields, length);
    if (text_equals(pseudo.method, TEXT("POST")))
        request->grpc = grpc_read_request(fields);
    enum fault fault = check_pseudo_fields(&pseudo);
    if (fault != FAULT_NONE)
        return fault;
    request->has_checked_values = true;
    struct buffer cookie = {};
    join_cookies(fields, &cookie);
    buffer_reserve(&request->head, block->bytes.length + 4 * block->fields.count);
    fault = request_read(request, pseudo.method, pseudo.path, fields, false);
    buffer_free(&cookie);
    return fault;
}

void http2_request_write(const struct request *request, const struct forwarding *forwarding,
                         bool is_tls, struct buffer *lines, struct name_values *list)
{
    lines->length = 0;
    request_write_path(request, forwarding, lines);
    size_t path_length = lines->length;
    request_write_fields(request, forwarding, lines);
    request_write_own_fields(request, forwarding, lines);
    constexpr size_t pseudo_count = 4;
    struct text host = name_values_from_lines(list, pseudo_count, lines, path_length, LINES_LENT);
    if (!request->has_checked_values)
        name_values_blank_controls(list, pseudo_count);
    list->items[0] = name_value_of(TEXT(":method"), request_part(request, request->method));
    list->items[1] = name_value_of(TEXT(":scheme"), is_tls ? TEXT("https") : TEXT("http"));
    list->items[2] = name_value_of(TEXT(":path"), text_first(buffer_text(lines), path_length));
    list->items[3] = name_value_of(TEXT(":authority"), host.length > 0 ? host : forwarding->host);
    if (request->accepts_trailers)
        *VECTOR_ADD(list) = name_value_of(TEXT("te"), TEXT("trailers"));
}
