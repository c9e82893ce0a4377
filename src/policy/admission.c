#include "policy/admission.h"

int admission_choose(struct call *call, endpoint_set candidates)
{
    if ((candidates & ~call->tried) != 0)
        candidates &= ~call->tried;
    if ((candidates & (candidates - 1)) != 0) {
        /* Retries stay out of the rotation, or a bad endpoint would get every first attempt. */
        uint64_t turn = call->tried == 0 ? atomic_fetch_add(&call->plan->gate->rotation, 1)
                                         : random_next(call->random);
        for (turn %= __builtin_popcountll(candidates); turn > 0; turn--)
            candidates &= candidates - 1;
    }
    return __builtin_ctzll(candidates);
}

static struct admission go(struct call *call, endpoint_set candidates)
{
    return (struct admission){.verdict = ADMIT_GO, .endpoint = admission_choose(call, candidates)};
}

static struct admission refuse(enum stop_reason reason)
{
    return (struct admission){.verdict = ADMIT_REFUSE, .reason = reason};
}

static bool wait_is_over(const struct call *call)
{
    const struct gate *gate = call->plan->gate;
    return gate->now >= call->wait_began + gate->rules.max_wait;
}

static bool may_wait(const struct call *call)
{
    const struct plan *plan = call->plan;
    instant outage = breakers_outage_began(plan->endpoints, plan->endpoint_count);
    return !call->client_closed && call->began < outage + plan->gate->rules.max_wait &&
           !wait_is_over(call);
}

static enum stop_reason reason_not_to_wait(const struct call *call)
{
    if (call->client_closed)
        return STOP_CLIENT_CLOSED;
    return call->sent ? STOP_BREAKER : STOP_UNAVAILABLE;
}

/* A pooled connection that had gone stale was no real try. */
static bool is_first_try(const struct call *call)
{
    return !call->has_waited && (call->attempts == 0 || call->stale);
}

static bool reached_none(const struct call *call)
{
    return call->unreached == UINT64_MAX >> (ENDPOINTS_MAX - call->plan->endpoint_count);
}

enum stop_reason admission_refusal(const struct call *call)
{
    if (admission_endpoints(call, BREAKER_CLOSED) != 0)
        return STOP_NONE;
    if (call->unavailable != 0)
        return STOP_UPSTREAM;
    if (is_first_try(call) && admission_endpoints(call, BREAKER_FAILING) != 0)
        return STOP_NONE;
    return may_wait(call) ? STOP_NONE : reason_not_to_wait(call);
}

static void stop_waiting(struct call *call)
{
    if (call->parked)
        call->waited += call->plan->gate->now - call->parked_at;
    call->parked = false;
}

void admission_leave(struct call *call)
{
    stop_waiting(call);
    if (call->backlog != nullptr)
        backlog_leave(call->backlog, &call->waiter);
    call->backlog = nullptr;
}

static struct admission park(struct call *call)
{
    const struct plan *plan = call->plan;
    struct gate *gate = plan->gate;
    admission_leave(call);
    call->parked = call->has_waited = true;
    call->parked_at = gate->now;
    call->wait_began = least(call->wait_began, gate->now);
    call->unreached = 0;
    call->backlog = gate_backlog(gate, plan->endpoints, plan->endpoint_count);
    call->waiter.backoff = &plan->policy->backoff;
    backlog_join(call->backlog, &call->waiter, call->wait_began, call->attempts, &gate->random);
    return (struct admission){.verdict = ADMIT_WAIT};
}

static struct admission ask_while_all_are_open(struct call *call, bool is_probe)
{
    endpoint_set failing = admission_endpoints(call, BREAKER_FAILING);
    if (failing != 0 && (is_probe || is_first_try(call))) {
        struct admission admission = go(call, failing);
        call->plan->endpoints[admission.endpoint]->attempted_at = call->plan->gate->now;
        return admission;
    }
    enum stop_reason refusal = admission_refusal(call);
    if (refusal == STOP_NONE)
        return park(call);
    if (call->tried == 0 && !call->has_waited)
        return go(call, admission_endpoints(call, BREAKER_UNREACHABLE));
    return refuse(refusal);
}

static struct admission ask_under_lock(struct call *call)
{
    if (call->parked && call->waiter.state == WAITER_QUEUED)
        return (struct admission){.verdict = ADMIT_WAIT};
    bool is_probe = call->parked && call->waiter.state == WAITER_PROBE;
    stop_waiting(call);

    endpoint_set closed = admission_endpoints(call, BREAKER_CLOSED);
    if (closed == 0)
        return ask_while_all_are_open(call, is_probe);
    /* With a short max_wait, breakers can forget as fast as connections fail. Failed connections
     * cost no attempt, so this is what ends such a round. */
    if (reached_none(call)) {
        call->wait_began = least(call->wait_began, call->plan->gate->now);
        if (wait_is_over(call))
            return refuse(reason_not_to_wait(call));
    }
    return go(call, closed);
}

/* Has the endpoints that traffic is going round probed, so that it can return to them. */
static void miss_unreachable(const struct plan *plan, instant now)
{
    for (int i = 0; i < plan->endpoint_count; i++) {
        struct breaker *endpoint = plan->endpoints[i];
        if (endpoint->state == BREAKER_UNREACHABLE && !endpoint->missed) {
            gate_lock(plan->gate, now);
            endpoint->missed = true;
            gate_unlock(plan->gate);
        }
    }
}

struct admission admission_ask(struct call *call, instant now)
{
    endpoint_set closed = admission_endpoints(call, BREAKER_CLOSED);
    if (closed != 0 && !call->parked && call->unreached == 0) {
        if (call->plan->endpoint_count > 1)
            miss_unreachable(call->plan, now);
        return go(call, closed);
    }
    gate_lock(call->plan->gate, now);
    struct admission admission = ask_under_lock(call);
    gate_unlock(call->plan->gate);
    return admission;
}
