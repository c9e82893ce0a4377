#include "proxy/exchange.h"

#include "proxy/own_response.h"
#include "proxy/relay.h"
#include "proxy/retry.h"
#include "proxy/target.h"

/* A body of unknown length that has not ended by then may be a conversation, so it goes as it
 * comes. */
static constexpr duration HOLD_UNKNOWN_FOR = 100 * MILLISECOND;
static constexpr duration UNWANTED_AFTER = 5 * SECOND;
static constexpr size_t SMALL_BODY = 64 * 1024;

struct exchange {
    struct proxy *proxy;
    struct view *view; /* that it began with */
    struct target target;
    struct request_context context;
    enum : uint8_t { PHASE_RECEIVING, PHASE_RETRYING, PHASE_RELAYING, PHASE_DONE } phase;
    instant began;
    size_t charged; /* for the head */
    struct retry retry;
    struct relay relay;

    /* What is reported. */
    int status, grpc_status;
    enum fault fault;
    enum stop_reason stop;
    bool is_cut;
    bool is_delivered; /* the client has had it all, and may go; the service is still owed the body
                        */
};

static_assert(sizeof(struct exchange) <= PIECE_SIZE, "an exchange fits a piece of the freelist");

static const struct settings *settings_of(const struct exchange *exchange)
{
    return exchange->view->routing->settings;
}

/* Frees all but what the report needs, since the response may wait long for a slow client. */
static void finish(struct exchange *exchange, bool was_cut_by_service)
{
    if (exchange->phase == PHASE_RELAYING) {
        exchange->is_cut |= !exchange->context.client->response_body->has_ended;
        exchange->grpc_status = relay_grpc_status(&exchange->relay);
        retry_note_finish(&exchange->retry, was_cut_by_service);
    }
    exchange->phase = PHASE_DONE;
    retry_stop(&exchange->retry);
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
    exchange->status =
        own_response_send(exchange->context.client, fault, verdict_of(exchange),
                          settings_of(exchange), exchange->target.route->plan.policy);
}

static void begin_receiving(struct exchange *exchange)
{
    struct client_stream *client = exchange->context.client;
    struct replay *body = &exchange->context.body;
    const struct replay_limits limits = {settings_of(exchange)->limits.max_replay, SMALL_BODY,
                                         QUOTA_SMALL};
    replay_open(body, source_read(client->request_body, 0), client->request_body,
                &exchange->context.loop->quota, limits);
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
        .target = refusal == FAULT_NONE ? target_of(routing, client)
                                        : (struct target){routing->routes, false, refusal},
        .context = {.loop = loop,
                    .client = client,
                    .expires = client->request.grpc.is_call
                                   ? instant_after(loop->now, request_time_limit(&client->request))
                                   : NEVER},
        .grpc_status = GRPC_NO_STATUS,
        .began = loop->now};
    quota_charge(&loop->quota, &exchange->charged, client->request.head.capacity);
    if (exchange->target.refusal != FAULT_NONE) {
        answer_with_fault(exchange, exchange->target.refusal);
    } else if (client->request.is_last_hop) {
        exchange->phase = PHASE_DONE;
        exchange->status = own_response_as_last_hop(client);
    } else {
        begin_receiving(exchange);
    }
    return exchange;
}

/* A service that has answered and takes no more of the body must not hold up a client that is still
 * sending it, or a drain. */
static duration stall_limit(const struct exchange *exchange, const struct sink *to_service)
{
    const struct client_stream *client = exchange->context.client;
    duration limit = settings_of(exchange)->limits.idle_timeout;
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
    duration limit = settings_of(exchange)->limits.idle_timeout;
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
        relay_begin(&exchange->relay, result.responder, &exchange->context, verdict_of(exchange));
    }
}

static void relay_answer(struct exchange *exchange)
{
    enum relay_status status = relay_advance(&exchange->relay, &exchange->context);
    exchange->is_delivered |=
        status == RELAY_RUNNING && relay_needs_no_client(&exchange->relay, &exchange->context);
    exchange->is_cut = status == RELAY_CUT || status == RELAY_CUT_BY_SERVICE;
    if (status == RELAY_RUNNING && is_moving(exchange, exchange->relay.attempt))
        attempt_rest(exchange->relay.attempt);
    else
        finish(exchange, status == RELAY_CUT_BY_SERVICE);
}

static instant advance(void *request)
{
    struct exchange *exchange = request;
    struct request_context *context = &exchange->context;
    struct client_stream *client = context->client;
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
    if (exchange->phase == PHASE_RELAYING)
        relay_answer(exchange);
    return exchange->phase == PHASE_DONE ? REQUEST_DONE : context->wake_at;
}

static void report(const struct exchange *exchange)
{
    const struct request *request = &exchange->context.client->request;
    const struct proxy *proxy = exchange->proxy;
    struct request_record record = {.route = exchange->target.route->name,
                                    .status = exchange->status,
                                    .fault = exchange->fault,
                                    .stop = exchange->stop,
                                    .cut = exchange->is_cut,
                                    .protocol = exchange->context.client->protocol,
                                    .has_grpc_status = exchange->grpc_status != GRPC_NO_STATUS,
                                    .grpc_status = (uint8_t)exchange->grpc_status,
                                    .took = proxy->loop->now - exchange->began};
    retry_describe(&exchange->retry, &record);
    metrics_count(exchange->target.route->metrics, (int)proxy->tickets.worker, &record);
    enum access_log_mode mode = settings_of(exchange)->log.access;
    if (mode == ACCESS_OFF || (mode == ACCESS_ERRORS && !access_log_is_notable(&record)))
        return;
    struct text path = request_path(request);
    record.method = request_part(request, request->method);
    record.path = text_split(&path, '#'); /* a fragment holds secrets as often as a query does */
    record.request_id = request_part(request, request->request_id);
    record.traceparent = request_part(request, request->traceparent);
    access_log_write(proxy->log, &record);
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
    report(exchange);
    retry_free(&exchange->retry);
    quota_charge(&loop->quota, &exchange->charged, 0);
    view_release(exchange->view);
    freelist_put(&loop->freelist, exchange);
}

const struct request_handler EXCHANGE_HANDLER = {begin, advance, end};
