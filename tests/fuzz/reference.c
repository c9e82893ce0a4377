#include "reference.h"

#include <ctype.h>
#include <nghttp2/nghttp2.h>

#include "target.h"

static bool is_token(struct text text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((unsigned char)text.at[i]) &&
            !contains(TEXT("!#$%&'*+-.^_`|~"), (struct text){text.at + i, 1}))
            return false;
    return text.length > 0;
}

/* Takes digits off `rest`. UINT64_MAX if there are none, or the number is past INT64_MAX. */
static uint64_t take_number(struct text *rest, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t number = 0;
    size_t length = 0;
    for (; length < rest->length; length++) {
        const char *digit = memchr(digits, tolower((unsigned char)rest->at[length]), base);
        if (digit == nullptr)
            break;
        if (__builtin_mul_overflow(number, base, &number) || number > INT64_MAX)
            return UINT64_MAX;
        number += (uint64_t)(digit - digits);
    }
    *rest = text_after(*rest, length);
    return length > 0 && number <= INT64_MAX ? number : UINT64_MAX;
}

static enum shape take_line(struct text *rest, struct text *line)
{
    if (!contains(*rest, TEXT("\r\n")))
        return contains(*rest, TEXT("\n")) ? SHAPE_INVALID : SHAPE_UNFINISHED;
    *line = take_until(rest, TEXT("\r\n"));
    bool is_clean = !contains(*line, TEXT("\r")) && !contains(*line, TEXT("\n")) &&
                    !contains(*line, TEXT("\0"));
    return is_clean ? SHAPE_WHOLE : SHAPE_INVALID;
}

static enum shape take_fields(struct text *rest, struct text *field_lines)
{
    *field_lines = text_first(*rest, 0);
    for (;;) {
        struct text line;
        enum shape shape = take_line(rest, &line);
        if (shape != SHAPE_WHOLE || line.length == 0)
            return shape;
        field_lines->length += line.length + 2;
        if (!contains(line, TEXT(":")) || !is_token(text_split(&line, ':')))
            return SHAPE_INVALID;
    }
}

bool reference_next_field(struct text *field_lines, struct text *name, struct text *value)
{
    struct text line = take_until(field_lines, TEXT("\r\n"));
    *name = text_split(&line, ':');
    *value = text_trim(line);
    return name->length > 0;
}

int reference_count(const struct parsed *message, const char *name, struct text *value)
{
    int count = 0;
    struct text rest = message->field_lines;
    for (struct text found, its_value; reference_next_field(&rest, &found, &its_value);) {
        if (!text_equals_any_case(found, text_of(name)))
            continue;
        count++;
        if (value != nullptr)
            *value = its_value;
    }
    return count;
}

static bool is_version(struct text text)
{
    return text.length == 8 && text_equals(text_first(text, 7), TEXT("HTTP/1.")) &&
           isdigit((unsigned char)text.at[7]);
}

enum shape reference_request_head(struct text *rest, struct parsed *message)
{
    struct text line = {};
    enum shape shape = SHAPE_WHOLE;
    while (shape == SHAPE_WHOLE && line.length == 0)
        shape = take_line(rest, &line);
    if (shape != SHAPE_WHOLE)
        return shape;
    message->method = text_split(&line, ' ');
    message->target = text_split(&line, ' ');
    if (!is_token(message->method) || message->target.length == 0 ||
        contains(message->target, TEXT("\t")) || !is_version(line))
        return SHAPE_INVALID;
    return take_fields(rest, &message->field_lines);
}

enum shape reference_response_head(struct text *rest, struct parsed *message)
{
    struct text line;
    enum shape shape = take_line(rest, &line);
    if (shape != SHAPE_WHOLE)
        return shape;
    bool has_version = is_version(text_split(&line, ' '));
    struct text code = text_split(&line, ' ');
    uint64_t status = take_number(&code, 10);
    if (!has_version || code.length > 0 || status < 100 || status > 999)
        return SHAPE_INVALID;
    message->status = (int)status;
    return take_fields(rest, &message->field_lines);
}

static enum shape take_data(struct text *rest, uint64_t length, struct buffer *body)
{
    struct text data = text_first(*rest, length);
    buffer_add(body, data);
    *rest = text_after(*rest, data.length);
    return data.length == length ? SHAPE_WHOLE : SHAPE_UNFINISHED;
}

enum shape reference_chunks(struct text *rest, struct buffer *body)
{
    for (;;) {
        struct text line;
        enum shape shape = take_line(rest, &line);
        if (shape != SHAPE_WHOLE)
            return shape;
        uint64_t size = take_number(&line, 16);
        if (size == UINT64_MAX || text_trim(text_split(&line, ';')).length > 0)
            return SHAPE_INVALID;
        if (size == 0)
            return take_fields(rest, &line);
        shape = take_data(rest, size, body);
        if (shape == SHAPE_WHOLE)
            shape = take_line(rest, &line);
        if (shape != SHAPE_WHOLE)
            return shape;
        if (line.length > 0)
            return SHAPE_INVALID;
    }
}

/* Whether the Transfer-Encoding fields together list chunked and nothing else. */
static bool is_only_chunked(const struct parsed *message)
{
    int chunked = 0, others = 0;
    struct text rest = message->field_lines;
    for (struct text name, list; reference_next_field(&rest, &name, &list);) {
        while (text_equals_any_case(name, TEXT("transfer-encoding")) && list.length > 0) {
            struct text coding = text_trim(text_split(&list, ','));
            if (text_equals_any_case(coding, TEXT("chunked")))
                chunked++;
            else if (coding.length > 0)
                others++;
        }
    }
    return chunked == 1 && others == 0;
}

/* `unframed` is the length of a body that no field frames. */
static enum shape take_body(struct text *rest, uint64_t unframed, struct parsed *message)
{
    struct text digits = {};
    int lengths = reference_count(message, "content-length", &digits);
    if (reference_count(message, "transfer-encoding", nullptr) > 0)
        return lengths == 0 && is_only_chunked(message) ? reference_chunks(rest, &message->body)
                                                        : SHAPE_INVALID;
    if (lengths == 0)
        return take_data(rest, unframed, &message->body);
    uint64_t length = take_number(&digits, 10);
    if (lengths > 1 || length == UINT64_MAX || digits.length > 0)
        return SHAPE_INVALID;
    return take_data(rest, length, &message->body);
}

enum shape reference_request(struct text *rest, struct parsed *message)
{
    enum shape shape = reference_request_head(rest, message);
    return shape == SHAPE_WHOLE ? take_body(rest, 0, message) : shape;
}

enum shape reference_response(struct text *rest, struct text method, struct parsed *message)
{
    enum shape shape;
    do {
        message->status = 0;
        shape = reference_response_head(rest, message);
    } while (shape == SHAPE_WHOLE && message->status < 200 && message->status != 101);
    if (shape != SHAPE_WHOLE || text_equals(method, TEXT("HEAD")) || message->status == 101 ||
        message->status == 204 || message->status == 304)
        return shape;
    return take_body(rest, UINT64_MAX, message);
}

struct stream *reference_stream(const struct streams *streams, uint32_t id)
{
    VECTOR_EACH(stream, &streams->all)
        if (stream->id == id)
            return stream;
    return nullptr;
}

static uint32_t take_big_endian(struct text *rest, int bytes)
{
    uint32_t number = 0;
    while (bytes-- > 0)
        number = number << 8 | take_byte(rest);
    return number & INT32_MAX;
}

static bool may_be_sent(struct text name, struct text value)
{
    static const char *const hop_by_hop[] = {"connection", "keep-alive", "proxy-connection",
                                             "transfer-encoding", "upgrade"};
    for (size_t i = 0; i < sizeof hop_by_hop / sizeof *hop_by_hop; i++)
        if (text_equals(name, text_of(hop_by_hop[i])))
            return false;
    for (size_t i = 0; i < name.length; i++)
        if (isupper((unsigned char)name.at[i]))
            return false;
    return is_token(name) && nghttp2_check_header_value((const uint8_t *)value.at, value.length) &&
           (!text_equals(name, TEXT("te")) || text_equals(value, TEXT("trailers")));
}

static void note_field(struct stream *stream, struct text name, struct text value)
{
    if (text_equals(name, TEXT(":method"))) {
        buffer_add(&stream->method, value);
    } else if (text_equals(name, TEXT(":path"))) {
        buffer_add(&stream->target, value);
    } else if (text_equals(name, TEXT(":status"))) {
        stream->message.status = (int)(take_number(&value, 10) % 1000);
    } else if (!text_equals(name, TEXT(":scheme"))) {
        name = text_equals(name, TEXT(":authority")) ? TEXT("host") : name;
        stream->has_bad_field |= !may_be_sent(name, value);
        struct buffer *lines = stream->has_head ? &stream->trailers : &stream->lines;
        buffer_add(lines, name);
        buffer_add(lines, TEXT(": "));
        buffer_add(lines, value);
        buffer_add(lines, TEXT("\r\n"));
    }
}

static bool is_open(const struct stream *stream)
{
    return stream->shape == SHAPE_UNFINISHED && !stream->is_reset;
}

/* Passes over an interim response. Returns whether the block decodes. */
static bool note_block(struct stream *stream, nghttp2_hd_inflater *inflater, struct text block)
{
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
        nghttp2_nv field;
        flags = 0;
        ssize_t used = nghttp2_hd_inflate_hd2(inflater, &field, &flags, (const uint8_t *)block.at,
                                              block.length, true);
        if (used < 0)
            return false;
        block = text_after(block, (size_t)used);
        if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0 && is_open(stream))
            note_field(stream, (struct text){(const char *)field.name, field.namelen},
                       (struct text){(const char *)field.value, field.valuelen});
    }
    nghttp2_hd_inflate_end_headers(inflater);
    stream->has_head |= stream->message.status / 100 != 1;
    if (!stream->has_head)
        stream->lines.length = 0;
    stream->message.method = buffer_text(&stream->method);
    stream->message.target = buffer_text(&stream->target);
    stream->message.field_lines = buffer_text(&stream->lines);
    return true;
}

/* A response with no body may be to a HEAD, or a 304. */
static void note_end(struct stream *stream)
{
    const struct parsed *message = &stream->message;
    struct text digits = {};
    bool has_its_length = reference_count(message, "content-length", &digits) == 0 ||
                          take_number(&digits, 10) == message->body.length ||
                          (message->status != 0 && message->body.length == 0);
    stream->shape = has_its_length && stream->has_head ? SHAPE_WHOLE : SHAPE_INVALID;
}

struct frame {
    unsigned type, flags;
    uint32_t id;
    struct text payload; /* without padding and priority */
};

static bool take_frame(struct text *rest, struct frame *frame)
{
    if (rest->length < 9)
        return false;
    size_t length = take_big_endian(rest, 3);
    frame->type = take_byte(rest);
    frame->flags = take_byte(rest);
    frame->id = take_big_endian(rest, 4);
    struct text payload = text_first(*rest, length);
    if (payload.length < length)
        return false;
    *rest = text_after(*rest, length);
    if (frame->type <= NGHTTP2_HEADERS && (frame->flags & NGHTTP2_FLAG_PADDED) != 0) {
        size_t padding = take_byte(&payload);
        payload = text_first(payload, payload.length - padding);
    }
    if (frame->type == NGHTTP2_HEADERS && (frame->flags & NGHTTP2_FLAG_PRIORITY) != 0)
        payload = text_after(payload, text_first(payload, 5).length);
    frame->payload = payload;
    return true;
}

/* Returns whether the block is whole, and decodes. */
static bool take_block(struct streams *streams, nghttp2_hd_inflater *inflater, struct frame frame,
                       struct text *rest)
{
    struct stream *stream = reference_stream(streams, frame.id);
    if (stream == nullptr)
        *(stream = VECTOR_ADD(&streams->all)) =
            (struct stream){.id = frame.id, .shape = SHAPE_UNFINISHED};
    struct buffer block = {};
    do
        buffer_add(&block, frame.payload);
    while ((frame.flags & NGHTTP2_FLAG_END_HEADERS) == 0 && take_frame(rest, &frame));
    bool is_whole = (frame.flags & NGHTTP2_FLAG_END_HEADERS) != 0;
    streams->is_broken = is_whole && !note_block(stream, inflater, buffer_text(&block));
    buffer_free(&block);
    return is_whole && !streams->is_broken;
}

struct streams reference_streams(struct text bytes)
{
    struct streams streams = {.last_taken = INT32_MAX};
    nghttp2_hd_inflater *inflater = nullptr;
    REQUIRE(nghttp2_hd_inflate_new(&inflater) == 0);
    if (text_equals(text_first(bytes, PREFACE.length), PREFACE))
        bytes = text_after(bytes, PREFACE.length);
    for (struct frame frame; take_frame(&bytes, &frame);) {
        if (frame.type == NGHTTP2_HEADERS && !take_block(&streams, inflater, frame, &bytes))
            break;
        uint32_t last =
            frame.type == NGHTTP2_GOAWAY ? take_big_endian(&frame.payload, 4) : INT32_MAX;
        if (last < streams.last_taken)
            streams.last_taken = last;
        struct stream *stream = reference_stream(&streams, frame.id);
        if (stream == nullptr || !is_open(stream))
            continue;
        stream->is_reset = frame.type == NGHTTP2_RST_STREAM;
        if (frame.type == NGHTTP2_DATA)
            buffer_add(&stream->message.body, frame.payload);
        if (frame.type <= NGHTTP2_HEADERS && (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0)
            note_end(stream);
    }
    nghttp2_hd_inflate_del(inflater);
    return streams;
}

void reference_free_streams(struct streams *streams)
{
    VECTOR_EACH(stream, &streams->all) {
        buffer_free(&stream->message.body);
        buffer_free(&stream->method);
        buffer_free(&stream->target);
        buffer_free(&stream->lines);
        buffer_free(&stream->trailers);
    }
    VECTOR_FREE(&streams->all);
}
