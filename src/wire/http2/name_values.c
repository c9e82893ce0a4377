#include "wire/http2/name_values.h"

static constexpr uint8_t STEP = 16;

/* In whole steps, which the compiler makes a few instructions each. The last rewrites what follows
 * the name as it is. */
static void put_in_lower_case(char *name, size_t length)
{
    for (size_t done = 0; done < length; done += STEP) {
        uint8_t left = length - done < STEP ? (uint8_t)(length - done) : STEP;
        uint8_t *bytes = (uint8_t *)name + done;
        for (uint8_t i = 0; i < STEP; i++)
            bytes[i] |= ((i < left) & ((uint8_t)(bytes[i] - 'A') < 26)) ? 0x20 : 0;
    }
}

struct text name_values_from_lines(struct name_values *list, size_t pseudo_count,
                                   struct buffer *lines, size_t start, enum lines_use use)
{
    memset(buffer_reserve(lines, STEP), 0, STEP);
    for (list->count = 0; list->count < pseudo_count;)
        *VECTOR_ADD(list) = (nghttp2_nv){};
    struct text host = {};
    struct text rest = text_after(buffer_text(lines), start);
    for (struct field field; field_next(&rest, &field);) {
        put_in_lower_case((char *)field.name.at, field.name.length);
        if (text_equals(field.name, TEXT("host")))
            host = field.value;
        else if (!text_equals(field.name, TEXT("upgrade")))
            *VECTOR_ADD(list) = (nghttp2_nv){(uint8_t *)field.name.at, (uint8_t *)field.value.at,
                                             field.name.length, field.value.length, use};
    }
    return host;
}

void name_values_blank_controls(struct name_values *list, size_t pseudo_count)
{
    for (size_t each = pseudo_count; each < list->count; each++) {
        nghttp2_nv *field = &list->items[each];
        if (nghttp2_check_header_value(field->value, field->valuelen))
            continue;
        char *bytes = (char *)field->value;
        for (size_t i = 0; i < field->valuelen; i++)
            if (is_control_byte(bytes[i]))
                bytes[i] = ' ';
        struct text value = text_trim((struct text){bytes, field->valuelen});
        field->value = (uint8_t *)value.at;
        field->valuelen = value.length;
    }
}
