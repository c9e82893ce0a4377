#include "proxy/retry.h"

#include "base/memory.h"

static instant now(const struct retry *retry)
{
    return retry->proxy->loop->now;
}

static struct request_facts facts_of(const struct request_context *context, bool only_once)
{
    const struct request *request = &context->client->request;
    struct text path = request_path(request);
    return (struct request_facts){.method = request_part(request, request->method),
                                  .conditional = request->conditional,
                                  .idempotency_key = request->idempotency_key,
                                  .upgrade = request->upgrade,
                                  .is_grpc = request->grpc.is_call,
                                  .is_safe = request->grpc.is_call &&
                                             grpc_is_safe(text_after(path, context->stripped)),
                                  .only_once = only_once,
                                  .uploading = !replay_is_whole(&context->body),
                                  .client_deadline = request_time_limit(request),
                                  .kind = request_kind(path),
                                  .preferred = context->client->client->affinity.login};
}

static void activate(struct retry *retry, struct view *view, const struct bound_route *route,
                     const struct request_context *context)
{
    retry->view = view;
    retry->upstream = route->upstream;
    retry->ticket = ticket_take(&retry->proxy->tickets, context->client->waker);
    retry->is_active = true;
    retry->told_half_closed = false;
    retry->last_broken = FAULT_CLOSED;
    retry->last_unreachable = FAULT_UNAVAILABLE;
    retry->quiet_since = now(retry);
}

void retry_begin(struct retry *retry, struct proxy *proxy, struct view *view,
                 const struct bound_route *route, struct request_context *context, bool only_once)
{
    struct request_facts facts = facts_of(context, only_once);
    retry->proxy = proxy;
    retry->is_uploading = facts.uploading;
    retry->history.items = must(bins_take(&proxy->loop->bins, sizeof(struct attempt_record)));
    retry->history.capacity = 1;
    activate(retry, view, route, context);
    call_begin(&retry->call, &route->plan, facts, &proxy->random, retry->ticket, now(retry));
    /* An HTTP/2 service can show that it did not take a request, and then any may go again. */
    enum protocol protocol =
        protocol_for(&context->client->request, route->upstream->rules->protocol);
    if (facts.uploading && protocol == PROTOCOL_HTTP1 && !call_may_resend(&retry->call))
        context->body.is_one_way = true;
}

void retry_resume(struct retry *retry, struct view *view, const struct bound_route *route,
                  struct request_context *context, bool only_once, bool has_progressed)
{
    struct request_facts facts = facts_of(context, only_once);
    facts.uploading = retry->is_uploading = false;
    facts.client_deadline = NEVER; /* which was for the head */
    int attempts = has_progressed ? 0 : retry->call.attempts;
    duration waited = retry->call.waited;
    retry->earlier = retry->history.count - (size_t)attempts;
    activate(retry, view, route, context);
    /* If it may not, the first step is an answer with the reason. */
    (void)call_begin_resume(&retry->call, &route->plan, facts, attempts, &retry->proxy->random,
                            retry->ticket, now(retry));
    retry->call.waited += waited;
}

static void start_attempt(struct retry *retry, struct request_context *context,
                          const struct step *step)
{
    const struct destination *destination = &retry->upstream->destinations[step->endpoint];
    dns_name_use(destination->dns);
    if (context->client->request.logs_in_connection)
        context->client->client->affinity.login = destination->breaker;
    *VECTOR_ADD(&retry->history) =
        (struct attempt_record){.endpoint = destination->name,
                                .hedge = step->hedge,
                                .resume = context->range.length > 0,
                                .delay = now(retry) - retry->quiet_since};
    retry->in_flight[step->slot] = attempt_new(context, retry->view, destination, step);
}

/* A hedge that began after it takes its number. */
static void strike_from_history(struct retry *retry, int number)
{
    for (size_t later = retry->earlier + (size_t)number; later < retry->history.count; later++)
        retry->history.items[later - 1] = retry->history.items[later];
    retry->history.count--;
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        if (retry->in_flight[slot] != nullptr && retry->in_flight[slot]->number > number)
            retry->in_flight[slot]->number--;
}

/* Takes the attempt out of its slot, and records how it ended. The call knows that by now, and may
 * have ruled that a try which found the service unreachable does not count. */
static struct attempt *finish_attempt(struct retry *retry, int slot, int status, enum fault fault)
{
    struct attempt *attempt = retry->in_flight[slot];
    retry->in_flight[slot] = nullptr;
    if (retry->history.count > retry->earlier + (size_t)retry->call.attempts) {
        strike_from_history(retry, attempt->number);
        return attempt;
    }
    retry->quiet_since = now(retry);
    struct attempt_record *record =
        &retry->history.items[retry->earlier + (size_t)attempt->number - 1];
    record->status = status;
    record->fault = fault;
    record->took = now(retry) - attempt->began;
    return attempt;
}

static void cancel_attempt(struct retry *retry, int slot, bool timed_out)
{
    enum fault fault = FAULT_NONE;
    if (timed_out)
        fault =
            call_time_left(&retry->call, now(retry)) <= 0 ? FAULT_DEADLINE : FAULT_ATTEMPT_TIMEOUT;
    attempt_free(finish_attempt(retry, slot, 0, fault), retry->proxy->loop);
}

static void report_attempt(struct retry *retry, int slot)
{
    struct outcome outcome = attempt_outcome_of(retry->in_flight[slot]);
    call_report(&retry->call, slot, outcome, now(retry));
    int status = outcome.grpc_status > 0 ? outcome.grpc_status : outcome.status;
    struct attempt *attempt = finish_attempt(retry, slot, status, retry->in_flight[slot]->fault);
    if (outcome.kind == OUTCOME_RESPONSE) {
        attempt_free(retry->responder, retry->proxy->loop);
        retry->responder = attempt;
        return;
    }
    if (outcome.kind == OUTCOME_UNREACHABLE)
        dns_name_doubt(attempt->destination->dns);
    /* Idle connections are the descriptors that can be spared. */
    if (outcome.kind == OUTCOME_NO_RESOURCES)
        views_close_idle(&retry->proxy->views);
    bool is_unreachable =
        outcome.kind == OUTCOME_UNREACHABLE || outcome.kind == OUTCOME_NO_RESOURCES;
    *(is_unreachable ? &retry->last_unreachable : &retry->last_broken) = attempt->fault;
    attempt_free(attempt, retry->proxy->loop);
}

/* Returns whether the attempt has ended. */
static bool advance_attempt(struct retry *retry, struct request_context *context, int slot)
{
    struct attempt *attempt = retry->in_flight[slot];
    bool was_sent = attempt->is_sent;
    uint64_t moved = attempt->upload.moved;
    bool has_ended = attempt_advance(attempt, context, &retry->call);
    if (attempt->is_sent && !was_sent)
        call_sent(&retry->call, slot, now(retry));
    if (attempt->upload.moved > moved)
        call_body_moved(&retry->call, slot, now(retry));
    if (context->body.has_lost)
        call_body_lost(&retry->call);
    if (retry->is_uploading && attempt->is_sent && context->body.has_ended) {
        retry->is_uploading = false;
        call_uploaded(&retry->call, now(retry));
    }
    return has_ended;
}

/* The call hears of one outcome at a time. Returns whether there was one. */
static bool poll_attempts(struct retry *retry, struct request_context *context)
{
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        if (retry->in_flight[slot] != nullptr && advance_attempt(retry, context, slot)) {
            report_attempt(retry, slot);
            return true;
        }
    }
    return false;
}

void retry_stop(struct retry *retry)
{
    if (!retry->is_active)
        return;
    retry->is_active = false;
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        if (retry->in_flight[slot] != nullptr)
            cancel_attempt(retry, slot, false);
    attempt_free(retry->responder, retry->proxy->loop);
    retry->responder = nullptr;
    call_end(&retry->call, now(retry));
    ticket_return(&retry->proxy->tickets, retry->ticket);
    proxy_watch_gate(retry->proxy, retry->upstream->state);
}

static struct retry_result conclude(struct retry *retry, const struct step *step)
{
    const enum fault faults[] = {[ANSWER_BROKEN] = retry->last_broken,
                                 [ANSWER_UNREACHABLE] = retry->last_unreachable,
                                 [ANSWER_ATTEMPT_TIMEOUT] = FAULT_ATTEMPT_TIMEOUT,
                                 [ANSWER_DEADLINE] = FAULT_DEADLINE,
                                 [ANSWER_CLIENT_DEADLINE] = FAULT_CLIENT_DEADLINE};
    struct retry_result result = {
        .is_final = true, .stop = step->reason, .fault = faults[step->answer]};
    if (step->answer == ANSWER_RESPONSE) {
        result.responder = retry->responder;
        retry->responder = nullptr;
    }
    retry_stop(retry);
    return result;
}

/* The next attempt goes to a name's newest addresses. A request keeps the service that it began
 * with through a reload, unless it would have to wait for that one. Returns whether anything
 * changed. */
static bool follow_newest_view(struct retry *retry)
{
    struct view *newest = retry->proxy->view;
    if (newest == retry->view || call_is_in_flight(&retry->call))
        return false;
    const struct upstream *upstream = routing_upstream(newest->routing, retry->upstream->state);
    if (upstream == nullptr || (newest->routing->settings != retry->view->routing->settings &&
                                !call_is_waiting(&retry->call)))
        return false;
    retry->view = *VECTOR_ADD(&retry->followed) = view_hold(newest);
    retry->upstream = upstream;
    call_follow(&retry->call, &retry->upstream->plan, now(retry));
    return true;
}

/* Returns the step at which it stops: a wait or an answer. */
static struct step run_steps(struct retry *retry, struct request_context *context,
                             bool *has_started)
{
    for (;;) {
        follow_newest_view(retry);
        struct step step = call_next(&retry->call, now(retry));
        if (step.action == STEP_SEND)
            start_attempt(retry, context, &step);
        else if (step.action == STEP_CANCEL)
            cancel_attempt(retry, step.slot, step.timed_out);
        else if (step.action == STEP_ANSWER || !follow_newest_view(retry))
            return step;
        *has_started |= step.action == STEP_SEND;
    }
}

struct retry_result retry_advance(struct retry *retry, struct request_context *context,
                                  bool is_half_closed)
{
    if (is_half_closed && !retry->told_half_closed)
        call_client_closed(&retry->call);
    retry->told_half_closed = is_half_closed;
    struct step step;
    for (bool again = true; again;) {
        again = poll_attempts(retry, context);
        step = run_steps(retry, context, &again);
        if (step.action == STEP_ANSWER)
            return conclude(retry, &step);
        attempt_keep(retry->responder, context->loop);
    }
    request_wake_by(context, step.at);
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        attempt_rest(retry->in_flight[slot]);
    attempt_rest(retry->responder);
    proxy_watch_gate(retry->proxy, retry->upstream->state);
    return (struct retry_result){};
}

const struct attempt *retry_uploader(const struct retry *retry)
{
    const struct attempt *attempt = retry->in_flight[0];
    return retry->is_uploading && attempt != nullptr && attempt->is_sent ? attempt : nullptr;
}

void retry_note_finish(struct retry *retry, bool was_cut_by_service)
{
    call_finished(&retry->call, was_cut_by_service, now(retry));
    proxy_watch_gate(retry->proxy, retry->upstream->state);
}

void retry_describe(const struct retry *retry, struct request_record *record)
{
    record->attempts = retry->history.items;
    record->attempt_count = retry->history.count;
    record->waited = retry->call.waited;
}

void retry_free(struct retry *retry)
{
    VECTOR_EACH(view, &retry->followed)
        view_release(*view);
    VECTOR_FREE(&retry->followed);
    if (retry->proxy != nullptr)
        bins_put(&retry->proxy->loop->bins, retry->history.items);
}
