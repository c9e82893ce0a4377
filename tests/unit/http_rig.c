#include "http_rig.h"

#include <stdlib.h>

#include "exact_copy.h"

static struct fields split_fields(struct text field_lines)
{
    struct fields fields = {};
    for (struct text line; line_next(&field_lines, &line) && line.length > 0;) {
        struct text name = text_split(&line, ':');
        fields_add(&fields, name, line);
    }
    return fields;
}

struct parsed_request rig_parse_request(struct text head)
{
    char *copy = exact_copy(head);
    struct checked_head checked;
    struct parsed_request parsed = {.fault =
                                        guard_check((struct text){copy, head.length}, &checked),
                                    .decoder.max_trailers = RIG_MAX_HEAD};
    if (parsed.fault == FAULT_NONE) {
        struct fields fields = split_fields(checked.field_lines);
        parsed.fault = request_head_read(&parsed.request, &checked, &fields, &parsed.decoder,
                                         &parsed.keep_alive);
        VECTOR_FREE(&fields);
    }
    free(copy);
    return parsed;
}

void rig_free_request(struct parsed_request *parsed)
{
    buffer_free(&parsed->request.head);
    decoder_free(&parsed->decoder);
}

static void decode_arrived(struct decoding *decoded, struct text unused)
{
    char *copy = exact_copy(unused);
    struct decoded piece = decoder_run(&decoded->decoder, copy, unused.length);
    buffer_add(&decoded->data, piece.data);
    decoded->used += piece.used;
    decoded->fault = piece.fault;
    free(copy);
}

struct decoding rig_decode_chunks(struct text bytes, size_t step)
{
    struct field coding = {TEXT("Transfer-Encoding"), TEXT("chunked"), FIELD_TRANSFER_ENCODING};
    struct decoding decoded = {.decoder.max_trailers = RIG_MAX_HEAD};
    decoded.fault = decoder_begin(&decoded.decoder, &(struct fields){&coding, 1, 1}, false);
    size_t arrived = 0;
    while (arrived < bytes.length && decoded.fault == FAULT_NONE &&
           !decoder_is_done(&decoded.decoder)) {
        arrived += text_first(text_after(bytes, arrived), step).length;
        decode_arrived(&decoded, text_after(text_first(bytes, arrived), decoded.used));
    }
    return decoded;
}

void rig_free_decoding(struct decoding *decoded)
{
    buffer_free(&decoded->data);
    decoder_free(&decoded->decoder);
}
