#include <stdlib.h>

#include "base/bins.h"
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

START_TEST(a_spare_allocation_serves_any_size_of_its_bin_and_no_larger)
{
    struct bins bins = {.room = 4096};
    for (size_t most = BIN_STEP; most < BIN_COUNT * BIN_STEP; most += BIN_STEP) {
        void *spare = bins_take(&bins, most - BIN_STEP + 1);
        bins_put(&bins, spare);
        void *larger = bins_take(&bins, most + 1);
        ck_assert_uint_eq(bins.room, 4096 - most);
        ck_assert_ptr_eq(memset(bins_take(&bins, most), 0, most), spare);
        ck_assert_uint_eq(bins.room, 4096);
        free(larger);
        free(spare);
    }
}
END_TEST

START_TEST(bins_keep_only_small_allocations_and_only_while_there_is_room)
{
    constexpr size_t LARGE = BIN_COUNT * BIN_STEP;
    struct bins bins = {.room = LARGE + 100};
    bins_put(&bins, nullptr);
    bins_put(&bins, bins_take(&bins, 0));
    bins_put(&bins, bins_take(&bins, LARGE));
    ck_assert_uint_eq(bins.room, LARGE + 100);
    for (int i = 0; i < 3; i++)
        bins_put(&bins, malloc(LARGE / 2));
    ck_assert_uint_eq(bins.room, 100);
    bins_clear(&bins);
    ck_assert_uint_eq(bins.room, LARGE + 100);
}
END_TEST

START_TEST(a_buffer_from_a_bin_grows_like_any_other)
{
    struct bins bins = {.room = 4096};
    struct buffer buffer = {};
    for (int i = 0; i < 20; i++)
        bins_add_to_buffer(&bins, &buffer, i % 2 == 0 ? TEXT("even ") : TEXT("odd "));
    ck_assert(text_equals(text_after(buffer_text(&buffer), 77), TEXT("odd even odd ")));
    bins_put_buffer(&bins, &buffer);
    ck_assert(buffer.data == nullptr && bins.room < 4096);
    bins_clear(&bins);
}
END_TEST

SUITE("base", a_spare_allocation_serves_any_size_of_its_bin_and_no_larger,
      bins_keep_only_small_allocations_and_only_while_there_is_room,
      a_buffer_from_a_bin_grows_like_any_other, a_buffer_keeps_what_was_added_in_order,
      splitting_ends_with_the_rest, a_random_range_includes_both_ends,
      the_system_seeds_each_generator_differently)
