/* What a service says about retrying: the shared pause, and advice to retry. */
#include "policy_rig.h"
#include "suites.h"

static struct outcome limited(duration retry_after)
{
    return (struct outcome){.kind = OUTCOME_RESPONSE, .status = 429, .retry_after = retry_after};
}

/* Has a 429 relayed, and `count` POSTs wait behind it. Returns the first. */
static struct call *pause_for(duration time, int count)
{
    rig_start(1);
    rig.policy.retry.shared_pause = true;
    ck_assert(ends(play(begin("POST"), limited(time)), ANSWER_RESPONSE, STOP_NONE));
    for (int i = 0; i < count; i++) {
        pass(MS);
        ck_assert(waits(begin("POST")));
    }
    return &rig.calls[1];
}

START_TEST(one_goes_first_and_the_rest_follow_its_answer_at_no_cost)
{
    struct call *calls = pause_for(2 * SECOND, 3);
    rig_reload();
    ck_assert(waiting() == 3 && call_is_waiting(calls));
    ck_assert_int_eq(send_attempt(calls).attempt, 1);
    ck_assert_int_eq(rig.now, 2 * SECOND);
    pass(100 * MS);
    ck_assert(rig.wakes == 1 && waits(&calls[1]) && waits(begin("GET")));
    report(calls, status(200));
    ck_assert_int_eq(send_attempt(&calls[1]).attempt, 1);
    ck_assert(rig.now == 2100 * MS && waits(&calls[2]));
    ck_assert_int_eq(send_attempt(&calls[2]).attempt, 1);
    ck_assert(tokens_left() == 100 && calls[1].waited == 2098 * MS);
}
END_TEST

START_TEST(a_refused_scout_renews_the_pause_and_a_slow_one_ends_it)
{
    struct call *calls = pause_for(2 * SECOND, 3);
    play(calls, limited(3 * SECOND));
    send_attempt(&calls[1]);
    ck_assert_int_eq(rig.now, 5 * SECOND);
    send_attempt(&calls[2]);
    ck_assert_int_eq(rig.now, 6 * SECOND);
}
END_TEST

START_TEST(a_call_that_cannot_wait_has_one_try_which_may_end_the_pause)
{
    pause_for(NEVER, 0);
    pass(MS);
    struct call *call = play(begin("GET"), failure(OUTCOME_BROKEN));
    ck_assert(ends_at(call, 101 * MS, ANSWER_BROKEN, STOP_RETRY_AFTER));
    serve(1, 200);
    ck_assert_int_eq(send_attempt(play(begin("GET"), status(503))).attempt, 2);
}
END_TEST

START_TEST(a_pause_that_grows_lets_a_call_go_before_its_deadline)
{
    struct call *calls = pause_for(2 * SECOND, 2);
    play(calls, limited(60 * SECOND));
    send_attempt(&calls[1]);
    ck_assert(rig.now == 27002 * MS && waiting() == 0);
}
END_TEST

START_TEST(a_pause_holds_only_its_route_and_only_within_the_limit)
{
    struct call *call = pause_for(2 * SECOND, 1);
    struct plan other = rig.plan;
    other.answer_times = gate_route(other.gate, "other");
    struct call elsewhere;
    call_begin(&elsewhere, &other, facts_of("GET"), &rig.random, 0, rig.now);
    ck_assert(!waits(&elsewhere));
    gate_limit_waiting(other.gate, 1);
    ck_assert(!waits(begin("GET")));
    gate_limit_waiting(other.gate, 0);
    ck_assert(ends_at(call, MS, ANSWER_UNREACHABLE, STOP_RETRY_AFTER));
}
END_TEST

START_TEST(without_the_setting_or_a_retry_after_nothing_is_held)
{
    pause_for(0, 0);
    ck_assert(!waits(begin("GET")));
    rig.policy.retry.shared_pause = false;
    play(begin("GET"), limited(SECOND));
    ck_assert(!waits(begin("GET")));
}
END_TEST

START_TEST(advice_to_retry_makes_an_error_a_failure_but_nothing_repeatable)
{
    rig_start(1);
    struct outcome conflict = {.kind = OUTCOME_RESPONSE, .status = 409, .advice = ADVICE_RETRY};
    ck_assert(call_may_retry(begin("GET"), conflict));
    ck_assert_int_eq(send_attempt(play(begin("GET"), conflict)).attempt, 2);
    ck_assert(ends(play(begin("POST"), conflict), ANSWER_RESPONSE, STOP_NOT_IDEMPOTENT));
    conflict.status = 399;
    ck_assert(ends(play(begin("GET"), conflict), ANSWER_RESPONSE, STOP_NONE));
}
END_TEST

START_TEST(one_that_the_pause_has_let_go_leaves_its_backlog_on_a_reload)
{
    rig_start(1);
    rig.policy.retry.shared_pause = true;
    struct call *call = begin("GET");
    for (int i = 0; i < 3; i++)
        play(call, status(503));
    ck_assert(ends(play(begin("POST"), limited(SECOND)), ANSWER_RESPONSE, STOP_NONE));
    pass(500 * MS);
    ck_assert(waits(call) && waiting() == 1);
    pass(500 * MS);
    ck_assert(waits(call) && waiting() == 0 && call->backlog != nullptr); /* it saves its last */
    struct plan newer = rig.plan;
    newer.endpoints = &rig.endpoints[1];
    call_follow(call, &newer, rig.now);
    ck_assert(call->backlog == nullptr && waiting() == 0);
}
END_TEST

SUITE("pause", one_goes_first_and_the_rest_follow_its_answer_at_no_cost,
      a_refused_scout_renews_the_pause_and_a_slow_one_ends_it,
      a_call_that_cannot_wait_has_one_try_which_may_end_the_pause,
      a_pause_that_grows_lets_a_call_go_before_its_deadline,
      a_pause_holds_only_its_route_and_only_within_the_limit,
      without_the_setting_or_a_retry_after_nothing_is_held,
      advice_to_retry_makes_an_error_a_failure_but_nothing_repeatable,
      one_that_the_pause_has_let_go_leaves_its_backlog_on_a_reload)
