#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/units.h"
#include "suites.h"

static int64_t amount_of(enum quantity quantity, struct text text)
{
    int64_t amount = 0;
    const char *wrong = units_read(quantity, text, &amount);
    ck_assert_msg(wrong == nullptr, "%.*s: %s", (int)text.length, text.at, wrong);
    return amount;
}

START_TEST(each_spelling_gives_its_amount_and_prints_in_one_way)
{
    static const struct {
        enum quantity quantity;
        const char *typed;
        int64_t amount;
        const char *printed;
    } cases[] = {
        {QUANTITY_DURATION, "1.5s", 1500 * MILLISECOND, "1500ms"},
        {QUANTITY_DURATION, "1500 MS", 1500 * MILLISECOND, "1500ms"},
        {QUANTITY_DURATION, "1m 30s", 90 * SECOND, "90s"},
        {QUANTITY_DURATION, "120 seconds", 120 * SECOND, "2m"},
        {QUANTITY_DURATION, ".29ms", 290, "290us"},
        {QUANTITY_DURATION, "1d", 86400 * SECOND, "24h"},
        {QUANTITY_DURATION, "0ms", 0, "0s"},
        {QUANTITY_DURATION, "-1s", -SECOND, "-1s"},
        {QUANTITY_SIZE, "65536", 65536, "64KiB"},
        {QUANTITY_SIZE, "64k", 65536, "64KiB"},
        {QUANTITY_SIZE, "64 kB", 64000, "64000B"},
        {QUANTITY_SIZE, "0.5GiB", 536870912, "512MiB"},
        {QUANTITY_SIZE, "0", 0, "0B"},
        {QUANTITY_COUNT, "+010", 10, "10"},
        {QUANTITY_NUMBER, "0.050", 50000, "0.05"},
        {QUANTITY_PERCENT, "12.5 %", 125000, "12.5%"},
        {QUANTITY_PERCENT, "0", 0, "0%"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_int_eq(amount_of(cases[i].quantity, text_of(cases[i].typed)), cases[i].amount);
        struct buffer out = {};
        units_print(cases[i].quantity, cases[i].amount, &out);
        ck_assert_msg(text_equals(buffer_text(&out), text_of(cases[i].printed)), "%.*s",
                      (int)out.length, out.data);
        buffer_free(&out);
    }
}
END_TEST

START_TEST(what_could_be_misread_is_refused)
{
    static const struct {
        enum quantity quantity;
        const char *typed;
    } cases[] = {
        {QUANTITY_DURATION, "30"},   {QUANTITY_DURATION, "1,5s"}, {QUANTITY_DURATION, "1m30"},
        {QUANTITY_DURATION, "s"},    {QUANTITY_DURATION, ""},     {QUANTITY_DURATION, "0 5s"},
        {QUANTITY_DURATION, "1e3s"}, {QUANTITY_DURATION, "1.s"},  {QUANTITY_SIZE, "1 024"},
        {QUANTITY_SIZE, "1k1k"},     {QUANTITY_COUNT, "1.000"},   {QUANTITY_COUNT, "10,000"},
        {QUANTITY_COUNT, "0x10"},    {QUANTITY_NUMBER, "nan"},    {QUANTITY_PERCENT, "0.2"},
        {QUANTITY_DURATION, "0"},    {QUANTITY_DURATION, "1m0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t amount = 0;
        ck_assert_msg(units_read(cases[i].quantity, text_of(cases[i].typed), &amount) != nullptr,
                      "%s", cases[i].typed);
    }
}
END_TEST

START_TEST(a_huge_number_does_not_wrap_around)
{
    char digits[400];
    memset(digits, '9', sizeof digits);
    ck_assert_int_eq(amount_of(QUANTITY_COUNT, (struct text){digits, sizeof digits}), INT64_MAX);
    ck_assert_int_eq(amount_of(QUANTITY_DURATION, TEXT("18446744073709551617us")), INT64_MAX);
}
END_TEST

START_TEST(whatever_is_printed_reads_back_the_same)
{
    struct random random = {7};
    for (int i = 0; i < 5000; i++) {
        enum quantity quantity = (enum quantity)(i % (QUANTITY_PERCENT + 1));
        int64_t amount = random_between(&random, 0, (int64_t)1 << (i % 43));
        struct buffer out = {};
        units_print(quantity, amount, &out);
        ck_assert_int_eq(amount_of(quantity, buffer_text(&out)), amount);
        buffer_free(&out);
    }
}
END_TEST

SUITE("units", each_spelling_gives_its_amount_and_prints_in_one_way,
      what_could_be_misread_is_refused, a_huge_number_does_not_wrap_around,
      whatever_is_printed_reads_back_the_same)
