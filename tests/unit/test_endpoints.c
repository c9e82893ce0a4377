#include <stdio.h>

#include "policy/gate_state.h"
#include "policy_rig.h"
#include "suites.h"

static int endpoint_of_next_request()
{
    struct call *call = begin("GET");
    int endpoint = send_attempt(call).endpoint;
    report(call, status(200));
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_NONE));
    rig.call_count--;
    return endpoint;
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
    report(&rig.calls[0], status(200));
    for (int i = 0; i < 800; i++, pass(10 * MS))
        ck_assert_int_eq(endpoint_of_next_request(), 1);
    rig.reachable = true;
    pass(100 * MS);
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 1);
}
END_TEST

static void eject_first_of_two()
{
    rig_start(2);
    rig.breaker.failures = 1;
    rig_reload();
    serve(1, 503);
}

START_TEST(a_failing_endpoint_gets_single_trials_and_repeatable_ones_first)
{
    eject_first_of_two();
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 2);
    pass(250 * MS);
    ck_assert_int_eq(send_attempt(begin("POST")).endpoint, 1);
    struct call *trial = begin("GET");
    ck_assert_int_eq(send_attempt(trial).endpoint, 0);
    pass(SECOND);
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 2);
    report(trial, status(503));
    ck_assert_int_eq(send_attempt(trial = begin("POST")).endpoint, 0);
    report(trial, status(200));
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
}
END_TEST

START_TEST(a_trial_ends_at_the_head_of_a_stream)
{
    eject_first_of_two();
    pass(250 * MS);
    struct call *trial = play(begin("GET"), (struct outcome){.status = 200, .unfinished = true});
    ck_assert(ends(trial, ANSWER_RESPONSE, STOP_NONE));
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 1);
    call_finished(trial, true, rig.now);
    ck_assert_int_eq(state_of(0), BREAKER_FAILING);
}
END_TEST

/* One request after another. Returns how many went to the first endpoint, which takes `time`. */
static int share_of_first(int requests, duration time, bool client_leaves)
{
    int share = 0;
    for (int i = 0; i < requests; i++, rig.call_count--) {
        struct call *call = begin("GET");
        bool is_first = send_attempt(call).endpoint == 0;
        share += is_first;
        bool pauses = random_between(&rig.random, 0, 4) == 0;
        pass(is_first && time > 0 ? time : MS + pauses * random_between(&rig.random, 0, 50 * MS));
        if (!is_first || !client_leaves)
            report(call, status(200));
        call_end(call, rig.now);
    }
    return share;
}

START_TEST(a_hung_or_slow_endpoint_gets_almost_nothing)
{
    const duration times[] = {SECOND, 50 * MS, 500 * MS};
    for (int i = 0; i < 3; i++) {
        rig_start(2);
        ck_assert_int_lt(share_of_first(300, times[i], i < 2), 15);
        share_of_first(150, 0, false);
        ck_assert_int_gt(share_of_first(200, 0, false), 80);
    }
}
END_TEST

START_TEST(equal_endpoints_get_equal_shares_despite_noise)
{
    for (int seed = 0; seed < 20; seed++) {
        rig_start(2);
        rig.random.state = seed;
        int share = share_of_first(200, 0, false);
        ck_assert(share >= 90 && share <= 110);
    }
}
END_TEST

START_TEST(retry_after_on_a_503_speaks_for_one_endpoint)
{
    rig_start(2);
    struct outcome busy = {.status = 503, .retry_after = 10 * SECOND};
    struct call *call = play(begin("GET"), busy);
    ck_assert_int_eq(send_attempt(call).endpoint, 1);
    report(call, status(500));
    ck_assert_int_eq(send_attempt(call).endpoint, 1);
    ck_assert_int_eq(rig.now, 300 * MS);
    report(call, busy);
    send_attempt(call);
    ck_assert_int_eq(rig.now, 10700 * MS);

    rig_start(2);
    busy.retry_after = 120 * SECOND;
    call = play(play(begin("GET"), busy), failure(OUTCOME_UNREACHABLE));
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_RETRY_AFTER));

    rig_start(2);
    set_status(&rig.policy.retry.rejected, busy.status = 429);
    ck_assert(ends(play(begin("GET"), busy), ANSWER_RESPONSE, STOP_RETRY_AFTER));
}
END_TEST

START_TEST(a_preferred_endpoint_is_used_while_its_breaker_is_closed)
{
    rig_start(3);
    struct request_facts facts = facts_of("GET");
    facts.preferred = rig.endpoints[2];
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(send_attempt(begin_with(facts)).endpoint, 2);
    ck_assert_int_ne(send_attempt(play(begin_with(facts), failure(OUTCOME_UNREACHABLE))).endpoint,
                     2);
}
END_TEST

static struct breaker *endpoint_numbered(int number)
{
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    return gate_endpoint(rig.plan.gate, name);
}

static void start_with_the_most_endpoints()
{
    static struct breaker *endpoints[ENDPOINTS_MAX];
    rig_start(ENDPOINTS_MAX);
    for (int i = 0; i < ENDPOINTS_MAX; i++)
        endpoints[i] = endpoint_numbered(i);
    rig.plan.endpoints = endpoints;
}

static constexpr int LEFT_ONE_IN = 51; /* which leaves 0, 255 and four between */

static void eject_most_endpoints(struct outcome outcome)
{
    start_with_the_most_endpoints();
    rig.breaker = (struct breaker_rules){1, MAX_WAIT_AUTO};
    rig_reload();
    struct request_facts facts = facts_of("POST");
    for (int i = 0; i < ENDPOINTS_MAX; i++) {
        facts.preferred = rig.plan.endpoints[i];
        if (i % LEFT_ONE_IN != 0)
            call_end(play(begin_with(facts), outcome), rig.now);
    }
}

START_TEST(the_few_endpoints_that_are_left_get_equal_shares)
{
    eject_most_endpoints(failure(OUTCOME_UNREACHABLE));
    int shares[ENDPOINTS_MAX] = {};
    for (int i = 0; i < 600; i++, pass(MS))
        shares[endpoint_of_next_request()]++;
    for (int i = 0; i < ENDPOINTS_MAX; i++)
        ck_assert_int_eq(shares[i], i % LEFT_ONE_IN == 0 ? 100 : 0);
}
END_TEST

START_TEST(a_hung_endpoint_among_the_few_that_are_left_gets_almost_nothing)
{
    eject_most_endpoints(failure(OUTCOME_UNREACHABLE));
    ck_assert_int_lt(share_of_first(600, SECOND, true), 10);
}
END_TEST

static void serve_for(duration time)
{
    for (; time > 0; time -= MS, pass(MS))
        endpoint_of_next_request();
}

START_TEST(many_dead_endpoints_are_probed_seldom_while_others_serve)
{
    eject_most_endpoints(failure(OUTCOME_UNREACHABLE));
    serve_for(5 * SECOND);
    ck_assert_int_lt(rig.probes, 5 * 3 * ENDPOINTS_MAX);
    rig.reachable = true;
    serve_for(SECOND);
    ck_assert_int_eq(rig.plan.gate->roster.open_count, 0);
}
END_TEST

START_TEST(many_ejected_endpoints_all_come_back_within_a_second)
{
    const struct outcome causes[] = {failure(OUTCOME_UNREACHABLE), status(503)};
    for (int cause = 0; cause < 2; cause++) {
        eject_most_endpoints(causes[cause]);
        rig.reachable = true;
        serve_for(SECOND);
        bool is_used[ENDPOINTS_MAX] = {};
        for (int i = 0; i < ENDPOINTS_MAX; i++)
            is_used[endpoint_of_next_request()] = true;
        ck_assert_ptr_null(memchr(is_used, false, sizeof is_used));
    }
}
END_TEST

START_TEST(a_set_finds_its_members_by_place_and_in_a_circle)
{
    const int members[] = {0, 63, 64, 200, 255};
    struct endpoint_set set = {};
    for (int i = 0; i < 5; i++)
        endpoint_set_add(&set, members[i]);
    for (int i = 0; i < 5; i++) {
        ck_assert_int_eq(endpoint_set_nth(&set, i), members[i]);
        ck_assert_int_eq(endpoint_set_after(&set, members[i]), members[(i + 1) % 5]);
    }
    for (int count = 1; count <= ENDPOINTS_MAX; count++) {
        set = endpoint_set_of_first(count);
        ck_assert_int_eq(endpoint_set_count(&set), count);
        ck_assert_int_eq(endpoint_set_after(&set, count - 1), 0);
    }
}
END_TEST

START_TEST(the_most_endpoints_take_turns_and_are_each_tried_once)
{
    start_with_the_most_endpoints();
    for (int i = 0; i < ENDPOINTS_MAX; i++)
        ck_assert_int_eq(endpoint_of_next_request(), i);
    struct call *call = begin("POST");
    for (int i = 0; i < ENDPOINTS_MAX; i++)
        play(call, failure(OUTCOME_UNREACHABLE));
    ck_assert(waits(call) && waiting() == 1 && rig.now == 0);
}
END_TEST

START_TEST(a_new_list_at_the_address_of_an_old_one_is_not_taken_for_it)
{
    rig_start(2);
    call_end(play(begin("POST"), failure(OUTCOME_UNREACHABLE)), rig.now);
    ck_assert_int_eq(endpoint_of_next_request(), 1);
    struct breaker *dead = rig.endpoints[0];
    rig.endpoints[0] = endpoint_numbered(0);
    gate_endpoint_release(rig.plan.gate, gate_endpoint(rig.plan.gate, "b"));
    rig.endpoints[1] = dead;
    ck_assert_int_eq(endpoint_of_next_request(), 0);
    rig.plan.endpoint_count = 3;
    ck_assert_int_eq(endpoint_of_next_request() + endpoint_of_next_request(), 2);
}
END_TEST

START_TEST(waiting_calls_follow_a_reload_at_a_pace)
{
    rig_start(1);
    struct call *calls = queue_behind_closed_port(100);
    pass(2 * SECOND);
    struct policy hasty = default_policy();
    hasty.retry.max_attempts = 1;
    struct plan newer = {rig.plan.gate, &hasty, &rig.endpoints[1], 1, nullptr};
    for (int i = 0; i < 100; i++, pass(0)) {
        ck_assert(!call_is_in_flight(&calls[i]));
        call_follow(&calls[i], &newer, rig.now);
    }
    pass(SECOND);
    ck_assert(rig.wakes > 45 && rig.wakes < 60);
    ck_assert_int_eq(start_attempt(&calls[0]).time_left, 27 * SECOND);
    report(&calls[0], failure(OUTCOME_BROKEN));
    ck_assert(waits(&calls[0]));
}
END_TEST

START_TEST(a_follower_keeps_its_age)
{
    rig_start(1);
    struct call *call = queue_behind_closed_port(1);
    pass(2 * SECOND);
    struct plan newer = rig.plan;
    newer.endpoints = &rig.endpoints[1];
    call_follow(call, &newer, rig.now);
    play(call, failure(OUTCOME_UNREACHABLE));
    ck_assert(ends_at(call, 5 * SECOND, ANSWER_UNREACHABLE, STOP_UNAVAILABLE));
}
END_TEST

START_TEST(a_call_that_has_its_answer_does_not_follow)
{
    rig_start(1);
    struct call *call = play(begin("POST"), status(503));
    ck_assert(ends(call, ANSWER_RESPONSE, STOP_NOT_IDEMPOTENT));
    struct plan newer = rig.plan;
    newer.endpoints = &rig.endpoints[1];
    call_follow(call, &newer, rig.now);
    ck_assert_ptr_eq(call->plan, &rig.plan);
}
END_TEST

START_TEST(released_endpoints_leave_nothing_behind)
{
    rig_start(1);
    struct gate *gate = rig.plan.gate;
    for (int i = 0; i < RIG_ENDPOINTS; i++)
        gate_endpoint_release(gate, rig.endpoints[i]);
    for (int i = 0; i < 200; i++) {
        rig.endpoints[0] = endpoint_numbered(i);
        struct call *call = queue_behind_closed_port(1);
        struct gate_step probe = gate_next(gate, rig.now = gate_due(gate));
        call_end(call, rig.now);
        gate_endpoint_release(gate, rig.endpoints[0]);
        ck_assert(probe.action == GATE_PROBE && gate->endpoint_names != nullptr);
        gate_probed(gate, probe.endpoint, false, rig.now);
    }
    ck_assert(gate->endpoint_names == nullptr && gate->backlogs == nullptr);
    ck_assert(TAILQ_EMPTY(&gate->roster.with_news) && gate->roster.open_count == 0 &&
              gate_due(gate) == NEVER);
}
END_TEST

START_TEST(requests_wait_when_all_are_down_and_go_to_the_first_that_returns)
{
    rig_start(2);
    struct call *call = play(begin("POST"), failure(OUTCOME_UNREACHABLE));
    ck_assert(waits(play(call, failure(OUTCOME_UNREACHABLE))));
    pass(SECOND);
    answer_probes_from(1);
    instant back = rig.now;
    ck_assert_int_eq(send_attempt(call).endpoint, 1);
    ck_assert_int_eq(rig.now, back);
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
    answer_probes_from(1);
    ck_assert(ends(play(&after, status(200)), ANSWER_RESPONSE, STOP_NONE));
    pass(SECOND);
    ck_assert(waits(before) && rig.wakes == 1);
}
END_TEST

START_TEST(an_outage_is_remembered_until_its_own_endpoint_is_released)
{
    rig_start(1);
    struct gate *gate = rig.plan.gate;
    call_end(queue_behind_closed_port(1), rig.now);
    gate_endpoint_release(gate, rig.endpoints[1]);
    ck_assert_ptr_nonnull(gate->backlogs);
    gate_endpoint_release(gate, rig.endpoints[0]);
    ck_assert_ptr_null(gate->backlogs);
}
END_TEST

START_TEST(a_call_ends_if_a_new_list_has_only_endpoints_that_were_unavailable)
{
    rig_start(2);
    struct call *call =
        play(begin("GET"), (struct outcome){.status = 503, .advice = ADVICE_UNAVAILABLE});
    struct plan newer = rig.plan;
    newer.endpoint_count = 1;
    call_follow(call, &newer, rig.now);
    ck_assert(ends_at(call, 100 * MS, ANSWER_RESPONSE, STOP_UPSTREAM));
}
END_TEST

START_TEST(a_stale_connection_adds_no_delay_to_the_last_endpoints_retry_after)
{
    rig_start(2);
    struct call *call = play(begin("GET"), (struct outcome){.status = 503, .retry_after = SECOND});
    ck_assert_int_eq(send_attempt(call).endpoint, 1);
    struct request_facts facts = facts_of("POST");
    facts.preferred = rig.endpoints[1];
    call_end(play(begin_with(facts), failure(OUTCOME_UNREACHABLE)), rig.now);
    report(call, failure(OUTCOME_STALE));
    ck_assert_int_eq(send_attempt(call).endpoint, 0);
    ck_assert_int_eq(rig.now, SECOND);
}
END_TEST

SUITE("endpoints", requests_rotate_and_retries_do_not_skew_the_rotation,
      a_killed_endpoint_is_gone_round_and_gets_traffic_when_it_returns,
      a_failing_endpoint_gets_single_trials_and_repeatable_ones_first,
      a_trial_ends_at_the_head_of_a_stream, a_hung_or_slow_endpoint_gets_almost_nothing,
      equal_endpoints_get_equal_shares_despite_noise, retry_after_on_a_503_speaks_for_one_endpoint,
      a_preferred_endpoint_is_used_while_its_breaker_is_closed,
      the_few_endpoints_that_are_left_get_equal_shares,
      a_hung_endpoint_among_the_few_that_are_left_gets_almost_nothing,
      many_dead_endpoints_are_probed_seldom_while_others_serve,
      many_ejected_endpoints_all_come_back_within_a_second,
      a_set_finds_its_members_by_place_and_in_a_circle,
      the_most_endpoints_take_turns_and_are_each_tried_once,
      a_new_list_at_the_address_of_an_old_one_is_not_taken_for_it,
      waiting_calls_follow_a_reload_at_a_pace, a_follower_keeps_its_age,
      a_call_that_has_its_answer_does_not_follow, released_endpoints_leave_nothing_behind,
      requests_wait_when_all_are_down_and_go_to_the_first_that_returns,
      unavailable_sends_a_repeatable_request_to_each_other_endpoint_once,
      calls_from_before_a_reload_wait_for_their_own_endpoints,
      an_outage_is_remembered_until_its_own_endpoint_is_released,
      a_call_ends_if_a_new_list_has_only_endpoints_that_were_unavailable,
      a_stale_connection_adds_no_delay_to_the_last_endpoints_retry_after)
