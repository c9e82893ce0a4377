#include <ctype.h>

#include "http/retry_after.h"
#include "http_checks.h"

START_TEST(token_characters_are_those_of_the_rfc)
{
    for (int byte = 0; byte < 256; byte++) {
        bool is_token = isalnum(byte) || (byte != 0 && strchr("!#$%&'*+-.^_`|~", byte) != nullptr);
        ck_assert_uint_eq(token_length((struct text){&(char){(char)byte}, 1}), is_token);
    }
}
END_TEST

START_TEST(names_are_known_in_any_case_but_only_whole)
{
    ck_assert_int_eq(field_kind_of(TEXT("CONTENT-length")), FIELD_CONTENT_LENGTH);
    ck_assert_int_eq(field_kind_of(TEXT("Content_Length")), FIELD_OTHER);
    ck_assert_int_eq(field_kind_of(TEXT("Retryd-Attempt")), FIELD_RETRYD_ATTEMPT);
    ck_assert_int_eq(field_kind_of(TEXT("Retryd-Attempts")), FIELD_RETRYD_ATTEMPTS);
    ck_assert_int_eq(field_kind_of(TEXT("Hos")), FIELD_OTHER);
}
END_TEST

START_TEST(a_number_is_digits_alone_and_never_wraps)
{
    uint64_t number = 0;
    ck_assert(number_read(TEXT("09223372036854775807"), &number) && number == INT64_MAX);
    ck_assert(number_read(TEXT("9223372036854775808"), &number) && number == UINT64_MAX);
    ck_assert(number_read(TEXT("184467440737095516170"), &number) && number == UINT64_MAX);
    const char *others[] = {"", "+1", "-1", "1 ", "0x1", "1.0", "1,1"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert(!number_read(text_of(others[i]), &number));
}
END_TEST

START_TEST(a_list_skips_its_empty_members)
{
    struct text rest = TEXT(" ,a b,,\tc , "), member;
    ck_assert(list_next(&rest, &member) && text_equals(member, TEXT("a b")));
    ck_assert(list_next(&rest, &member) && text_equals(member, TEXT("c")));
    ck_assert(!list_next(&rest, &member));
}
END_TEST

START_TEST(a_trickled_section_ends_at_its_blank_line)
{
    struct text head = TEXT("A: 1\r\nB: 2\r\n\r\n");
    size_t searched = 0;
    for (size_t length = 0; length < head.length; length++) {
        ck_assert_uint_eq(section_length(text_first(head, length), &searched), 0);
        ck_assert_uint_eq(searched, length);
    }
    ck_assert_uint_eq(section_length(head, &searched), head.length);
    ck_assert_uint_eq(section_length(TEXT("\r\nnext"), &searched), 2);
    ck_assert_uint_eq(section_length(TEXT("A\n\nnext"), &searched), 3);
}
END_TEST

START_TEST(connection_cannot_remove_what_frames_or_routes)
{
    struct fields fields = {};
    fields_add(&fields, TEXT("X-A"), TEXT("1"));
    fields_add(&fields, TEXT("Host"), TEXT("h"));
    fields_add(&fields, TEXT("Content-Length"), TEXT("1"));
    fields_add(&fields, TEXT("X-B"), TEXT("1"));
    fields_add(&fields, TEXT("Connection"), TEXT("host, content-length, x-a"));
    fields_add(&fields, TEXT("Connection"), TEXT("CLOSE"));
    struct connection_options options = fields_read_connection(&fields);
    ck_assert(options.close && !options.keep_alive && !options.upgrade);
    const enum field_kind kinds[] = {FIELD_HOP_BY_HOP, FIELD_HOST, FIELD_CONTENT_LENGTH,
                                     FIELD_OTHER};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        ck_assert_int_eq(fields.items[i].kind, kinds[i]);
    VECTOR_FREE(&fields);
}
END_TEST

START_TEST(retry_after_is_seconds_or_a_date_in_any_time_zone)
{
    static const struct {
        const char *value;
        duration wait;
    } cases[] = {{"120", 120 * SECOND},
                 {"99999999999999999999999", NEVER},
                 {"Sun, 06 Nov 1994 08:49:37 GMT", 7 * SECOND},
                 {"Sunday, 06-Nov-94 08:49:37 GMT", 7 * SECOND},
                 {"Sun Nov  6 08:49:37 1994", 7 * SECOND},
                 {"Sun, 06 Nov 1994 08:49:29 GMT", 0},
                 {"Sun, 06 Nov 1994 08:49:37 GMT+1", 0},
                 {"", 0},
                 {"-1", 0},
                 {"1.5", 1500 * MILLISECOND},
                 {"0.0000019", 1},
                 {"1.", 0},
                 {"1.5.2", 0},
                 {"soon", 0}};
    const time_t seven_seconds_before = 784111770;
    setenv("TZ", "EST5", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_int_eq(retry_after_read(text_of(cases[i].value), seven_seconds_before),
                         cases[i].wait);
}
END_TEST

SUITE("http_fields", token_characters_are_those_of_the_rfc,
      names_are_known_in_any_case_but_only_whole, a_number_is_digits_alone_and_never_wraps,
      a_list_skips_its_empty_members, a_trickled_section_ends_at_its_blank_line,
      connection_cannot_remove_what_frames_or_routes,
      retry_after_is_seconds_or_a_date_in_any_time_zone)
