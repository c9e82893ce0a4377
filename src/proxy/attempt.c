#include "proxy/attempt.h"

/* A success of up to this known length is read whole before it is relayed, so that a cut is
 * retried. */
static constexpr size_t WHOLE_SUCCESS_MOST = 64 * 1024;
/* A failure is kept during a retry, in case it turns out to be the answer. */
static constexpr size_t KEPT_FAILURE_MOST = 1024 * 1024;
/* A retry waits no longer than this for the end of that body; its connection then holds the rest.
 */
static constexpr duration GATHER_FAILURE_FOR = SECOND;
/* A gRPC error may follow its head at once, and is retried only if that has not been relayed. */
static constexpr duration HOLD_GRPC_HEAD_FOR = 10 * MILLISECOND;
static constexpr duration INVITE_AFTER = SECOND;

static_assert(sizeof(struct attempt) <= PIECE_SIZE, "an attempt fits a piece of the freelist");

struct attempt *attempt_new(struct request_context *context, struct view *view,
                            const struct destination *destination, const struct step *step)
{
    const struct settings *settings = view->routing->settings;
    const struct upstream_rules *rules = destination->upstream->rules;
    struct freelist *freelist = &context->loop->freelist;
    struct stream_options options = {.dial = &destination->dial,
                                     .max_head = settings->limits.max_head,
                                     .reuse = step->reuse,
                                     .shares_after_body = rules->reuse == SHARING_ALWAYS,
                                     .affinity = &context->client->client->affinity,
                                     .waker = context->client->waker};
    struct service_pool *pool =
        view_pools(view, destination)
            ->by_protocol[protocol_for(&context->client->request, rules->protocol)];
    struct attempt *attempt = freelist_take(freelist);
    *attempt = (struct attempt){.destination = destination,
                                .service = pool->ops->open(pool, &options),
                                .number = step->attempt,
                                .began = context->loop->now,
                                .invite_at = NEVER,
                                .grpc_status = GRPC_NO_STATUS,
                                .response.head = freelist_take_buffer(freelist)};
    return attempt;
}

void attempt_release_service(struct attempt *attempt)
{
    if (attempt->service != nullptr)
        attempt->service->ops->release(attempt->service);
    attempt->service = nullptr;
}

void attempt_free(struct attempt *attempt, struct loop *loop)
{
    if (attempt == nullptr)
        return;
    attempt_release_service(attempt);
    replay_close(&attempt->kept);
    quota_charge(&loop->quota, &attempt->charged, 0);
    freelist_put_buffer(&loop->freelist, &attempt->response.head);
    freelist_put(&loop->freelist, attempt);
}

static void send_request(struct attempt *attempt, struct request_context *context,
                         const struct call *call)
{
    const struct client_stream *client = context->client;
    const struct destination *destination = attempt->destination;
    struct source *body = &attempt->request_body.source;
    replay_reader_open(&attempt->request_body, &context->body);
    /* A length is what every server understands. Only trailers, and a body that goes on, need
     * chunks. */
    struct forwarding forwarding = {
        .host = text_of(destination->target.url.authority),
        .replace_host = destination->replace_host,
        .stripped = context->stripped,
        .range = context->range,
        .x_forwarded = destination->x_forwarded,
        .own_fields = destination->upstream->rules->own_fields,
        .client_tls = !connection_is_plain(&client->client->connection),
        .expects_continue = client->request.expects_continue,
        .client_address = client->client->address,
        .attempt = attempt->number,
        .time_left = call_time_left(call, context->loop->now),
        .has_body = client->has_body,
        .body_length = context->body.trailers.length > 0 ? LENGTH_UNKNOWN : body->left};
    /* Only what is recorded goes with the head: it can go again if not a byte of this is sent. */
    struct piece first = {.is_last = body->has_ended, .trailers = body->trailers};
    if (context->body.length > 0 && !context->body.is_one_way)
        first = source_read(body, loop_step_size(context->loop));
    attempt->service->ops->send(attempt->service, &client->request, &forwarding, first);
    attempt->state = ATTEMPT_ASKING;
    attempt->is_sent = attempt->service->delivery != DELIVERY_NOT_SENT;
    if (forwarding.expects_continue)
        attempt->invite_at = context->loop->now + INVITE_AFTER;
}

void attempt_upload(struct attempt *attempt, struct request_context *context)
{
    struct sink *sink = attempt->service->request_body;
    if (context->client->request.expects_continue && context->loop->now >= attempt->invite_at)
        context->client->ops->invite(context->client);
    else if (context->client->request.expects_continue)
        request_wake_by(context, attempt->invite_at);
    if (!sink->has_ended &&
        pump_run(&attempt->upload, &attempt->request_body.source, sink, context->loop))
        request_wake_by(context, context->loop->now);
    replay_reader_trim(&attempt->request_body);
}

static void fail(struct attempt *attempt, enum fault fault)
{
    attempt->state = ATTEMPT_ENDED;
    attempt->fault = fault;
}

static void keep(struct attempt *attempt, struct loop *loop)
{
    const struct replay_limits limits = {attempt->keeps_most, QUOTA_EXEMPT, QUOTA_ALWAYS};
    attempt->is_kept = true;
    quota_charge(&loop->quota, &attempt->charged, attempt->response.head.capacity);
    replay_open(&attempt->kept, attempt->first, attempt->service->response_body, loop, limits);
}

static void end_with_response(struct attempt *attempt)
{
    enum fault fault = attempt->service->response_body->fault;
    fail(attempt, fault == FAULT_NONE || fault == FAULT_INCOMPLETE ? fault : FAULT_MALFORMED);
}

static struct outcome outcome_of_head(const struct attempt *attempt)
{
    const struct response *response = &attempt->response;
    enum advice advice = response->says_unavailable ? ADVICE_UNAVAILABLE
                         : response->says_retry     ? ADVICE_RETRY
                                                    : ADVICE_NONE;
    return (struct outcome){
        .kind = OUTCOME_RESPONSE,
        .status = attempt->grpc_status != GRPC_NO_STATUS ? 200 : response->status,
        .grpc_status = attempt->grpc_status != GRPC_NO_STATUS ? attempt->grpc_status : 0,
        .advice = response->says_stop ? ADVICE_STOP : advice,
        .retry_after = response->retry_after};
}

/* With the first piece of the body in hand: whether the rest is read before there is an outcome. */
static void judge_response(struct attempt *attempt, struct request_context *context,
                           const struct call *call)
{
    const struct source *body = attempt->service->response_body;
    bool is_small = body->left <= WHOLE_SUCCESS_MOST &&
                    attempt->first.data.length + body->left <= WHOLE_SUCCESS_MOST;
    attempt->may_be_retried = call_may_retry(call, outcome_of_head(attempt));
    if (attempt->may_be_retried || (is_small && source_is_open(body))) {
        keep(attempt, context->loop);
        attempt->state = ATTEMPT_GATHERING;
        attempt->gather_until = is_small ? NEVER : context->loop->now + GATHER_FAILURE_FOR;
    } else {
        end_with_response(attempt);
    }
}

static void note_grpc_ending(struct attempt *attempt, struct text field_lines)
{
    struct grpc_ending ending = grpc_read_ending(field_lines);
    attempt->grpc_status = ending.status;
    attempt->response.says_stop |= ending.forbids_retry;
    attempt->response.retry_after = greatest(attempt->response.retry_after, ending.pushback);
}

static void hold_grpc_head(struct attempt *attempt, struct request_context *context,
                           const struct call *call)
{
    struct source *body = attempt->service->response_body;
    struct piece first = attempt->first = source_read(body, loop_step_size(context->loop));
    if (first.data.length == 0 && source_is_open(body) &&
        context->loop->now < attempt->gather_until) {
        request_wake_by(context, attempt->gather_until);
        return;
    }
    if (first.data.length == 0 && first.is_last)
        note_grpc_ending(attempt, first.trailers.length > 0
                                      ? first.trailers
                                      : response_field_lines(&attempt->response));
    judge_response(attempt, context, call);
}

static void take_final_head(struct attempt *attempt, struct request_context *context,
                            const struct call *call)
{
    attempt->keeps_most =
        (uint32_t)least(KEPT_FAILURE_MOST, greatest(claim_room(&context->claim), QUOTA_EXEMPT));
    if (context->client->request.grpc.is_call) {
        attempt->state = ATTEMPT_HOLDING;
        attempt->gather_until =
            call_may_retry_later(call) ? context->loop->now + HOLD_GRPC_HEAD_FOR : 0;
        return;
    }
    attempt->first = source_read(attempt->service->response_body, 0);
    judge_response(attempt, context, call);
}

static void receive(struct attempt *attempt, struct request_context *context,
                    const struct call *call)
{
    struct service_stream *service = attempt->service;
    struct client_stream *client = context->client;
    enum progress progress;
    while ((progress = service->ops->receive(service, &attempt->response)) == PROGRESS_INTERIM) {
        if (context->range.length > 0)
            continue; /* the client has had the final head */
        if (attempt->response.status == 100)
            client->ops->invite(client);
        else
            client->ops->interim(client, &attempt->response);
    }
    if (progress == PROGRESS_FINAL)
        take_final_head(attempt, context, call);
}

static void gather(struct attempt *attempt, struct request_context *context)
{
    instant now = context->loop->now;
    if (replay_fill(&attempt->kept))
        request_wake_by(context, now);
    else if (replay_is_filling(&attempt->kept) && now < attempt->gather_until)
        request_wake_by(context, attempt->gather_until);
    else
        end_with_response(attempt);
}

bool attempt_advance(struct attempt *attempt, struct request_context *context,
                     const struct call *call)
{
    struct service_stream *service = attempt->service;
    if (attempt->state == ATTEMPT_CONNECTING && service->ops->is_ready(service))
        send_request(attempt, context, call);
    if (attempt->is_sent)
        attempt_upload(attempt, context);
    if (attempt->state == ATTEMPT_ASKING)
        receive(attempt, context, call);
    if (attempt->state == ATTEMPT_HOLDING)
        hold_grpc_head(attempt, context, call);
    if (attempt->state == ATTEMPT_GATHERING)
        gather(attempt, context);
    else if (service->fault != FAULT_NONE)
        fail(attempt, service->fault);
    return attempt->state == ATTEMPT_ENDED;
}

static enum outcome_kind kind_of_failure(const struct attempt *attempt)
{
    switch (attempt->fault) {
    case FAULT_REFUSED:
    case FAULT_UNROUTABLE:
    case FAULT_CONNECT_TIMEOUT:
    case FAULT_DNS:
        return OUTCOME_UNREACHABLE;
    case FAULT_NO_RESOURCES:
        return OUTCOME_NO_RESOURCES;
    case FAULT_TLS_NAME:
    case FAULT_TLS_AUTHORITY:
    case FAULT_TLS_EXPIRED:
    case FAULT_TLS_CERTIFICATE:
    case FAULT_TLS_REJECTED:
        return OUTCOME_BAD_CERTIFICATE;
    case FAULT_STREAM_REFUSED:
        return OUTCOME_REFUSED_STREAM;
    default:
        if (attempt->service->delivery == DELIVERY_NOT_PROCESSED)
            return OUTCOME_UNPROCESSED;
        return attempt->service->is_stale ? OUTCOME_STALE : OUTCOME_BROKEN;
    }
}

struct outcome attempt_outcome_of(const struct attempt *attempt)
{
    if (attempt->fault != FAULT_NONE)
        return (struct outcome){.kind = kind_of_failure(attempt),
                                .is_known_fault = attempt->service->is_known_fault};
    struct outcome outcome = outcome_of_head(attempt);
    outcome.too_large = attempt->may_be_retried && attempt->kept.is_one_way;
    outcome.unfinished = !attempt->service->response_body->has_ended;
    return outcome;
}

void attempt_forbid_retry(struct attempt *attempt, const struct request_context *context)
{
    struct response *response = &attempt->response;
    if (!context->client->request.grpc.is_call) {
        response_forbid_retry(response);
        return;
    }
    if (!attempt->is_kept)
        keep(attempt, context->loop);
    if (attempt->kept.trailers.length > 0)
        grpc_forbid_retry(&attempt->kept.trailers, 0);
    else
        grpc_forbid_retry(&response->head, response->reason_length);
}

void attempt_keep(struct attempt *attempt, struct loop *loop)
{
    if (attempt == nullptr || attempt->service == nullptr)
        return;
    if (!attempt->is_kept)
        keep(attempt, loop);
    if (attempt->kept.has_ended)
        attempt_release_service(attempt);
}

void attempt_rest(struct attempt *attempt)
{
    if (attempt != nullptr && attempt->service != nullptr)
        attempt->service->ops->rest(attempt->service);
}
