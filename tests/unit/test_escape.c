#include "base/escape.h"
#include "suites.h"

static void expect(void (*escape)(struct buffer *, struct text), struct text text,
                   const char *expected)
{
    struct buffer out = {};
    escape(&out, text);
    buffer_add(&out, TEXT("\0"));
    ck_assert_str_eq(out.data, expected);
    buffer_free(&out);
}

START_TEST(json_keeps_valid_text)
{
    expect(escape_json, (struct text){}, "\"\"");
    expect(escape_json, TEXT("/é€😀\xf4\x8f\xbf\xbf"), "\"/é€😀\xf4\x8f\xbf\xbf\"");
}
END_TEST

START_TEST(json_escapes_quotes_controls_and_line_separators)
{
    expect(escape_json, TEXT("a\"\\\n\0\x1b\x7f\xc2\x85\xe2\x80\xa8"),
           "\"a\\\"\\\\\\u000a\\u0000\\u001b\\u007f\\u0085\\u2028\"");
}
END_TEST

START_TEST(json_replaces_each_byte_that_is_not_utf8)
{
    expect(escape_json, TEXT("\x80z\xff"), "\"\\ufffdz\\ufffd\"");
    expect(escape_json, TEXT("\xc0\xaf"), "\"\\ufffd\\ufffd\"");            /* overlong */
    expect(escape_json, TEXT("\xed\xa0\x80"), "\"\\ufffd\\ufffd\\ufffd\""); /* surrogate */
    expect(escape_json, TEXT("\xf4\x90\x80\x80"),
           "\"\\ufffd\\ufffd\\ufffd\\ufffd\""); /* too high */
    expect(escape_json, TEXT("\xc3\""), "\"\\ufffd\\\"\"");
    expect(escape_json, text_first(TEXT("€"), 2), "\"\\ufffd\\ufffd\"");
}
END_TEST

START_TEST(a_label_is_always_valid_utf8_on_one_line)
{
    expect(escape_label, TEXT("é\"\\\n\xff"), "\"é\\\"\\\\\xef\xbf\xbd\xef\xbf\xbd\"");
}
END_TEST

START_TEST(html_leaves_no_markup)
{
    expect(escape_html, TEXT("<a b='c'>\"&é"), "&lt;a b=&#39;c&#39;&gt;&quot;&amp;é");
}
END_TEST

START_TEST(csv_quotes_only_what_needs_it)
{
    expect(escape_csv, TEXT("a-b"), "a-b");
    expect(escape_csv, TEXT("a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
    expect(escape_csv, TEXT("a;=1"), "\"a;=1\"");
}
END_TEST

START_TEST(csv_disarms_formulas)
{
    expect(escape_csv, TEXT("=1+1"), "'=1+1");
    expect(escape_csv, TEXT(" @SUM(1,2)"), "\"' @SUM(1,2)\"");
    expect(escape_csv, TEXT("\t-1"), "\"'\t-1\"");
}
END_TEST

SUITE("escape", json_keeps_valid_text, json_escapes_quotes_controls_and_line_separators,
      json_replaces_each_byte_that_is_not_utf8, a_label_is_always_valid_utf8_on_one_line,
      html_leaves_no_markup, csv_quotes_only_what_needs_it, csv_disarms_formulas)
