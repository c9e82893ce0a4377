#ifndef RETRYD_BASE_BUFFER_H
#define RETRYD_BASE_BUFFER_H

#include <stdint.h>

#include "base/text.h"

/* Bytes that grow at the end. All zeros is an empty buffer. */
struct buffer {
    char *data;
    size_t length, capacity;
};

/* Makes room for `extra` more bytes, or returns false and changes nothing. */
[[nodiscard]] bool buffer_try_reserve(struct buffer *buffer, size_t extra);
/* For at least one byte. Returns where they would go. */
char *buffer_reserve(struct buffer *buffer, size_t extra);

void buffer_add_number(struct buffer *buffer, uint64_t number);
[[gnu::format(printf, 2, 3)]] void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Leaves it empty and usable. */
void buffer_free(struct buffer *buffer);

/* Adds `length` bytes, at least one, for the caller to fill in. */
[[gnu::returns_nonnull]] static inline char *buffer_extend(struct buffer *buffer, size_t length)
{
    bool has_room = buffer->data != nullptr && buffer->capacity - buffer->length >= length;
    char *end = has_room ? buffer->data + buffer->length : buffer_reserve(buffer, length);
    buffer->length += length;
    return end;
}

static inline void buffer_add(struct buffer *buffer, struct text text)
{
    if (text.length > 0)
        memcpy(buffer_extend(buffer, text.length), text.at, text.length);
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data, buffer->length};
}

#endif
