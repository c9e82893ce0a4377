#include "net/moderation.h"
#include "suites.h"

static constexpr duration PERIOD = 10 * MILLISECOND;
static constexpr instant START = 5 * SECOND;

static void finish(struct moderation *moderation, int count, duration took)
{
    for (int i = 0; i < count; i++)
        moderation_note_request(moderation, took, true);
}

static duration gap_after(int count, duration took, duration cpu)
{
    struct moderation moderation = {.began = START, .cpu_before = SECOND};
    finish(&moderation, count, took);
    moderation_judge(&moderation, START + PERIOD, SECOND + cpu);
    return moderation.gap;
}

START_TEST(a_busy_loop_waits_an_eighth_of_a_requests_time_up_to_a_limit)
{
    ck_assert_int_eq(gap_after(400, 1024, PERIOD / 2), 128);
    ck_assert_int_eq(gap_after(400, SECOND, PERIOD / 2), 400);
}
END_TEST

START_TEST(a_loop_with_time_to_spare_never_waits)
{
    ck_assert_int_eq(gap_after(400, 5 * MILLISECOND, PERIOD / 4), 0);
}
END_TEST

START_TEST(nor_does_one_that_is_busy_with_few_requests_at_once)
{
    ck_assert_int_eq(gap_after(400, 200, PERIOD), 0);
    ck_assert_int_eq(gap_after(2, 60 * SECOND, PERIOD), 0);
    ck_assert_int_eq(gap_after(0, 0, PERIOD), 0);
}
END_TEST

START_TEST(nor_does_one_whose_requests_have_a_connection_each)
{
    struct moderation moderation = {.began = START};
    finish(&moderation, 200, SECOND);
    for (int i = 0; i < 100; i++)
        moderation_note_request(&moderation, SECOND, false);
    moderation_judge(&moderation, START + PERIOD, PERIOD);
    ck_assert_int_eq(moderation.gap, 0);
}
END_TEST

START_TEST(slow_requests_do_not_hide_quick_ones)
{
    struct moderation moderation = {.began = START};
    finish(&moderation, 200, 100);
    finish(&moderation, 200, SECOND);
    moderation_judge(&moderation, START + PERIOD, PERIOD);
    ck_assert_int_eq(moderation.gap, 0);
}
END_TEST

START_TEST(a_conversation_stops_the_waiting_for_one_period)
{
    struct moderation moderation = {.began = START, .has_conversation = true};
    finish(&moderation, 400, SECOND);
    moderation_judge(&moderation, START + PERIOD, PERIOD);
    ck_assert_int_eq(moderation.gap, 0);
    finish(&moderation, 400, SECOND);
    moderation_judge(&moderation, START + 2 * PERIOD, 2 * PERIOD);
    ck_assert_int_gt(moderation.gap, 0);
}
END_TEST

START_TEST(the_waiting_ends_with_the_load)
{
    struct moderation moderation = {.began = START};
    finish(&moderation, 400, SECOND);
    moderation_judge(&moderation, START + PERIOD, PERIOD);
    ck_assert_int_gt(moderation.gap, 0);
    ck_assert(!moderation_is_due(&moderation, START + 2 * PERIOD - 1));
    ck_assert(moderation_is_due(&moderation, START + 2 * PERIOD));
    moderation_judge(&moderation, START + 2 * PERIOD, 2 * PERIOD);
    ck_assert_int_eq(moderation.gap, 0);
}
END_TEST

SUITE("moderation", a_busy_loop_waits_an_eighth_of_a_requests_time_up_to_a_limit,
      a_loop_with_time_to_spare_never_waits, nor_does_one_that_is_busy_with_few_requests_at_once,
      nor_does_one_whose_requests_have_a_connection_each, slow_requests_do_not_hide_quick_ones,
      a_conversation_stops_the_waiting_for_one_period, the_waiting_ends_with_the_load)
