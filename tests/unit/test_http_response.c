#include "http_checks.h"
#include "wire/http1/response_head.h"

#define OK(lines) "HTTP/1.1 200 OK\r\n" lines "\r\n"

struct parsed_response {
    bool is_valid, keep_alive;
    struct response response;
    struct decoder decoder;
};

static struct parsed_response parse(struct text head, bool to_head_request)
{
    struct parsed_response parsed = {};
    struct fields fields = {};
    enum head_quality quality =
        response_head_read(&parsed.response, head, to_head_request, &fields, &parsed.decoder);
    parsed.is_valid = quality != HEAD_MALFORMED;
    parsed.keep_alive = quality == HEAD_KEEP_ALIVE;
    VECTOR_FREE(&fields);
    return parsed;
}

START_TEST(status_and_fields_decide_the_framing_and_reuse)
{
    static const struct {
        const char *head;
        enum framing framing;
        bool to_head_request, keep_alive;
    } cases[] = {
        {OK("Content-Length: 2\r\n"), FRAMING_LENGTH, false, true},
        {OK("Content-Length: 2\r\n"), FRAMING_NONE, true, true},
        {OK("Transfer-Encoding: chunked\r\nConnection: close\r\n"), FRAMING_CHUNKED, false, false},
        {OK(""), FRAMING_CLOSE, false, false},
        {"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n", FRAMING_LENGTH, false, false},
        {"HTTP/1.0 204\r\nConnection: keep-alive\r\n\r\n", FRAMING_NONE, false, true},
        {"HTTP/1.1 204 None\r\nContent-Length: 2\r\n\r\n", FRAMING_NONE, false, false},
        {"HTTP/1.1 304 Same\r\nContent-Length: 2\r\n\r\n", FRAMING_NONE, false, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed_response parsed = parse(text_of(cases[i].head), cases[i].to_head_request);
        ck_assert_msg(parsed.is_valid && parsed.decoder.framing == cases[i].framing &&
                          parsed.keep_alive == cases[i].keep_alive,
                      "%s", cases[i].head);
        buffer_free(&parsed.response.head);
    }
}
END_TEST

START_TEST(a_malformed_or_ambiguous_head_is_refused)
{
    const struct text heads[] = {TEXT("HTTP/2.0 200 OK\r\n\r\n"), TEXT("HTTP/1.1 99 Low\r\n\r\n"),
                                 TEXT("HTTP/1.1 1000 High\r\n\r\n"),
                                 TEXT(OK("Content-Length: 1\r\nContent-Length: 2\r\n")),
                                 TEXT(OK("Transfer-Encoding: gzip\r\n"))};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct parsed_response parsed = parse(heads[i], false);
        ck_assert_msg(!parsed.is_valid, "%s", heads[i].at);
        buffer_free(&parsed.response.head);
    }
    ck_assert(response_head_may_begin(TEXT("HT")) && !response_head_may_begin(TEXT("SSH-2.0")));
}
END_TEST

START_TEST(advice_is_read_and_this_hops_fields_replace_the_last_hops)
{
    struct response response =
        parse(TEXT("HTTP/1.0 503 Busy\r\nRetry-After: 3\r\nRetry-After: 1\r\nKeep-Alive: x\r\n"
                   "Retryd-Stop: budget\r\nRetryd-Attempts: 4\r\nUpgrade: a\r\nEmpty:\r\n\r\n"),
              false)
            .response;
    ck_assert(response.says_stop && !response.says_unavailable);
    ck_assert_int_eq(response.retry_after, 3 * SECOND);
    struct buffer head = {};
    response_head_write(&response,
                        &(struct response_ending){{2, "deadline", false}, true, CONNECTION_CLOSE},
                        &head);
    assert_text(buffer_text(&head),
                "HTTP/1.1 503 Busy\r\nRetry-After: 3\r\nRetry-After: 1\r\nEmpty: \r\n"
                "Transfer-Encoding: chunked\r\nConnection: close\r\nRetryd-Stop: deadline\r\n"
                "Retryd-Attempts: 2\r\n\r\n");
    buffer_free(&head);
    buffer_free(&response.head);
}
END_TEST

START_TEST(a_mended_head_is_the_last_on_its_connection)
{
    const struct text heads[] = {
        TEXT(OK("A : 1 2\r\nContent-Length: 5\r\n")),
        TEXT(OK("A: 1\r\n\t2\r\nContent-Length: 5\r\n")),
        TEXT(OK(" stray\r\nA: 1\0002\r\nContent-Length: 5, 5\r\n")),
        TEXT("HTTP/1.1\t200  OK\nA: 1\r2\nContent-Length: 5\nContent-Length: 5\n\n")};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct parsed_response parsed = parse(heads[i], false);
        ck_assert_msg(parsed.is_valid && !parsed.keep_alive, "%s", heads[i].at);
        assert_text(buffer_text(&parsed.response.head), "OKA: 1 2\r\nContent-Length: 5\r\n");
        buffer_free(&parsed.response.head);
    }
}
END_TEST

START_TEST(each_own_response_is_valid_and_has_its_reason)
{
    for (enum fault fault = FAULT_NONE + 1; fault < FAULT_COUNT; fault++) {
        struct response own = {};
        struct buffer head = {};
        response_make(&own, fault_facts(fault)->status, TEXT("text/plain"), 12);
        response_head_write(&own, nullptr, &head);
        struct parsed_response parsed = parse(buffer_text(&head), false);
        ck_assert(parsed.keep_alive && parsed.decoder.left == 12);
        ck_assert_int_eq(parsed.response.status, fault_facts(fault)->status);
        ck_assert(text_equals(response_reason(&own), TEXT("Bad Request")) == (own.status == 400));
        buffer_free(&parsed.response.head);
        buffer_free(&own.head);
        buffer_free(&head);
    }
}
END_TEST

SUITE("http_response", status_and_fields_decide_the_framing_and_reuse,
      a_malformed_or_ambiguous_head_is_refused,
      advice_is_read_and_this_hops_fields_replace_the_last_hops,
      a_mended_head_is_the_last_on_its_connection, each_own_response_is_valid_and_has_its_reason)
