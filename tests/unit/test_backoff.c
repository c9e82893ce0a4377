#include "policy/backoff.h"
#include "suites.h"

static constexpr duration MS = MILLISECOND;
static constexpr int DRAWS = 20000;
static constexpr int PARTS = 10;

/* Every delay is within the bounds, and each tenth of them gets about a tenth of the draws. */
static void assert_uniform(struct backoff_rules rules, int retry, duration previous, duration low,
                           duration high)
{
    struct random random = {7};
    int parts[PARTS] = {};
    for (int i = 0; i < DRAWS; i++) {
        duration delay = backoff_delay(&rules, retry, previous, &random);
        if (delay < low || delay > high)
            ck_abort_msg("retry %d waits %lld us", retry, (long long)delay);
        parts[(delay - low) * PARTS / (high - low + 1)]++;
    }
    for (int i = 0; i < PARTS; i++)
        ck_assert(parts[i] > 1800 && parts[i] < 2200);
}

static struct backoff_rules rules_of(enum jitter jitter)
{
    return (struct backoff_rules){jitter, 200 * MS, 50 * MS, 30 * SECOND};
}

START_TEST(without_jitter_the_delay_doubles_up_to_max)
{
    struct backoff_rules rules = rules_of(JITTER_NONE);
    struct random random = {1};
    duration expected = rules.base;
    for (int retry = 1; retry <= 1000; retry++, expected = least(2 * expected, rules.max))
        ck_assert_int_eq(backoff_delay(&rules, retry, 0, &random), expected);
}
END_TEST

START_TEST(full_jitter_spreads_from_min_to_the_ceiling)
{
    assert_uniform(rules_of(JITTER_FULL), 1, 0, 50 * MS, 200 * MS);
    assert_uniform(rules_of(JITTER_FULL), 4, 0, 50 * MS, 1600 * MS);
    assert_uniform(rules_of(JITTER_FULL), 999, 0, 50 * MS, 30 * SECOND);
}
END_TEST

START_TEST(equal_jitter_spreads_over_the_upper_half)
{
    assert_uniform(rules_of(JITTER_EQUAL), 1, 0, 100 * MS, 200 * MS);
    assert_uniform(rules_of(JITTER_EQUAL), 64, 0, 15 * SECOND, 30 * SECOND);
}
END_TEST

START_TEST(decorrelated_jitter_spreads_to_thrice_the_previous_delay)
{
    assert_uniform(rules_of(JITTER_DECORRELATED), 1, 0, 200 * MS, 600 * MS);
    assert_uniform(rules_of(JITTER_DECORRELATED), 2, 500 * MS, 200 * MS, 1500 * MS);
    assert_uniform(rules_of(JITTER_DECORRELATED), 9, 20 * SECOND, 200 * MS, 30 * SECOND);
}
END_TEST

START_TEST(any_settings_give_a_delay_from_min_to_max)
{
    struct random random = {2};
    for (int i = 0; i < DRAWS; i++) {
        struct backoff_rules rules = {.jitter = i % JITTER_COUNT};
        rules.max = (NEVER - 1) >> random_between(&random, 0, 61);
        rules.base = (NEVER - 1) >> random_between(&random, 0, 61);
        rules.min = random_between(&random, 0, rules.max);
        duration delay = backoff_delay(&rules, (int)random_between(&random, 1, 100),
                                       random_between(&random, 0, rules.max), &random);
        if (delay < rules.min || delay > rules.max)
            ck_abort_msg("draw %d is out of bounds", i);
    }
}
END_TEST

SUITE("backoff", without_jitter_the_delay_doubles_up_to_max,
      full_jitter_spreads_from_min_to_the_ceiling, equal_jitter_spreads_over_the_upper_half,
      decorrelated_jitter_spreads_to_thrice_the_previous_delay,
      any_settings_give_a_delay_from_min_to_max)
