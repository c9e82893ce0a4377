#include "base/buffer.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

bool buffer_try_reserve(struct buffer *buffer, size_t extra)
{
    if (extra <= buffer->capacity - buffer->length)
        return true;
    ptrdiff_t needed = 0; /* no object is larger than this type can say */
    if (ckd_add(&needed, buffer->length, extra))
        return false;
    size_t capacity = (size_t)needed > 2 * buffer->capacity ? (size_t)needed : 2 * buffer->capacity;
    char *data = realloc(buffer->data, capacity);
    if (data == nullptr)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    char *data = must(buffer_try_reserve(buffer, extra) ? buffer->data : nullptr);
    return data + buffer->length;
}

/* By hand because printf would be a twentieth of a small request's cost. */
void buffer_add_number(struct buffer *buffer, uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buffer_add(buffer, (struct text){digits + first, sizeof digits - first});
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *formatted = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    buffer_add(buffer, (struct text){must(length < 0 ? nullptr : formatted), (size_t)length});
    free(formatted);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){};
}
