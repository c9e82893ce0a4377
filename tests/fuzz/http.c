/* src/http. Input: a byte of options, then bytes that are read as a request head, as a response
 * head and as a chunked body. */
#include <stdlib.h>

#include "../unit/exact_copy.h"
#include "../unit/http_rig.h"
#include "http/response.h"
#include "reference.h"
#include "target.h"

static constexpr int REPLACE_HOST = 1;
static constexpr int X_FORWARDED = 2;
static constexpr int TO_HEAD = 4;
static constexpr int DROP_BODY = 8;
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
static void check_plain_fields(const struct message *received, const struct message *sent)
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
    REQUIRE(again.body.framing == first->body.framing && again.body.left == first->body.left);
    REQUIRE(again.request.upgrade == first->request.upgrade);
    REQUIRE(again.request.conditional == first->request.conditional);
    REQUIRE(again.request.idempotency_key == first->request.idempotency_key);
    REQUIRE(again.request.deadline == SECOND && again.request.keep_alive);
    rig_free_request(&again);
}

static void check_forwarded_head(struct text head, struct text forwarded, bool replaces_host)
{
    struct message received = {}, sent = {};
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
    REQUIRE(reference_count(&sent, "host", &host) == 1 && text_equals(host, expected_host));
    REQUIRE(reference_count(&sent, "retryd-attempt", nullptr) == 1);
    check_plain_fields(&received, &sent);
}

static void check_request(struct text head, unsigned options)
{
    struct parsed_request parsed = rig_parse_request(head);
    if (parsed.fault == FAULT_NONE) {
        bool is_chunked = parsed.body.framing == FRAMING_CHUNKED;
        struct forwarding forwarding = {.host = TEXT("service"),
                                        .replace_host = options & REPLACE_HOST,
                                        .x_forwarded = options & X_FORWARDED,
                                        .client_address = TEXT("192.0.2.1"),
                                        .attempt = 1,
                                        .time_left = SECOND,
                                        .added_framing = is_chunked ? FRAMING_CHUNKED : 0};
        struct buffer forwarded = {};
        request_write(&parsed.request, &forwarding, &forwarded);
        check_forwarded_head(head, buffer_text(&forwarded), forwarding.replace_host);
        check_read_again(&parsed, buffer_text(&forwarded));
        buffer_free(&forwarded);
    }
    rig_free_request(&parsed);
}

static void check_relayed_head(struct response *response, const struct body *body, bool drop_body)
{
    if (drop_body)
        response_drop_body(response);
    bool chunked = !drop_body && body->framing == FRAMING_CHUNKED;
    response_end_head(response, (struct response_ending){.stop_reason = "", .chunked = chunked});
    struct text relayed = buffer_text(&response->head), length = {};
    struct message sent = {};
    REQUIRE(reference_response_head(&relayed, &sent) == SHAPE_WHOLE && relayed.length == 0);
    REQUIRE(sent.status == response->status);
    REQUIRE(reference_count(&sent, "retryd-attempts", nullptr) == 1);
    int lengths = reference_count(&sent, "content-length", &length);
    REQUIRE(lengths + reference_count(&sent, "transfer-encoding", nullptr) <= 1);
    if (drop_body || body->framing == FRAMING_LENGTH)
        REQUIRE(lengths == 1 && strtoull(length.at, nullptr, 10) == (drop_body ? 0 : body->left));
}

static void check_response(struct text head, unsigned options)
{
    char *copy = exact_copy(head);
    struct response response = {};
    struct fields fields = {};
    struct body body = {};
    if (response_may_begin(head) && response_read(&response, (struct text){copy, head.length},
                                                  options & TO_HEAD, &fields, &body, RIG_MAX_HEAD))
        check_relayed_head(&response, &body, options & DROP_BODY);
    response_free(&response);
    fields_free(&fields);
    free(copy);
}

static void check_against_reference(struct text bytes, const struct decoded *decoded)
{
    struct buffer data = {};
    struct text rest = bytes;
    bool is_whole = reference_chunks(&rest, &data) == SHAPE_WHOLE;
    if (body_is_done(&decoded->body)) {
        REQUIRE(is_whole && decoded->used == bytes.length - rest.length);
        REQUIRE(text_equals(buffer_text(&data), buffer_text(&decoded->data)));
    } else if (is_whole) {
        REQUIRE(decoded->fault == FAULT_HEAD_SIZE || bytes.length >= CHUNK_LINE_MAX);
    }
    buffer_free(&data);
}

static void check_chunks(struct text bytes, size_t step)
{
    struct decoded whole = rig_decode_chunks(bytes, SIZE_MAX);
    struct decoded split = rig_decode_chunks(bytes, step);
    REQUIRE(whole.fault == split.fault && whole.used == split.used);
    REQUIRE(whole.body.next == split.body.next);
    REQUIRE(text_equals(buffer_text(&whole.data), buffer_text(&split.data)));
    REQUIRE(text_equals(buffer_text(&whole.body.trailers), buffer_text(&split.body.trailers)));
    check_against_reference(bytes, &whole);
    rig_free_decoded(&whole);
    rig_free_decoded(&split);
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
