#include "wire/http2/block.h"

static constexpr size_t KEPT_CAPACITY = 2048;

void block_add(struct block *block, struct text name, struct text value, size_t limit)
{
    block->size += name.length + value.length + 4;
    if (block->size > limit)
        return;
    buffer_add(&block->bytes, name);
    buffer_add(&block->bytes, value);
    *VECTOR_ADD(&block->fields) =
        (struct block_field){(uint32_t)name.length, (uint32_t)value.length};
}

void block_free(struct block *block)
{
    buffer_free(&block->bytes);
    VECTOR_FREE(&block->fields);
}

void block_clear(struct block *block)
{
    if (block->bytes.capacity > KEPT_CAPACITY)
        block_free(block);
    block->bytes.length = block->fields.count = block->size = 0;
}

void block_write_trailers(const struct block *block, struct buffer *out)
{
    struct text rest = buffer_text(&block->bytes);
    VECTOR_EACH(lengths, &block->fields) {
        struct field field = block_next(lengths, &rest);
        if (field_may_trail(field.name))
            field_write(out, field.name, field.value);
    }
}

/* nghttp2 copies them, and puts the names in lower case. */
void name_values_add(struct name_values *list, struct text name, struct text value)
{
    *VECTOR_ADD(list) = (nghttp2_nv){(uint8_t *)name.at, (uint8_t *)value.at, name.length,
                                     value.length, NGHTTP2_NV_FLAG_NONE};
}

static struct text without_controls(struct buffer *lines, struct text value)
{
    if (nghttp2_check_header_value((const uint8_t *)value.at, value.length))
        return value;
    char *bytes = lines->data + (value.at - lines->data);
    for (size_t i = 0; i < value.length; i++)
        if (is_control_byte(bytes[i]))
            bytes[i] = ' ';
    return text_trim(value);
}

struct text name_values_add_lines(struct name_values *list, struct buffer *lines, size_t start)
{
    struct text host = {};
    struct text rest = text_after(buffer_text(lines), start);
    for (struct field field; field_next(&rest, &field);) {
        if (text_equals_any_case(field.name, TEXT("host")))
            host = field.value;
        else if (!text_equals_any_case(field.name, TEXT("upgrade")))
            name_values_add(list, field.name, without_controls(lines, field.value));
    }
    return host;
}
