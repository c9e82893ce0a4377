#include "http/fields.h"

#include <stdckdint.h>
#include <stdlib.h>

static inline uint64_t folded_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word | 0x2020202020202020;
}

/* Every field of every message passes here, so it compares eight bytes at once. Among the bytes of
 * a token, only a letter's other case folds to a byte of a known name. */
[[gnu::always_inline]] static inline bool is_named(struct text name, struct text known)
{
    if (name.length != known.length)
        return false;
    size_t done = 0;
    for (; done + 8 <= known.length; done += 8)
        if (folded_word(name.at + done) != folded_word(known.at + done))
            return false;
    for (; done < known.length; done++)
        if ((name.at[done] | 0x20) != known.at[done])
            return false;
    return true;
}

#define KNOWN(known, kind)           \
    if (is_named(name, TEXT(known))) \
    return kind

enum field_kind field_kind_of(struct text name)
{
    KNOWN("host", FIELD_HOST);
    KNOWN("content-length", FIELD_CONTENT_LENGTH);
    KNOWN("transfer-encoding", FIELD_TRANSFER_ENCODING);
    KNOWN("connection", FIELD_CONNECTION);
    KNOWN("upgrade", FIELD_UPGRADE);
    KNOWN("keep-alive", FIELD_HOP_BY_HOP);
    KNOWN("te", FIELD_TE);
    KNOWN("http2-settings", FIELD_HOP_BY_HOP);
    KNOWN("proxy-connection", FIELD_HOP_BY_HOP);
    KNOWN("proxy-authenticate", FIELD_HOP_BY_HOP);
    KNOWN("proxy-authorization", FIELD_HOP_BY_HOP);
    KNOWN("expect", FIELD_EXPECT);
    KNOWN("max-forwards", FIELD_MAX_FORWARDS);
    KNOWN("authorization", FIELD_AUTHORIZATION);
    KNOWN("if-match", FIELD_CONDITION);
    KNOWN("if-none-match", FIELD_CONDITION);
    KNOWN("if-unmodified-since", FIELD_CONDITION);
    KNOWN("idempotency-key", FIELD_IDEMPOTENCY_KEY);
    KNOWN("x-forwarded-for", FIELD_FORWARDED_FOR);
    KNOWN("x-forwarded-proto", FIELD_FORWARDED_PROTO);
    KNOWN("x-request-id", FIELD_REQUEST_ID);
    KNOWN("traceparent", FIELD_TRACEPARENT);
    KNOWN("location", FIELD_LOCATION);
    KNOWN("retry-after", FIELD_RETRY_AFTER);
    KNOWN("retry-after-ms", FIELD_RETRY_AFTER_MS);
    KNOWN("x-should-retry", FIELD_SHOULD_RETRY);
    KNOWN("stripe-should-retry", FIELD_SHOULD_RETRY);
    KNOWN("retryd-attempt", FIELD_RETRYD_ATTEMPT);
    KNOWN("retryd-deadline-ms", FIELD_RETRYD_DEADLINE);
    KNOWN("retryd-attempts", FIELD_RETRYD_ATTEMPTS);
    KNOWN("retryd-stop", FIELD_RETRYD_STOP);
    return FIELD_OTHER;
}

static int compare_names(const void *first, const void *second)
{
    const struct text *a = first;
    const struct text *b = second;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return strncasecmp(a->at, b->at, a->length);
}

/* Sorted, so that thousands of names against thousands of fields stay cheap. */
static void mark_named(struct fields *fields, struct text *names, size_t count)
{
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < fields->count; i++) {
        struct field *field = &fields->items[i];
        bool is_exempt = field->kind == FIELD_TE || field->kind == FIELD_HOST ||
                         field->kind == FIELD_CONTENT_LENGTH ||
                         field->kind == FIELD_TRANSFER_ENCODING;
        if (!is_exempt && bsearch(&field->name, names, count, sizeof *names, compare_names))
            field->kind = FIELD_HOP_BY_HOP;
    }
}

struct connection_options fields_read_connection(struct fields *fields)
{
    struct connection_options options = {};
    VECTOR(struct text) names = {};
    for (size_t i = 0; i < fields->count; i++) {
        if (fields->items[i].kind != FIELD_CONNECTION)
            continue;
        struct text option;
        for (struct text rest = fields->items[i].value; list_next(&rest, &option);) {
            if (text_equals_any_case(option, TEXT("keep-alive")))
                options.keep_alive = true;
            else if (text_equals_any_case(option, TEXT("close")))
                options.close = true;
            else if (text_equals_any_case(option, TEXT("upgrade")))
                options.upgrade = true;
            else
                *VECTOR_ADD(&names) = option;
        }
    }
    if (names.count > 0) {
        mark_named(fields, names.items, names.count);
        VECTOR_FREE(&names);
    }
    return options;
}

void field_write(struct buffer *head, struct text name, struct text value)
{
    char *end = buffer_extend(head, name.length + value.length + 4);
    end = mempcpy(end, name.at, name.length);
    end = mempcpy(end, ": ", 2);
    if (value.length > 0)
        end = mempcpy(end, value.at, value.length);
    end[0] = '\r';
    end[1] = '\n';
}

void field_write_number(struct buffer *head, struct text name, uint64_t value)
{
    buffer_add(head, name);
    buffer_add(head, TEXT(": "));
    buffer_add_number(head, value);
    buffer_add(head, TEXT("\r\n"));
}

struct text field_find(struct text lines, struct text name)
{
    for (struct field field; field_next(&lines, &field);)
        if (text_equals_any_case(field.name, name))
            return field.value;
    return TEXT("");
}

void field_remove(struct buffer *lines, size_t start, struct text name)
{
    struct text rest = text_after(buffer_text(lines), start);
    lines->length = start;
    for (struct field field; field_next(&rest, &field);) {
        size_t length = field.name.length + field.value.length + 4;
        if (text_equals_any_case(field.name, name))
            continue;
        memmove(lines->data + lines->length, field.name.at, length);
        lines->length += length;
    }
}

bool field_may_trail(struct text name)
{
    enum field_kind kind = field_kind_of(name);
    return kind == FIELD_OTHER || kind == FIELD_REQUEST_ID || kind == FIELD_TRACEPARENT;
}

size_t token_length(struct text text)
{
    static const char is_token[256] = "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                      "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                      "\0!\0#$%&'\0\0*+\0-.\0"
                                      "0123456789\0\0\0\0\0\0"
                                      "\0ABCDEFGHIJKLMNO"
                                      "PQRSTUVWXYZ\0\0\0^_"
                                      "`abcdefghijklmno"
                                      "pqrstuvwxyz\0|\0~";
    size_t length = 0;
    while (length < text.length && is_token[(unsigned char)text.at[length]] != 0)
        length++;
    return length;
}

bool list_next(struct text *rest, struct text *member)
{
    while (rest->length > 0) {
        *member = text_trim(text_split(rest, ','));
        if (member->length > 0)
            return true;
    }
    return false;
}

bool list_has(struct text list, struct text member)
{
    for (struct text each; list_next(&list, &each);)
        if (text_equals_any_case(each, member))
            return true;
    return false;
}

bool number_read(struct text text, uint64_t *number)
{
    int64_t value = 0;
    bool is_too_large = false;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = (unsigned char)text.at[i] - (unsigned)'0';
        if (digit > 9)
            return false;
        is_too_large |= ckd_mul(&value, value, 10) || ckd_add(&value, value, digit);
    }
    *number = is_too_large ? UINT64_MAX : (uint64_t)value;
    return text.length > 0;
}

bool line_next(struct text *rest, struct text *line)
{
    size_t before = rest->length;
    *line = text_split(rest, '\n');
    if (line->length == 0 || line->length == before)
        return false;
    line->length--;
    return memchr(line->at, '\r', line->length + 1) == line->at + line->length;
}

bool field_line_split(struct text line, struct field *field)
{
    size_t length = token_length(line);
    if (length == 0 || length == line.length || line.at[length] != ':')
        return false;
    field->name = text_first(line, length);
    field->value = text_after(line, length + 1);
    return true;
}
