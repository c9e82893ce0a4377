/* The breaker, waiting and the release, at one endpoint. */
#include <stdlib.h>

#include "policy/gate_state.h"
#include "policy_rig.h"
#include "suites.h"

/* The port opens after `outage`. Returns when the breaker closed. */
static instant recover_after(duration outage)
{
    pass(outage);
    rig.reachable = true;
    int probes = rig.probes;
    while (rig.probes == probes)
        pass(gate_due(rig.plan.gate) - rig.now);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
    return rig.now;
}

static void keep_failing_for(duration time)
{
    for (; time > 0; time -= 50 * MS) {
        pass(50 * MS);
        serve(1, 503);
    }
}

START_TEST(only_failures_in_a_row_open_the_breaker)
{
    rig_start(1);
    serve(9, 503);
    serve(1, 200);
    serve(9, 503);
    serve(1, 429);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
    serve(1, 503);
    serve(1, 429);
    ck_assert_int_eq(state_of(0), BREAKER_FAILING);
    serve(1, 200);
    serve(9, 503);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
}
END_TEST

START_TEST(what_is_not_the_services_fault_counts_for_nothing)
{
    rig_start(1);
    rig.breaker.failures = 1;
    rig_reload();
    set_status(&rig.policy.retry.rejected, 429);
    play(begin("GET"), status(429));
    play(begin("GET"), failure(OUTCOME_STALE));
    play(begin("GET"), failure(OUTCOME_NO_RESOURCES));
    struct request_facts hurried = facts_of("GET");
    hurried.client_deadline = MS;
    play(begin_with(hurried), (struct outcome){.status = 504, .advice = ADVICE_STOP});
    struct call *call = begin_with(hurried);
    send_attempt(call);
    ck_assert(await(call).timed_out);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);

    call = begin("GET");
    send_attempt(call);
    ck_assert(await(call).timed_out);
    ck_assert_int_eq(state_of(0), BREAKER_FAILING);
}
END_TEST

START_TEST(a_quiet_outage_is_forgotten)
{
    rig_start(1);
    serve(10, 503);
    pass(4999 * MS);
    ck_assert_int_eq(state_of(0), BREAKER_FAILING);
    pass(MS);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
    ck_assert_int_eq(gate_due(rig.plan.gate), NEVER);
}
END_TEST

START_TEST(while_it_fails_first_attempts_go_and_retries_wait_with_their_tokens)
{
    rig_start(1);
    serve(10, 503);
    struct call *call = play(begin("GET"), status(503));
    for (int i = 0; i < 20; i++) {
        keep_failing_for(50 * MS);
        ck_assert(waits(call));
    }
    ck_assert(waiting() == 1 && rig.plan.gate->budget.total.held == 1);
    ck_assert_int_eq(ask(play(begin("GET"), failure(OUTCOME_STALE))).action, STEP_SEND);
    serve(1, 200);
    send_attempt(call);
    ck_assert_int_eq(rig.now, SECOND);
    ck_assert_int_eq(call->waited, 900 * MS);
}
END_TEST

START_TEST(in_silence_the_call_with_fewest_attempts_probes_ever_more_rarely)
{
    rig_start(1);
    struct call *older = play(play(begin("GET"), status(503)), status(503));
    serve(8, 503);
    keep_failing_for(200 * MS);
    ck_assert(waits(older));
    struct call *newer = play(begin("GET"), status(503));
    keep_failing_for(100 * MS);
    play(newer, status(503));
    ck_assert_int_eq(rig.now, 500 * MS);
    ck_assert(waits(older));
    play(older, status(503));
    ck_assert_int_eq(rig.now, 700 * MS);
    play(newer, status(200));
    ck_assert_int_eq(rig.now, 1100 * MS);
}
END_TEST

START_TEST(a_retry_waits_for_max_wait_and_in_an_old_outage_not_at_all)
{
    rig_start(1);
    serve(10, 503);
    struct call *call = play(begin("GET"), status(503));
    keep_failing_for(100 * MS);
    ck_assert(waits(call));
    keep_failing_for(4950 * MS);
    ck_assert(ends_at(call, 5100 * MS, ANSWER_RESPONSE, STOP_BREAKER));
    ck_assert(ends(play(begin("GET"), status(503)), ANSWER_RESPONSE, STOP_BREAKER));
    ck_assert_int_eq(tokens_left(), 100);
}
END_TEST

START_TEST(a_closed_port_costs_no_attempt_and_no_token)
{
    rig_start(1);
    struct call *retry = play(play(begin("GET"), status(503)), failure(OUTCOME_UNREACHABLE));
    struct call *post = begin("POST");
    ck_assert(waits(retry) && waits(post));
    ck_assert_int_eq(state_of(0), BREAKER_UNREACHABLE);
    recover_after(SECOND);
    ck_assert_int_eq(send_attempt(retry).attempt, 2);
    ck_assert_int_eq(send_attempt(post).attempt, 1);
    ck_assert_int_eq(tokens_left(), 99);
}
END_TEST

START_TEST(an_attempt_that_times_out_while_connecting_is_a_connection_not_made)
{
    rig_start(1);
    rig.policy.retry.attempt_timeout = 500 * MS;
    struct call *call = begin("POST");
    start_attempt(call);
    ck_assert(await(call).timed_out && waits(call));
    ck_assert(call->attempts == 0 && state_of(0) == BREAKER_UNREACHABLE);
}
END_TEST

START_TEST(one_probe_at_a_time_serves_any_number_of_calls)
{
    rig_start(1);
    struct gate *gate = rig.plan.gate;
    queue_behind_closed_port(5000);
    for (int i = 0; i < 40; i++) {
        duration gap = gate_due(gate) - rig.now;
        ck_assert(gap >= 25 * MS && gap <= 100 * MS);
        pass(gap);
        ck_assert_int_eq(rig.probes, i + 1);
    }
    ck_assert_int_eq(gate_next(gate, gate_due(gate)).action, GATE_PROBE);
    ck_assert_int_eq(gate_next(gate, rig.now + 500 * MS).action, GATE_SLEEP);
    ck_assert(rig.wakes == 0 && waiting() == 5000);
}
END_TEST

START_TEST(a_client_that_leaves_frees_its_place_and_probing_stops)
{
    rig_start(1);
    struct call *calls = queue_behind_closed_port(2);
    pass(SECOND);
    call_end(&calls[0], rig.now);
    call_client_closed(&calls[1]);
    ck_assert(ends(&calls[1], ANSWER_UNREACHABLE, STOP_CLIENT_CLOSED));
    ck_assert_int_eq(waiting(), 0);
    int probes = rig.probes;
    pass(60 * SECOND);
    ck_assert(rig.probes <= probes + 1 && gate_due(rig.plan.gate) == NEVER);
}
END_TEST

START_TEST(a_port_that_stays_closed_gives_unavailable_and_then_one_try_each)
{
    rig_start(1);
    struct call *sent = play(begin("GET"), status(503));
    struct call *first = queue_behind_closed_port(1);
    pass(100 * MS);
    ck_assert(waits(sent));
    ck_assert(ends_at(first, 5 * SECOND, ANSWER_UNREACHABLE, STOP_UNAVAILABLE));
    ck_assert(ends_at(sent, 5100 * MS, ANSWER_RESPONSE, STOP_BREAKER));
    ck_assert(ends(play(begin("GET"), failure(OUTCOME_UNREACHABLE)), ANSWER_UNREACHABLE,
                   STOP_UNAVAILABLE));
    ck_assert_int_eq(send_attempt(begin("GET")).reuse, REUSE_NONE);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
}
END_TEST

START_TEST(the_deadline_holds_while_waiting)
{
    rig_start(1);
    rig.policy.retry.deadline = SECOND;
    struct call *call = queue_behind_closed_port(1);
    ck_assert(ends_at(call, SECOND, ANSWER_DEADLINE, STOP_DEADLINE));
    ck_assert(call->waited == SECOND && waiting() == 0);
}
END_TEST

START_TEST(with_no_max_wait_a_refusal_is_answered_at_once)
{
    rig_start(1);
    rig.breaker.max_wait = 0;
    rig_reload();
    ck_assert(ends(play(begin("GET"), failure(OUTCOME_UNREACHABLE)), ANSWER_UNREACHABLE,
                   STOP_UNAVAILABLE));
}
END_TEST

START_TEST(prompt_answers_speed_the_release_which_goes_oldest_first)
{
    const struct {
        int count, in_outages_length;
    } quiet_and_busy[] = {{20, 50}, {400, 800}};
    for (int each = 0; each < 2; each++) {
        auto pace = quiet_and_busy[each];
        rig_start(1);
        struct call *calls = queue_behind_closed_port(pace.count);
        instant closed = recover_after(2 * SECOND);
        ck_assert_int_eq(ask(begin("POST")).action, STEP_SEND);
        for (int i = 0; i < pace.count; i++) {
            ck_assert(ends(play(&calls[i], status(200)), ANSWER_RESPONSE, STOP_NONE));
            ck_assert_int_eq(rig.now, closed + i * (closed / pace.in_outages_length));
        }
    }
}
END_TEST

START_TEST(the_release_slows_at_once_when_a_prompt_service_pauses)
{
    rig_start(1);
    struct call *calls = queue_behind_closed_port(400);
    instant closed = recover_after(2 * SECOND);
    for (int i = 0; i < 200; i++)
        ck_assert(ends(play(&calls[i], status(200)), ANSWER_RESPONSE, STOP_NONE));
    pass(100 * MS);
    ck_assert_int_eq(rig.woken_at[204] - rig.woken_at[203], closed / 400);
}
END_TEST

START_TEST(a_silent_service_gets_the_backlog_as_fast_as_it_came)
{
    rig_start(1);
    queue_behind_closed_port(500);
    instant closed = recover_after(SECOND);
    pass(2 * SECOND);
    for (int i = 1; i < 500; i++)
        ck_assert_int_eq(rig.woken_at[i] - rig.woken_at[i - 1], closed / (i < 4 ? 1000 : 500));
}
END_TEST

static void start_with_auto()
{
    rig_start(1);
    rig.breaker.max_wait = MAX_WAIT_AUTO;
    rig_reload();
}

START_TEST(the_release_hurries_to_meet_the_deadline)
{
    start_with_auto();
    queue_behind_closed_port(500);
    recover_after(19 * SECOND);
    pass(9 * SECOND);
    ck_assert_int_eq(rig.wakes, 500);
}
END_TEST

START_TEST(a_second_restart_starts_its_own_clock)
{
    rig_start(1);
    struct call *calls = queue_behind_closed_port(100);
    instant closed = recover_after(4 * SECOND);
    rig.reachable = false;
    struct call *fresh = play(begin("POST"), failure(OUTCOME_UNREACHABLE));
    pass(2 * SECOND);
    ck_assert(waits(fresh) && waits(begin("POST")));
    ck_assert(ends_at(&calls[99], closed + 5 * SECOND, ANSWER_UNREACHABLE, STOP_UNAVAILABLE));
}
END_TEST

START_TEST(auto_waits_long_only_for_what_looks_like_a_restart)
{
    start_with_auto();
    ck_assert(
        ends_at(queue_behind_closed_port(1), 20 * SECOND, ANSWER_UNREACHABLE, STOP_UNAVAILABLE));
    start_with_auto();
    rig.policy.retry.deadline = 6 * SECOND;
    ck_assert(
        ends_at(queue_behind_closed_port(1), 5 * SECOND, ANSWER_UNREACHABLE, STOP_UNAVAILABLE));

    for (int code = 500; code <= 504; code += code == 500 ? 2 : 1) {
        start_with_auto();
        rig.policy.retry.max_attempts = 1000;
        rig.policy.backoff.max = 100 * MS;
        serve(10, code);
        struct call *call = play(begin("GET"), status(code));
        while (await(call).action == STEP_SEND)
            report(call, status(code));
        ck_assert_int_eq(rig.now / SECOND, code == 502 || code == 503 ? 20 : 5);
    }
}
END_TEST

START_TEST(calls_past_the_limit_do_not_wait)
{
    rig_start(1);
    gate_limit_waiting(rig.plan.gate, 3);
    struct call *calls = queue_behind_closed_port(3);
    ck_assert(ends(play(begin("POST"), failure(OUTCOME_UNREACHABLE)), ANSWER_UNREACHABLE,
                   STOP_UNAVAILABLE));
    call_end(&calls[0], rig.now);
    ck_assert(waits(begin("POST")) && waits(&calls[1]) && waiting() == 3);
}
END_TEST

START_TEST(a_limit_of_none_ends_every_wait)
{
    rig_start(1);
    struct call *calls = queue_behind_closed_port(3);
    pass(SECOND);
    gate_limit_waiting(rig.plan.gate, 0);
    pass(0);
    ck_assert(rig.wakes == 3 && waiting() == 0);
    for (int i = 0; i < 3; i++)
        ck_assert(ends(&calls[i], ANSWER_UNREACHABLE, STOP_UNAVAILABLE));
}
END_TEST

START_TEST(news_tells_of_each_change_and_merges_a_flood)
{
    rig_start(1);
    gate_want_news(rig.plan.gate);
    gate_limit_waiting(rig.plan.gate, 3);
    queue_behind_closed_port(3);
    play(begin("POST"), failure(OUTCOME_UNREACHABLE));
    ck_assert(!waits(&rig.calls[3]));
    pass(0);
    ck_assert(rig.news.event == NEWS_OPENED && rig.news.cause.kind == CAUSE_UNREACHABLE);
    ck_assert_str_eq(rig.news.endpoint, "a");
    instant closed = recover_after(SECOND);
    ck_assert(rig.news_count == 2 && rig.news.event == NEWS_RECOVERED);
    ck_assert(rig.news.lasted == closed && rig.news.waiting == 3 && rig.news.turned_away == 1);

    for (int i = 0; i < 100; i++, pass(10 * MS)) {
        serve(10, 503);
        pass(10 * MS);
        serve(1, 200);
    }
    pass(SECOND);
    ck_assert(rig.news_count <= 15 && rig.news.event == NEWS_RECOVERED && rig.news.merged > 0);
    ck_assert_int_eq(rig.news.cause.status, 503);
}
END_TEST

START_TEST(late_news_of_a_failed_connection_does_not_open_it_again)
{
    rig_start(1);
    struct call *slow = begin("POST");
    start_attempt(slow);
    queue_behind_closed_port(1);
    recover_after(500 * MS);
    report(slow, failure(OUTCOME_UNREACHABLE));
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
    ck_assert_int_eq(ask(slow).action, STEP_SEND);
}
END_TEST

START_TEST(state_outlives_a_reload_and_turning_the_breaker_off_ends_the_wait)
{
    rig_start(1);
    struct call *call = queue_behind_closed_port(1);
    rig_reload();
    ck_assert_ptr_eq(gate_endpoint(rig.plan.gate, "a"), rig.endpoints[0]);
    ck_assert_ptr_eq(gate_route(rig.plan.gate, ""), rig.plan.answer_times);
    ck_assert_int_eq(state_of(0), BREAKER_UNREACHABLE);
    rig.breaker.failures = 0;
    rig_reload();
    send_attempt(call);
    ck_assert_int_eq(rig.now, 0);
}
END_TEST

START_TEST(a_limit_of_none_lets_a_release_keep_its_pace)
{
    rig_start(1);
    queue_behind_closed_port(100);
    recover_after(2 * SECOND);
    gate_limit_waiting(rig.plan.gate, 0);
    pass(0);
    ck_assert_int_eq(waiting(), 99);
}
END_TEST

START_TEST(a_dismissed_call_goes_if_the_service_is_back_by_then)
{
    rig_start(1);
    struct call *call = queue_behind_closed_port(1);
    gate_limit_waiting(rig.plan.gate, 0);
    pass(0);
    ck_assert_int_eq(rig.wakes, 1);
    recover_after(0);
    ck_assert_int_eq(ask(call).action, STEP_SEND);
}
END_TEST

SUITE("outage", only_failures_in_a_row_open_the_breaker,
      what_is_not_the_services_fault_counts_for_nothing, a_quiet_outage_is_forgotten,
      while_it_fails_first_attempts_go_and_retries_wait_with_their_tokens,
      in_silence_the_call_with_fewest_attempts_probes_ever_more_rarely,
      a_retry_waits_for_max_wait_and_in_an_old_outage_not_at_all,
      a_closed_port_costs_no_attempt_and_no_token,
      an_attempt_that_times_out_while_connecting_is_a_connection_not_made,
      one_probe_at_a_time_serves_any_number_of_calls,
      a_client_that_leaves_frees_its_place_and_probing_stops,
      a_port_that_stays_closed_gives_unavailable_and_then_one_try_each,
      the_deadline_holds_while_waiting, with_no_max_wait_a_refusal_is_answered_at_once,
      prompt_answers_speed_the_release_which_goes_oldest_first,
      the_release_slows_at_once_when_a_prompt_service_pauses,
      a_silent_service_gets_the_backlog_as_fast_as_it_came,
      the_release_hurries_to_meet_the_deadline, a_second_restart_starts_its_own_clock,
      auto_waits_long_only_for_what_looks_like_a_restart, calls_past_the_limit_do_not_wait,
      a_limit_of_none_ends_every_wait, news_tells_of_each_change_and_merges_a_flood,
      late_news_of_a_failed_connection_does_not_open_it_again,
      state_outlives_a_reload_and_turning_the_breaker_off_ends_the_wait,
      a_limit_of_none_lets_a_release_keep_its_pace,
      a_dismissed_call_goes_if_the_service_is_back_by_then)
