/* Calls that ask for the rest of a response. */
#include "policy_rig.h"
#include "suites.h"

static struct call *resume(const char *method, int attempts_before, bool expected)
{
    int ticket = rig.call_count++;
    struct call *call = &rig.calls[ticket];
    ck_assert(call_begin_resume(call, &rig.plan, facts_of(method), attempts_before, &rig.random,
                                ticket, rig.now) == expected);
    return call;
}

START_TEST(after_progress_it_goes_at_once_for_a_token_and_is_not_hedged)
{
    rig_start(2);
    rig.policy.hedge.after.fixed = MS;
    struct call *call = resume("GET", 0, true);
    struct step step = send_attempt(call);
    ck_assert(step.attempt == 1 && step.time_left == 30 * SECOND && tokens_left() == 99);
    ck_assert(ends_at(call, 30 * SECOND, ANSWER_DEADLINE, STOP_DEADLINE));
}
END_TEST

START_TEST(without_progress_it_backs_off_and_counts_on)
{
    rig_start(1);
    struct call *call = resume("GET", 3, true);
    ck_assert(send_attempt(call).attempt == 4 && rig.now == 400 * MS);
    report(call, status(503));
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_ATTEMPTS));
}
END_TEST

START_TEST(it_is_refused_for_the_reasons_of_any_retry)
{
    rig_start(1);
    ck_assert(ends(resume("GET", 4, false), ANSWER_BROKEN, STOP_ATTEMPTS));
    ck_assert(ends(resume("POST", 0, false), ANSWER_BROKEN, STOP_NOT_IDEMPOTENT));
    for (int i = 0; i < 100; i++)
        resume("GET", 0, true);
    ck_assert(ends(resume("GET", 0, false), ANSWER_BROKEN, STOP_BUDGET));
    rig.policy.retry.max_attempts = 1;
    ck_assert(ends(resume("GET", 0, false), ANSWER_BROKEN, STOP_ATTEMPTS));
}
END_TEST

START_TEST(it_waits_through_a_restart_with_its_token)
{
    rig_start(1);
    struct call *call = play(resume("GET", 0, true), failure(OUTCOME_UNREACHABLE));
    ck_assert(waits(call) && waiting() == 1);
    pass(3 * SECOND);
    rig.reachable = true;
    ck_assert(send_attempt(call).attempt == 1 && tokens_left() == 99);
}
END_TEST

SUITE("resume", after_progress_it_goes_at_once_for_a_token_and_is_not_hedged,
      without_progress_it_backs_off_and_counts_on, it_is_refused_for_the_reasons_of_any_retry,
      it_waits_through_a_restart_with_its_token)
