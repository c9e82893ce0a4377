/* Field lines: their syntax, and which names mean something to retryd. */
#ifndef RETRYD_HTTP_FIELDS_H
#define RETRYD_HTTP_FIELDS_H

#include "base/buffer.h"
#include "base/vector.h"

constexpr uint64_t LENGTH_UNKNOWN = UINT64_MAX;

enum field_kind : uint8_t {
    FIELD_OTHER,
    FIELD_HOST,
    FIELD_CONTENT_LENGTH,
    FIELD_TRANSFER_ENCODING,
    FIELD_CONNECTION,
    FIELD_UPGRADE,
    FIELD_TE,
    FIELD_HOP_BY_HOP, /* any other that stops here, by its nature or because Connection names it */
    FIELD_EXPECT,
    FIELD_MAX_FORWARDS,
    FIELD_AUTHORIZATION,
    FIELD_CONDITION,
    FIELD_IDEMPOTENCY_KEY,
    FIELD_FORWARDED_FOR,
    FIELD_FORWARDED_PROTO,
    FIELD_REQUEST_ID,
    FIELD_TRACEPARENT,
    FIELD_LOCATION,
    FIELD_RETRY_AFTER,
    FIELD_RETRY_AFTER_MS,
    FIELD_SHOULD_RETRY,
    FIELD_RETRYD_ATTEMPT,
    FIELD_RETRYD_DEADLINE,
    FIELD_RETRYD_ATTEMPTS,
    FIELD_RETRYD_STOP,
};

struct field {
    struct text name, value;
    enum field_kind kind;
};

/* One head's fields, in order. They point into memory that the parser owns. */
struct fields {
    VECTOR_MEMBERS(struct field);
};

/* The name must be a token. */
enum field_kind field_kind_of(struct text name);

static inline void fields_add(struct fields *fields, struct text name, struct text value)
{
    *VECTOR_ADD(fields) = (struct field){name, text_trim(value), field_kind_of(name)};
}

struct connection_options {
    bool close, keep_alive, upgrade;
};

/* Reads Connection, and marks the fields that it names as hop-by-hop. */
struct connection_options fields_read_connection(struct fields *fields);

/* A receiver may merge trailers into the head, so none passes that could frame, route or steer. */
bool field_may_trail(struct text name);

void field_write(struct buffer *head, struct text name, struct text value);
void field_write_number(struct buffer *head, struct text name, uint64_t value);

/* Takes one field off lines that field_write wrote. */
static inline bool field_next(struct text *lines, struct field *field)
{
    if (lines->length == 0)
        return false;
    const char *end = lines->at + lines->length;
    const char *colon = memchr(lines->at, ':', lines->length);
    const char *next = (const char *)memchr(colon, '\n', (size_t)(end - colon)) + 1;
    field->name = (struct text){lines->at, (size_t)(colon - lines->at)};
    field->value = (struct text){colon + 2, (size_t)(next - colon) - 4};
    *lines = (struct text){next, (size_t)(end - next)};
    return true;
}

/* The first value of that name among such lines; empty if there is none. */
struct text field_find(struct text lines, struct text name);

/* Removes every field of that name from such lines, which begin at `start`. */
void field_remove(struct buffer *lines, size_t start, struct text name);

/* A part of a head, by position, since its buffer moves as it grows. */
struct span {
    uint32_t start, length;
};

static inline struct text span_text(const struct buffer *head, struct span part)
{
    return text_first(text_after(buffer_text(head), part.start), part.length);
}

/* One that no field's value may hold. */
static inline bool is_control_byte(char byte)
{
    return ((unsigned char)byte < ' ' && byte != '\t') || byte == 0x7f;
}

/* How many of the first bytes are token characters (RFC 9110, 5.6.2). */
size_t token_length(struct text text);

/* The next non-empty member of a comma-separated list, or false. */
bool list_next(struct text *rest, struct text *member);

/* In any letter case. */
bool list_has(struct text list, struct text member);

/* Digits and nothing else. A number past INT64_MAX gives UINT64_MAX. */
[[nodiscard]] bool number_read(struct text text, uint64_t *number);

/* Takes one line that ends in CRLF off `rest`. False if it holds a bare CR or ends otherwise. */
bool line_next(struct text *rest, struct text *line);

/* Splits `name: value`. False for a folded line, or a name that is no token. */
[[nodiscard]] bool field_line_split(struct text line, struct field *field);

#endif
