#include "http/response.h"
#include "http_checks.h"

#define OK(lines) "HTTP/1.1 200 OK\r\n" lines "\r\n"

struct parsed_response {
    bool is_valid;
    struct response response;
    struct body body;
};

static struct parsed_response parse(struct text head, bool to_head_request)
{
    struct parsed_response parsed = {};
    struct fields fields = {};
    parsed.is_valid =
        response_read(&parsed.response, head, to_head_request, &fields, &parsed.body, RIG_MAX_HEAD);
    fields_free(&fields);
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
        ck_assert_msg(parsed.is_valid && parsed.body.framing == cases[i].framing &&
                          parsed.response.keep_alive == cases[i].keep_alive,
                      "%s", cases[i].head);
        response_free(&parsed.response);
    }
}
END_TEST

START_TEST(a_malformed_or_ambiguous_head_is_refused)
{
    const struct text heads[] = {TEXT("HTTP/2.0 200 OK\r\n\r\n"),
                                 TEXT("HTTP/1.1 99 Low\r\n\r\n"),
                                 TEXT("HTTP/1.1 1000 High\r\n\r\n"),
                                 TEXT("HTTP/1.1 200 O\0K\r\n\r\n"),
                                 TEXT(OK("A : 1\r\n")),
                                 TEXT(OK("A: 1\r\n 2\r\n")),
                                 TEXT(OK("Content-Length: 1\r\nContent-Length: 2\r\n")),
                                 TEXT(OK("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n")),
                                 TEXT(OK("Transfer-Encoding: gzip\r\n"))};
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct parsed_response parsed = parse(heads[i], false);
        ck_assert_msg(!parsed.is_valid, "%s", heads[i].at);
        response_free(&parsed.response);
    }
    ck_assert(response_may_begin(TEXT("HT")) && !response_may_begin(TEXT("SSH-2.0")));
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
    response_end_head(&response, (struct response_ending){2, "deadline", true, CONNECTION_CLOSE});
    assert_text(buffer_text(&response.head),
                "HTTP/1.1 503 Busy\r\nRetry-After: 3\r\nRetry-After: 1\r\nEmpty: \r\n"
                "Transfer-Encoding: chunked\r\nConnection: close\r\nRetryd-Stop: deadline\r\n"
                "Retryd-Attempts: 2\r\n\r\n");
    response_free(&response);
}
END_TEST

START_TEST(dropping_the_body_drops_what_described_it)
{
    struct response response =
        parse(TEXT(OK("ETag: 1\r\nA: 1\r\ncontent-length: 9\r\nContent-Encoding: br\r\n")), false)
            .response;
    response_drop_body(&response);
    assert_text(buffer_text(&response.head), "HTTP/1.1 200 OK\r\nA: 1\r\nContent-Length: 0\r\n");
    response_free(&response);
}
END_TEST

START_TEST(each_own_response_is_valid_and_names_its_error)
{
    for (enum fault fault = FAULT_NONE + 1; fault < FAULT_COUNT; fault++) {
        struct response own;
        response_make(&own, fault, 12);
        response_end_head(&own, (struct response_ending){.stop_reason = ""});
        struct parsed_response parsed = parse(buffer_text(&own.head), false);
        ck_assert(parsed.is_valid && parsed.body.left == 12);
        ck_assert_int_eq(parsed.response.status, fault_facts(fault)->status);
        buffer_add(&own.head, TEXT("\0"));
        ck_assert((strstr(own.head.data, "Bad Request") != nullptr) == (own.status == 400));
        ck_assert_ptr_nonnull(strstr(own.head.data, fault_facts(fault)->error_type));
        response_free(&parsed.response);
        response_free(&own);
    }
}
END_TEST

SUITE("http_response", status_and_fields_decide_the_framing_and_reuse,
      a_malformed_or_ambiguous_head_is_refused,
      advice_is_read_and_this_hops_fields_replace_the_last_hops,
      dropping_the_body_drops_what_described_it, each_own_response_is_valid_and_names_its_error)
