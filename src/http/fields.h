/* Field lines: their syntax, and which names mean something to retryd. */
#ifndef RETRYD_HTTP_FIELDS_H
#define RETRYD_HTTP_FIELDS_H

#include "base/buffer.h"

enum field_kind : uint8_t {
    FIELD_OTHER,
    FIELD_HOST,
    FIELD_CONTENT_LENGTH,
    FIELD_TRANSFER_ENCODING,
    FIELD_CONNECTION,
    FIELD_UPGRADE,
    FIELD_HOP_BY_HOP, /* any other that stops here, by its nature or because Connection names it */
    FIELD_EXPECT,
    FIELD_AUTHORIZATION,
    FIELD_CONDITION,
    FIELD_IDEMPOTENCY_KEY,
    FIELD_FORWARDED_FOR,
    FIELD_FORWARDED_PROTO,
    FIELD_REQUEST_ID,
    FIELD_TRACEPARENT,
    FIELD_RETRY_AFTER,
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
    struct field *items;
    size_t count, capacity;
};

void fields_add(struct fields *fields, struct text name, struct text value);
void fields_free(struct fields *fields);

struct connection_options {
    bool close, keep_alive, upgrade;
};

/* Reads Connection, and marks the fields that it names as hop-by-hop. */
struct connection_options fields_read_connection(struct fields *fields);

enum field_kind field_kind_of(struct text name);

/* Whether the field would be untrue of a response whose body was dropped. */
bool field_describes_body(struct text name);

void field_write(struct buffer *head, struct text name, struct text value);

/* How many of the first bytes are token characters (RFC 9110, 5.6.2). */
size_t token_length(struct text text);

/* The next non-empty member of a comma-separated list, or false. */
bool list_next(struct text *rest, struct text *member);

/* Digits and nothing else. A number past INT64_MAX gives UINT64_MAX. */
[[nodiscard]] bool number_read(struct text text, uint64_t *number);

/* Takes one line that ends in CRLF off `rest`. False if it holds a bare CR or ends otherwise. */
bool line_next(struct text *rest, struct text *line);

/* Splits `name: value`. False for a folded line, or a name that is no token. */
[[nodiscard]] bool field_line_split(struct text line, struct field *field);

/* The length of a head or trailer section, with its blank line, or 0 if that has not come yet.
 * `searched` starts at 0 and carries over between calls, so a trickled head is searched once. */
size_t section_length(struct text bytes, size_t *searched);

#endif
