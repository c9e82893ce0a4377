#include "http_rig.h"

#include <stdlib.h>

#include "exact_copy.h"

static struct fields split_fields(char *head, struct text field_lines)
{
    struct fields fields = {};
    for (struct text line; line_next(&field_lines, &line) && line.length > 0;) {
        guard_unmask(head + (line.at - head));
        struct text name = text_split(&line, ':');
        fields_add(&fields, name, line);
    }
    return fields;
}

struct parsed_request rig_parse_request(struct text head)
{
    char *copy = exact_copy(head);
    struct request_line line;
    struct text field_lines;
    struct parsed_request parsed = {.fault = guard_check(copy, head.length, &line, &field_lines)};
    if (parsed.fault == FAULT_NONE) {
        struct fields fields = split_fields(copy, field_lines);
        parsed.fault = request_read(&parsed.request, &line, &fields, &parsed.body, RIG_MAX_HEAD);
        fields_free(&fields);
    }
    free(copy);
    return parsed;
}

void rig_free_request(struct parsed_request *parsed)
{
    buffer_free(&parsed->request.head);
    body_free(&parsed->body);
}

static void decode_arrived(struct decoded *decoded, struct text unused)
{
    char *copy = exact_copy(unused);
    struct body_piece piece = body_decode(&decoded->body, copy, unused.length);
    buffer_add(&decoded->data, piece.data);
    decoded->used += piece.used;
    decoded->fault = piece.fault;
    free(copy);
}

struct decoded rig_decode_chunks(struct text bytes, size_t step)
{
    struct field coding = {TEXT("Transfer-Encoding"), TEXT("chunked"), FIELD_TRANSFER_ENCODING};
    struct decoded decoded = {};
    decoded.fault = body_begin(&decoded.body, &(struct fields){&coding, 1, 1}, false, RIG_MAX_HEAD);
    size_t arrived = 0;
    while (arrived < bytes.length && decoded.fault == FAULT_NONE && !body_is_done(&decoded.body)) {
        arrived += text_first(text_after(bytes, arrived), step).length;
        decode_arrived(&decoded, text_after(text_first(bytes, arrived), decoded.used));
    }
    return decoded;
}

void rig_free_decoded(struct decoded *decoded)
{
    buffer_free(&decoded->data);
    body_free(&decoded->body);
}
