#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "sim/engine/size.h"
#include "sim/engine/stats.h"
#include "sim/engine/timer_queue.h"
#include "sim/report/study.h"
#include "suites.h"

START_TEST(timers_come_in_order_of_time_then_of_setting)
{
    struct timer_queue queue = {};
    struct sim_timer timers[4] = {};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        timer_queue_set(&queue, &timers[i], 20);
    timer_queue_set(&queue, &timers[0], NEVER);
    timer_queue_set(&queue, &timers[3], 10);
    ck_assert_ptr_eq(timer_queue_advance(&queue), &timers[3]);
    ck_assert_ptr_eq(timer_queue_advance(&queue), &timers[1]);
    timer_queue_set(&queue, &timers[0], 5);
    ck_assert_ptr_eq(timer_queue_advance(&queue), &timers[2]);
    ck_assert_ptr_eq(timer_queue_advance(&queue), &timers[0]);
    ck_assert_int_eq(queue.now, 20);
    timer_queue_free(&queue);
}
END_TEST

START_TEST(the_next_timer_is_the_earliest_at_any_distance)
{
    constexpr int TIMERS = 50;
    constexpr int ROUNDS = 20000;
    struct timer_queue queue = {};
    struct sim_timer timers[TIMERS] = {};
    struct random random = {1};
    for (int round = 0; round < ROUNDS; round++) {
        for (int moved = 0; moved < 2; moved++) {
            duration reach = (duration)1 << random_between(&random, 0, 40);
            instant at = queue.now + random_between(&random, 0, reach);
            timer_queue_set(&queue, &timers[random_between(&random, 0, TIMERS - 1)], at);
        }
        instant earliest = NEVER;
        for (int i = 0; i < TIMERS; i++)
            earliest = least(earliest, timers[i].is_set ? timers[i].at : NEVER);
        if (timer_queue_advance(&queue)->at != earliest || queue.now != earliest)
            ck_abort_msg("round %d is out of order", round);
    }
    timer_queue_free(&queue);
}
END_TEST

START_TEST(a_timer_that_keeps_moving_leaves_no_pile)
{
    constexpr int MOVES = 3000000;
    struct timer_queue queue = {};
    struct sim_timer still = {};
    struct sim_timer moving = {};
    timer_queue_set(&queue, &still, SECOND);
    for (int i = 1; i <= MOVES; i++)
        timer_queue_set(&queue, &moving, i);
    ck_assert_uint_lt(queue.count, MOVES / 2);
    ck_assert_ptr_eq(timer_queue_advance(&queue), &still);
    ck_assert_ptr_eq(timer_queue_advance(&queue), &moving);
    ck_assert_int_eq(queue.now, MOVES);
    timer_queue_free(&queue);
}
END_TEST

START_TEST(quantiles_are_within_a_hundredth_at_any_scale)
{
    constexpr int VALUES = 1000;
    for (duration step = 1; step < 1000 * SECOND; step *= 7) {
        struct histogram *histogram = must_zeroed(sizeof *histogram);
        for (duration i = 1; i <= VALUES; i++)
            histogram_add(histogram, i * step);
        ck_assert_int_le(llabs(histogram_quantile(histogram, 0.5) - 500 * step), 5 * step);
        ck_assert_int_eq(histogram_quantile(histogram, 0), step);
        ck_assert_int_eq(histogram_quantile(histogram, 1), VALUES * step);
        free(histogram);
    }
}
END_TEST

START_TEST(the_peak_is_that_of_counting_every_window)
{
    constexpr int ATTEMPTS = 2000;
    struct run_stats *stats = must_zeroed(sizeof *stats);
    struct random random = {1};
    instant times[ATTEMPTS];
    int64_t most = 0;
    instant now = 0;
    for (int i = 0, oldest = 0; i < ATTEMPTS; i++) {
        now += random_between(&random, 0, i % 100 == 0 ? 200 : 4) * MILLISECOND;
        times[i] = now;
        stats_attempt(stats, ATTEMPT_FIRST, now);
        while (oldest < i && times[oldest] <= now - PEAK_WINDOW_MS * MILLISECOND)
            oldest++;
        most = greatest(most, i - oldest + 1);
        ck_assert_int_eq(stats->trial.peak.most, most);
    }
    free(stats);
}
END_TEST

/* The estimate leaves out backoff, in which all 200 requests of this scenario are open at once. */
static bool plays_with_open_max(int open_max)
{
    char *overrides[] = {"scenario.duration=1s", "scenario.faults=error for 1s", "backoff.base=2s",
                         "backoff.jitter=none", "budget.ratio=off"};
    struct scenario scenario = {};
    struct supplement supplement = scenario_supplement(&scenario, "flaky");
    struct settings *settings = must(settings_load(&(struct settings_sources){
        .overrides = overrides, .override_count = COUNT_OF(overrides), .supplement = &supplement}));
    struct study *study = must_zeroed(sizeof *study);
    study->setup = (struct setup){.scenario = &scenario,
                                  .settings = settings,
                                  .policy = settings->routes[0].policy,
                                  .open_max = open_max};
    ck_assert(size_fits(&study->setup, 1));
    bool played = study_play(study, false, nullptr, nullptr);
    free(study);
    settings_free(settings);
    return played;
}

START_TEST(a_run_stops_at_the_limit_of_open_requests_that_its_estimate_missed)
{
    ck_assert(plays_with_open_max(200));
    ck_assert(!plays_with_open_max(199));
}
END_TEST

SUITE("sim", timers_come_in_order_of_time_then_of_setting,
      the_next_timer_is_the_earliest_at_any_distance, a_timer_that_keeps_moving_leaves_no_pile,
      quantiles_are_within_a_hundredth_at_any_scale, the_peak_is_that_of_counting_every_window,
      a_run_stops_at_the_limit_of_open_requests_that_its_estimate_missed)
