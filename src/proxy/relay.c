#include "proxy/relay.h"

/* A service may answer first and read on. After a refusal, or the end of a gRPC call, the rest is
 * not wanted. */
static bool is_still_uploading(const struct relay *relay)
{
    const struct attempt *attempt = relay->attempt;
    if (relay->grpc != nullptr || attempt->service == nullptr || attempt->response.status >= 300 ||
        attempt->request_body.source.fault != FAULT_NONE)
        return false;
    const struct sink *sink = attempt->service->request_body;
    struct sink_state state = sink_state(sink);
    return !state.is_broken && !(sink->has_ended && state.is_flushed);
}

static struct source *read_kept(struct relay *relay)
{
    relay->attempt->kept.is_one_way = true;
    replay_reader_open(&relay->kept, &relay->attempt->kept);
    return &relay->kept.source;
}

void relay_begin(struct relay *relay, struct attempt *attempt, struct request_context *context,
                 struct verdict verdict)
{
    struct client_stream *client = context->client;
    if (verdict.forbids_retry)
        attempt_forbid_retry(attempt, context);
    struct piece first = attempt->first;
    relay->attempt = attempt;
    context->body.is_one_way = true;
    if (attempt->is_kept) {
        relay->body = read_kept(relay);
        first =
            source_read(relay->body, attempt->kept.length > 0 ? loop_step_size(context->loop) : 0);
    } else {
        relay->body = attempt->service->response_body;
    }
    if (client->request.grpc.is_call && attempt->response.status == 200) {
        relay->grpc = freelist_take(&context->loop->freelist);
        grpc_relay_open(relay->grpc, relay->body, first, context->loop, context->expires);
        relay->body = &relay->grpc->source;
    }
    /* HTTP/1 has trailers only where it has no length. */
    if (first.trailers.length > 0 &&
        response_remove_field(&attempt->response, TEXT("content-length")))
        attempt->response.has_length = false;
    relay->download.moved = first.data.length;
    client->ops->respond(client, &attempt->response, verdict,
                         (struct closing){.is_busy = is_still_uploading(relay)}, first);
}

static void run_pump(struct pump *pump, struct source *from, struct sink *to,
                     struct request_context *context)
{
    if (!to->has_ended && pump_run(pump, from, to, context->loop))
        request_wake_by(context, context->loop->now);
}

static enum relay_status advance_tunnel(struct relay *relay, struct request_context *context)
{
    struct service_stream *service = relay->attempt->service;
    struct client_stream *client = context->client;
    run_pump(&relay->attempt->upload, client->request_body, service->request_body, context);
    run_pump(&relay->download, service->response_body, client->response_body, context);
    bool is_service_gone =
        sink_state(service->request_body).is_broken && !source_is_open(service->response_body);
    if (client->response_body->has_ended &&
        (is_service_gone || sink_is_done(service->request_body)))
        return RELAY_DONE;
    return is_service_gone ? RELAY_CUT : RELAY_RUNNING;
}

static enum relay_status open_tunnel(struct relay *relay, struct request_context *context)
{
    relay->is_tunnel = true;
    relay->attempt->service->ops->upgrade(relay->attempt->service);
    context->client->ops->upgrade(context->client);
    return advance_tunnel(relay, context);
}

static enum relay_status advance_response(struct relay *relay, struct request_context *context)
{
    struct attempt *attempt = relay->attempt;
    struct sink *to_client = context->client->response_body;
    if (attempt->service != nullptr)
        attempt_upload(attempt, context);
    bool is_upload_broken = attempt->request_body.source.fault != FAULT_NONE;
    if (attempt->service != nullptr && is_upload_broken)
        attempt->service->ops->cut_request(attempt->service);
    run_pump(&relay->download, relay->body, to_client, context);
    if (attempt->is_kept)
        replay_reader_trim(&relay->kept);
    enum fault grpc_cause = relay->grpc != nullptr ? relay->grpc->cause : FAULT_NONE;
    if (grpc_cause == FAULT_GRPC_TIMEOUT)
        return RELAY_CUT;
    if (context->loop->now < context->expires)
        request_wake_by(context, context->expires);
    if (relay->body->fault != FAULT_NONE || grpc_cause != FAULT_NONE)
        return is_upload_broken ? RELAY_CUT : RELAY_CUT_BY_SERVICE;
    if (!to_client->has_ended || is_still_uploading(relay))
        return RELAY_RUNNING;
    return attempt->response.status == 101 && attempt->service != nullptr
               ? open_tunnel(relay, context)
               : RELAY_DONE;
}

enum relay_status relay_advance(struct relay *relay, struct request_context *context)
{
    const struct pump *upload = &relay->attempt->upload;
    uint64_t moved_before = upload->moved;
    enum relay_status status =
        relay->is_tunnel ? advance_tunnel(relay, context) : advance_response(relay, context);
    context->loop->moderation.has_conversation |= upload->moved > moved_before;
    return status;
}

bool relay_pause(struct relay *relay, const struct request_context *context)
{
    const struct replay *upload = &context->body;
    bool has_no_upload = upload->has_ended && upload->length == 0 && !upload->has_lost;
    if (!request_is(&context->client->request, TEXT("GET")) || !has_no_upload ||
        (relay->body->fault != FAULT_INCOMPLETE && relay->body->fault != FAULT_NONE))
        return false;
    if (relay->resume == nullptr)
        relay->resume = resume_new(&relay->attempt->response, relay->download.moved);
    attempt_release_service(relay->attempt);
    return relay->resume != nullptr;
}

bool relay_resume(struct relay *relay, struct attempt *attempt, struct loop *loop)
{
    attempt_free(relay->attempt, loop);
    relay->attempt = attempt;
    attempt_keep(attempt, loop);
    relay->body = &relay->resume->source;
    return resume_accept(relay->resume, &attempt->response, read_kept(relay));
}

bool relay_needs_no_client(const struct relay *relay, const struct request_context *context)
{
    return relay->attempt->response.status != 101 && sink_is_done(context->client->response_body);
}

int relay_grpc_status(const struct relay *relay)
{
    bool is_in_body = relay->grpc != nullptr && relay->grpc->status != GRPC_NO_STATUS;
    return is_in_body ? relay->grpc->status : relay->attempt->grpc_status;
}

void relay_end(struct relay *relay, struct loop *loop)
{
    if (relay->grpc != nullptr) {
        grpc_relay_close(relay->grpc);
        freelist_put(&loop->freelist, relay->grpc);
    }
    relay->grpc = nullptr;
    resume_free(relay->resume);
    relay->resume = nullptr;
    attempt_free(relay->attempt, loop);
    relay->attempt = nullptr;
}
