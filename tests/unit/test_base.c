#include "base/buffer.h"
#include "base/random.h"
#include "suites.h"

START_TEST(a_buffer_keeps_what_was_added_in_order)
{
    struct buffer buffer = {};
    buffer_add_number(&buffer, 0);
    buffer_printf(&buffer, " %s ", "to");
    buffer_add_number(&buffer, UINT64_MAX);
    ck_assert(text_equals(buffer_text(&buffer), TEXT("0 to 18446744073709551615")));
    buffer_free(&buffer);
}
END_TEST

START_TEST(splitting_ends_with_the_rest)
{
    struct text rest = TEXT("a, b\t");
    ck_assert(text_equals(text_split(&rest, ','), TEXT("a")));
    ck_assert(text_equals(text_trim(text_split(&rest, ',')), TEXT("b")));
    ck_assert_uint_eq(rest.length, 0);
}
END_TEST

START_TEST(a_random_range_includes_both_ends)
{
    struct random random = {1};
    int seen[3] = {};
    for (int i = 0; i < 300; i++)
        seen[random_between(&random, 5, 7) - 5]++;
    ck_assert(seen[0] > 60 && seen[1] > 60 && seen[2] > 60);
}
END_TEST

START_TEST(the_system_seeds_each_generator_differently)
{
    ck_assert(random_from_system().state != random_from_system().state);
}
END_TEST

SUITE("base", a_buffer_keeps_what_was_added_in_order, splitting_ends_with_the_rest,
      a_random_range_includes_both_ends, the_system_seeds_each_generator_differently)
