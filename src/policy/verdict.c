#include "policy/verdict.h"

#include "policy/admission.h"
#include "policy/answer_times.h"
#include "policy/backoff.h"

static constexpr int TOO_MANY_REQUESTS = 429;
static constexpr int GATEWAY_TIMEOUT = 504;

static struct breaker *breaker_of(const struct call *call, const struct flight *flight)
{
    return call->plan->endpoints[flight->endpoint];
}

void verdict_stop(struct call *call, enum stop_reason reason)
{
    call->decided = true;
    call->reason = reason;
    if (reason == STOP_TLS)
        call->answer = ANSWER_BROKEN;
    else if (call->has_response && !call->in_doubt)
        call->answer = ANSWER_RESPONSE;
}

/* When a hedge wins, the time counts from the attempt that it overtook. Leaving slow attempts out
 * would drag the percentile down. */
static void note_answer_time(const struct call *call, instant now)
{
    double percentile = call->plan->policy->hedge.after.percentile;
    if (percentile > 0 && call->may_hedge)
        answer_times_add(call->plan->answer_times, now - call->flights[0].began, percentile);
}

static void succeed(struct call *call, const struct flight *flight, int status, instant now)
{
    call->decided = true;
    call->answer = ANSWER_RESPONSE;
    call->reason = STOP_NONE;
    if (status == TOO_MANY_REQUESTS)
        return;

    struct gate *gate = call->plan->gate;
    struct breaker *breaker = breaker_of(call, flight);
    budget_earn(&gate->budget, now);
    note_answer_time(call, now);
    if (breaker->state != BREAKER_CLOSED) {
        gate_lock(gate, now);
        breaker_note_success(breaker, gate->now);
        gate_unlock(gate);
    } else if (breaker->failures != 0) {
        breaker->failures = 0;
    }
}

static enum stop_reason reason_never_to_retry(const struct call *call)
{
    if (call->reason == STOP_TLS)
        return STOP_TLS;
    if (call->acted_on && !call->repeatable)
        return STOP_NOT_IDEMPOTENT;
    if (call->body_lost || call->reason == STOP_TOO_LARGE)
        return STOP_TOO_LARGE;
    if (call->reason == STOP_UPSTREAM ||
        (call->unavailable != 0 && admission_endpoints(call, BREAKER_CLOSED) == 0))
        return STOP_UPSTREAM;
    return call->attempts >= call->plan->policy->retry.max_attempts ? STOP_ATTEMPTS : STOP_NONE;
}

static enum stop_reason schedule_retry(struct call *call, instant now)
{
    enum stop_reason reason = reason_never_to_retry(call);
    if (reason != STOP_NONE)
        return reason;

    call->not_before = greatest(call->not_before, now);
    if (!call->stale) {
        call->delay =
            backoff_delay(&call->plan->policy->backoff, ++call->retries, call->delay, call->random);
        call->not_before += call->delay;
    }
    if (call->not_before >= call->deadline)
        return call->asked_to_wait ? STOP_RETRY_AFTER : STOP_DEADLINE;
    if (call->client_closed)
        return STOP_CLIENT_CLOSED;
    reason = admission_refusal(call);
    if (reason != STOP_NONE)
        return reason;

    struct gate *gate = call->plan->gate;
    call->holds_token = budget_take(&gate->budget, gate->now);
    return call->holds_token ? STOP_NONE : STOP_BUDGET;
}

/* While a twin is in flight it may still succeed, so the decision waits for it. */
static void decide(struct call *call, instant now)
{
    admission_leave(call);
    if (!call->failed || call_in_flight(call))
        return;
    enum stop_reason reason = schedule_retry(call, now);
    call->failed = call->asked_to_wait = false;
    if (reason != STOP_NONE)
        verdict_stop(call, reason);
}

static void blame(const struct call *call, const struct flight *flight)
{
    struct gate *gate = call->plan->gate;
    breaker_note_failure(breaker_of(call, flight), gate->rules, gate->now);
}

static void count_failure(struct call *call, struct flight *flight)
{
    struct gate *gate = call->plan->gate;
    if (flight->holds_token)
        budget_spend(&gate->budget, gate->now);
    flight->holds_token = false;
    call->failed = true;
    call->stale = false;
    call->unreached = 0;
}

static void note_no_response(struct call *call, const struct flight *flight, enum answer answer)
{
    /* A 503 would suggest that the write did not happen. */
    if (!call->in_doubt || answer != ANSWER_UNREACHABLE)
        call->answer = answer;
    call->acted_on |= flight->sent;
    call->in_doubt |= flight->sent && call->write;
}

/* With a breaker, a connection that cannot be made costs neither an attempt nor a token. */
static void fail_to_connect(struct call *call, struct flight *flight, enum answer answer)
{
    struct gate *gate = call->plan->gate;
    if (gate->rules.failures == 0) {
        count_failure(call, flight);
        note_no_response(call, flight, answer);
        return;
    }
    breaker_note_unreachable(breaker_of(call, flight), flight->began, gate->now);
    note_no_response(call, flight, ANSWER_UNREACHABLE);
    call->unreached |= (endpoint_set)1 << flight->endpoint;
    call->attempts--;
    if (call->attempts > 0 && !call->failed && !call_in_flight(call))
        call->holds_token = flight->holds_token;
    else if (flight->holds_token)
        budget_return(&gate->budget);
    flight->holds_token = false;
}

static bool is_the_services_fault(const struct call *call, struct outcome outcome)
{
    /* The next sidecar in a chain is handed the client's deadline, and may reach it first. */
    bool client_asked =
        call->own_deadline && outcome.status == GATEWAY_TIMEOUT && outcome.advice == ADVICE_STOP;
    return outcome.status != TOO_MANY_REQUESTS && !client_asked;
}

static void fail_with_response(struct call *call, struct flight *flight, struct outcome outcome,
                               instant now)
{
    count_failure(call, flight);
    if (is_the_services_fault(call, outcome))
        blame(call, flight);
    call->has_response = true;
    call->in_doubt = false;
    call->acted_on |=
        call->only_once || !status_set_has(&call->plan->policy->retry.rejected, outcome.status);
    if (outcome.too_large)
        call->reason = STOP_TOO_LARGE;
    if (outcome.advice == ADVICE_STOP)
        call->reason = STOP_UPSTREAM;
    if (outcome.advice == ADVICE_UNAVAILABLE)
        call->unavailable |= (endpoint_set)1 << flight->endpoint;
    if (outcome.retry_after > 0) {
        call->not_before = greatest(call->not_before, instant_after(now, outcome.retry_after));
        call->asked_to_wait = true;
        call->wait_began = NEVER; /* max_wait does not run meanwhile */
    }
}

static void fail_without_response(struct call *call, struct flight *flight, enum outcome_kind kind)
{
    count_failure(call, flight);
    note_no_response(call, flight,
                     kind == OUTCOME_NO_RESOURCES ? ANSWER_UNREACHABLE : ANSWER_BROKEN);
    call->stale = kind == OUTCOME_STALE;
    if (kind == OUTCOME_BAD_CERTIFICATE)
        call->reason = STOP_TLS;
    if (kind == OUTCOME_BROKEN || kind == OUTCOME_BAD_CERTIFICATE)
        blame(call, flight);
}

static bool is_success(const struct retry_rules *rules, struct outcome outcome)
{
    return outcome.kind == OUTCOME_RESPONSE && !status_set_has(&rules->statuses, outcome.status) &&
           !status_set_has(&rules->rejected, outcome.status);
}

void verdict_on_outcome(struct call *call, struct flight *flight, struct outcome outcome,
                        instant now)
{
    if (is_success(&call->plan->policy->retry, outcome)) {
        succeed(call, flight, outcome.status, now);
        return;
    }
    gate_lock(call->plan->gate, now);
    if (outcome.kind == OUTCOME_RESPONSE)
        fail_with_response(call, flight, outcome, now);
    else if (outcome.kind == OUTCOME_UNREACHABLE && !flight->sent)
        fail_to_connect(call, flight, ANSWER_UNREACHABLE);
    else
        fail_without_response(call, flight, outcome.kind);
    decide(call, now);
    gate_unlock(call->plan->gate);
}

void verdict_on_timeout(struct call *call, struct flight *flight, instant now)
{
    gate_lock(call->plan->gate, now);
    if (flight->sent) {
        count_failure(call, flight);
        note_no_response(call, flight, ANSWER_ATTEMPT_TIMEOUT);
        blame(call, flight);
    } else {
        fail_to_connect(call, flight, ANSWER_ATTEMPT_TIMEOUT);
    }
    decide(call, now);
    gate_unlock(call->plan->gate);
}

void verdict_on_deadline(struct call *call, instant now)
{
    call->answer = call->own_deadline ? ANSWER_CLIENT_DEADLINE : ANSWER_DEADLINE;
    gate_lock(call->plan->gate, now);
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        const struct flight *flight = &call->flights[slot];
        if (!flight->active)
            continue;
        note_no_response(call, flight, call->answer);
        if (!call->own_deadline)
            blame(call, flight);
    }
    gate_unlock(call->plan->gate);
    verdict_stop(call, STOP_DEADLINE);
}
