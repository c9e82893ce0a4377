#include "policy/call.h"

#include "policy/admission.h"
#include "policy/answer_times.h"
#include "policy/backoff.h"
#include "policy/balance.h"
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
    repeatable = (repeatable || facts.is_safe) && !facts.only_once;
    auto otherwise = facts.only_once ? REPEAT_NEVER : REPEAT_IF_REJECTED;
    bool may_hedge = repeatable && (facts.is_grpc || (read && !facts.upgrade && !facts.uploading));
    duration allowed = least(rules->deadline, facts.client_deadline);
    *call = (struct call){
        .plan = plan,
        .policy = plan->policy,
        .answer_times = plan->answer_times,
        .kind = facts.kind,
        .preferred = facts.preferred,
        .allowed = allowed,
        .random = random,
        .began = now,
        .deadline = instant_after(now, allowed),
        .expires = instant_after(now, facts.client_deadline),
        .is_grpc = facts.is_grpc,
        .paused_at = NEVER,
        .repeat = repeatable ? REPEAT_FREELY : otherwise,
        .write = write,
        .uploading = facts.uploading,
        .hedging = may_hedge ? HEDGE_ALLOWED : HEDGE_FORBIDDEN,
        .answer = ANSWER_UNREACHABLE,
        .wait_began = NEVER,
        .waiter.ticket = ticket,
    };
}

static enum stop_reason schedule_resume(struct call *call, instant now)
{
    int max_attempts = call->policy->retry.max_attempts;
    if (call->repeat != REPEAT_FREELY)
        return STOP_NOT_IDEMPOTENT;
    if (call->attempts >= max_attempts || max_attempts == 1)
        return STOP_ATTEMPTS;
    while (call->retries < call->attempts)
        call->delay =
            backoff_delay(&call->policy->backoff, ++call->retries, call->delay, call->random);
    call->not_before = now + call->delay;
    if (call->not_before >= call->deadline)
        return STOP_DEADLINE;
    gate_lock(call->plan->gate, now);
    bool has_token = admission_take_token(call);
    gate_unlock(call->plan->gate);
    return has_token ? STOP_NONE : STOP_BUDGET;
}

bool call_begin_resume(struct call *call, const struct plan *plan, struct request_facts facts,
                       int attempts_before, struct random *random, uint64_t ticket, instant now)
{
    call_begin(call, plan, facts, random, ticket, now);
    call->is_resume = true;
    call->attempts = attempts_before;
    call->hedging = HEDGE_FORBIDDEN;
    call->reach = REACH_ACTED_ON;
    call->answer = ANSWER_BROKEN;
    enum stop_reason reason = schedule_resume(call, now);
    if (reason != STOP_NONE)
        verdict_stop(call, reason);
    return reason == STOP_NONE;
}

void call_sent(struct call *call, int slot, instant now)
{
    struct flight *flight = &call->flights[slot];
    flight->sent = true;
    if (call->reach == REACH_NOT_SENT)
        call->reach = REACH_SENT;
    flight->moved_at = now;
    if (call->uploading && !call->is_grpc)
        call->paused_at = now;
    if (flight->token == TOKEN_NONE && !flight->tests_reach)
        return;

    struct gate *gate = call->plan->gate;
    gate_lock(gate, now);
    budget_spend(&gate->budget, &flight->token, gate->now);
    if (flight->tests_reach) {
        breaker_note_connection(call->plan->endpoints[flight->endpoint], gate->now);
        gate_watch(gate, call->plan->endpoints[flight->endpoint]);
    }
    gate_unlock(gate);
    flight->tests_reach = false;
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
    if (call->paused_at == NEVER && !is_twin && !call->is_grpc)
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
    if (call->is_grpc)
        return call->expires == NEVER ? NEVER : call->expires - now;
    return call->deadline - least(now, call->paused_at);
}

bool call_may_resend(const struct call *call)
{
    const struct retry_rules *rules = &call->policy->retry;
    return rules->max_attempts > 1 && call->repeat != REPEAT_NEVER &&
           (call->repeat == REPEAT_FREELY || !status_set_is_empty(&rules->rejected));
}

bool call_may_retry_later(const struct call *call)
{
    return call_may_resend(call) && !call->body_lost &&
           call->attempts < call->policy->retry.max_attempts;
}

bool call_may_retry(const struct call *call, struct outcome response)
{
    const struct retry_rules *rules = &call->policy->retry;
    bool may_repeat = call->repeat == REPEAT_FREELY || verdict_is_rejection(rules, response);
    return !verdict_is_success(rules, response) && may_repeat && response.advice != ADVICE_STOP &&
           call_may_retry_later(call);
}

bool call_is_in_flight(const struct call *call)
{
    return call->flights[MAIN_SLOT].active || call->flights[HEDGE_SLOT].active;
}

static void end_flight(struct call *call, struct flight *flight)
{
    struct breaker *endpoint = call->plan->endpoints[flight->endpoint];
    flight->active = false;
    if (flight->counted)
        endpoint->load.in_flight--;
    if (flight->is_trial)
        endpoint->on_trial = false;
}

/* The time that the client's upload takes says nothing of the endpoint. */
static void abandon_flight(struct call *call, struct flight *flight, instant now)
{
    if (flight->counted && flight->sent && !call->uploading)
        load_note_abandoned(&call->plan->endpoints[flight->endpoint]->load, now - flight->moved_at);
    end_flight(call, flight);
}

void call_report(struct call *call, int slot, struct outcome outcome, instant now)
{
    struct flight *flight = &call->flights[slot];
    /* A service can answer before it has read a byte. */
    if (outcome.kind == OUTCOME_RESPONSE && !flight->sent)
        call_sent(call, slot, now);
    resume_limits(call, now);
    end_flight(call, flight);
    verdict_on_outcome(call, flight, outcome, now);
}

void call_client_closed(struct call *call)
{
    call->client_closed = true;
}

static void give_back(struct call *call, instant now)
{
    enum token *main = &call->flights[MAIN_SLOT].token, *hedge = &call->flights[HEDGE_SLOT].token;
    if (call->token == TOKEN_NONE && *main == TOKEN_NONE && *hedge == TOKEN_NONE &&
        call->backlog == nullptr)
        return;
    struct gate *gate = call->plan->gate;
    gate_lock(gate, now);
    budget_return(&gate->budget, &call->token);
    budget_return(&gate->budget, main);
    budget_return(&gate->budget, hedge);
    if (call->backlog != nullptr && call->phase >= CALL_DECIDED && call->reason == STOP_NONE)
        backlog_note_success(call->backlog, &call->waiter, gate->now);
    admission_leave(call);
    gate_unlock(gate);
}

void call_end(struct call *call, instant now)
{
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        if (call->flights[slot].active)
            abandon_flight(call, &call->flights[slot], now);
    give_back(call, now);
}

void call_finished(struct call *call, bool was_cut_by_service, instant now)
{
    if (call->phase == CALL_UNFINISHED)
        verdict_on_finish(call, was_cut_by_service, now);
}

static void renumber(struct endpoint_set *set, const struct plan *from, const struct plan *to)
{
    struct endpoint_set old = *set;
    *set = (struct endpoint_set){};
    for (int i = 0; i < from->endpoint_count; i++) {
        int index = endpoint_set_has(&old, i) ? plan_index_of(to, from->endpoints[i]) : NO_ENDPOINT;
        if (index != NO_ENDPOINT)
            endpoint_set_add(set, index);
    }
}

void call_follow(struct call *call, const struct plan *newer, instant now)
{
    if (call->phase >= CALL_DECIDED || newer == call->plan)
        return;
    renumber(&call->tried, call->plan, newer);
    renumber(&call->unavailable, call->plan, newer);
    renumber(&call->deferred, call->plan, newer);
    call->plan = newer;
    admission_move(call, now);
}

static struct step wait_until(instant at)
{
    return (struct step){.action = STEP_WAIT, .at = at};
}

static struct step finish(struct call *call, instant now)
{
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        if (call->flights[slot].active) {
            abandon_flight(call, &call->flights[slot], now);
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
    return call->repeat == REPEAT_FREELY && !call->uploading ? REUSE_ANY : REUSE_RECENT;
}

static struct step launch(struct call *call, int slot, int endpoint, bool is_trial, instant now)
{
    struct flight *flight = &call->flights[slot];
    *flight = (struct flight){
        .began = now,
        .timeout = instant_after(now, call->policy->retry.attempt_timeout),
        .endpoint = (uint8_t)endpoint,
        .active = true,
        .token = call->token,
        .counted = call->plan->endpoint_count > 1,
        .is_trial = is_trial,
        .tests_reach = call->plan->endpoints[endpoint]->state == BREAKER_UNREACHABLE,
    };
    if (flight->counted)
        call->plan->endpoints[endpoint]->load.in_flight++;
    call->token = TOKEN_NONE;
    endpoint_set_add(&call->tried, endpoint);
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
    const struct hedge_trigger *after = &call->policy->hedge.after;
    if (call->hedging != HEDGE_ALLOWED)
        return NEVER;
    return instant_after(now, after->percentile > 0 ? call->answer_times->threshold : after->fixed);
}

/* Takes a token for it. Returns where it goes, or NO_ENDPOINT if there is no hedge. */
static int allow_hedge(struct call *call, instant now)
{
    if (call->client_closed || call->uploading || call->body_lost || now >= call->deadline ||
        call->attempts >= call->policy->retry.max_attempts || admission_is_paused(call))
        return NO_ENDPOINT;
    struct gate *gate = call->plan->gate;
    gate_lock(gate, now);
    int endpoint = balance_choose(call, BREAKER_CLOSED);
    bool allowed = endpoint != NO_ENDPOINT && admission_take_token(call);
    gate_unlock(gate);
    if (!allowed)
        return NO_ENDPOINT;
    call->hedging = HEDGE_USED;
    return endpoint;
}

static instant time_is_up_at(const struct call *call)
{
    const struct flight *main = &call->flights[MAIN_SLOT], *hedge = &call->flights[HEDGE_SLOT];
    bool is_sent = (main->active && main->sent) || (hedge->active && hedge->sent);
    return call->is_grpc && is_sent ? call->expires : call->deadline;
}

static struct step watch_flights(struct call *call, instant now)
{
    instant at = time_is_up_at(call);
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        struct flight *flight = &call->flights[slot];
        if (!flight->active)
            continue;
        if (now >= flight->timeout) {
            abandon_flight(call, flight, now);
            verdict_on_timeout(call, flight, now);
            return (struct step){.action = STEP_CANCEL, .slot = slot, .timed_out = true};
        }
        at = least(at, flight->timeout);
    }
    if (now >= call->hedge_at) {
        call->hedge_at = NEVER;
        int endpoint = allow_hedge(call, now);
        if (endpoint != NO_ENDPOINT)
            return launch(call, HEDGE_SLOT, endpoint, false, now);
    }
    return wait_until(least(at, call->hedge_at));
}

static bool heed_retry_after(struct call *call, instant now)
{
    if (endpoint_set_is_empty(&call->deferred))
        return true;
    gate_lock(call->plan->gate, now);
    bool is_in_time = admission_heed_retry_after(call, now);
    gate_unlock(call->plan->gate);
    return is_in_time;
}

static struct step start_attempt(struct call *call, instant now)
{
    if (call->client_closed && (!call_is_fresh(call) || call->parked == PARKED_NOW))
        return stop(call, STOP_CLIENT_CLOSED, now);
    if (!heed_retry_after(call, now))
        return stop(call, STOP_RETRY_AFTER, now);
    if (now < call->not_before)
        return wait_until(call->not_before);

    struct admission admission = admission_ask(call, now);
    if (admission.verdict == ADMIT_WAIT)
        return wait_until(least(admission.until, call->deadline));
    if (admission.verdict == ADMIT_REFUSE)
        return stop(call, admission.reason, now);
    call->hedge_at = hedge_time(call, now);
    return launch(call, MAIN_SLOT, admission.endpoint, admission.is_trial, now);
}

struct step call_next(struct call *call, instant now)
{
    if (call->paused_at != NEVER)
        return wait_until(NEVER);
    if (call->phase < CALL_DECIDED && now >= time_is_up_at(call))
        verdict_on_deadline(call, now);
    if (call->phase >= CALL_DECIDED)
        return finish(call, now);
    return call_is_in_flight(call) ? watch_flights(call, now) : start_attempt(call, now);
}
