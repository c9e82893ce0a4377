/* The parsers. Input: a byte of options, then bytes that are read as a request head, as a response
 * head and as a chunked body. */
#include <stdlib.h>

#include "../unit/exact_copy.h"
#include "../unit/http_rig.h"
#include "http/uri.h"
#include "reference.h"
#include "target.h"
#include "wire/http1/response_head.h"

static constexpr int REPLACE_HOST = 1;
static constexpr int X_FORWARDED = 2;
static constexpr int TO_HEAD = 4;
static constexpr int CHUNK_LINE_MAX = 4096;

static struct text find_head(struct text bytes, size_t step)
{
    size_t searched = 0;
    size_t length = section_length(bytes, &searched);
    size_t trickled = 0;
    searched = 0;
    for (size_t arrived = 0; trickled == 0 && arrived < bytes.length;)
        trickled = section_length(text_first(bytes, arrived += step), &searched);
    REQUIRE(trickled == length);
    return text_first(bytes, length);
}

static bool next_plain_field(struct text *field_lines, struct text *name, struct text *value)
{
    while (reference_next_field(field_lines, name, value))
        if (field_kind_of(*name) == FIELD_OTHER)
            return true;
    return false;
}

/* Fields that mean nothing to retryd pass as they are and in order; only Connection drops any. */
static void check_plain_fields(const struct parsed *received, const struct parsed *sent)
{
    bool may_drop = reference_count(received, "connection", nullptr) > 0;
    struct text in = received->field_lines, out = sent->field_lines;
    struct text name, value, sent_name, sent_value;
    bool pending = next_plain_field(&out, &sent_name, &sent_value);
    while (next_plain_field(&in, &name, &value)) {
        if (pending && text_equals(name, sent_name) && text_equals(value, sent_value))
            pending = next_plain_field(&out, &sent_name, &sent_value);
        else
            REQUIRE(may_drop);
    }
    REQUIRE(!pending);
    REQUIRE(reference_count(sent, "keep-alive", nullptr) == 0);
    REQUIRE(reference_count(sent, "proxy-authorization", nullptr) == 0);
}

static void check_read_again(const struct parsed_request *first, struct text forwarded)
{
    struct parsed_request again = rig_parse_request(forwarded);
    REQUIRE(again.fault == FAULT_NONE);
    REQUIRE(again.decoder.framing == first->decoder.framing &&
            again.decoder.left == first->decoder.left);
    REQUIRE(again.request.upgrade == first->request.upgrade);
    REQUIRE(again.request.conditional == first->request.conditional);
    REQUIRE(again.request.idempotency_key == first->request.idempotency_key);
    REQUIRE(again.request.deadline == SECOND && again.keep_alive);
    rig_free_request(&again);
}

static void check_forwarded_head(struct text head, struct text forwarded, bool replaces_host)
{
    struct parsed received = {}, sent = {};
    REQUIRE(reference_request_head(&head, &received) == SHAPE_WHOLE && head.length == 0);
    REQUIRE(reference_request_head(&forwarded, &sent) == SHAPE_WHOLE && forwarded.length == 0);
    REQUIRE(text_equals(received.method, sent.method));
    if (replaces_host && received.target.at[0] != '/' && received.target.at[0] != '*')
        REQUIRE(sent.target.at[0] == '/');
    else
        REQUIRE(text_equals(received.target, sent.target));
    struct text expected_host = TEXT("service"), host;
    if (!replaces_host)
        reference_count(&received, "host", &expected_host);
    if (!replaces_host && uri_authority(received.target).length > 0)
        expected_host = uri_authority(received.target);
    REQUIRE(reference_count(&sent, "host", &host) == 1 && text_equals(host, expected_host));
    REQUIRE(reference_count(&sent, "retryd-attempt", nullptr) == 1);
    check_plain_fields(&received, &sent);
}

static void check_request(struct text head, unsigned options)
{
    struct parsed_request parsed = rig_parse_request(head);
    if (parsed.fault == FAULT_NONE) {
        bool is_chunked = parsed.decoder.framing == FRAMING_CHUNKED;
        struct forwarding forwarding = {.host = TEXT("service"),
                                        .replace_host = options & REPLACE_HOST,
                                        .x_forwarded = options & X_FORWARDED,
                                        .own_fields = true,
                                        .client_address = TEXT("192.0.2.1"),
                                        .attempt = 1,
                                        .time_left = SECOND,
                                        .has_body = is_chunked,
                                        .body_length = LENGTH_UNKNOWN};
        struct buffer forwarded = {};
        request_head_write(&parsed.request, &forwarding, &forwarded);
        check_forwarded_head(head, buffer_text(&forwarded), forwarding.replace_host);
        check_read_again(&parsed, buffer_text(&forwarded));
        buffer_free(&forwarded);
    }
    rig_free_request(&parsed);
}

static void check_relayed_head(const struct response *response, const struct decoder *decoder)
{
    struct buffer head = {};
    struct response_ending ending = {.verdict.stop_reason = "",
                                     .is_chunked = decoder->framing == FRAMING_CHUNKED};
    response_head_write(response, &ending, &head);
    struct text relayed = buffer_text(&head), length = {};
    struct parsed sent = {};
    REQUIRE(reference_response_head(&relayed, &sent) == SHAPE_WHOLE && relayed.length == 0);
    REQUIRE(sent.status == response->status);
    REQUIRE(reference_count(&sent, "retryd-attempts", nullptr) == 1);
    int lengths = reference_count(&sent, "content-length", &length);
    REQUIRE(lengths + reference_count(&sent, "transfer-encoding", nullptr) <= 1);
    if (decoder->framing == FRAMING_LENGTH)
        REQUIRE(lengths == 1 && strtoull(length.at, nullptr, 10) == decoder->left);
    buffer_free(&head);
}

static void check_response(struct text head, unsigned options)
{
    char *copy = exact_copy(head);
    struct response response = {};
    struct fields fields = {};
    struct decoder decoder = {.max_trailers = RIG_MAX_HEAD};
    if (response_head_may_begin(head) &&
        response_head_read(&response, (struct text){copy, head.length}, options & TO_HEAD, &fields,
                           &decoder) != HEAD_MALFORMED)
        check_relayed_head(&response, &decoder);
    buffer_free(&response.head);
    VECTOR_FREE(&fields);
    free(copy);
}

static void check_against_reference(struct text bytes, const struct decoding *decoded)
{
    struct buffer data = {};
    struct text rest = bytes;
    bool is_whole = reference_chunks(&rest, &data) == SHAPE_WHOLE;
    if (decoder_is_done(&decoded->decoder)) {
        REQUIRE(is_whole && decoded->used == bytes.length - rest.length);
        REQUIRE(text_equals(buffer_text(&data), buffer_text(&decoded->data)));
    } else if (is_whole) {
        REQUIRE(decoded->fault == FAULT_HEAD_SIZE || bytes.length >= CHUNK_LINE_MAX);
    }
    buffer_free(&data);
}

static void check_chunks(struct text bytes, size_t step)
{
    struct decoding whole = rig_decode_chunks(bytes, SIZE_MAX);
    struct decoding split = rig_decode_chunks(bytes, step);
    REQUIRE(whole.fault == split.fault && whole.used == split.used);
    REQUIRE(whole.decoder.next == split.decoder.next);
    REQUIRE(text_equals(buffer_text(&whole.data), buffer_text(&split.data)));
    REQUIRE(
        text_equals(buffer_text(&whole.decoder.trailers), buffer_text(&split.decoder.trailers)));
    check_against_reference(bytes, &whole);
    rig_free_decoding(&whole);
    rig_free_decoding(&split);
}

void fuzz(struct text input)
{
    unsigned options = take_byte(&input);
    size_t step = 1 + options / 16 + input.length / 256;
    struct text head = find_head(input, step);
    if (head.length > 0) {
        check_request(head, options);
        check_response(head, options);
    }
    check_chunks(input, step);
}
