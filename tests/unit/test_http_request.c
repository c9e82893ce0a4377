#include "http_checks.h"

#define GET(lines) "GET / HTTP/1.1\r\nHost: h\r\n" lines
#define OWN_FIELDS "Retryd-Attempt: 2\r\nRetryd-Deadline-Ms: 1500\r\n\r\n"

static void assert_forwards(const char *head, struct forwarding forwarding, const char *expected)
{
    forwarding.host = TEXT("service");
    forwarding.own_fields = true;
    forwarding.attempt = 2;
    forwarding.time_left = 1500 * MILLISECOND;
    struct parsed_request parsed = rig_parse_request(text_of(head));
    ck_assert_int_eq(parsed.fault, FAULT_NONE);
    struct buffer forwarded = {};
    request_head_write(&parsed.request, &forwarding, &forwarded);
    assert_text(buffer_text(&forwarded), expected);
    buffer_free(&forwarded);
    rig_free_request(&parsed);
}

/* Without its head. */
static struct request facts_of(const char *head)
{
    struct parsed_request parsed = rig_parse_request(text_of(head));
    ck_assert_int_eq(parsed.fault, FAULT_NONE);
    rig_free_request(&parsed);
    return parsed.request;
}

START_TEST(only_end_to_end_fields_pass_in_their_order_and_case)
{
    assert_forwards(GET("b:1\r\nTE: x\r\nA: 2\r\nConnection: gone\r\nGone: 1\r\nb:  3 \r\n"
                        "Retryd-Attempt: 9\r\nExpect: 100-Continue\r\nUpgrade: a\r\n\r\n"),
                    (struct forwarding){}, GET("b: 1\r\nA: 2\r\nb: 3\r\n") OWN_FIELDS);
}
END_TEST

START_TEST(a_request_needs_one_valid_host)
{
    assert_head_gives(TEXT("GET / HTTP/1.1\r\n\r\n"), FAULT_BAD_HOST);
    assert_head_gives(TEXT(GET("host: h\r\n\r\n")), FAULT_BAD_HOST);
    assert_head_gives(TEXT("GET / HTTP/1.1\r\nHost: a,b\r\n\r\n"), FAULT_BAD_HOST);
    assert_forwards("GET / HTTP/1.0\r\n\r\n", (struct forwarding){},
                    "GET / HTTP/1.1\r\nHost: service\r\n" OWN_FIELDS);
}
END_TEST

START_TEST(replacing_the_host_takes_it_out_of_the_target_too)
{
    const struct forwarding replacing = {.replace_host = true};
    assert_forwards("GET http://h/a HTTP/1.1\r\nHost: h\r\n\r\n", replacing,
                    "GET /a HTTP/1.1\r\nHost: service\r\n" OWN_FIELDS);
    assert_forwards("GET http://h?q HTTP/1.1\r\nHost:\r\n\r\n", replacing,
                    "GET /?q HTTP/1.1\r\nHost: service\r\n" OWN_FIELDS);
}
END_TEST

START_TEST(the_client_joins_x_forwarded_for_wherever_that_stands)
{
    const struct forwarding forwarding = {.replace_host = true,
                                          .x_forwarded = true,
                                          .client_tls = true,
                                          .client_address = TEXT("::1")};
    assert_forwards("GET / HTTP/1.1\r\nX-Forwarded-For: a\r\nHost: h\r\n\r\n", forwarding,
                    "GET / HTTP/1.1\r\nX-Forwarded-For: a, ::1\r\nHost: service\r\n"
                    "X-Forwarded-Proto: https\r\n" OWN_FIELDS);
    assert_forwards(GET("X-Forwarded-For:\r\nX-Forwarded-Proto: ws\r\n\r\n"), forwarding,
                    "GET / HTTP/1.1\r\nHost: service\r\nX-Forwarded-For: ::1\r\n"
                    "X-Forwarded-Proto: ws\r\n" OWN_FIELDS);
}
END_TEST

START_TEST(an_upgrade_passes_without_http_2)
{
    assert_forwards(GET("Connection: upgrade\r\nUpgrade: h2c, a/1, H2/1, b\r\n\r\n"),
                    (struct forwarding){},
                    GET("Upgrade: a/1, b\r\nConnection: Upgrade\r\n") OWN_FIELDS);
    ck_assert(!facts_of(GET("Connection: upgrade\r\nUpgrade: h2c\r\n\r\n")).upgrade);
    ck_assert(!facts_of("GET / HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n").upgrade);
}
END_TEST

START_TEST(a_chunked_body_that_was_held_is_sent_with_its_length)
{
    assert_forwards(GET("Transfer-Encoding: chunked\r\n\r\n"),
                    (struct forwarding){.has_body = true, .body_length = 7},
                    GET("Content-Length: 7\r\n") OWN_FIELDS);
}
END_TEST

START_TEST(the_facts_for_the_policy_are_noted)
{
    struct request request =
        facts_of(GET("If-Match: *\r\nIdempotency-Key: k\r\n"
                     "Retryd-Deadline-Ms: 5\r\nRetryd-Deadline-Ms: 9\r\n\r\n"));
    ck_assert(request.conditional && request.idempotency_key);
    ck_assert_int_eq(request.deadline, 5 * MILLISECOND);
    request = facts_of("HEAD / HTTP/1.0\r\nIdempotency-Key:\r\nExpect: 100-continue\r\n"
                       "Retryd-Deadline-Ms: 9223372036854775807\r\n\r\n");
    ck_assert(request.is_head && request.deadline == NEVER);
    ck_assert(!request.idempotency_key && !request.expects_continue);
}
END_TEST

SUITE("http_request", only_end_to_end_fields_pass_in_their_order_and_case,
      a_request_needs_one_valid_host, replacing_the_host_takes_it_out_of_the_target_too,
      the_client_joins_x_forwarded_for_wherever_that_stands, an_upgrade_passes_without_http_2,
      a_chunked_body_that_was_held_is_sent_with_its_length, the_facts_for_the_policy_are_noted)
