#include <pthread.h>

#include "policy/answer_times.h"
#include "policy_rig.h"
#include "suites.h"

static void start_hedging(int endpoints)
{
    rig_start(endpoints);
    rig.policy.hedge.after.fixed = 50 * MS;
}

static struct call *begin_hedged()
{
    struct call *call = begin("GET");
    send_attempt(call);
    ck_assert(send_attempt(call).hedge);
    return call;
}

static bool gets_a_hedge(struct call *call)
{
    send_attempt(call);
    pass(SECOND);
    return ask(call).hedge;
}

static void answer_in(duration time)
{
    struct call *call = begin("GET");
    send_attempt(call);
    pass(time);
    report(call, status(200));
}

START_TEST(the_first_success_wins_and_the_other_is_closed)
{
    for (int winner = 0; winner < CALL_SLOTS; winner++) {
        start_hedging(2);
        struct call *call = begin("GET");
        send_attempt(call);
        struct step step = send_attempt(call);
        ck_assert(step.hedge && step.slot == 1 && step.attempt == 2 && step.endpoint == 1);
        ck_assert(rig.now == 50 * MS && tokens_left() == 99);
        ck_assert_int_eq(ask(call).at, 30 * SECOND);
        call_report(call, winner, status(200), rig.now);
        step = ask(call);
        ck_assert(step.action == STEP_CANCEL && step.slot == 1 - winner && !step.timed_out);
        ck_assert(ends(call, ANSWER_RESPONSE, STOP_NONE));
    }
}
END_TEST

START_TEST(a_failure_waits_for_its_twin_and_the_retry_has_no_hedge)
{
    start_hedging(1);
    struct call *call = begin_hedged();
    report(call, status(503));
    pass(SECOND);
    ck_assert(waits(call));
    call_report(call, 1, failure(OUTCOME_BROKEN), rig.now);
    ck_assert(!gets_a_hedge(call));
    ck_assert_int_eq(call->attempts, 3);
}
END_TEST

START_TEST(what_either_twin_was_told_holds)
{
    start_hedging(1);
    struct call *call = begin_hedged();
    report(call, (struct outcome){.status = 503, .advice = ADVICE_STOP});
    ck_assert(ends_at(call, 30 * SECOND, ANSWER_RESPONSE, STOP_DEADLINE));

    call = begin_hedged();
    report(call, (struct outcome){.status = 503, .advice = ADVICE_STOP});
    call_report(call, 1, status(503), rig.now);
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_UPSTREAM));

    call = begin_hedged();
    report(call, (struct outcome){.status = 503, .retry_after = NEVER});
    call_report(call, 1, status(503), rig.now);
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_RETRY_AFTER));
}
END_TEST

START_TEST(a_hedge_that_is_never_sent_costs_no_token)
{
    start_hedging(2);
    struct call *call = begin("GET");
    send_attempt(call);
    start_attempt(call);
    report(call, status(200));
    ck_assert_int_eq(ask(call).action, STEP_CANCEL);
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_NONE));

    call = begin("GET");
    send_attempt(call);
    play(call, failure(OUTCOME_UNREACHABLE));
    ck_assert(call->attempts == 1 && tokens_left() == 100);
}
END_TEST

START_TEST(only_plain_repeatable_reads_are_hedged)
{
    start_hedging(1);
    const char *methods[] = {"GET", "HEAD", "OPTIONS", "QUERY", "TRACE", "PUT", "POST"};
    for (int i = 0; i < 7; i++)
        ck_assert_int_eq(gets_a_hedge(begin(methods[i])), i < 4);
    struct request_facts facts = facts_of("GET");
    facts.upgrade = true;
    ck_assert(!gets_a_hedge(begin_with(facts)));
    facts = facts_of("QUERY");
    facts.uploading = true;
    ck_assert(!gets_a_hedge(begin_with(facts)));
    rig.policy.retry.methods.count = 0;
    ck_assert(!gets_a_hedge(begin("GET")));
}
END_TEST

START_TEST(a_hedge_needs_a_client_an_attempt_a_token_and_a_closed_breaker)
{
    start_hedging(1);
    struct call *call = begin("GET");
    call_client_closed(call);
    ck_assert(!gets_a_hedge(call));
    serve(10, 503);
    ck_assert(!gets_a_hedge(begin("GET")));

    start_hedging(1);
    rig.policy.retry.max_attempts = 1;
    ck_assert(!gets_a_hedge(begin("GET")));

    start_hedging(1);
    rig.budget.min_per_second = 0;
    rig_reload();
    ck_assert(!gets_a_hedge(begin("GET")));
}
END_TEST

START_TEST(a_percentile_needs_enough_answers_and_follows_recent_ones)
{
    rig_start(1);
    rig.policy.hedge.after.percentile = 95;
    for (int i = 0; i < 19; i++)
        answer_in(10 * MS);
    ck_assert(!gets_a_hedge(begin("GET")));
    const duration usual[] = {10 * MS, 200 * MS, 3 * MS};
    for (int phase = 0; phase < 3; phase++) {
        for (int i = 1; i <= 1800; i++)
            answer_in(i % 50 == 0 ? SECOND : usual[phase]);
        instant began = rig.now;
        begin_hedged();
        ck_assert(rig.now - began > usual[phase] && rig.now - began <= usual[phase] * 9 / 8);
    }
}
END_TEST

START_TEST(a_percentile_is_within_an_eighth_of_the_true_one)
{
    const double percentiles[] = {50, 90, 99, 99.9};
    for (int i = 0; i < 4; i++) {
        struct answer_times times = {.threshold = NEVER};
        for (int64_t n = 0; n < 50000; n++)
            answer_times_add(&times, n * 618 % 1001 * MS, percentiles[i]);
        double ratio = (double)times.threshold / (percentiles[i] * 10 * MS);
        ck_assert(ratio > 0.99 && ratio < 1.135);
        answer_times_free(&times);
    }
}
END_TEST

START_TEST(twins_that_upload_side_by_side_extend_the_deadline_once)
{
    start_hedging(2);
    struct call *call = begin_hedged();
    pass(SECOND);
    call_body_moved(call, 1, rig.now);
    ck_assert_int_eq(call->deadline, 30 * SECOND);
    report(call, failure(OUTCOME_BROKEN));
    pass(SECOND);
    call_body_moved(call, 1, rig.now);
    ck_assert_int_eq(call->deadline, 31 * SECOND);
}
END_TEST

START_TEST(no_hedge_goes_without_its_body_or_after_the_deadline)
{
    start_hedging(2);
    struct call *call = begin("GET");
    call_body_lost(call);
    ck_assert(!gets_a_hedge(call));

    struct request_facts facts = facts_of("POST");
    facts.is_grpc = facts.is_safe = true;
    ck_assert(gets_a_hedge(begin_with(facts)));
    rig.policy.retry.deadline = 500 * MS;
    ck_assert(!gets_a_hedge(begin_with(facts)));
}
END_TEST

static constexpr int RACED_ROUTES = 2000;

struct race {
    struct answer_times routes[RACED_ROUTES];
    _Atomic int answers;
};

/* The threads share the count, so that neither runs ahead of the other. */
static void *answer_twice_on_each_route(void *argument)
{
    struct race *race = argument;
    for (int route; (route = race->answers++ / 2) < RACED_ROUTES;)
        answer_times_add(&race->routes[route], 10 * MS, 50);
    return nullptr;
}

START_TEST(threads_that_bring_the_first_answers_share_one_histogram)
{
    static struct race race;
    struct answer_times *routes = race.routes;
    for (int round = 0; round < 10; round++) {
        race.answers = 0;
        for (int i = 0; i < RACED_ROUTES; i++)
            routes[i] = (struct answer_times){.threshold = NEVER};
        pthread_t other;
        ck_assert_int_eq(pthread_create(&other, nullptr, answer_twice_on_each_route, &race), 0);
        answer_twice_on_each_route(&race);
        pthread_join(other, nullptr);
        bool are_right = true;
        for (int i = 0; i < RACED_ROUTES; i++) {
            are_right &= routes[i].threshold >= 9 * MS && routes[i].threshold <= 11 * MS;
            answer_times_free(&routes[i]);
        }
        ck_assert(are_right);
    }
}
END_TEST

SUITE("hedge", the_first_success_wins_and_the_other_is_closed,
      a_failure_waits_for_its_twin_and_the_retry_has_no_hedge, what_either_twin_was_told_holds,
      a_hedge_that_is_never_sent_costs_no_token, only_plain_repeatable_reads_are_hedged,
      a_hedge_needs_a_client_an_attempt_a_token_and_a_closed_breaker,
      a_percentile_needs_enough_answers_and_follows_recent_ones,
      a_percentile_is_within_an_eighth_of_the_true_one,
      twins_that_upload_side_by_side_extend_the_deadline_once,
      no_hedge_goes_without_its_body_or_after_the_deadline,
      threads_that_bring_the_first_answers_share_one_histogram)
