#include "proxy/exchange.h"

#include "base/memory.h"
#include "proxy/exchange_state.h"
#include "proxy/location.h"
#include "proxy/own_response.h"

/* A body of unknown length that has not ended by then may be a conversation, so it goes as it
 * comes. */
static constexpr duration HOLD_UNKNOWN_FOR = 100 * MILLISECOND;
static constexpr duration UNWANTED_AFTER = 5 * SECOND;
static constexpr size_t SMALL_BODY = 64 * 1024;

static_assert(sizeof(struct exchange) <= PIECE_SIZE, "an exchange fits a piece of the freelist");

/* Frees all but what the report needs, since the response may wait long for a slow client. */
static void finish(struct exchange *exchange, bool was_cut_by_service)
{
    retry_stop(&exchange->retry);
    if (exchange->phase == PHASE_RELAYING || exchange->phase == PHASE_RESUMING) {
        exchange->is_cut |= !exchange->context.client->response_body->has_ended;
        exchange->grpc_status = relay_grpc_status(&exchange->relay);
        retry_note_finish(&exchange->retry, was_cut_by_service);
    }
    exchange->phase = PHASE_DONE;
    claim_close(&exchange->context.claim);
    relay_end(&exchange->relay, exchange->context.loop);
    replay_close(&exchange->context.body);
}

static struct verdict verdict_of(const struct exchange *exchange)
{
    return (struct verdict){(int)exchange->retry.history.count, stop_reason_word(exchange->stop),
                            exchange->stop == STOP_ATTEMPTS || exchange->stop == STOP_BUDGET};
}

static void answer_with_fault(struct exchange *exchange, enum fault fault)
{
    finish(exchange, false);
    exchange->fault = fault;
    if (exchange->context.client->request.grpc.is_call)
        exchange->grpc_status = grpc_code_for(fault_facts(fault)->status);
    exchange->status = own_response_send(exchange->context.client, fault, verdict_of(exchange),
                                         settings_of(exchange), exchange->target.route);
}

static bool pass_bulkhead(struct exchange *exchange)
{
    struct bulkhead *bulkhead = exchange->view->routing->bulkhead;
    struct claim *claim = &exchange->context.claim;
    if (bulkhead == nullptr)
        return true;
    return claim_open(claim, bulkhead, &exchange->target.route->upstream->state->held) &&
           (exchange->context.client->request.head.length <= QUOTA_EXEMPT ||
            (int64_t)exchange->charged <= claim_room(claim));
}

static uint64_t most_to_hold(const struct exchange *exchange)
{
    uint64_t most = settings_of(exchange)->limits.max_replay;
    uint64_t allowed =
        exchange->context.body.charged + (uint64_t)claim_room(&exchange->context.claim);
    return allowed < most ? allowed : most;
}

static void update_claim(struct exchange *exchange)
{
    struct request_context *context = &exchange->context;
    claim_hold(&context->claim,
               exchange->charged + context->body.charged + retry_bytes_kept(&exchange->retry));
    context->body.limits.most = most_to_hold(exchange);
}

static void begin_receiving(struct exchange *exchange)
{
    struct client_stream *client = exchange->context.client;
    struct replay *body = &exchange->context.body;
    const struct replay_limits limits = {most_to_hold(exchange), SMALL_BODY, QUOTA_SMALL};
    replay_open(body, source_read(client->request_body, 0), client->request_body,
                exchange->context.loop, limits);
    /* A body that will not be held is for the service to invite. */
    if (client->request.expects_continue &&
        (!body->is_one_way || client->request_body->left == LENGTH_UNKNOWN))
        client->ops->invite(client);
}

static void *begin(void *owner, struct client_stream *client, enum fault refusal)
{
    struct proxy *proxy = owner;
    struct loop *loop = proxy->loop;
    const struct routing *routing = proxy->view->routing;
    struct exchange *exchange = freelist_take(&loop->freelist);
    *exchange = (struct exchange){
        .proxy = proxy,
        .view = view_hold(proxy->view),
        .target = refusal == FAULT_NONE
                      ? target_of(routing, client)
                      : (struct target){.route = routing->routes, .refusal = refusal},
        .context = {.loop = loop,
                    .client = client,
                    .expires = client->request.grpc.is_call
                                   ? instant_after(loop->now, request_time_limit(&client->request))
                                   : NEVER},
        .grpc_status = GRPC_NO_STATUS,
        .began = loop->now};
    exchange->context.stripped = exchange->target.stripped;
    quota_charge(&loop->quota, &exchange->charged, client->request.head.capacity);
    if (exchange->target.refusal != FAULT_NONE) {
        answer_with_fault(exchange, exchange->target.refusal);
    } else if (client->request.is_last_hop) {
        exchange->phase = PHASE_DONE;
        exchange->status = own_response_as_last_hop(client);
    } else if (pass_bulkhead(exchange)) {
        begin_receiving(exchange);
    } else {
        answer_with_fault(exchange, FAULT_UPSTREAM_FULL);
    }
    return exchange;
}

/* A service that has answered and takes no more of the body must not hold up a client that is still
 * sending it, or a drain. */
static duration stall_limit(const struct exchange *exchange, const struct sink *to_service)
{
    const struct client_stream *client = exchange->context.client;
    duration limit = exchange->target.route->idle_timeout;
    bool is_awaited = !client->request_body->has_ended || client->client->context->is_draining;
    return exchange->is_delivered && is_awaited && !sink_state(to_service).is_flushed
               ? least(limit, UNWANTED_AFTER)
               : limit;
}

/* Whether a byte has come or gone lately. If so, it is woken when that is no longer true. */
static bool is_moving(struct exchange *exchange, const struct attempt *attempt)
{
    struct sink_state client = sink_state(exchange->context.client->response_body);
    struct sink_state service = {.is_flushed = true};
    duration limit = exchange->target.route->idle_timeout;
    if (attempt != nullptr && attempt->service != nullptr) {
        service = sink_state(attempt->service->request_body);
        limit = stall_limit(exchange, attempt->service->request_body);
    }
    /* A gRPC stream may be silent for as long as it likes. */
    if (exchange->context.client->request.grpc.is_call && client.is_flushed && service.is_flushed)
        return true;
    instant moved_at = greatest(exchange->began, greatest(client.moved_at, service.moved_at));
    request_wake_by(&exchange->context, instant_after(moved_at, limit));
    return exchange->context.loop->now < instant_after(moved_at, limit);
}

static void note_client_gone(struct exchange *exchange)
{
    if (exchange->stop == STOP_NONE && exchange->fault == FAULT_NONE)
        exchange->stop = STOP_CLIENT_CLOSED;
    finish(exchange, false);
}

/* Returns whether the upload is still sound. */
static bool check_upload(struct exchange *exchange)
{
    struct client_stream *client = exchange->context.client;
    enum fault fault = client->request_body->fault;
    if (fault == FAULT_NONE)
        return true;
    if (client->ops->presence(client) == CLIENT_GONE)
        note_client_gone(exchange);
    else
        answer_with_fault(exchange, fault == FAULT_INCOMPLETE ? FAULT_REQUEST_CUT : fault);
    return false;
}

static void receive(struct exchange *exchange)
{
    struct request_context *context = &exchange->context;
    instant now = context->loop->now;
    if (replay_fill(&context->body))
        request_wake_by(context, now);
    if (!check_upload(exchange))
        return;
    bool has_length = context->client->request_body->left != LENGTH_UNKNOWN;
    instant hold_until = context->client->request.grpc.is_call ? now
                         : has_length                          ? NEVER
                                                               : exchange->began + HOLD_UNKNOWN_FOR;
    if (!replay_is_filling(&context->body) || now >= hold_until) {
        exchange->phase = PHASE_RETRYING;
        retry_begin(&exchange->retry, exchange->proxy, exchange->view, exchange->target.route,
                    context, exchange->target.is_ambiguous);
    } else if (is_moving(exchange, nullptr)) {
        request_wake_by(context, hold_until);
    } else {
        answer_with_fault(exchange, FAULT_UPLOAD_STALLED);
    }
}

/* While a body goes as it comes, the deadline does not run, and idle_timeout stands in for it. */
static void watch_upload(struct exchange *exchange)
{
    const struct attempt *attempt = retry_uploader(&exchange->retry);
    if (!check_upload(exchange) || attempt == nullptr || is_moving(exchange, attempt))
        return;
    bool is_clients_fault = sink_state(attempt->service->request_body).is_flushed;
    exchange->stop = is_clients_fault ? STOP_NONE : STOP_TOO_LARGE;
    answer_with_fault(exchange, is_clients_fault ? FAULT_UPLOAD_STALLED : FAULT_SERVICE_STALLED);
}

static void try_service(struct exchange *exchange, enum presence presence)
{
    struct retry_result result =
        retry_advance(&exchange->retry, &exchange->context, presence == CLIENT_HALF_CLOSED);
    exchange->stop = result.stop;
    if (!result.is_final) {
        watch_upload(exchange);
    } else if (result.responder == nullptr) {
        bool has_expired = grpc_has_expired(exchange->context.expires, exchange->context.loop->now);
        exchange->stop = has_expired ? STOP_DEADLINE : result.stop;
        answer_with_fault(exchange,
                          has_expired && exchange->context.client->request.grpc.timeout != NEVER
                              ? FAULT_GRPC_TIMEOUT
                              : result.fault);
    } else {
        exchange->phase = PHASE_RELAYING;
        exchange->status = result.responder->response.status;
        claim_close(&exchange->context.claim);
        location_rewrite(result.responder, &exchange->context, exchange->view->routing);
        relay_begin(&exchange->relay, result.responder, &exchange->context, verdict_of(exchange));
    }
}

/* Returns whether it did. */
static bool begin_resuming(struct exchange *exchange)
{
    struct request_context *context = &exchange->context;
    const struct target *target = &exchange->target;
    if (!target->route->plan.policy->retry.resume || !relay_pause(&exchange->relay, context))
        return false;
    if (!pass_bulkhead(exchange)) {
        exchange->stop = STOP_UNAVAILABLE;
        return false;
    }
    bool has_progressed = resume_has_progressed(exchange->relay.resume);
    context->range = resume_ask(exchange->relay.resume);
    retry_note_finish(&exchange->retry, true);
    retry_resume(&exchange->retry, exchange->view, target->route, context, target->is_ambiguous,
                 has_progressed);
    exchange->phase = PHASE_RESUMING;
    request_wake_by(context, context->loop->now);
    return true;
}

static void ask_for_rest(struct exchange *exchange, enum presence presence)
{
    struct retry_result result =
        retry_advance(&exchange->retry, &exchange->context, presence == CLIENT_HALF_CLOSED);
    if (!result.is_final)
        return;
    claim_close(&exchange->context.claim);
    if (result.responder != nullptr &&
        relay_resume(&exchange->relay, result.responder, exchange->context.loop)) {
        exchange->phase = PHASE_RELAYING;
        exchange->resumes++;
    } else {
        exchange->stop = result.stop != STOP_NONE ? result.stop : STOP_MISMATCH;
        finish(exchange, false);
    }
}

static void relay_answer(struct exchange *exchange)
{
    enum relay_status status = relay_advance(&exchange->relay, &exchange->context);
    exchange->is_delivered |=
        status == RELAY_RUNNING && relay_needs_no_client(&exchange->relay, &exchange->context);
    if (status == RELAY_RUNNING && is_moving(exchange, exchange->relay.attempt)) {
        attempt_rest(exchange->relay.attempt);
        return;
    }
    bool has_service_stalled =
        status == RELAY_RUNNING && sink_state(exchange->context.client->response_body).is_flushed;
    if ((status == RELAY_CUT_BY_SERVICE || has_service_stalled) && begin_resuming(exchange))
        return;
    exchange->is_cut = status == RELAY_CUT || status == RELAY_CUT_BY_SERVICE;
    finish(exchange, status == RELAY_CUT_BY_SERVICE);
}

static instant advance(void *request)
{
    struct exchange *exchange = request;
    struct request_context *context = &exchange->context;
    struct client_stream *client = context->client;
    memory_prefetch(exchange, sizeof *exchange);
    if (exchange->retry.in_flight[0] != nullptr)
        memory_prefetch(exchange->retry.in_flight[0], sizeof(struct attempt));
    context->wake_at = NEVER;
    if (exchange->phase == PHASE_RECEIVING)
        receive(exchange);
    enum presence presence = exchange->phase == PHASE_DONE || exchange->is_delivered
                                 ? CLIENT_PRESENT
                                 : client->ops->presence(client);
    if (presence == CLIENT_GONE)
        note_client_gone(exchange);
    if (exchange->phase == PHASE_RETRYING)
        try_service(exchange, presence);
    if (exchange->phase == PHASE_RESUMING)
        ask_for_rest(exchange, presence);
    if (exchange->phase == PHASE_RELAYING)
        relay_answer(exchange);
    if (context->claim.bulkhead != nullptr)
        update_claim(exchange);
    return exchange->phase == PHASE_DONE ? REQUEST_DONE : context->wake_at;
}

static void end(void *request, enum stream_end how)
{
    struct exchange *exchange = request;
    struct loop *loop = exchange->context.loop;
    if (exchange->is_delivered)
        how = STREAM_FLUSHED;
    if (how == STREAM_CLIENT_GONE)
        note_client_gone(exchange);
    else
        finish(exchange, false);
    exchange->is_cut |= how != STREAM_FLUSHED && exchange->status != 0;
    exchange_report(exchange);
    retry_free(&exchange->retry);
    quota_charge(&loop->quota, &exchange->charged, 0);
    view_release(exchange->view);
    freelist_put(&loop->freelist, exchange);
}

const struct request_handler EXCHANGE_HANDLER = {begin, advance, end};
