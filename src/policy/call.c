#include "policy/call.h"

#include "policy/admission.h"
#include "policy/answer_times.h"
#include "policy/verdict.h"

enum { MAIN_SLOT, HEDGE_SLOT };

static bool is_listed(const struct method_list *methods, struct text method)
{
    for (size_t i = 0; i < methods->count; i++)
        if (text_equals(text_of(methods->names[i]), method))
            return true;
    return false;
}

static bool is_read(struct text method)
{
    return text_equals(method, TEXT("GET")) || text_equals(method, TEXT("HEAD")) ||
           text_equals(method, TEXT("OPTIONS")) || text_equals(method, TEXT("QUERY"));
}

void call_begin(struct call *call, const struct plan *plan, struct request_facts facts,
                struct random *random, uint64_t ticket, instant now)
{
    const struct retry_rules *rules = &plan->policy->retry;
    bool read = is_read(facts.method);
    bool write = !read && !text_equals(facts.method, TEXT("TRACE"));
    bool repeatable = (rules->idempotency_key && facts.idempotency_key) ||
                      (is_listed(&rules->methods, facts.method) && !(write && facts.conditional));
    repeatable &= !facts.only_once;
    duration allowed = least(rules->deadline, facts.client_deadline);
    *call = (struct call){
        .plan = plan,
        .random = random,
        .began = now,
        .deadline = instant_after(now, allowed),
        .paused_at = NEVER,
        .repeatable = repeatable,
        .write = write,
        .only_once = facts.only_once,
        .uploading = facts.uploading,
        .may_hedge = read && repeatable && !facts.upgrade && !facts.uploading,
        .own_deadline = allowed < rules->deadline,
        .answer = ANSWER_UNREACHABLE,
        .wait_began = NEVER,
        .waiter.ticket = ticket,
    };
}

void call_sent(struct call *call, int slot, instant now)
{
    struct flight *flight = &call->flights[slot];
    flight->sent = call->sent = true;
    flight->moved_at = now;
    if (call->uploading)
        call->paused_at = now;
    if (!flight->holds_token && !flight->tests_reach)
        return;

    struct gate *gate = call->plan->gate;
    gate_lock(gate, now);
    if (flight->holds_token)
        budget_spend(&gate->budget, gate->now);
    if (flight->tests_reach)
        breaker_note_connection(call->plan->endpoints[flight->endpoint], gate->now);
    gate_unlock(gate);
    flight->holds_token = flight->tests_reach = false;
}

static void extend_limits(struct call *call, struct flight *flight, duration extra)
{
    call->deadline = instant_after(call->deadline, extra);
    flight->timeout = instant_after(flight->timeout, extra);
}

static void resume_limits(struct call *call, instant now)
{
    if (call->paused_at == NEVER)
        return;
    extend_limits(call, &call->flights[MAIN_SLOT], now - call->paused_at);
    call->flights[MAIN_SLOT].moved_at = now;
    call->paused_at = NEVER;
}

void call_body_moved(struct call *call, int slot, instant now)
{
    struct flight *flight = &call->flights[slot];
    /* Two attempts that upload side by side must not both add the same time. */
    bool is_twin = slot == HEDGE_SLOT && call->flights[MAIN_SLOT].active;
    if (call->paused_at == NEVER && !is_twin)
        extend_limits(call, flight, now - flight->moved_at);
    flight->moved_at = now;
}

void call_body_lost(struct call *call)
{
    call->body_lost = true;
}

void call_uploaded(struct call *call, instant now)
{
    call->uploading = false;
    resume_limits(call, now);
}

duration call_time_left(const struct call *call, instant now)
{
    return call->deadline - least(now, call->paused_at);
}

bool call_may_resend(const struct call *call)
{
    const struct retry_rules *rules = &call->plan->policy->retry;
    return rules->max_attempts > 1 && !call->only_once &&
           (call->repeatable || !status_set_is_empty(&rules->rejected));
}

bool call_may_retry(const struct call *call, struct outcome response)
{
    const struct retry_rules *rules = &call->plan->policy->retry;
    bool is_rejection = status_set_has(&rules->rejected, response.status) && !call->only_once;
    bool is_failure = status_set_has(&rules->statuses, response.status);
    return (is_rejection || (is_failure && call->repeatable)) && !call->body_lost &&
           response.advice != ADVICE_STOP && call->attempts < rules->max_attempts;
}

void call_report(struct call *call, int slot, struct outcome outcome, instant now)
{
    struct flight *flight = &call->flights[slot];
    /* A service can answer before it has read a byte. */
    if (outcome.kind == OUTCOME_RESPONSE && !flight->sent)
        call_sent(call, slot, now);
    resume_limits(call, now);
    flight->active = false;
    verdict_on_outcome(call, flight, outcome, now);
}

void call_client_closed(struct call *call)
{
    call->client_closed = true;
}

static void give_back(struct call *call, instant now)
{
    int tokens = call->holds_token + call->flights[MAIN_SLOT].holds_token +
                 call->flights[HEDGE_SLOT].holds_token;
    if (tokens == 0 && call->backlog == nullptr)
        return;
    struct gate *gate = call->plan->gate;
    gate_lock(gate, now);
    for (; tokens > 0; tokens--)
        budget_return(&gate->budget);
    admission_leave(call);
    gate_unlock(gate);
    call->holds_token = false;
    call->flights[MAIN_SLOT].holds_token = call->flights[HEDGE_SLOT].holds_token = false;
}

void call_end(struct call *call, instant now)
{
    give_back(call, now);
}

static struct step wait_until(instant at)
{
    return (struct step){.action = STEP_WAIT, .at = at};
}

static struct step finish(struct call *call, instant now)
{
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        if (call->flights[slot].active) {
            call->flights[slot].active = false;
            return (struct step){
                .action = STEP_CANCEL, .slot = slot, .timed_out = call->reason == STOP_DEADLINE};
        }
    }
    give_back(call, now);
    return (struct step){.action = STEP_ANSWER, .answer = call->answer, .reason = call->reason};
}

static struct step stop(struct call *call, enum stop_reason reason, instant now)
{
    verdict_stop(call, reason);
    return finish(call, now);
}

static enum reuse reuse_for(const struct call *call, const struct flight *flight)
{
    if (call->stale || flight->tests_reach)
        return REUSE_NONE;
    return call->repeatable && !call->uploading ? REUSE_ANY : REUSE_RECENT;
}

static struct step launch(struct call *call, int slot, int endpoint, instant now)
{
    struct flight *flight = &call->flights[slot];
    *flight = (struct flight){
        .began = now,
        .timeout = instant_after(now, call->plan->policy->retry.attempt_timeout),
        .endpoint = (uint8_t)endpoint,
        .active = true,
        .holds_token = call->holds_token,
        .tests_reach = call->plan->endpoints[endpoint]->state == BREAKER_UNREACHABLE,
    };
    call->holds_token = false;
    call->tried |= (endpoint_set)1 << endpoint;
    return (struct step){.action = STEP_SEND,
                         .slot = slot,
                         .attempt = ++call->attempts,
                         .endpoint = endpoint,
                         .reuse = reuse_for(call, flight),
                         .hedge = slot == HEDGE_SLOT,
                         .time_left = call->deadline - now};
}

static instant hedge_time(const struct call *call, instant now)
{
    const struct hedge_trigger *after = &call->plan->policy->hedge.after;
    if (!call->may_hedge || call->hedged)
        return NEVER;
    return instant_after(now, after->percentile > 0 ? call->plan->answer_times->threshold
                                                    : after->fixed);
}

/* Takes a token for it. Returns the endpoints that it may go to: none if there is no hedge. */
static endpoint_set allow_hedge(struct call *call, instant now)
{
    if (call->client_closed || call->attempts >= call->plan->policy->retry.max_attempts)
        return 0;
    struct gate *gate = call->plan->gate;
    gate_lock(gate, now);
    endpoint_set closed = admission_endpoints(call, BREAKER_CLOSED);
    call->holds_token = closed != 0 && budget_take(&gate->budget, gate->now);
    gate_unlock(gate);
    call->hedged = call->holds_token;
    return call->hedged ? closed : 0;
}

static struct step watch_flights(struct call *call, instant now)
{
    instant at = call->deadline;
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        struct flight *flight = &call->flights[slot];
        if (!flight->active)
            continue;
        if (now >= flight->timeout) {
            flight->active = false;
            verdict_on_timeout(call, flight, now);
            return (struct step){.action = STEP_CANCEL, .slot = slot, .timed_out = true};
        }
        at = least(at, flight->timeout);
    }
    if (now >= call->hedge_at) {
        call->hedge_at = NEVER;
        endpoint_set candidates = allow_hedge(call, now);
        if (candidates != 0)
            return launch(call, HEDGE_SLOT, admission_choose(call, candidates), now);
    }
    return wait_until(least(at, call->hedge_at));
}

static struct step start_attempt(struct call *call, instant now)
{
    if (call->client_closed && (call->attempts > 0 || call->parked))
        return stop(call, STOP_CLIENT_CLOSED, now);
    if (now < call->not_before)
        return wait_until(call->not_before);

    struct admission admission = admission_ask(call, now);
    if (admission.verdict == ADMIT_WAIT)
        return wait_until(call->deadline);
    if (admission.verdict == ADMIT_REFUSE)
        return stop(call, admission.reason, now);
    call->hedge_at = hedge_time(call, now);
    return launch(call, MAIN_SLOT, admission.endpoint, now);
}

struct step call_next(struct call *call, instant now)
{
    if (call->paused_at != NEVER)
        return wait_until(NEVER);
    if (!call->decided && now >= call->deadline)
        verdict_on_deadline(call, now);
    if (call->decided)
        return finish(call, now);
    return call_in_flight(call) ? watch_flights(call, now) : start_attempt(call, now);
}
