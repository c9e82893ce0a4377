#include "proxy/relay.h"

/* A service may answer first and read on. After a refusal, the rest is not wanted. */
static bool is_still_uploading(const struct attempt *attempt)
{
    if (attempt->service == nullptr || attempt->response.status >= 300 ||
        attempt->request_body.source.fault != FAULT_NONE)
        return false;
    const struct sink *sink = attempt->service->request_body;
    struct sink_state state = sink_state(sink);
    return !state.is_broken && !(sink->has_ended && state.is_flushed);
}

void relay_begin(struct relay *relay, struct attempt *attempt, struct request_context *context,
                 struct verdict verdict)
{
    struct client_stream *client = context->client;
    struct piece first = attempt->first;
    relay->attempt = attempt;
    context->body.is_one_way = true;
    if (attempt->is_kept) {
        attempt->kept.is_one_way = true;
        replay_reader_open(&relay->kept, &attempt->kept);
        relay->body = &relay->kept.source;
        first =
            source_read(relay->body, attempt->kept.length > 0 ? loop_step_size(context->loop) : 0);
    } else {
        relay->body = attempt->service->response_body;
    }
    /* The client's next request would wait for as long as the service takes over this one's body.
     */
    enum closing closing = is_still_uploading(attempt) ? CLOSING_YES : CLOSING_NO;
    client->ops->respond(client, &attempt->response, verdict, closing, first);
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

enum relay_status relay_advance(struct relay *relay, struct request_context *context)
{
    if (relay->is_tunnel)
        return advance_tunnel(relay, context);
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
    if (relay->body->fault != FAULT_NONE)
        return is_upload_broken ? RELAY_CUT : RELAY_CUT_BY_SERVICE;
    if (!to_client->has_ended || is_still_uploading(attempt))
        return RELAY_RUNNING;
    return attempt->response.status == 101 ? open_tunnel(relay, context) : RELAY_DONE;
}

bool relay_needs_no_client(const struct relay *relay, const struct request_context *context)
{
    return relay->attempt->response.status != 101 && sink_is_done(context->client->response_body);
}

void relay_end(struct relay *relay, struct loop *loop)
{
    attempt_free(relay->attempt, loop);
    relay->attempt = nullptr;
}
