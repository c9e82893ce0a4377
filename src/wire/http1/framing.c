#include "wire/http1/framing.h"

#include <stdckdint.h>

#include "base/hex.h"
#include "wire/http1/mend.h"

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

enum fault decoder_begin(struct decoder *decoder, const struct fields *fields, bool is_1_0)
{
    decoder_begin_empty(decoder);
    struct codings codings = {};
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        if (field->kind == FIELD_TRANSFER_ENCODING)
            read_codings(&codings, field->value);
        if (field->kind != FIELD_CONTENT_LENGTH)
            continue;
        if (decoder->framing == FRAMING_LENGTH || !number_read(field->value, &decoder->left) ||
            decoder->left == UINT64_MAX)
            return FAULT_BAD_LENGTH;
        decoder->framing = FRAMING_LENGTH;
        decoder->next = decoder->left > 0 ? DECODER_DATA : DECODER_DONE;
    }
    if (!codings.present)
        return FAULT_NONE;
    if (decoder->framing == FRAMING_LENGTH || is_1_0 || codings.after_chunked)
        return FAULT_BAD_LENGTH;
    if (codings.unknown)
        return FAULT_UNKNOWN_CODING;
    decoder->framing = FRAMING_CHUNKED;
    decoder->next = DECODER_CHUNK_SIZE;
    return codings.chunked ? FAULT_NONE : FAULT_BAD_LENGTH;
}

void decoder_begin_until_close(struct decoder *decoder)
{
    decoder_begin_empty(decoder);
    decoder->framing = FRAMING_CLOSE;
    decoder->next = DECODER_DATA;
    decoder->left = UINT64_MAX;
}

void decoder_begin_empty(struct decoder *decoder)
{
    *decoder = (struct decoder){.next = DECODER_DONE,
                                .max_trailers = decoder->max_trailers,
                                .mends_trailers = decoder->mends_trailers};
}

void decoder_free(struct decoder *decoder)
{
    buffer_free(&decoder->trailers);
}

void decoder_skip(struct decoder *decoder, size_t length)
{
    decoder->left -= length;
    if (decoder->left == 0)
        decoder->next = decoder->framing == FRAMING_CHUNKED ? DECODER_CHUNK_END : DECODER_DONE;
}

/* Each reader below takes what it can off `rest`, and takes nothing while it needs more. */

static enum fault read_chunk_end(struct decoder *decoder, struct text *rest)
{
    if (rest->at[0] != '\r' || (rest->length > 1 && rest->at[1] != '\n'))
        return FAULT_BAD_CHUNK;
    if (rest->length > 1) {
        *rest = text_after(*rest, 2);
        decoder->next = DECODER_CHUNK_SIZE;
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

static enum fault read_chunk_size(struct decoder *decoder, struct text *rest)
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
    decoder->left = (uint64_t)size;
    decoder->next = size > 0 ? DECODER_DATA : DECODER_TRAILERS;
    return FAULT_NONE;
}

static bool keep_trailers(struct decoder *decoder, struct text section)
{
    if (memchr(section.at, '\0', section.length) != nullptr)
        return false;
    struct field field;
    for (struct text line; line_next(&section, &line);) {
        if (line.length == 0)
            return true;
        if (!field_line_split(line, &field))
            break;
        if (field_may_trail(field.name))
            field_write(&decoder->trailers, field.name, text_trim(field.value));
    }
    return false;
}

static bool keep_mended_trailers(struct decoder *decoder, struct text section)
{
    struct buffer mended = {};
    mend_field_lines(section, &mended);
    decoder->has_mended = !text_equals(buffer_text(&mended), section);
    bool is_kept = keep_trailers(decoder, buffer_text(&mended));
    buffer_free(&mended);
    return is_kept;
}

static enum fault read_trailers(struct decoder *decoder, struct text *rest)
{
    size_t length = section_length(text_first(*rest, decoder->max_trailers), &decoder->searched);
    if (length == 0)
        return rest->length >= decoder->max_trailers ? FAULT_HEAD_SIZE : FAULT_NONE;
    struct text section = text_first(*rest, length);
    bool mends = decoder->mends_trailers && !text_equals(section, TEXT("\r\n"));
    if (!(mends ? keep_mended_trailers(decoder, section) : keep_trailers(decoder, section)))
        return FAULT_BAD_CHUNK;
    *rest = text_after(*rest, length);
    decoder->next = DECODER_DONE;
    return FAULT_NONE;
}

static void read_data(struct decoder *decoder, struct text *rest, char *bytes, struct text *joined)
{
    struct text data = text_first(*rest, decoder->left);
    if (joined->length == 0)
        joined->at = data.at;
    else
        memmove(bytes + (joined->at - bytes) + joined->length, data.at, data.length);
    joined->length += data.length;
    *rest = text_after(*rest, data.length);
    decoder_skip(decoder, data.length);
}

struct decoded decoder_run(struct decoder *decoder, char *bytes, size_t length)
{
    struct decoded piece = {};
    struct text rest = {bytes, length};
    while (rest.length > 0 && !decoder_is_done(decoder) && piece.fault == FAULT_NONE) {
        if (decoder->next == DECODER_DATA)
            read_data(decoder, &rest, bytes, &piece.data);
        else if (decoder->next == DECODER_CHUNK_END)
            piece.fault = read_chunk_end(decoder, &rest);
        else if (decoder->next == DECODER_CHUNK_SIZE)
            piece.fault = read_chunk_size(decoder, &rest);
        else
            piece.fault = read_trailers(decoder, &rest);
        if (piece.used == length - rest.length)
            break;
        piece.used = length - rest.length;
    }
    return piece;
}

/* A bare LF ends a line here too, so that such a head is judged at once instead of awaited. */
size_t section_length(struct text bytes, size_t *searched)
{
    for (size_t next = *searched; next < bytes.length;) {
        const char *found = memchr(bytes.at + next, '\n', bytes.length - next);
        if (found == nullptr)
            break;
        size_t line_end = (size_t)(found - bytes.at);
        next = line_end + 1;
        if (line_end > 0 && bytes.at[line_end - 1] == '\r')
            line_end--;
        if (line_end == 0 || bytes.at[line_end - 1] == '\n') {
            *searched = 0;
            return next;
        }
    }
    *searched = bytes.length;
    return 0;
}
