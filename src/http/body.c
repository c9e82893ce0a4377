#include "http/body.h"

#include <stdckdint.h>

#include "base/hex.h"

static constexpr int CHUNK_LINE_MAX = 4096;

struct codings {
    bool present, unknown, chunked, after_chunked;
};

static void read_codings(struct codings *codings, struct text list)
{
    codings->present = true;
    for (struct text coding; list_next(&list, &coding);) {
        codings->after_chunked |= codings->chunked;
        if (text_equals_any_case(coding, TEXT("chunked")))
            codings->chunked = true;
        else
            codings->unknown = true;
    }
}

enum fault body_begin(struct body *body, const struct fields *fields, bool is_1_0,
                      size_t max_trailers)
{
    *body = (struct body){.next = BODY_DONE, .max_trailers = max_trailers};
    struct codings codings = {};
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        if (field->kind == FIELD_TRANSFER_ENCODING)
            read_codings(&codings, field->value);
        if (field->kind != FIELD_CONTENT_LENGTH)
            continue;
        if (body->framing == FRAMING_LENGTH || !number_read(field->value, &body->left) ||
            body->left == UINT64_MAX)
            return FAULT_BAD_LENGTH;
        body->framing = FRAMING_LENGTH;
        body->next = body->left > 0 ? BODY_DATA : BODY_DONE;
    }
    if (!codings.present)
        return FAULT_NONE;
    if (body->framing == FRAMING_LENGTH || is_1_0 || codings.after_chunked)
        return FAULT_BAD_LENGTH;
    if (codings.unknown)
        return FAULT_UNKNOWN_CODING;
    body->framing = FRAMING_CHUNKED;
    body->next = BODY_CHUNK_SIZE;
    return codings.chunked ? FAULT_NONE : FAULT_BAD_LENGTH;
}

void body_begin_until_close(struct body *body)
{
    *body = (struct body){.framing = FRAMING_CLOSE, .next = BODY_DATA, .left = UINT64_MAX};
}

void body_begin_empty(struct body *body)
{
    *body = (struct body){.next = BODY_DONE};
}

void body_free(struct body *body)
{
    buffer_free(&body->trailers);
}

void body_skip(struct body *body, size_t length)
{
    body->left -= length;
    if (body->left == 0)
        body->next = body->framing == FRAMING_CHUNKED ? BODY_CHUNK_END : BODY_DONE;
}

/* Each reader below takes what it can off `rest`, and takes nothing while it needs more. */

static enum fault read_chunk_end(struct body *body, struct text *rest)
{
    if (rest->at[0] != '\r' || (rest->length > 1 && rest->at[1] != '\n'))
        return FAULT_BAD_CHUNK;
    if (rest->length > 1) {
        *rest = text_after(*rest, 2);
        body->next = BODY_CHUNK_SIZE;
    }
    return FAULT_NONE;
}

static bool is_chunk_extension(struct text text)
{
    text = text_trim(text);
    return text.length == 0 ||
           (text.at[0] == ';' && memchr(text.at, '\r', text.length) == nullptr &&
            memchr(text.at, '\0', text.length) == nullptr);
}

static enum fault read_chunk_size(struct body *body, struct text *rest)
{
    struct text line = text_first(*rest, CHUNK_LINE_MAX);
    int64_t size = 0;
    size_t digits = 0;
    for (; digits < line.length && hex_value(line.at[digits]) < 16; digits++)
        if (ckd_mul(&size, size, 16) || ckd_add(&size, size, hex_value(line.at[digits])))
            return FAULT_BAD_CHUNK;
    bool is_bare = digits + 1 < line.length && line.at[digits + 1] == '\n';
    const char *end = is_bare ? line.at + digits + 1 : memchr(line.at, '\n', line.length);
    if (digits == 0 || (end == nullptr && line.length == CHUNK_LINE_MAX))
        return FAULT_BAD_CHUNK;
    if (end == nullptr)
        return FAULT_NONE;
    line.length = (size_t)(end - line.at) - 1;
    if (end[-1] != '\r' || !is_chunk_extension(text_after(line, digits)))
        return FAULT_BAD_CHUNK;
    *rest = text_after(*rest, line.length + 2);
    body->left = (uint64_t)size;
    body->next = size > 0 ? BODY_DATA : BODY_TRAILERS;
    return FAULT_NONE;
}

/* A receiver may merge trailers into the head, so none passes that could frame, route or steer. */
static bool may_trail(struct text name)
{
    enum field_kind kind = field_kind_of(name);
    return kind == FIELD_OTHER || kind == FIELD_REQUEST_ID || kind == FIELD_TRACEPARENT;
}

static enum fault read_trailers(struct body *body, struct text *rest)
{
    size_t length = section_length(text_first(*rest, body->max_trailers), &body->searched);
    if (length == 0)
        return rest->length >= body->max_trailers ? FAULT_HEAD_SIZE : FAULT_NONE;
    struct text section = text_first(*rest, length);
    if (memchr(section.at, '\0', length) != nullptr)
        return FAULT_BAD_CHUNK;
    for (struct text line; line_next(&section, &line);) {
        if (line.length == 0) {
            *rest = text_after(*rest, length);
            body->next = BODY_DONE;
            return FAULT_NONE;
        }
        struct field field;
        if (!field_line_split(line, &field))
            break;
        if (may_trail(field.name))
            field_write(&body->trailers, field.name, text_trim(field.value));
    }
    return FAULT_BAD_CHUNK;
}

static void read_data(struct body *body, struct text *rest, char *bytes, struct text *joined)
{
    struct text data = text_first(*rest, body->left);
    if (joined->length == 0)
        joined->at = data.at;
    else
        memmove(bytes + (joined->at - bytes) + joined->length, data.at, data.length);
    joined->length += data.length;
    *rest = text_after(*rest, data.length);
    body_skip(body, data.length);
}

struct body_piece body_decode(struct body *body, char *bytes, size_t length)
{
    struct body_piece piece = {};
    struct text rest = {bytes, length};
    while (rest.length > 0 && !body_is_done(body) && piece.fault == FAULT_NONE) {
        if (body->next == BODY_DATA)
            read_data(body, &rest, bytes, &piece.data);
        else if (body->next == BODY_CHUNK_END)
            piece.fault = read_chunk_end(body, &rest);
        else if (body->next == BODY_CHUNK_SIZE)
            piece.fault = read_chunk_size(body, &rest);
        else
            piece.fault = read_trailers(body, &rest);
        if (piece.used == length - rest.length)
            break;
        piece.used = length - rest.length;
    }
    return piece;
}
