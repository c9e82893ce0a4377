#include "wire/http1/mend.h"

#include "http/fields.h"

/* A bare LF ends a line (RFC 9112, 2.2). */
static struct text take_line(struct text *rest)
{
    struct text line = text_split(rest, '\n');
    line.length -= line.length > 0 && line.at[line.length - 1] == '\r';
    return line;
}

/* A bare CR, a NUL or another control byte becomes a space (RFC 9110, 5.5). */
static void add_without_controls(struct buffer *out, struct text text)
{
    size_t start = out->length;
    buffer_add(out, text);
    for (size_t i = start; i < out->length; i++)
        if (is_control_byte(out->data[i]))
            out->data[i] = ' ';
}

/* No white space stands before the colon (RFC 9112, 5.1). */
static void add_field_line(struct buffer *out, struct text line)
{
    struct text value = line;
    struct text name = text_split(&value, ':');
    buffer_add(out, text_trim(name));
    if (name.length < line.length)
        buffer_add(out, TEXT(":"));
    add_without_controls(out, value);
}

/* A line that starts with white space goes on from the one before it (5.2) or, if there is none, is
 * dropped (2.2). */
void mend_field_lines(struct text lines, struct buffer *out)
{
    bool has_field = false;
    for (struct text line; (line = take_line(&lines)).length > 0;) {
        bool is_folded = line.at[0] == ' ' || line.at[0] == '\t';
        if (is_folded && has_field) {
            out->length -= 2;
            buffer_add(out, TEXT(" "));
            add_without_controls(out, text_trim(line));
        } else if (!is_folded) {
            add_field_line(out, line);
            has_field = true;
        }
        if (has_field)
            buffer_add(out, TEXT("\r\n"));
    }
    buffer_add(out, TEXT("\r\n"));
}

/* Any white space parts the words of a status line (RFC 9112, 4). */
static void add_status_line(struct buffer *out, struct text line)
{
    struct buffer plain = {};
    add_without_controls(&plain, line);
    struct text rest = buffer_text(&plain);
    for (int words = 0; words < 2; words++) {
        size_t length = 0;
        while (length < rest.length && rest.at[length] != ' ' && rest.at[length] != '\t')
            length++;
        buffer_add(out, text_first(rest, length));
        buffer_add(out, TEXT(" "));
        rest = text_trim(text_after(rest, length));
    }
    buffer_add(out, rest);
    buffer_add(out, TEXT("\r\n"));
    buffer_free(&plain);
}

struct framing_fields {
    bool has_coding, lengths_differ;
    struct text length;
};

static enum field_kind kind_of_line(struct text line, struct field *field)
{
    return field_line_split(line, field) ? field_kind_of(field->name) : FIELD_OTHER;
}

static struct framing_fields find_framing_fields(struct text lines)
{
    struct framing_fields found = {};
    struct field field;
    for (struct text line; line_next(&lines, &line);) {
        enum field_kind kind = kind_of_line(line, &field);
        found.has_coding |= kind == FIELD_TRANSFER_ENCODING;
        if (kind != FIELD_CONTENT_LENGTH)
            continue;
        do {
            struct text member = text_trim(text_split(&field.value, ','));
            found.lengths_differ |= member.length == 0 ||
                                    (found.length.length > 0 && !text_equals(member, found.length));
            found.length = member;
        } while (field.value.length > 0);
    }
    return found;
}

/* Equal lengths are one (RFC 9110, 8.6), and a transfer coding overrules them (RFC 9112, 6.3). */
static void add_with_one_framing(struct buffer *out, struct text lines)
{
    struct framing_fields found = find_framing_fields(lines);
    bool is_framed = found.has_coding;
    struct field field;
    for (struct text rest = lines; rest.length > 0;) {
        struct text line = take_line(&rest);
        bool is_left = found.lengths_differ && !found.has_coding;
        if (kind_of_line(line, &field) != FIELD_CONTENT_LENGTH || is_left) {
            buffer_add(out, line);
            buffer_add(out, TEXT("\r\n"));
        } else if (!is_framed) {
            field_write(out, field.name, found.length);
            is_framed = true;
        }
    }
}

void mend_response_head(struct text head, struct buffer *out)
{
    add_status_line(out, take_line(&head));
    struct buffer lines = {};
    mend_field_lines(head, &lines);
    add_with_one_framing(out, buffer_text(&lines));
    buffer_free(&lines);
}
