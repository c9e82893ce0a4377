#include "http_checks.h"

#define LINE(line) TEXT(line "\r\nHost: h\r\n\r\n")
#define FIELDS(lines) TEXT("GET / HTTP/1.1\r\nHost: h\r\n" lines "\r\n")

START_TEST(any_method_and_each_form_of_target_pass)
{
    const struct text heads[] = {LINE("M-SEARCH /a?b=%zz HTTP/1.1"),
                                 LINE("get /\xc3\xa9 HTTP/1.0"),
                                 LINE("OPTIONS * HTTP/1.1"),
                                 LINE("GET HTTPS://[::1]:8?q HTTP/1.1"),
                                 LINE("GET // HTTP/1.9"),
                                 FIELDS("Empty:\r\nA:\t\x80 \r\n")};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        assert_head_gives(heads[i], FAULT_NONE);
}
END_TEST

START_TEST(a_request_line_that_could_be_read_in_two_ways_is_refused)
{
    const struct text heads[] = {LINE("GET  / HTTP/1.1"),
                                 LINE("GET / HTTP/1.1 "),
                                 LINE(" / HTTP/1.1"),
                                 LINE("GET\t/ HTTP/1.1"),
                                 LINE("GET /a b HTTP/1.1"),
                                 LINE("GET /\x7f HTTP/1.1"),
                                 LINE("GET /\0 HTTP/1.1"),
                                 LINE("GET /\r HTTP/1.1"),
                                 LINE("GET /"),
                                 LINE("GET / http/1.1"),
                                 LINE("GET / HTTP/1.10"),
                                 LINE("GET / HTTP/1.x"),
                                 LINE("GET * HTTP/1.1"),
                                 LINE("GET a HTTP/1.1"),
                                 LINE("GET ftp://h/ HTTP/1.1"),
                                 LINE("GET http://u@h/ HTTP/1.1"),
                                 LINE("GET http:///a HTTP/1.1"),
                                 LINE("GET http:/a HTTP/1.1"),
                                 TEXT("GET / HTTP/1.1\n\n")};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        assert_head_gives(heads[i], FAULT_BAD_REQUEST_LINE);
}
END_TEST

START_TEST(what_is_not_supported_has_its_own_fault)
{
    assert_head_gives(LINE("PRI * HTTP/2.0"), FAULT_BAD_VERSION);
    assert_head_gives(LINE("GET / HTTP/0.9"), FAULT_BAD_VERSION);
    assert_head_gives(LINE("CONNECT h:443 HTTP/1.1"), FAULT_CONNECT);
}
END_TEST

START_TEST(a_malformed_field_line_is_refused)
{
    const struct text heads[] = {
        FIELDS("A : 1\r\n"),  FIELDS("A: 1\r\n 2\r\n"),           FIELDS("A\r\n"),
        FIELDS(": 1\r\n"),    FIELDS("A: 1\nB: 2\r\n"),           FIELDS("A: 1\rB: 2\r\n"),
        FIELDS("A: 1\0\r\n"), FIELDS("\xc3ontent-Length: 1\r\n"), TEXT("GET / HTTP/1.0\r\n\n")};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        assert_head_gives(heads[i], FAULT_BAD_FIELD);
}
END_TEST

START_TEST(the_lines_that_frame_a_body_are_found)
{
    struct checked_head checked;
    ck_assert_int_eq(
        guard_check(FIELDS("content-length: 1\r\nA: 1\r\nTransfer-Encoding: x\r\nContent: 2\r\n"),
                    &checked),
        FAULT_NONE);
    assert_text(checked.framing_lines, "content-length: 1\r\nA: 1\r\nTransfer-Encoding: x");
    ck_assert_int_eq(guard_check(FIELDS("Content: 2\r\n"), &checked), FAULT_NONE);
    assert_text(checked.framing_lines, "");
}
END_TEST

START_TEST(a_tls_handshake_cannot_begin_a_head)
{
    ck_assert(guard_may_begin(TEXT("G")));
    ck_assert(!guard_may_begin(TEXT("\x16\x03\x01")));
}
END_TEST

SUITE("http_guard", any_method_and_each_form_of_target_pass,
      a_request_line_that_could_be_read_in_two_ways_is_refused,
      what_is_not_supported_has_its_own_fault, a_malformed_field_line_is_refused,
      the_lines_that_frame_a_body_are_found, a_tls_handshake_cannot_begin_a_head)
