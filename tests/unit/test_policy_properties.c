/* Many calls on one gate, with random settings, outcomes and order of events. The checks use only
 * what the driver itself saw. */
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "policy/gate_state.h"
#include "policy_rig.h"
#include "suites.h"

/* ck_assert records each pass, which is too slow here and not for threads. */
#define REQUIRE(condition) require(world, condition, #condition)

static constexpr int CLIENTS = 40;
static constexpr int EVENTS = 3000;
static constexpr int SEEDS = 400;
static constexpr int THREADS = 4;
static constexpr int STEPS_AT_ONCE = 8;

struct client {
    struct call call;
    bool busy, repeatable, streamed, uploading, closed, has_response, resumes;
    bool open[CALL_SLOTS], sent[CALL_SLOTS], extra[CALL_SLOTS], ordinary[CALL_SLOTS];
    bool streams;   /* its response is unfinished */
    int deliveries; /* sent, and not rejected */
    int sends, first_sends;
    duration allowed;
    instant deadline, at;
};

struct world {
    uint64_t seed;
    struct random random;
    struct policy policy;
    struct budget_rules budget;
    struct breaker_rules breaker;
    struct breaker *endpoints[RIG_ENDPOINTS];
    struct plan plans[2]; /* as before and after a reload */
    struct client clients[CLIENTS];
    struct breaker *probing[RIG_ENDPOINTS];
    int probe_count;
    int weather; /* the kind of outcome that prevails */
    instant now;
    bool alone; /* no other thread uses the gate, so the record below is whole */
    instant successes[EVENTS], extras[EVENTS], ordinary[EVENTS];
    int success_count, extra_count, ordinary_count, answered;
    size_t waiting_most;
};

static void require(const struct world *world, bool holds, const char *what)
{
    if (!holds)
        ck_abort_msg("seed %d at %lld us: %s", (int)world->seed, (long long)world->now, what);
}

static int draw(struct world *world, int count)
{
    return (int)random_between(&world->random, 0, count - 1);
}

static duration draw_time(struct world *world, duration most)
{
    return random_between(&world->random, 1, most >> draw(world, 6));
}

static void draw_settings(struct world *world)
{
    struct policy *policy = &world->policy;
    *policy = default_policy();
    policy->retry.max_attempts = 1 + draw(world, 6);
    policy->retry.deadline = draw_time(world, 30 * SECOND);
    policy->retry.attempt_timeout = draw(world, 2) ? NEVER : draw_time(world, 2 * SECOND);
    policy->retry.idempotency_key = draw(world, 2);
    policy->retry.shared_pause = draw(world, 2);
    set_status(&policy->retry.rejected, 429);
    policy->backoff =
        (struct backoff_rules){draw(world, JITTER_COUNT), draw_time(world, SECOND), 0, 2 * SECOND};
    policy->hedge.after.fixed = draw(world, 2) ? NEVER : draw_time(world, SECOND);
    policy->hedge.after.percentile = draw(world, 4) ? 0 : 60;
    world->budget =
        (struct budget_rules){draw(world, 5) / 10.0, draw(world, 8) / (draw(world, 2) ? 1.0 : 10.0),
                              SECOND + draw_time(world, 10 * SECOND)};
    world->breaker =
        (struct breaker_rules){draw(world, 5), draw(world, 8) ? draw_time(world, 8 * SECOND) : 0};
    if (draw(world, 4) == 0)
        world->breaker.max_wait = MAX_WAIT_AUTO;
    world->waiting_most = draw(world, 2 * CLIENTS);
}

static struct world *world_new(uint64_t seed, struct gate *shared)
{
    struct world *world = must_zeroed(sizeof *world);
    world->seed = world->random.state = seed;
    world->alone = shared == nullptr;
    draw_settings(world);
    struct gate *gate = world->alone ? gate_new(world->budget, world->breaker, seed, 0) : shared;
    gate_limit_waiting(gate, world->waiting_most);
    gate_want_news(gate);
    const char *names[RIG_ENDPOINTS] = {"a", "b", "c"};
    for (int i = 0; i < RIG_ENDPOINTS; i++)
        world->endpoints[i] = gate_endpoint(gate, names[i]);
    for (int i = 0; i < 2; i++)
        world->plans[i] = (struct plan){gate, &world->policy, world->endpoints + i,
                                        1 + draw(world, RIG_ENDPOINTS - i), gate_route(gate, "")};
    return world;
}

static int count_within(const instant *times, int count, instant after)
{
    int within = 0;
    while (within < count && times[count - 1 - within] > after)
        within++;
    return within;
}

/* A token can be spent as late as a deadline after it was earned, so successes count from then. */
static bool is_within_budget(const struct world *world, const instant *extras, int count,
                             duration window)
{
    instant start = world->now - window;
    int earned =
        count_within(world->successes, world->success_count, start - world->policy.retry.deadline);
    double allowed =
        world->budget.ratio * earned + world->budget.min_per_second * (double)window / SECOND;
    return !world->alone || count_within(extras, count, start) <= allowed + 1e-6;
}

/* The first bound always holds. The second leaves out retries that waited for a breaker to close.
 */
static void note_extra_attempt(struct world *world, bool is_ordinary)
{
    world->extras[world->extra_count++] = world->now;
    REQUIRE(is_within_budget(world, world->extras, world->extra_count, BUDGET_LONG_WINDOW));
    if (!is_ordinary)
        return;
    world->ordinary[world->ordinary_count++] = world->now;
    REQUIRE(is_within_budget(world, world->ordinary, world->ordinary_count, world->budget.window));
}

static void check_send(struct world *world, struct client *client, struct step step)
{
    REQUIRE(!client->open[step.slot]);
    REQUIRE(client->repeatable || (client->deliveries == 0 && !client->open[1 - step.slot]));
    REQUIRE(!client->streamed || client->sends == 0);
    REQUIRE(!client->closed || client->sends == 0);
    REQUIRE(step.attempt <= world->policy.retry.max_attempts);
    REQUIRE(step.time_left > 0 && step.time_left == client->deadline - world->now);
    REQUIRE(step.endpoint < client->call.plan->endpoint_count);
    client->open[step.slot] = true;
    client->sent[step.slot] = false;
    client->extra[step.slot] = step.attempt > 1 || client->resumes;
    REQUIRE(!client->resumes || (client->repeatable && !step.hedge));
    client->ordinary[step.slot] =
        world->breaker.failures == 0 || step.hedge ||
        client->call.plan->endpoints[step.endpoint]->state == BREAKER_FAILING;
}

static void leave(struct world *world, struct client *client)
{
    call_end(&client->call, world->now);
    if (client->streams) {
        bool is_cut = draw(world, 2);
        if (!is_cut)
            world->successes[world->success_count++] = world->now;
        call_finished(&client->call, is_cut, world->now);
    }
    /* Spoils the call, in case the gate still points to it. */
    memset(&client->call, 0xff, sizeof client->call);
    client->busy = false;
}

static void advance(struct world *world, struct client *client)
{
    for (int steps = 0; client->busy; steps++) {
        REQUIRE(steps < STEPS_AT_ONCE);
        struct step step = call_next(&client->call, world->now);
        if (step.action == STEP_SEND) {
            check_send(world, client, step);
        } else if (step.action == STEP_CANCEL) {
            REQUIRE(client->open[step.slot]);
            client->open[step.slot] = false;
        } else if (step.action == STEP_WAIT) {
            REQUIRE(step.at > world->now && step.at <= client->deadline);
            client->at = step.at;
            return;
        } else {
            REQUIRE(!client->open[0] && !client->open[1] && world->now <= client->deadline);
            REQUIRE(step.answer != ANSWER_RESPONSE || client->has_response);
            REQUIRE(step.reason != STOP_UNAVAILABLE || client->sends == 0);
            world->answered++;
            leave(world, client);
        }
    }
}

static void arrive(struct world *world, struct client *client)
{
    const char *methods[] = {"GET", "GET", "PUT", "POST"};
    int method = draw(world, 4);
    struct request_facts facts = facts_of(methods[method]);
    facts.conditional = draw(world, 4) == 0;
    facts.idempotency_key = draw(world, 4) == 0;
    facts.kind = request_kind(draw(world, 2) ? TEXT("/a") : TEXT("/b"));
    facts.preferred = draw(world, 8) ? nullptr : world->endpoints[draw(world, RIG_ENDPOINTS)];
    facts.uploading = draw(world, 10) == 0;
    facts.client_deadline = draw(world, 5) ? NEVER : draw_time(world, 5 * SECOND) - 1;
    duration allowed = least(world->policy.retry.deadline, facts.client_deadline);
    *client = (struct client){
        .busy = true,
        .repeatable = method < 2 || (method == 2 && !facts.conditional) ||
                      (facts.idempotency_key && world->policy.retry.idempotency_key),
        .streamed = facts.uploading,
        .uploading = facts.uploading,
        .allowed = allowed,
        .deadline = world->now + allowed,
    };
    const struct plan *plan = &world->plans[draw(world, 8) == 0];
    uint64_t ticket = client - world->clients;
    client->resumes = !facts.uploading && draw(world, 8) == 0;
    if (client->resumes)
        client->busy = call_begin_resume(&client->call, plan, facts, draw(world, 3), &world->random,
                                         ticket, world->now);
    else
        call_begin(&client->call, plan, facts, &world->random, ticket, world->now);
}

static void write_attempt(struct world *world, struct client *client, int slot)
{
    client->sent[slot] = true;
    client->deliveries++;
    client->sends++;
    if (client->extra[slot])
        note_extra_attempt(world, client->ordinary[slot]);
    else
        client->first_sends++;
    REQUIRE(client->first_sends <= 1);
    REQUIRE(client->repeatable || client->deliveries == 1);
    REQUIRE(client->sends <= world->policy.retry.max_attempts);
    if (client->uploading)
        client->deadline = NEVER;
    call_sent(&client->call, slot, world->now);
    if (client->streamed)
        call_body_lost(&client->call);
}

static struct outcome draw_outcome(struct world *world, bool sent)
{
    if (!sent)
        return failure(draw(world, 4) ? OUTCOME_UNREACHABLE
                                      : (enum outcome_kind[]){
                                            OUTCOME_BROKEN, OUTCOME_STALE, OUTCOME_NO_RESOURCES,
                                            OUTCOME_BAD_CERTIFICATE}[draw(world, 4)]);
    const int codes[] = {200, 503, 503, 429, 504};
    int kind = draw(world, 5) ? world->weather : draw(world, 7);
    if (kind >= 5)
        return failure(kind == 5 ? OUTCOME_BROKEN : OUTCOME_STALE);
    struct outcome outcome = status(codes[kind]);
    outcome.advice = draw(world, 8) ? ADVICE_NONE : ADVICE_STOP + draw(world, 3);
    outcome.retry_after =
        draw(world, outcome.status == 429 ? 2 : 8) ? 0 : draw_time(world, 8 * SECOND);
    return outcome;
}

static bool connects(struct world *world)
{
    return (world->weather != 2) == (draw(world, 20) != 0);
}

static void move_attempt(struct world *world, struct client *client, int slot)
{
    if (!client->sent[slot] && connects(world)) {
        write_attempt(world, client, slot);
        return;
    }
    struct outcome outcome = draw_outcome(world, client->sent[slot]);
    client->open[slot] = false;
    client->has_response |= outcome.kind == OUTCOME_RESPONSE;
    client->deliveries -= outcome.status == 429;
    client->streams = outcome.unfinished = outcome.status == 200 && draw(world, 4) == 0;
    if (outcome.status == 200 && !outcome.unfinished)
        world->successes[world->success_count++] = world->now;
    call_report(&client->call, slot, outcome, world->now);
}

static void poke(struct world *world, struct client *client)
{
    int slot = draw(world, CALL_SLOTS);
    if (!client->busy) {
        arrive(world, client);
    } else if (draw(world, 100) == 0) {
        leave(world, client);
    } else if (draw(world, 100) == 0) {
        client->closed = true;
        call_client_closed(&client->call);
    } else if (client->deadline == NEVER && draw(world, 2)) {
        client->uploading = false;
        client->deadline = world->now + client->allowed;
        call_uploaded(&client->call, world->now);
    } else if (client->open[0] || client->open[1]) {
        move_attempt(world, client, client->open[slot] ? slot : 1 - slot);
    } else if (draw(world, 10) == 0) {
        REQUIRE(!call_is_in_flight(&client->call));
        call_follow(&client->call, &world->plans[draw(world, 2)], world->now);
    }
    advance(world, client);
}

/* With several threads a ticket may be another's. Asking early is harmless, and `poke` asks all. */
static void run_gate(struct world *world)
{
    struct gate *gate = world->plans[0].gate;
    for (int steps = 0; gate_due(gate) <= world->now; steps++) {
        REQUIRE(steps < THREADS * CLIENTS * STEPS_AT_ONCE);
        struct gate_step step = gate_next(gate, world->now);
        if (step.action == GATE_WAKE) {
            advance(world, &world->clients[step.ticket]);
        } else if (step.action == GATE_PROBE) {
            for (int i = 0; i < world->probe_count; i++)
                REQUIRE(world->probing[i] != step.endpoint);
            world->probing[world->probe_count++] = step.endpoint;
        }
    }
}

static void end_probe(struct world *world)
{
    gate_probed(world->plans[0].gate, world->probing[--world->probe_count], connects(world),
                world->now);
}

/* Stops at the first timer, so that each fires on time. */
static void tick(struct world *world)
{
    instant next = least(world->now + draw_time(world, 100 * MS), gate_due(world->plans[0].gate));
    for (int i = 0; i < CLIENTS; i++)
        if (world->clients[i].busy)
            next = least(next, world->clients[i].at);
    world->now = greatest(world->now, next);
    for (int i = 0; i < CLIENTS; i++)
        if (world->clients[i].at <= world->now)
            advance(world, &world->clients[i]);
}

static void *play_world(void *argument)
{
    struct world *world = argument;
    for (int i = 0; i < EVENTS; i++) {
        if (draw(world, 200) == 0)
            world->weather = draw(world, 3);
        if (!world->alone && draw(world, 500) == 0)
            gate_configure(world->plans[0].gate, world->budget, world->breaker, world->now);
        if (world->probe_count > 0 && draw(world, 4) == 0)
            end_probe(world);
        else if (draw(world, 5) == 0)
            tick(world);
        else
            poke(world, &world->clients[draw(world, CLIENTS)]);
        run_gate(world);
        REQUIRE(!world->alone || gate_waiting(world->plans[0].gate) <= world->waiting_most);
    }
    for (int i = 0; i < CLIENTS; i++)
        if (world->clients[i].busy)
            leave(world, &world->clients[i]);
    while (world->probe_count > 0)
        end_probe(world);
    return nullptr;
}

static void check_all_came_back(const struct world *world)
{
    struct gate *gate = world->plans[0].gate;
    REQUIRE(gate->budget.total.held == 0 && gate->budget.recent.held == 0 &&
            gate_waiting(gate) == 0);
    for (const struct backlog *backlog = gate->backlogs; backlog != nullptr;
         backlog = backlog->next)
        REQUIRE(backlog->release.unanswered == 0 && backlog->members == 0 &&
                backlog->by_attempts.count == 0);
    for (int i = 0; i < RIG_ENDPOINTS; i++)
        REQUIRE(world->endpoints[i]->load.in_flight == 0 && !world->endpoints[i]->on_trial);
    struct gate_step step = gate_next(gate, gate->now + 60 * SECOND);
    for (int i = 0; i < RIG_ENDPOINTS && step.action == GATE_NEWS; i++)
        step = gate_next(gate, 0);
    REQUIRE(step.action == GATE_SLEEP && step.at == NEVER && gate->backlogs == nullptr);
}

START_TEST(no_order_of_events_breaks_a_promise)
{
    int answered = 0;
    int extras = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world *world = world_new(seed, nullptr);
        play_world(world);
        check_all_came_back(world);
        answered += world->answered;
        extras += world->extra_count;
        gate_free(world->plans[0].gate);
        free(world);
    }
    ck_assert(answered > 200 * SEEDS && extras > 10 * SEEDS);
}
END_TEST

/* Each thread has its own clock, so the gate hears times that are out of order. */
START_TEST(threads_share_one_gate)
{
    for (uint64_t round = 0; round < 20; round++) {
        struct gate *gate = gate_new((struct budget_rules){0.2, 10, 10 * SECOND},
                                     (struct breaker_rules){3, 5 * SECOND}, round, 0);
        struct world *worlds[THREADS];
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            worlds[i] = world_new(round * THREADS + i, gate);
        for (int i = 0; i < THREADS; i++)
            ck_assert_int_eq(pthread_create(&threads[i], nullptr, play_world, worlds[i]), 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], nullptr);
        check_all_came_back(worlds[0]);
        for (int i = 0; i < THREADS; i++)
            free(worlds[i]);
        gate_free(gate);
    }
}
END_TEST

static void *succeed_many_times(void *unused)
{
    for (int i = 0; i < 100000; i++) {
        struct call call;
        call_begin(&call, &rig.plan, facts_of("GET"), nullptr, 0, i);
        call_sent(&call, call_next(&call, i).slot, i);
        call_report(&call, 0, status(200), i);
        (void)call_next(&call, i);
        call_end(&call, i);
    }
    return unused;
}

/* This thread holds the lock throughout, so a call that wanted it would hang. */
START_TEST(successes_take_no_lock_and_none_is_lost)
{
    rig_start(2);
    rig.policy.hedge.after.percentile = 95;
    pthread_t threads[THREADS];
    pthread_mutex_lock(&rig.plan.gate->lock);
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], nullptr, succeed_many_times, nullptr), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    pthread_mutex_unlock(&rig.plan.gate->lock);
    pass(SECOND);
    ck_assert_int_eq(tokens_left(), 100 + THREADS * 100000 / 5);
}
END_TEST

SUITE("policy_properties", no_order_of_events_breaks_a_promise, threads_share_one_gate,
      successes_take_no_lock_and_none_is_lost)
