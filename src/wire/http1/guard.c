#include "wire/http1/guard.h"

#include <ctype.h>

#include "http/request.h"

bool guard_may_begin(struct text bytes)
{
    return token_length(text_first(bytes, 1)) == 1;
}

bool guard_is_framing_name(struct text name)
{
    return text_equals_any_case(name, TEXT("content-length")) ||
           text_equals_any_case(name, TEXT("transfer-encoding"));
}

static bool is_version(struct text text)
{
    return text.length == 8 && text_equals(text_first(text, 5), TEXT("HTTP/")) &&
           isdigit((unsigned char)text.at[5]) && text.at[6] == '.' &&
           isdigit((unsigned char)text.at[7]);
}

static enum fault check_request_line(struct text rest, struct checked_head *checked)
{
    checked->method = text_split(&rest, ' ');
    checked->target = text_split(&rest, ' ');
    if (!is_version(rest))
        return FAULT_BAD_REQUEST_LINE;
    checked->is_1_0 = rest.at[7] == '0';
    return rest.at[5] == '1' ? request_check_line(checked->method, checked->target)
                             : FAULT_BAD_VERSION;
}

static void note_framing_line(struct text *lines, struct text line)
{
    if (lines->length == 0)
        lines->at = line.at;
    lines->length = (size_t)(line.at - lines->at) + line.length;
}

enum fault guard_check(struct text head, struct checked_head *checked)
{
    *checked = (struct checked_head){};
    struct text rest = head;
    struct text line;
    if (!line_next(&rest, &line))
        return FAULT_BAD_REQUEST_LINE;
    enum fault fault = check_request_line(line, checked);
    if (fault != FAULT_NONE)
        return fault;
    checked->field_lines = rest;
    if (memchr(head.at, '\0', head.length) != nullptr)
        return FAULT_BAD_FIELD;
    while (line_next(&rest, &line)) {
        if (line.length == 0)
            return FAULT_NONE;
        struct field field;
        if (!field_line_split(line, &field))
            break;
        if (guard_is_framing_name(field.name))
            note_framing_line(&checked->framing_lines, line);
    }
    return FAULT_BAD_FIELD;
}
