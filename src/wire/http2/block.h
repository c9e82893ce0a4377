/* Gathering a decoded header block into fields. */
#ifndef RETRYD_WIRE_HTTP2_BLOCK_H
#define RETRYD_WIRE_HTTP2_BLOCK_H

#include "http/fields.h"

struct block_field {
    uint32_t name_length, value_length;
};

/* The block that is coming in. All zeros is an empty one. */
struct block {
    struct buffer bytes;
    VECTOR(struct block_field) fields;
    size_t size; /* as HTTP/1 would count it; past the limit, fields are only counted */
};

void block_add(struct block *block, struct text name, struct text value, size_t limit);
void block_clear(struct block *block);
void block_free(struct block *block);

/* Takes the next field, starting from a `rest` of all its bytes. */
static inline struct field block_next(const struct block_field *lengths, struct text *rest)
{
    struct field field = {.name = {rest->at, lengths->name_length},
                          .value = {rest->at + lengths->name_length, lengths->value_length}};
    *rest = text_after(*rest, (size_t)lengths->name_length + lengths->value_length);
    return field;
}

/* Those that may pass, as lines. */
void block_write_trailers(const struct block *block, struct buffer *out);

/* Keeps a response's head for later. Unpacking takes it off the front, and returns its status. */
void block_pack(const struct block *block, struct buffer *out);
struct text block_unpack(struct text *packed, struct fields *fields);

#endif
