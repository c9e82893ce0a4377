#include "wire/http2/block.h"

static constexpr size_t KEPT_CAPACITY = 2048;

void block_add(struct block *block, struct text name, struct text value, size_t limit)
{
    block->size += name.length + value.length + 4;
    if (block->size > limit)
        return;
    char *end = buffer_extend(&block->bytes, name.length + value.length);
    memcpy(mempcpy(end, name.at, name.length), value.at, value.length);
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

void block_pack(const struct block *block, struct buffer *out)
{
    size_t count = block->fields.count;
    buffer_add(out, (struct text){(const char *)&count, sizeof count});
    buffer_add(
        out, (struct text){(const char *)block->fields.items, count * sizeof(struct block_field)});
    buffer_add(out, buffer_text(&block->bytes));
}

struct text block_unpack(struct text *packed, struct fields *fields)
{
    size_t count = 0;
    memcpy(&count, packed->at, sizeof count);
    const char *all_lengths = packed->at + sizeof count;
    *packed = text_after(*packed, sizeof count + count * sizeof(struct block_field));
    struct text status = {};
    fields->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct block_field lengths;
        memcpy(&lengths, all_lengths + i * sizeof lengths, sizeof lengths);
        struct field field = block_next(&lengths, packed);
        if (i == 0)
            status = field.value;
        else
            fields_add(fields, field.name, field.value);
    }
    return status;
}

/* nghttp2 copies them, and puts the names in lower case. */
void name_values_add(struct name_values *list, struct text name, struct text value)
{
    *VECTOR_ADD(list) = (nghttp2_nv){(uint8_t *)name.at, (uint8_t *)value.at, name.length,
                                     value.length, NGHTTP2_NV_FLAG_NONE};
}

/* All lines at once, with no early exit, so that the compiler can take many bytes in a step. */
static size_t count_controls(struct text lines)
{
    constexpr size_t STEP = 32;
    size_t count = 0;
    for (; lines.length >= STEP; lines = text_after(lines, STEP)) {
        uint8_t in_step = 0;
        for (size_t i = 0; i < STEP; i++)
            in_step += is_control_byte(lines.at[i]);
        count += in_step;
    }
    for (size_t i = 0; i < lines.length; i++)
        count += is_control_byte(lines.at[i]);
    return count;
}

static void blank_controls(struct buffer *lines, nghttp2_nv *field)
{
    if (nghttp2_check_header_value(field->value, field->valuelen))
        return;
    char *bytes = lines->data + ((char *)field->value - lines->data);
    for (size_t i = 0; i < field->valuelen; i++)
        if (is_control_byte(bytes[i]))
            bytes[i] = ' ';
    struct text value = text_trim((struct text){bytes, field->valuelen});
    field->value = (uint8_t *)value.at;
    field->valuelen = value.length;
}

struct text name_values_add_lines(struct name_values *list, struct buffer *lines, size_t start)
{
    struct text host = {};
    struct text rest = text_after(buffer_text(lines), start);
    size_t controls = count_controls(rest);
    size_t first = list->count;
    for (struct field field; field_next(&rest, &field);) {
        controls -= TEXT("\r\n").length;
        if (text_equals_any_case(field.name, TEXT("host")))
            host = field.value;
        else if (!text_equals_any_case(field.name, TEXT("upgrade")))
            name_values_add(list, field.name, field.value);
    }
    for (size_t i = first; controls != 0 && i < list->count; i++)
        blank_controls(lines, &list->items[i]);
    return host;
}
