#include "http/guard.h"

#include <ctype.h>

#include "http/fields.h"

bool guard_may_begin(struct text bytes)
{
    return token_length(text_first(bytes, 1)) == 1;
}

bool guard_is_host(struct text value)
{
    for (size_t i = 0; i < value.length; i++) {
        unsigned char byte = (unsigned char)value.at[i];
        if (byte <= ' ' || byte == 0x7f || byte == '/' || byte == '\\' || byte == '@' ||
            byte == '?' || byte == '#' || byte == ',')
            return false;
    }
    return true;
}

static bool is_visible(struct text target)
{
    for (size_t i = 0; i < target.length; i++)
        if ((unsigned char)target.at[i] <= ' ' || target.at[i] == 0x7f)
            return false;
    return target.length > 0;
}

/* The length of the scheme and authority of an absolute-form target, or 0 if it is none. */
static size_t origin_length(struct text target)
{
    struct text rest = target;
    struct text scheme = text_split(&rest, ':');
    if (!text_equals_any_case(scheme, TEXT("http")) && !text_equals_any_case(scheme, TEXT("https")))
        return 0;
    if (!text_equals(text_first(rest, 2), TEXT("//")))
        return 0;
    rest = text_after(rest, 2);
    struct text before_query = text_split(&rest, '?');
    struct text authority = text_split(&before_query, '/');
    if (authority.length == 0 || !guard_is_host(authority))
        return 0;
    return (size_t)(authority.at - target.at) + authority.length;
}

static enum fault check_target(struct request_line *line)
{
    if (text_equals(line->method, TEXT("CONNECT")))
        return FAULT_CONNECT;
    if (line->target.at[0] == '/')
        return FAULT_NONE;
    if (text_equals(line->target, TEXT("*")))
        return text_equals(line->method, TEXT("OPTIONS")) ? FAULT_NONE : FAULT_BAD_REQUEST_LINE;
    line->origin_length = origin_length(line->target);
    return line->origin_length > 0 ? FAULT_NONE : FAULT_BAD_REQUEST_LINE;
}

static bool is_version(struct text text)
{
    return text.length == 8 && text_equals(text_first(text, 5), TEXT("HTTP/")) &&
           isdigit((unsigned char)text.at[5]) && text.at[6] == '.' &&
           isdigit((unsigned char)text.at[7]);
}

static enum fault check_request_line(struct text rest, struct request_line *line)
{
    *line = (struct request_line){};
    line->method = text_split(&rest, ' ');
    line->target = text_split(&rest, ' ');
    if (line->method.length == 0 || token_length(line->method) != line->method.length ||
        !is_visible(line->target) || !is_version(rest))
        return FAULT_BAD_REQUEST_LINE;
    if (rest.at[5] != '1')
        return FAULT_BAD_VERSION;
    line->is_1_0 = rest.at[7] == '0';
    return check_target(line);
}

enum fault guard_check(char *head, size_t length, struct request_line *line,
                       struct text *field_lines)
{
    struct text rest = {head, length};
    struct text text;
    if (!line_next(&rest, &text))
        return FAULT_BAD_REQUEST_LINE;
    enum fault fault = check_request_line(text, line);
    if (fault != FAULT_NONE)
        return fault;
    *field_lines = rest;
    if (memchr(head, '\0', length) != nullptr)
        return FAULT_BAD_FIELD;
    while (line_next(&rest, &text)) {
        if (text.length == 0)
            return FAULT_NONE;
        struct field field;
        if (!field_line_split(text, &field))
            break;
        if (text_equals_any_case(field.name, TEXT("content-length")) ||
            text_equals_any_case(field.name, TEXT("transfer-encoding")))
            ((unsigned char *)head)[field.name.at - head] |= 0x80;
    }
    return FAULT_BAD_FIELD;
}
