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
