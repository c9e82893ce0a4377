#include <math.h>

#include "policy/budget.h"
#include "policy_rig.h"
#include "suites.h"

static constexpr int EVENTS = 3000;

struct history {
    instant times[EVENTS];
    int count;
};

static int count_since(const struct history *history, instant start)
{
    int count = 0;
    while (count < history->count && history->times[history->count - 1 - count] > start)
        count++;
    return count;
}

/* Against an exact record: no grant overdraws, and none is refused but for the window's edge. */
static void play_random_history(struct random *random)
{
    struct budget_rules rules = {random_fraction(random) / 2, random_fraction(random) * 5,
                                 random_between(random, 100 * MS, 10 * SECOND)};
    struct budget budget;
    budget_init(&budget, rules);
    struct history successes = {};
    struct history spent = {};
    double reserve = rules.min_per_second * (double)rules.window / SECOND;
    duration edge = rules.window / 50;
    int held = 0;
    instant now = 0;
    for (int i = 0; i < EVENTS; i++) {
        now += random_between(random, 0,
                              rules.window >> (i % 500 == 0 ? 0 : random_between(random, 4, 12)));
        instant start = now - rules.window;
        int64_t event = random_between(random, 0, 9);
        if (event < 4) {
            budget_earn(&budget, successes.times[successes.count++] = now);
        } else if (event < 7) {
            bool granted = budget_take(&budget, TOKEN_ORDINARY, now) != TOKEN_NONE;
            duration slack = granted ? 0 : edge;
            bool affordable = held + 1 + count_since(&spent, start - slack) <=
                              rules.ratio * count_since(&successes, start + slack) + reserve;
            if (granted != affordable)
                ck_abort_msg(granted ? "overdrawn" : "refused with tokens left");
            held += granted;
        } else if (held > 0) {
            held--;
            if (event == 7)
                budget_return(&budget, &(enum token){TOKEN_ORDINARY});
            else
                budget_spend(&budget, &(enum token){TOKEN_ORDINARY},
                             spent.times[spent.count++] = now);
        }
    }
}

START_TEST(no_sliding_window_is_overdrawn)
{
    for (uint64_t seed = 0; seed < 100; seed++)
        play_random_history(&(struct random){seed});
}
END_TEST

static int retries_granted(int failures, uint32_t kind)
{
    struct request_facts facts = facts_of("GET");
    facts.kind = kind;
    int retried = 0;
    for (int i = 0; i < failures; i++) {
        struct call *call = play(begin_with(facts), status(503));
        if (waits(call))
            retried++;
        else
            ck_assert(ends(call, ANSWER_RESPONSE, STOP_BUDGET));
    }
    return retried;
}

START_TEST(a_burst_of_failures_gets_only_the_reserve)
{
    rig_start(1);
    rig.breaker.failures = 0;
    rig_reload();
    ck_assert_int_eq(retries_granted(300, 0), 100);
}
END_TEST

START_TEST(retries_that_wait_draw_on_the_last_minute)
{
    rig_start(1);
    serve(1000, 200);
    pass(30 * SECOND);
    ck_assert_int_eq(retries_granted(1000, 0), 200 + 600);
}
END_TEST

START_TEST(a_waiting_retry_probes_only_with_an_ordinary_token)
{
    rig_start(1);
    rig.budget.min_per_second = 0;
    rig_reload();
    serve(5, 200);
    pass(30 * SECOND);
    serve(10, 503);
    struct call *call = play(begin("GET"), status(503));
    for (int i = 0; i < 40; i++, pass(100 * MS))
        ck_assert(waits(call));
    serve(1, 200);
    ck_assert_int_eq(send_attempt(call).attempt, 2);
}
END_TEST

START_TEST(a_broken_kind_gets_half_of_the_budget_and_opens_no_breaker)
{
    rig_start(1);
    uint32_t bug = request_kind(TEXT("/bug"));
    int retried = 0;
    for (int i = 0; i < 3; i++) {
        serve(1, 200);
        retried += retries_granted(1, bug);
    }
    ck_assert_int_eq(retried + retries_granted(200, bug), 50);
    ck_assert_int_eq(state_of(0), BREAKER_CLOSED);
    ck_assert_int_eq(retries_granted(5, 0), 5);

    struct request_facts mended = facts_of("GET");
    mended.kind = bug;
    play(begin_with(mended), status(200));
    ck_assert_int_eq(retries_granted(5, bug), 5);
}
END_TEST

START_TEST(a_kind_ignores_ids_and_the_query)
{
    const struct {
        const char *a, *b;
        bool same;
    } cases[] = {
        {"/users/17/cart", "/users/9f3c/cart?x=/y", true},
        {"/t/abcdefabcdefabcdefabcdefabcdef", "/t/7", true},
        {"/a/b/c/d/e", "/a/b/c/d/f", true},
        {"/users/17/cart", "/users/17/orders", false},
        {"/api/v1/bug", "/api/v2/bug", false},
        {"/ab/c", "/a/bc", false},
        {"/users", "/users/17", false},
        {"", "/", false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        ck_assert((request_kind(text_of(cases[i].a)) == request_kind(text_of(cases[i].b))) ==
                  cases[i].same);
}
END_TEST

static void stream(int count, bool is_cut)
{
    for (int i = 0; i < count; i++) {
        int tokens = tokens_left();
        struct call *call = play(begin("GET"), (struct outcome){.status = 200, .unfinished = true});
        ck_assert(ends(call, ANSWER_RESPONSE, STOP_NONE));
        ck_assert(tokens_left() == tokens && state_of(0) == BREAKER_CLOSED);
        call_finished(call, is_cut, rig.now);
    }
}

START_TEST(only_a_response_that_was_not_cut_is_a_success)
{
    rig_start(1);
    stream(50, true);
    ck_assert(tokens_left() == 100 && state_of(0) == BREAKER_FAILING);
    stream(50, false);
    stream(9, true);
    ck_assert(tokens_left() == 110 && state_of(0) == BREAKER_CLOSED);
}
END_TEST

START_TEST(successes_earn_for_one_window_and_a_429_earns_nothing)
{
    rig_start(1);
    rig.budget.ratio = 0.29;
    rig_reload();
    serve(100, 404);
    serve(50, 429);
    pass(9800 * MS);
    ck_assert_int_eq(tokens_left(), 129);
    pass(200 * MS);
    ck_assert_int_eq(tokens_left(), 100);
}
END_TEST

START_TEST(a_token_is_held_until_sent_and_then_counts_for_one_window)
{
    rig_start(1);
    rig.policy.backoff.base = 20 * SECOND;
    struct call *call = play(begin("GET"), status(503));
    pass(19 * SECOND);
    ck_assert_int_eq(tokens_left(), 99);
    play(call, status(200));
    pass(9999 * MS);
    ck_assert_int_eq(tokens_left(), 99);
    pass(200 * MS);
    ck_assert_int_eq(tokens_left(), 100);
}
END_TEST

START_TEST(a_retry_that_is_never_sent_returns_its_token)
{
    rig_start(1);
    struct call *connecting = play(begin("GET"), status(503));
    start_attempt(connecting);
    struct call *sleeping = play(begin("GET"), status(503));
    ck_assert_int_eq(tokens_left(), 98);
    call_end(connecting, rig.now);
    call_end(sleeping, rig.now);
    ck_assert_int_eq(tokens_left(), 100);
}
END_TEST

START_TEST(without_a_budget_every_failure_is_retried)
{
    rig_start(1);
    rig.budget = (struct budget_rules){-1, 0, SECOND};
    rig_reload();
    for (int i = 0; i < 300; i++)
        ck_assert(waits(play(begin("GET"), status(503))));
    ck_assert(isinf(gate_tokens_left(rig.plan.gate, rig.now)));
}
END_TEST

START_TEST(a_new_window_keeps_what_was_earned_and_spent)
{
    rig_start(1);
    rig.budget.min_per_second = 0;
    rig_reload();
    serve(50, 200);
    pass(4 * SECOND);
    serve(25, 200);
    send_attempt(play(begin("GET"), status(503)));
    rig.budget.window = 60 * SECOND;
    rig_reload();
    ck_assert_int_eq(tokens_left(), 14);
    rig.budget.window = 3 * SECOND;
    rig_reload();
    ck_assert_int_eq(tokens_left(), 4);
}
END_TEST

SUITE("budget", no_sliding_window_is_overdrawn, a_burst_of_failures_gets_only_the_reserve,
      retries_that_wait_draw_on_the_last_minute, a_waiting_retry_probes_only_with_an_ordinary_token,
      a_broken_kind_gets_half_of_the_budget_and_opens_no_breaker, a_kind_ignores_ids_and_the_query,
      only_a_response_that_was_not_cut_is_a_success,
      successes_earn_for_one_window_and_a_429_earns_nothing,
      a_token_is_held_until_sent_and_then_counts_for_one_window,
      a_retry_that_is_never_sent_returns_its_token, without_a_budget_every_failure_is_retried,
      a_new_window_keeps_what_was_earned_and_spent)
