#include "policy/admission.h"

#include "policy/backoff.h"
#include "policy/balance.h"

/* After this many failures in a row, a call saves its last attempt. */
static constexpr int FAILURES_TO_SAVE_LAST = 3;
/* How often a call that is past max_wait looks whether its backlog is still being released. */
static constexpr duration OVERDUE_LOOK = SECOND;

/* So that a long list of endpoints is not gone through for each request. */
static constexpr int VISITED_PER_MILLISECOND = 16;

/* A pause lets go of a call when this part of its time is left, so that a try can be answered. */
static constexpr int PART_LEFT_AFTER_PAUSE = 10;

static struct admission go(int endpoint)
{
    return (struct admission){.verdict = ADMIT_GO, .endpoint = endpoint};
}

static struct admission wait_until(instant until)
{
    return (struct admission){.verdict = ADMIT_WAIT, .until = until};
}

static struct admission refuse(enum stop_reason reason)
{
    return (struct admission){.verdict = ADMIT_REFUSE, .reason = reason};
}

static struct outage outage_of(const struct call *call)
{
    const struct plan *plan = call->plan;
    return gate_survey(plan->gate, plan->endpoints, plan->endpoint_count)->outage;
}

static duration max_wait(const struct call *call, struct outage outage)
{
    return max_wait_for(call->plan->gate->rules, call->allowed, outage.like_restart);
}

/* A second restart starts its own clock. */
static instant wait_ends(const struct call *call, struct outage outage)
{
    bool is_second = outage.like_restart && outage.recovered_at > call->wait_began;
    return instant_after(is_second ? outage.began : call->wait_began, max_wait(call, outage));
}

static bool may_wait(const struct call *call)
{
    const struct gate *gate = call->plan->gate;
    struct outage outage = outage_of(call);
    return !call->client_closed && call->began < outage.began + max_wait(call, outage) &&
           gate->now < wait_ends(call, outage) && gate_count_waiting(gate) < gate->waiting_most;
}

static enum stop_reason reason_not_to_wait(const struct call *call)
{
    if (call->client_closed)
        return STOP_CLIENT_CLOSED;
    return call->reach == REACH_NOT_SENT ? STOP_UNAVAILABLE : STOP_BREAKER;
}

/* A pooled connection that had gone stale was no real try. */
static bool is_first_try(const struct call *call)
{
    return call->parked == PARKED_NEVER && (call_is_fresh(call) || call->stale);
}

static bool must_wait(const struct call *call)
{
    return !balance_has(call, BREAKER_CLOSED) &&
           !(is_first_try(call) && balance_has(call, BREAKER_FAILING));
}

enum stop_reason admission_refusal(const struct call *call)
{
    return !must_wait(call) || may_wait(call) ? STOP_NONE : reason_not_to_wait(call);
}

bool admission_take_token(struct call *call)
{
    struct gate *gate = call->plan->gate;
    bool is_broken = kinds_is_broken(&gate->kinds, call->kind);
    if (is_broken && budget_is_half_used(&gate->budget, gate->now))
        return false;
    /* A service that times out is likely overloaded, and more retries would keep it so. */
    bool waits = !is_broken && must_wait(call) && !outage_of(call).timed_out;
    enum token wanted = waits ? TOKEN_WAITING : TOKEN_ORDINARY;
    call->token = budget_take(&gate->budget, wanted, gate->now);
    return call->token != TOKEN_NONE;
}

bool admission_heed_retry_after(struct call *call, instant now)
{
    if (endpoint_set_is_empty(&call->deferred))
        return true;
    if (now < call->deferred_until && balance_has(call, BREAKER_CLOSED))
        return true;
    call->deferred = (struct endpoint_set){};
    if (now >= call->deferred_until)
        return true;
    call->not_before = call->deferred_until + (call->stale ? 0 : call->delay);
    call->wait_began = NEVER; /* max_wait does not run meanwhile */
    return call->not_before < call->deadline;
}

static bool waits_for_pause(const struct call *call)
{
    return call->parked == PARKED_NOW && call->backlog->pause != nullptr;
}

static void stop_waiting(struct call *call)
{
    if (call->parked != PARKED_NOW)
        return;
    call->waited += call->plan->gate->now - call->parked_at;
    /* To the breakers, one that has only sat out a pause is still new. */
    call->parked =
        waits_for_pause(call) && call->wait_began == NEVER ? PARKED_NEVER : PARKED_BEFORE;
}

void admission_leave(struct call *call)
{
    stop_waiting(call);
    if (call->backlog != nullptr)
        backlog_leave(call->backlog, &call->waiter);
    call->backlog = nullptr;
}

static bool is_down_to_last_attempt(const struct call *call)
{
    return call->attempts >= FAILURES_TO_SAVE_LAST &&
           call->attempts + 1 == call->policy->retry.max_attempts;
}

static void park(struct call *call, struct backlog *backlog, instant since, bool is_latecomer)
{
    struct gate *gate = call->plan->gate;
    admission_leave(call);
    call->parked = PARKED_NOW;
    call->parked_at = gate->now;
    call->unreached = 0;
    call->backlog = backlog;
    call->waiter.backoff = &call->policy->backoff;
    call->waiter.is_latecomer = is_latecomer;
    call->waiter.deadline = call->deadline;
    call->waiter.has_one_attempt_left = is_down_to_last_attempt(call);
    backlog_join(call->backlog, &call->waiter, since, call->attempts, &gate->random);
}

static void join_backlog(struct call *call, bool is_latecomer)
{
    const struct plan *plan = call->plan;
    call->wait_began = least(call->wait_began, plan->gate->now);
    park(call, gate_backlog(plan->gate, plan->endpoints, plan->endpoint_count), call->wait_began,
         is_latecomer);
}

void admission_move(struct call *call, instant now)
{
    call->unreached = 0;
    if (call->backlog == nullptr)
        return;
    const struct plan *plan = call->plan;
    gate_lock(plan->gate, now);
    if (call->parked != PARKED_NOW)
        admission_leave(call);
    else if (!waits_for_pause(call) &&
             !backlog_is_for(call->backlog, plan->endpoints, plan->endpoint_count))
        join_backlog(call, false);
    gate_unlock(plan->gate);
}

static struct admission stay_queued(const struct call *call)
{
    instant now = call->plan->gate->now;
    struct outage outage = outage_of(call);
    instant ends = wait_ends(call, outage);
    if (now < ends)
        return wait_until(ends);
    return outage.is_total ? refuse(reason_not_to_wait(call)) : wait_until(now + OVERDUE_LOOK);
}

static struct admission ask_while_all_are_open(struct call *call, bool is_probe)
{
    struct gate *gate = call->plan->gate;
    int failing =
        is_probe || is_first_try(call) ? balance_choose(call, BREAKER_FAILING) : NO_ENDPOINT;
    if (failing != NO_ENDPOINT && budget_make_ordinary(&gate->budget, &call->token, gate->now)) {
        gate->attempted_at = gate->now;
        return go(failing);
    }
    if (!endpoint_set_is_empty(&call->unavailable))
        return refuse(STOP_UPSTREAM);
    if (may_wait(call)) {
        join_backlog(call, false);
        return stay_queued(call);
    }
    bool is_new =
        endpoint_set_is_empty(&call->tried) && call->parked == PARKED_NEVER && !call->is_resume;
    int unreachable = is_new ? balance_choose(call, BREAKER_UNREACHABLE) : NO_ENDPOINT;
    return unreachable != NO_ENDPOINT ? go(unreachable) : refuse(reason_not_to_wait(call));
}

/* At quiet traffic a request would use up its attempts before the breaker opens. So the last waits
 * for another request's success, or for a long silence. Returns when to look again, or 0. */
static instant save_last_attempt(const struct call *call)
{
    instant now = call->plan->gate->now;
    struct outage outage = outage_of(call);
    struct streak streak = breakers_streak(call->plan->endpoints, call->plan->endpoint_count);
    if (!outage.like_restart || streak.failures < FAILURES_TO_SAVE_LAST ||
        call->plan->gate->waiting_most == 0)
        return 0;
    const struct backoff_rules *backoff = &call->policy->backoff;
    instant ends = least(streak.failed_at + backoff_longest_silence(backoff),
                         call->began + least(max_wait(call, outage), call->allowed * 2 / 3));
    return now < ends ? least(ends, now + backoff->base) : 0;
}

static bool should_give_way(const struct call *call)
{
    const struct plan *plan = call->plan;
    struct gate *gate = plan->gate;
    if (!gate->is_pressed || call->parked != PARKED_NEVER || !call_is_fresh(call) ||
        call->client_closed || gate_count_waiting(gate) >= gate->waiting_most)
        return false;
    const struct backlog *backlog = gate_backlog(gate, plan->endpoints, plan->endpoint_count);
    return backlog_is_pressed(backlog) &&
           backlog_time_to_clear(backlog) < (call->deadline - gate->now) / 2;
}

static struct admission ask_under_lock(struct call *call)
{
    bool is_parked = call->parked == PARKED_NOW;
    if (is_parked && call->waiter.state == WAITER_QUEUED)
        return stay_queued(call);
    bool is_probe = is_parked && call->waiter.state == WAITER_PROBE;
    stop_waiting(call);

    if (is_parked && call->waiter.state == WAITER_DISMISSED && !balance_has(call, BREAKER_CLOSED))
        return refuse(reason_not_to_wait(call));
    if (!balance_has(call, BREAKER_CLOSED))
        return ask_while_all_are_open(call, is_probe);
    if (should_give_way(call)) {
        join_backlog(call, true);
        return stay_queued(call);
    }
    instant look_again = !is_parked && is_down_to_last_attempt(call) ? save_last_attempt(call) : 0;
    if (look_again != 0)
        return wait_until(look_again);
    /* With a short max_wait, breakers can forget as fast as connections fail. Failed connections
     * cost no attempt, so this is what ends such a round. */
    if (call->unreached >= call->plan->endpoint_count) {
        call->wait_began = least(call->wait_began, call->plan->gate->now);
        if (call->plan->gate->now >= wait_ends(call, outage_of(call)))
            return refuse(reason_not_to_wait(call));
    }
    return go(balance_choose(call, BREAKER_CLOSED));
}

static bool start_trial(const struct call *call, struct breaker *endpoint)
{
    const struct gate *gate = call->plan->gate;
    bool repeatable = call->repeat == REPEAT_FREELY && !call->uploading;
    if (gate->now < breaker_trial_due(endpoint, repeatable) || !call_is_fresh(call) ||
        call->preferred != nullptr || kinds_is_broken(&gate->kinds, call->kind))
        return false;
    breaker_start_trial(endpoint, gate->now);
    return true;
}

/* Lets traffic return to the endpoints that it is going round: has the unreachable ones probed, and
 * returns a failing one that this call is to try, or NO_ENDPOINT. */
static int visit_open_endpoints(const struct call *call)
{
    const struct plan *plan = call->plan;
    struct gate *gate = plan->gate;
    if (gate->now < gate->next_visit || !balance_has(call, BREAKER_CLOSED))
        return NO_ENDPOINT;
    for (int i = 0; i < plan->endpoint_count; i++) {
        struct breaker *endpoint = plan->endpoints[i];
        if (endpoint->state == BREAKER_UNREACHABLE && !endpoint->missed) {
            endpoint->missed = true;
            gate_watch(gate, endpoint);
        } else if (start_trial(call, endpoint)) {
            return i;
        }
    }
    gate->next_visit = gate->now + plan->endpoint_count / VISITED_PER_MILLISECOND * MILLISECOND;
    return NO_ENDPOINT;
}

static struct admission ask_among_open_endpoints(struct call *call)
{
    int trial = visit_open_endpoints(call);
    if (trial != NO_ENDPOINT)
        return (struct admission){.verdict = ADMIT_GO, .endpoint = trial, .is_trial = true};
    return ask_under_lock(call);
}

static instant patience_ends(const struct call *call)
{
    return call->deadline - call->allowed / PART_LEFT_AFTER_PAUSE;
}

/* One that cannot wait has its first try, which gets its client the service's own Retry-After. */
static struct admission meet_pause(struct call *call, struct pause *pause)
{
    struct gate *gate = call->plan->gate;
    if (!pause_holds_at(pause, gate->now))
        return go(NO_ENDPOINT);
    struct backlog *backlog = gate_pause_backlog(gate, pause);
    if (gate->now >= pause->until && backlog->by_age.count == 0) {
        pause_send_scout(pause, gate->now);
        return go(NO_ENDPOINT);
    }
    instant earliest = pause->is_scouted ? gate->now : greatest(gate->now, pause->until);
    if (earliest < patience_ends(call) && !call->client_closed &&
        gate_count_waiting(gate) < gate->waiting_most) {
        park(call, backlog, gate->now, false);
        return wait_until(patience_ends(call));
    }
    return call_is_fresh(call) || earliest == gate->now ? go(NO_ENDPOINT)
                                                        : refuse(STOP_RETRY_AFTER);
}

/* ADMIT_GO leaves the call to the breakers. */
static struct admission ask_pause(struct call *call)
{
    instant now = call->plan->gate->now;
    struct pause *pause = pause_beside(call->answer_times);
    enum waiter_state state = call->parked == PARKED_NOW ? call->waiter.state : WAITER_OUT;
    if (!waits_for_pause(call))
        return state == WAITER_QUEUED ? go(NO_ENDPOINT) : meet_pause(call, pause);
    if (state == WAITER_QUEUED && now < patience_ends(call))
        return wait_until(patience_ends(call));
    if (state == WAITER_QUEUED)
        admission_leave(call);
    else
        stop_waiting(call);
    if (state == WAITER_DISMISSED)
        return refuse(STOP_RETRY_AFTER);
    return state == WAITER_PROBE ? go(NO_ENDPOINT) : meet_pause(call, pause);
}

static struct admission ask_locked(struct admission (*ask)(struct call *), struct call *call,
                                   instant now)
{
    gate_lock(call->plan->gate, now);
    struct admission admission = ask(call);
    gate_unlock(call->plan->gate);
    return admission;
}

struct admission admission_ask(struct call *call, instant now)
{
    struct gate *gate = call->plan->gate;
    if (admission_is_paused(call) || waits_for_pause(call)) {
        struct admission admission = ask_locked(ask_pause, call, now);
        if (admission.verdict != ADMIT_GO)
            return admission;
    }
    if (call->parked != PARKED_NOW && call->unreached == 0 && !is_down_to_last_attempt(call) &&
        !gate->is_pressed) {
        if (gate->roster.open_count > 0)
            return ask_locked(ask_among_open_endpoints, call, now);
        int endpoint = balance_choose_any(call);
        if (endpoint != NO_ENDPOINT)
            return go(endpoint);
    }
    return ask_locked(ask_under_lock, call, now);
}
