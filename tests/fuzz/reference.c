#include "reference.h"

#include <ctype.h>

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
