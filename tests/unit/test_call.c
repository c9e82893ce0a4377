/* The rules for one request. */
#include "policy_rig.h"
#include "suites.h"

static void start_without_breaker()
{
    rig_start(1);
    rig.breaker.failures = 0;
    rig_reload();
}

static struct outcome retry_after(int code, duration time)
{
    return (struct outcome){.status = code, .retry_after = time};
}

static struct call *begin_streamed(const char *method)
{
    struct request_facts facts = facts_of(method);
    facts.uploading = true;
    return begin_with(facts);
}

START_TEST(a_status_that_is_not_listed_is_a_success)
{
    rig_start(1);
    ck_assert(ends(play(begin("GET"), status(200)), ANSWER_RESPONSE, STOP_NONE));
    ck_assert(ends(play(begin("GET"), status(429)), ANSWER_RESPONSE, STOP_NONE));
    ck_assert(ends(play(begin("GET"), status(501)), ANSWER_RESPONSE, STOP_NONE));
    ck_assert_int_eq(gate_due(rig.plan.gate), NEVER);
}
END_TEST

START_TEST(failures_are_retried_until_attempts_run_out)
{
    rig_start(1);
    struct call *call = begin("GET");
    const instant times[] = {0, 100 * MS, 300 * MS, 700 * MS};
    for (int i = 0; i < 4; i++) {
        struct step step = send_attempt(call);
        ck_assert_int_eq(rig.now, times[i]);
        ck_assert_int_eq(step.attempt, i + 1);
        ck_assert_int_eq(step.time_left, 30 * SECOND - times[i]);
        report(call, status(500));
    }
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_ATTEMPTS));
}
END_TEST

static struct call *fail_three_times()
{
    rig_start(1);
    return play(play(play(begin("GET"), status(503)), status(503)), status(503));
}

START_TEST(after_three_503s_the_last_attempt_waits_for_a_success_or_a_long_silence)
{
    send_attempt(fail_three_times());
    ck_assert_int_eq(rig.now, 3400 * MS);

    struct call *call = fail_three_times();
    pass(SECOND);
    ck_assert(waits(call));
    serve(1, 200);
    send_attempt(call);
    ck_assert_int_eq(rig.now, 1300 * MS);

    call = fail_three_times();
    pass(2 * SECOND);
    serve(1, 503);
    send_attempt(call);
    ck_assert_int_eq(rig.now, rig.breaker.max_wait);
}
END_TEST

START_TEST(the_method_and_conditions_say_what_is_repeatable)
{
    const struct {
        const char *method;
        bool conditional, key, key_counts, repeatable;
    } cases[] = {
        {"GET", true, false, false, true},     {"HEAD", true, false, false, true},
        {"OPTIONS", true, false, false, true}, {"TRACE", true, false, false, true},
        {"QUERY", true, false, false, true},   {"PUT", false, false, false, true},
        {"PUT", true, false, false, false},    {"DELETE", true, false, false, false},
        {"POST", false, false, true, false},   {"POST", false, true, false, false},
        {"POST", false, true, true, true},     {"PUT", true, true, true, true},
        {"get", false, false, false, false},   {"GETS", false, false, false, false},
        {"MKCOL", false, false, false, false}, {"CONNECT", false, false, false, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        rig_start(1);
        rig.policy.retry.idempotency_key = cases[i].key_counts;
        struct request_facts facts = facts_of(cases[i].method);
        facts.conditional = cases[i].conditional;
        facts.idempotency_key = cases[i].key;
        struct call *call = begin_with(facts);
        ck_assert_int_eq(send_attempt(call).reuse, cases[i].repeatable ? REUSE_ANY : REUSE_RECENT);
        report(call, failure(OUTCOME_BROKEN));
        ck_assert(cases[i].repeatable ? waits(call)
                                      : ends(call, ANSWER_BROKEN, STOP_NOT_IDEMPOTENT));
    }
}
END_TEST

START_TEST(a_post_of_which_no_byte_went_is_tried_again)
{
    rig_start(1);
    struct call *call = begin("POST");
    start_attempt(call);
    report(call, failure(OUTCOME_BROKEN));
    ck_assert(ends(play(call, status(200)), ANSWER_RESPONSE, STOP_NONE));
    ck_assert_int_eq(call->attempts, 2);
}
END_TEST

START_TEST(a_post_counts_as_sent_on_any_sign_of_it)
{
    rig_start(1);
    struct call *call = begin("POST");
    start_attempt(call);
    report(call, status(503));
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_NOT_IDEMPOTENT));

    call = begin("POST");
    send_attempt(call);
    report(call, failure(OUTCOME_UNREACHABLE));
    ck_assert(ends(call, ANSWER_BROKEN, STOP_NOT_IDEMPOTENT));
}
END_TEST

START_TEST(the_first_no_is_the_stop_reason)
{
    rig_start(1);
    rig.budget.min_per_second = 0;
    rig_reload();
    rig.policy.retry.max_attempts = 1;
    rig.policy.retry.deadline = 100 * MS;
    ck_assert(ends(play(begin("POST"), status(503)), ANSWER_RESPONSE, STOP_NOT_IDEMPOTENT));
    ck_assert(ends(play(begin("GET"), status(503)), ANSWER_RESPONSE, STOP_ATTEMPTS));
    rig.policy.retry.max_attempts = 2;
    ck_assert(ends(play(begin("GET"), status(503)), ANSWER_RESPONSE, STOP_DEADLINE));
    rig.policy.retry.deadline = 101 * MS;
    ck_assert(ends(play(begin("GET"), status(503)), ANSWER_RESPONSE, STOP_BUDGET));
}
END_TEST

START_TEST(a_read_gets_the_last_real_response_and_a_write_in_doubt_does_not)
{
    rig_start(1);
    rig.policy.retry.max_attempts = 2;
    struct outcome broken = failure(OUTCOME_BROKEN);
    ck_assert(ends(play(play(begin("GET"), status(503)), broken), ANSWER_RESPONSE, STOP_ATTEMPTS));
    ck_assert(ends(play(play(begin("PUT"), status(503)), broken), ANSWER_BROKEN, STOP_ATTEMPTS));
    ck_assert(ends(play(play(begin("PUT"), broken), status(503)), ANSWER_RESPONSE, STOP_ATTEMPTS));
}
END_TEST

START_TEST(a_refused_connection_does_not_clear_the_doubt_about_a_write)
{
    start_without_breaker();
    rig.policy.retry.max_attempts = 3;
    struct call *call = play(play(begin("PUT"), status(503)), failure(OUTCOME_BROKEN));
    ck_assert(ends(play(call, failure(OUTCOME_UNREACHABLE)), ANSWER_BROKEN, STOP_ATTEMPTS));
    call = play(play(begin("PUT"), status(503)), failure(OUTCOME_UNREACHABLE));
    ck_assert(ends(play(call, failure(OUTCOME_UNREACHABLE)), ANSWER_RESPONSE, STOP_ATTEMPTS));
}
END_TEST

START_TEST(the_deadline_cuts_an_attempt_whatever_the_method)
{
    const char *methods[] = {"GET", "PUT", "POST"};
    const enum answer answers[] = {ANSWER_RESPONSE, ANSWER_DEADLINE, ANSWER_DEADLINE};
    for (int i = 0; i < 3; i++) {
        rig_start(1);
        set_status(&rig.policy.retry.rejected, 503);
        struct call *call = play(begin(methods[i]), status(503));
        send_attempt(call);
        ck_assert(ends_at(call, 30 * SECOND, answers[i], STOP_DEADLINE));
    }
}
END_TEST

START_TEST(a_client_can_shorten_its_deadline_but_not_lengthen_it)
{
    const duration asked[] = {SECOND, 60 * SECOND};
    for (int i = 0; i < 2; i++) {
        rig_start(1);
        struct request_facts facts = facts_of("GET");
        facts.client_deadline = asked[i];
        struct call *call = begin_with(facts);
        send_attempt(call);
        ck_assert(i == 0 ? ends_at(call, SECOND, ANSWER_CLIENT_DEADLINE, STOP_DEADLINE)
                         : ends_at(call, 30 * SECOND, ANSWER_DEADLINE, STOP_DEADLINE));
    }
}
END_TEST

START_TEST(an_attempt_timeout_is_a_failure)
{
    rig_start(1);
    rig.policy.retry.attempt_timeout = SECOND;
    struct call *call = begin("POST");
    send_attempt(call);
    ck_assert(ends_at(call, SECOND, ANSWER_ATTEMPT_TIMEOUT, STOP_NOT_IDEMPOTENT));

    call = begin("GET");
    send_attempt(call);
    ck_assert(await(call).timed_out);
    ck_assert_int_eq(send_attempt(call).attempt, 2);
    ck_assert_int_eq(rig.now, 2100 * MS);
}
END_TEST

START_TEST(a_stale_connection_is_replaced_at_once_for_an_attempt_and_a_token)
{
    rig_start(1);
    struct call *call = play(begin("GET"), failure(OUTCOME_STALE));
    struct step step = ask(call);
    ck_assert(step.action == STEP_SEND && step.attempt == 2 && step.reuse == REUSE_NONE);
    ck_assert_int_eq(tokens_left(), 99);
    report(call, status(503));
    ck_assert_int_eq(send_attempt(call).reuse, REUSE_ANY);
    ck_assert(
        ends(play(begin("POST"), failure(OUTCOME_STALE)), ANSWER_BROKEN, STOP_NOT_IDEMPOTENT));
}
END_TEST

START_TEST(after_a_fin_the_attempt_finishes_and_nothing_follows)
{
    rig_start(1);
    struct call *call = begin("GET");
    call_client_closed(call);
    ck_assert(ends(play(call, status(503)), ANSWER_RESPONSE, STOP_CLIENT_CLOSED));

    call = play(begin("GET"), status(503));
    call_client_closed(call);
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_CLIENT_CLOSED));
    ck_assert_int_eq(tokens_left(), 100);

    call = begin("GET");
    call_client_closed(call);
    ck_assert(
        ends(play(call, failure(OUTCOME_UNREACHABLE)), ANSWER_UNREACHABLE, STOP_CLIENT_CLOSED));
}
END_TEST

START_TEST(a_streamed_body_goes_once)
{
    rig_start(1);
    set_status(&rig.policy.retry.rejected, 429);
    struct call *put = begin_streamed("PUT"), *post = begin_streamed("POST");
    call_body_lost(put);
    call_body_lost(post);
    ck_assert(ends(play(put, status(503)), ANSWER_RESPONSE, STOP_TOO_LARGE));
    ck_assert(ends(play(post, status(429)), ANSWER_RESPONSE, STOP_TOO_LARGE));
    struct call *call = play(begin_streamed("PUT"), failure(OUTCOME_NO_RESOURCES));
    ck_assert_int_eq(send_attempt(call).reuse, REUSE_RECENT);
}
END_TEST

START_TEST(no_time_limit_runs_during_an_upload)
{
    const duration timeouts[] = {NEVER, SECOND};
    for (int i = 0; i < 2; i++) {
        rig_start(1);
        rig.policy.retry.attempt_timeout = timeouts[i];
        struct call *call = begin_streamed("PUT");
        send_attempt(call);
        call_body_lost(call);
        pass(100 * SECOND);
        ck_assert_int_eq(ask(call).at, NEVER);
        call_uploaded(call, rig.now);
        ck_assert(i == 0 ? ends_at(call, 130 * SECOND, ANSWER_DEADLINE, STOP_DEADLINE)
                         : ends_at(call, 101 * SECOND, ANSWER_ATTEMPT_TIMEOUT, STOP_TOO_LARGE));
    }
}
END_TEST

START_TEST(a_bad_certificate_is_not_retried_nor_hidden)
{
    rig_start(1);
    struct call *call = play(begin("GET"), status(503));
    ck_assert(ends(play(call, failure(OUTCOME_BAD_CERTIFICATE)), ANSWER_BROKEN, STOP_TLS));
}
END_TEST

START_TEST(without_a_breaker_a_refused_connection_is_an_ordinary_failure)
{
    start_without_breaker();
    struct call *call = begin("POST");
    for (int i = 0; i < 4; i++)
        play(call, failure(OUTCOME_UNREACHABLE));
    ck_assert(ends_at(call, 700 * MS, ANSWER_UNREACHABLE, STOP_ATTEMPTS));
    ck_assert_int_eq(tokens_left(), 97);
    serve(50, 503);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
}
END_TEST

START_TEST(retry_after_is_the_least_delay)
{
    rig_start(1);
    send_attempt(play(begin("GET"), retry_after(503, 2 * SECOND)));
    ck_assert_int_eq(rig.now, 2100 * MS);
    ck_assert(
        ends(play(begin("GET"), retry_after(503, 30 * SECOND)), ANSWER_RESPONSE, STOP_RETRY_AFTER));
    ck_assert(ends(play(begin("GET"), retry_after(503, NEVER)), ANSWER_RESPONSE, STOP_RETRY_AFTER));
}
END_TEST

START_TEST(max_wait_does_not_end_a_retry_after)
{
    rig_start(1);
    serve(10, 503);
    struct call *call = play(play(begin("GET"), status(503)), retry_after(503, 8 * SECOND));
    for (int i = 0; i < 8; i++) {
        pass(SECOND);
        serve(1, 503);
        ck_assert(waits(call));
    }
    ck_assert(ends(play(call, status(200)), ANSWER_RESPONSE, STOP_NONE));
}
END_TEST

START_TEST(any_method_may_retry_a_rejection)
{
    rig_start(1);
    set_status(&rig.policy.retry.rejected, 429);
    struct call *call = play(play(begin("POST"), status(429)), status(429));
    ck_assert(ends(play(call, status(503)), ANSWER_RESPONSE, STOP_NOT_IDEMPOTENT));
    ck_assert_int_eq(call->attempts, 3);
}
END_TEST

START_TEST(a_failure_that_says_stop_is_not_retried)
{
    rig_start(1);
    struct outcome outcome = {.status = 503, .advice = ADVICE_STOP};
    ck_assert(ends(play(begin("GET"), outcome), ANSWER_RESPONSE, STOP_UPSTREAM));
    outcome.advice = ADVICE_UNAVAILABLE;
    ck_assert(ends(play(begin("GET"), outcome), ANSWER_RESPONSE, STOP_UPSTREAM));
}
END_TEST

START_TEST(the_last_attempt_is_not_saved_when_none_may_wait)
{
    struct call *call = fail_three_times();
    gate_limit_waiting(rig.plan.gate, 0);
    send_attempt(call);
    ck_assert_int_eq(rig.now, 700 * MS);
}
END_TEST

START_TEST(what_goes_only_once_is_not_sent_again_even_if_refused)
{
    rig_start(1);
    set_status(&rig.policy.retry.rejected, STATUS_REFUSED_STREAM);
    struct request_facts facts = facts_of("GET");
    facts.only_once = true;
    struct call *call = begin_with(facts);
    ck_assert(!call_may_resend(call));
    play(call, failure(OUTCOME_REFUSED_STREAM));
    ck_assert(ends(call, ANSWER_BROKEN, STOP_NOT_IDEMPOTENT));
}
END_TEST

START_TEST(an_unprocessed_request_whose_body_is_lost_is_not_sent_again)
{
    rig_start(1);
    struct call *call = begin("POST");
    send_attempt(call);
    call_body_lost(call);
    report(call, failure(OUTCOME_UNPROCESSED));
    ck_assert(ends(call, ANSWER_BROKEN, STOP_TOO_LARGE));
}
END_TEST

START_TEST(an_unprocessed_resume_has_still_reached_the_service)
{
    rig_start(1);
    struct call call;
    ck_assert(call_begin_resume(&call, &rig.plan, facts_of("GET"), 0, &rig.random, 0, rig.now));
    ck_assert_int_eq(play(&call, failure(OUTCOME_UNPROCESSED))->reach, REACH_ACTED_ON);
}
END_TEST

START_TEST(advice_to_retry_counts_on_a_grpc_error_but_not_on_ok)
{
    rig_start(1);
    struct outcome advised = {.status = 200, .advice = ADVICE_RETRY};
    ck_assert(!call_may_retry(begin("GET"), advised));
    advised.grpc_status = GRPC_RESOURCE_EXHAUSTED;
    ck_assert(call_may_retry(begin("GET"), advised));
}
END_TEST

START_TEST(a_grpc_call_outlasts_the_deadline_only_once_it_is_sent)
{
    struct request_facts facts = facts_of("POST");
    facts.is_grpc = true;
    facts.client_deadline = 40 * SECOND;
    rig_start(1);
    struct call *call = begin_with(facts);
    start_attempt(call);
    ck_assert(ends_at(call, 30 * SECOND, ANSWER_DEADLINE, STOP_DEADLINE));
    rig_start(1);
    call = begin_with(facts);
    send_attempt(call);
    ck_assert(ends_at(call, 40 * SECOND, ANSWER_CLIENT_DEADLINE, STOP_DEADLINE));
}
END_TEST

SUITE("call", a_status_that_is_not_listed_is_a_success, failures_are_retried_until_attempts_run_out,
      after_three_503s_the_last_attempt_waits_for_a_success_or_a_long_silence,
      the_method_and_conditions_say_what_is_repeatable, a_post_of_which_no_byte_went_is_tried_again,
      a_post_counts_as_sent_on_any_sign_of_it, the_first_no_is_the_stop_reason,
      a_read_gets_the_last_real_response_and_a_write_in_doubt_does_not,
      a_refused_connection_does_not_clear_the_doubt_about_a_write,
      the_deadline_cuts_an_attempt_whatever_the_method,
      a_client_can_shorten_its_deadline_but_not_lengthen_it, an_attempt_timeout_is_a_failure,
      a_stale_connection_is_replaced_at_once_for_an_attempt_and_a_token,
      after_a_fin_the_attempt_finishes_and_nothing_follows, a_streamed_body_goes_once,
      no_time_limit_runs_during_an_upload, a_bad_certificate_is_not_retried_nor_hidden,
      without_a_breaker_a_refused_connection_is_an_ordinary_failure, retry_after_is_the_least_delay,
      max_wait_does_not_end_a_retry_after, any_method_may_retry_a_rejection,
      a_failure_that_says_stop_is_not_retried, the_last_attempt_is_not_saved_when_none_may_wait,
      what_goes_only_once_is_not_sent_again_even_if_refused,
      an_unprocessed_request_whose_body_is_lost_is_not_sent_again,
      an_unprocessed_resume_has_still_reached_the_service,
      advice_to_retry_counts_on_a_grpc_error_but_not_on_ok,
      a_grpc_call_outlasts_the_deadline_only_once_it_is_sent)
