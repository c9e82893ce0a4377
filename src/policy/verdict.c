#include "policy/verdict.h"

#include "policy/admission.h"
#include "policy/answer_times.h"
#include "policy/backoff.h"
#include "policy/balance.h"

static constexpr int FIRST_ERROR = 400;
static constexpr int TOO_MANY_REQUESTS = 429;
static constexpr int INTERNAL_SERVER_ERROR = 500;
static constexpr int SERVICE_UNAVAILABLE = 503;
static constexpr int GATEWAY_TIMEOUT = 504;

static struct breaker *breaker_of(const struct call *call, const struct flight *flight)
{
    return call->plan->endpoints[flight->endpoint];
}

static bool has_own_deadline(const struct call *call)
{
    return call->allowed < call->policy->retry.deadline;
}

void verdict_stop(struct call *call, enum stop_reason reason)
{
    call->phase = CALL_DECIDED;
    call->reason = reason;
    if (reason == STOP_BREAKER || reason == STOP_UNAVAILABLE)
        call->plan->gate->turned_away++;
    if (reason == STOP_TLS)
        call->answer = ANSWER_BROKEN;
    else if (call->has_response && !call->in_doubt)
        call->answer = ANSWER_RESPONSE;
}

/* When a hedge wins, the time counts from the attempt that it overtook. Leaving slow attempts out
 * would drag the percentile down. */
static void note_answer_time(const struct call *call, instant now)
{
    double percentile = call->policy->hedge.after.percentile;
    if (percentile > 0 && call->hedging != HEDGE_FORBIDDEN)
        answer_times_add(call->answer_times, now - call->flights[0].began, percentile);
}

static void credit(const struct call *call, struct breaker *breaker, instant now)
{
    struct gate *gate = call->plan->gate;
    budget_earn(&gate->budget, now);
    kinds_note_success(&gate->kinds, call->kind);
    if (breaker->state == BREAKER_FAILING) {
        gate_lock(gate, now);
        if (breaker->state == BREAKER_FAILING)
            breaker_note_success(breaker, gate->now);
        gate_watch(gate, breaker);
        gate_unlock(gate);
    } else if (breaker->failures != 0) {
        breaker->failures = 0;
    }
}

/* An answer on a connection that was made before the port closed does not show that it is open, so
 * only a failing breaker closes here. */
static void succeed(struct call *call, const struct flight *flight, struct outcome outcome,
                    instant now)
{
    call->phase = CALL_DECIDED;
    call->answer = ANSWER_RESPONSE;
    call->reason = STOP_NONE;
    if (outcome.status == TOO_MANY_REQUESTS)
        return;

    struct breaker *breaker = breaker_of(call, flight);
    note_answer_time(call, now);
    if (flight->counted && !call->uploading)
        load_note_answer(&breaker->load, now - flight->moved_at);
    if (!outcome.unfinished) {
        credit(call, breaker, now);
        return;
    }
    call->phase = CALL_UNFINISHED;
    call->answered_by = flight->endpoint;
    if (breaker->state == BREAKER_FAILING) {
        gate_lock(call->plan->gate, now);
        breaker_note_head(breaker, call->plan->gate->now);
        gate_watch(call->plan->gate, breaker);
        gate_unlock(call->plan->gate);
    }
}

static enum stop_reason reason_never_to_retry(const struct call *call)
{
    if (call->reason == STOP_TLS)
        return STOP_TLS;
    if (call->reach == REACH_ACTED_ON && call->repeat != REPEAT_FREELY)
        return STOP_NOT_IDEMPOTENT;
    if (call->body_lost || call->reason == STOP_TOO_LARGE)
        return STOP_TOO_LARGE;
    if (call->reason == STOP_UPSTREAM ||
        (!endpoint_set_is_empty(&call->unavailable) && !balance_has(call, BREAKER_CLOSED)))
        return STOP_UPSTREAM;
    return call->attempts >= call->policy->retry.max_attempts ? STOP_ATTEMPTS : STOP_NONE;
}

static enum stop_reason schedule_retry(struct call *call, instant now)
{
    enum stop_reason reason = reason_never_to_retry(call);
    if (reason != STOP_NONE)
        return reason;

    call->not_before = now;
    if (!call->stale) {
        call->delay =
            backoff_delay(&call->policy->backoff, ++call->retries, call->delay, call->random);
        call->not_before += call->delay;
    }
    if (!admission_heed_retry_after(call, now))
        return STOP_RETRY_AFTER;
    if (call->not_before >= call->deadline)
        return STOP_DEADLINE;
    if (call->client_closed)
        return STOP_CLIENT_CLOSED;
    reason = admission_refusal(call);
    if (reason != STOP_NONE)
        return reason;
    return admission_take_token(call) ? STOP_NONE : STOP_BUDGET;
}

/* While a twin is in flight it may still succeed, so the decision waits for it. */
static void decide(struct call *call, instant now)
{
    admission_leave(call);
    if (call->phase != CALL_FAILED || call_is_in_flight(call))
        return;
    enum stop_reason reason = schedule_retry(call, now);
    call->phase = CALL_TRYING;
    if (reason != STOP_NONE)
        verdict_stop(call, reason);
}

/* A kind of request that fails while others succeed says nothing of the endpoint. */
static void blame(const struct call *call, int endpoint, struct failure_cause cause)
{
    struct gate *gate = call->plan->gate;
    kinds_note_failure(&gate->kinds, call->kind);
    if (kinds_is_broken(&gate->kinds, call->kind))
        return;
    breaker_note_failure(call->plan->endpoints[endpoint], gate->rules, cause, gate->now);
    gate_watch(gate, call->plan->endpoints[endpoint]);
}

static void count_failure(struct call *call, struct flight *flight)
{
    struct gate *gate = call->plan->gate;
    budget_spend(&gate->budget, &flight->token, gate->now);
    call->phase = CALL_FAILED;
    call->stale = false;
    call->unreached = 0;
}

static void note_no_response(struct call *call, const struct flight *flight, enum answer answer)
{
    /* A 503 would suggest that the write did not happen. */
    if (!call->in_doubt || answer != ANSWER_UNREACHABLE)
        call->answer = answer;
    if (flight->sent)
        call->reach = REACH_ACTED_ON;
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
    gate_watch(gate, breaker_of(call, flight));
    note_no_response(call, flight, ANSWER_UNREACHABLE);
    call->unreached += call->unreached < ENDPOINTS_MAX;
    call->attempts--;
    if (!call_is_fresh(call) && call->phase != CALL_FAILED && !call_is_in_flight(call))
        call->token = flight->token;
    else
        budget_return(&gate->budget, &flight->token);
    flight->token = TOKEN_NONE;
}

static bool is_the_services_fault(const struct call *call, struct outcome outcome)
{
    /* The next sidecar in a chain is handed the client's deadline, and may reach it first. */
    bool client_asked = has_own_deadline(call) && outcome.status == GATEWAY_TIMEOUT &&
                        outcome.advice == ADVICE_STOP;
    return outcome.status != TOO_MANY_REQUESTS && !client_asked;
}

/* A 503 speaks for its endpoint. Any other status, such as 429, may speak for all of them. */
static void defer(struct call *call, const struct flight *flight, struct outcome outcome,
                  instant now)
{
    if (outcome.status == SERVICE_UNAVAILABLE)
        endpoint_set_add(&call->deferred, flight->endpoint);
    else
        call->deferred = endpoint_set_of_first(call->plan->endpoint_count);
    call->deferred_until = greatest(call->deferred_until, instant_after(now, outcome.retry_after));
}

static void fail_with_response(struct call *call, struct flight *flight, struct outcome outcome,
                               instant now)
{
    count_failure(call, flight);
    if (is_the_services_fault(call, outcome))
        blame(call, flight->endpoint, (struct failure_cause){CAUSE_STATUS, outcome.status});
    call->has_response = true;
    call->in_doubt = false;
    if (call->repeat == REPEAT_NEVER || !verdict_is_rejection(&call->policy->retry, outcome))
        call->reach = REACH_ACTED_ON;
    if (outcome.too_large)
        call->reason = STOP_TOO_LARGE;
    if (outcome.advice == ADVICE_STOP)
        call->reason = STOP_UPSTREAM;
    if (outcome.advice == ADVICE_UNAVAILABLE)
        endpoint_set_add(&call->unavailable, flight->endpoint);
    if (outcome.retry_after > 0)
        defer(call, flight, outcome, now);
}

static void fail_without_response(struct call *call, struct flight *flight, struct outcome outcome)
{
    enum outcome_kind kind = outcome.kind;
    if (call->repeat != REPEAT_NEVER && verdict_is_rejection(&call->policy->retry, outcome))
        flight->sent = false;
    count_failure(call, flight);
    note_no_response(call, flight,
                     kind == OUTCOME_NO_RESOURCES ? ANSWER_UNREACHABLE : ANSWER_BROKEN);
    call->stale = kind == OUTCOME_STALE;
    if (kind == OUTCOME_BAD_CERTIFICATE)
        call->reason = STOP_TLS;
    bool is_its_fault =
        kind == OUTCOME_BROKEN || kind == OUTCOME_REFUSED_STREAM || kind == OUTCOME_BAD_CERTIFICATE;
    if (is_its_fault && !outcome.is_known_fault)
        blame(call, flight->endpoint, (struct failure_cause){.kind = CAUSE_BROKEN});
}

/* The first time costs nothing, since servers end their connections like this as a matter of
 * course. */
static void fail_unprocessed(struct call *call, struct flight *flight)
{
    flight->sent = false;
    if (call->attempts == 1 && !call->is_resume)
        call->reach = REACH_NOT_SENT;
    if (call->has_resent_freely || call->body_lost) {
        fail_without_response(call, flight, (struct outcome){.kind = OUTCOME_UNPROCESSED});
        return;
    }
    call->has_resent_freely = true;
    call->attempts--;
}

bool verdict_is_rejection(const struct retry_rules *rules, struct outcome outcome)
{
    if (outcome.kind == OUTCOME_REFUSED_STREAM)
        return status_set_has(&rules->rejected, STATUS_REFUSED_STREAM);
    return outcome.kind == OUTCOME_RESPONSE &&
           status_set_has(&rules->rejected,
                          outcome.grpc_status > 0 ? outcome.grpc_status : outcome.status);
}

bool verdict_is_success(const struct retry_rules *rules, struct outcome outcome)
{
    bool is_listed = outcome.grpc_status > 0
                         ? status_set_has(&rules->grpc_statuses, outcome.grpc_status)
                         : status_set_has(&rules->statuses, outcome.status);
    bool is_advised = outcome.advice == ADVICE_RETRY &&
                      (outcome.status >= FIRST_ERROR || outcome.grpc_status > 0);
    return outcome.kind == OUTCOME_RESPONSE && !is_listed && !is_advised &&
           !verdict_is_rejection(rules, outcome);
}

/* The breaker and the budget know a gRPC error by the HTTP status that means the same. */
static int equivalent_status(struct outcome outcome)
{
    switch (outcome.grpc_status) {
    case GRPC_OK:
        return outcome.status;
    case GRPC_UNAVAILABLE:
        return SERVICE_UNAVAILABLE;
    case GRPC_RESOURCE_EXHAUSTED:
        return TOO_MANY_REQUESTS;
    case GRPC_DEADLINE_EXCEEDED:
        return GATEWAY_TIMEOUT;
    default:
        return INTERNAL_SERVER_ERROR;
    }
}

/* A 429 starts a pause even if it is no failure to this route. */
static void steer_pause(const struct call *call, const struct flight *flight,
                        struct outcome response, instant now)
{
    bool is_limited = response.status == TOO_MANY_REQUESTS;
    if (is_limited ? response.retry_after == 0 : !admission_is_paused(call))
        return;
    struct pause *pause = pause_beside(call->answer_times);
    gate_lock(call->plan->gate, now);
    if (is_limited)
        pause_extend(pause, response.retry_after, now);
    else
        pause_note_answer(pause, flight->began);
    gate_unlock(call->plan->gate);
}

void verdict_on_outcome(struct call *call, struct flight *flight, struct outcome outcome,
                        instant now)
{
    outcome.status = equivalent_status(outcome);
    if (call->policy->retry.shared_pause && outcome.kind == OUTCOME_RESPONSE)
        steer_pause(call, flight, outcome, now);
    if (verdict_is_success(&call->policy->retry, outcome)) {
        succeed(call, flight, outcome, now);
        return;
    }
    gate_lock(call->plan->gate, now);
    if (outcome.kind == OUTCOME_RESPONSE)
        fail_with_response(call, flight, outcome, now);
    else if (outcome.kind == OUTCOME_UNREACHABLE && !flight->sent)
        fail_to_connect(call, flight, ANSWER_UNREACHABLE);
    else if (outcome.kind == OUTCOME_UNPROCESSED)
        fail_unprocessed(call, flight);
    else
        fail_without_response(call, flight, outcome);
    decide(call, now);
    gate_unlock(call->plan->gate);
}

void verdict_on_timeout(struct call *call, struct flight *flight, instant now)
{
    gate_lock(call->plan->gate, now);
    if (flight->sent) {
        count_failure(call, flight);
        note_no_response(call, flight, ANSWER_ATTEMPT_TIMEOUT);
        blame(call, flight->endpoint, (struct failure_cause){.kind = CAUSE_TIMEOUT});
    } else {
        fail_to_connect(call, flight, ANSWER_ATTEMPT_TIMEOUT);
    }
    decide(call, now);
    gate_unlock(call->plan->gate);
}

void verdict_on_finish(struct call *call, bool was_cut, instant now)
{
    call->phase = CALL_DECIDED;
    if (!was_cut) {
        credit(call, call->plan->endpoints[call->answered_by], now);
        return;
    }
    gate_lock(call->plan->gate, now);
    blame(call, call->answered_by, (struct failure_cause){.kind = CAUSE_BROKEN});
    gate_unlock(call->plan->gate);
}

void verdict_on_deadline(struct call *call, instant now)
{
    bool has_expired = call->is_grpc && now >= call->expires;
    bool is_own = has_own_deadline(call) || has_expired;
    call->has_response &= !has_expired; /* gRPC has a status for this, which the caller expects */
    call->answer = is_own ? ANSWER_CLIENT_DEADLINE : ANSWER_DEADLINE;
    gate_lock(call->plan->gate, now);
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        const struct flight *flight = &call->flights[slot];
        if (!flight->active)
            continue;
        note_no_response(call, flight, call->answer);
        if (!is_own)
            blame(call, flight->endpoint, (struct failure_cause){.kind = CAUSE_TIMEOUT});
    }
    gate_unlock(call->plan->gate);
    verdict_stop(call, STOP_DEADLINE);
}
