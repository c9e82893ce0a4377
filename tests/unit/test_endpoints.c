#include "policy_rig.h"
#include "suites.h"

static int endpoint_of_next_request()
{
    return send_attempt(begin("GET")).endpoint;
}

START_TEST(requests_rotate_and_retries_do_not_skew_the_rotation)
{
    rig_start(3);
    for (int i = 0; i < 9; i++) {
        struct call *call = begin("GET");
        int first = send_attempt(call).endpoint;
        ck_assert_int_eq(first, i % 3);
        report(call, status(503));
        int second = send_attempt(call).endpoint;
        report(call, status(503));
        int third = send_attempt(call).endpoint;
        report(call, status(200));
        ck_assert_int_eq(1 << first | 1 << second | 1 << third, 7);
    }
}
END_TEST

START_TEST(a_killed_endpoint_is_gone_round_and_gets_traffic_when_it_returns)
{
    rig_start(2);
    struct step step = ask(play(begin("POST"), failure(OUTCOME_UNREACHABLE)));
    ck_assert(step.action == STEP_SEND && step.endpoint == 1 && step.attempt == 1);
    for (int i = 0; i < 800; i++, pass(10 * MS))
        ck_assert_int_eq(endpoint_of_next_request(), 1);
    rig.reachable = true;
    pass(100 * MS);
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 1);
}
END_TEST

START_TEST(a_failing_endpoint_rests_for_max_wait)
{
    rig_start(2);
    rig.breaker.failures = 1;
    rig_reload();
    serve(1, 503);
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 2);
    pass(5 * SECOND);
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 1);
}
END_TEST

START_TEST(requests_wait_when_all_are_down_and_go_to_the_first_that_returns)
{
    rig_start(2);
    struct call *call = play(begin("POST"), failure(OUTCOME_UNREACHABLE));
    ck_assert(waits(play(call, failure(OUTCOME_UNREACHABLE))));
    pass(SECOND);
    gate_probed(rig.plan.gate, rig.endpoints[1], true, rig.now);
    ck_assert_int_eq(send_attempt(call).endpoint, 1);
    ck_assert_int_eq(rig.now, SECOND);
}
END_TEST

START_TEST(unavailable_sends_a_repeatable_request_to_each_other_endpoint_once)
{
    rig_start(2);
    struct outcome unavailable = {.status = 503, .advice = ADVICE_UNAVAILABLE};
    struct call *call = play(begin("GET"), unavailable);
    ck_assert_int_eq(send_attempt(call).endpoint, 1);
    report(call, unavailable);
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_UPSTREAM));
    ck_assert(ends(play(begin("POST"), unavailable), ANSWER_RESPONSE, STOP_NOT_IDEMPOTENT));

    call = play(play(begin("GET"), unavailable), failure(OUTCOME_UNREACHABLE));
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_UPSTREAM));
}
END_TEST

START_TEST(calls_from_before_a_reload_wait_for_their_own_endpoints)
{
    rig_start(1);
    struct call *before = queue_behind_closed_port(1);
    struct plan reloaded = rig.plan;
    reloaded.endpoints = &rig.endpoints[1];
    struct call after;
    call_begin(&after, &reloaded, facts_of("GET"), &rig.random, 1, rig.now);
    ck_assert(waits(play(&after, failure(OUTCOME_UNREACHABLE))));
    gate_probed(rig.plan.gate, rig.endpoints[1], true, rig.now);
    ck_assert(ends(play(&after, status(200)), ANSWER_RESPONSE, STOP_NONE));
    pass(SECOND);
    ck_assert(waits(before) && rig.wakes == 1);
}
END_TEST

SUITE("endpoints", requests_rotate_and_retries_do_not_skew_the_rotation,
      a_killed_endpoint_is_gone_round_and_gets_traffic_when_it_returns,
      a_failing_endpoint_rests_for_max_wait,
      requests_wait_when_all_are_down_and_go_to_the_first_that_returns,
      unavailable_sends_a_repeatable_request_to_each_other_endpoint_once,
      calls_from_before_a_reload_wait_for_their_own_endpoints)
