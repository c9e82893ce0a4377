#include "policy_rig.h"

#include <check.h>

#include "base/memory.h"

struct rig rig;

void set_status(struct status_set *set, int status)
{
    set->bits[status / 64] |= (uint64_t)1 << status % 64;
}

struct policy default_policy()
{
    static char *methods[] = {"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY"};
    struct policy policy = {
        .retry = {.max_attempts = 4,
                  .deadline = 30 * SECOND,
                  .attempt_timeout = NEVER,
                  .methods = {methods, COUNT_OF(methods)}},
        .backoff = {JITTER_FULL, 200 * MS, 50 * MS, 30 * SECOND},
        .hedge.after.fixed = NEVER,
    };
    for (int code = 500; code < 600; code++)
        if (code != 501 && code != 505)
            set_status(&policy.retry.statuses, code);
    return policy;
}

void rig_start(int endpoints)
{
    if (rig.plan.gate != nullptr)
        gate_free(rig.plan.gate);
    memset(&rig, 0, sizeof rig);
    rig.policy = default_policy();
    rig.policy.backoff.jitter = JITTER_NONE;
    rig.policy.backoff.base = 100 * MS;
    rig.budget = (struct budget_rules){0.2, 10, 10 * SECOND};
    rig.breaker = (struct breaker_rules){10, 5 * SECOND};
    struct gate *gate = gate_new(rig.budget, rig.breaker, 1, 0);
    const char *names[RIG_ENDPOINTS] = {"a", "b", "c"};
    for (int i = 0; i < RIG_ENDPOINTS; i++)
        rig.endpoints[i] = gate_endpoint(gate, names[i]);
    rig.plan = (struct plan){gate, &rig.policy, rig.endpoints, endpoints, gate_route(gate, "")};
}

void rig_reload()
{
    gate_configure(rig.plan.gate, rig.budget, rig.breaker, rig.now);
}

struct request_facts facts_of(const char *method)
{
    return (struct request_facts){.method = text_of(method), .client_deadline = NEVER};
}

struct call *begin_with(struct request_facts facts)
{
    ck_assert_int_lt(rig.call_count, RIG_CALLS);
    int ticket = rig.call_count++;
    call_begin(&rig.calls[ticket], &rig.plan, facts, &rig.random, ticket, rig.now);
    return &rig.calls[ticket];
}

struct call *begin(const char *method)
{
    return begin_with(facts_of(method));
}

void pass(duration time)
{
    instant end = rig.now + time;
    struct gate *gate = rig.plan.gate;
    while (gate_due(gate) <= end) {
        rig.now = greatest(rig.now, gate_due(gate));
        struct gate_step step = gate_next(gate, rig.now);
        if (step.action == GATE_WAKE) {
            rig.woken_at[step.ticket] = rig.now;
            rig.wakes++;
        } else if (step.action == GATE_NEWS) {
            rig.news = step.news;
            rig.news_count++;
        } else if (step.action == GATE_PROBE) {
            rig.probes++;
            gate_probed(gate, step.endpoint, rig.reachable, rig.now);
        }
    }
    rig.now = end;
}

struct step ask(struct call *call)
{
    return call_next(call, rig.now);
}

struct step await(struct call *call)
{
    struct step step = ask(call);
    for (; step.action == STEP_WAIT; step = ask(call)) {
        ck_assert(step.at != NEVER);
        pass(greatest(0, least(step.at, gate_due(rig.plan.gate)) - rig.now));
    }
    return step;
}

struct step start_attempt(struct call *call)
{
    struct step step = await(call);
    ck_assert_int_eq(step.action, STEP_SEND);
    return step;
}

struct step send_attempt(struct call *call)
{
    struct step step = start_attempt(call);
    call_sent(call, step.slot, rig.now);
    return step;
}

struct outcome status(int code)
{
    return (struct outcome){.kind = OUTCOME_RESPONSE, .status = code};
}

struct outcome failure(enum outcome_kind kind)
{
    return (struct outcome){.kind = kind};
}

void report(struct call *call, struct outcome outcome)
{
    call_report(call, 0, outcome, rig.now);
}

struct call *play(struct call *call, struct outcome outcome)
{
    bool connects = outcome.kind != OUTCOME_UNREACHABLE && outcome.kind != OUTCOME_NO_RESOURCES;
    struct step step = connects ? send_attempt(call) : start_attempt(call);
    call_report(call, step.slot, outcome, rig.now);
    return call;
}

bool waits(struct call *call)
{
    return ask(call).action == STEP_WAIT;
}

bool ends(struct call *call, enum answer answer, enum stop_reason reason)
{
    struct step step = ask(call);
    call_end(call, rig.now);
    return step.action == STEP_ANSWER && step.answer == answer && step.reason == reason;
}

bool ends_at(struct call *call, instant when, enum answer answer, enum stop_reason reason)
{
    struct step step = await(call);
    if (step.action == STEP_CANCEL)
        ck_assert(step.timed_out);
    ck_assert_int_eq(rig.now, when);
    return ends(call, answer, reason);
}

void serve(int count, int code)
{
    for (int i = 0; i < count; i++) {
        struct call *call = play(begin("POST"), status(code));
        ck_assert_int_eq(ask(call).action, STEP_ANSWER);
        call_end(call, rig.now);
        rig.call_count--;
    }
}

struct call *queue_behind_closed_port(int count)
{
    struct call *first = play(begin("POST"), failure(OUTCOME_UNREACHABLE));
    ck_assert(waits(first));
    for (int i = 1; i < count; i++)
        ck_assert(waits(begin("POST")));
    return first;
}

void answer_probes_from(int endpoint)
{
    struct gate *gate = rig.plan.gate;
    while (state_of(endpoint) != BREAKER_CLOSED) {
        rig.now = greatest(rig.now, gate_due(gate));
        struct gate_step step = gate_next(gate, rig.now);
        ck_assert_int_eq(step.action, GATE_PROBE);
        gate_probed(gate, step.endpoint, step.endpoint == rig.endpoints[endpoint], rig.now);
    }
}

enum breaker_state state_of(int endpoint)
{
    return gate_breaker_state(rig.plan.gate, rig.endpoints[endpoint], rig.now);
}

int tokens_left()
{
    return (int)gate_tokens_left(rig.plan.gate, rig.now);
}

int waiting()
{
    return (int)gate_waiting(rig.plan.gate);
}
