#include "proxy/relay.h"

#include "base/units.h"

static enum sequel usual_sequel(const struct exchange *exchange)
{
    const struct errand *errand = &exchange->errand;
    if (!body_is_done(&errand->upload.pump.body))
        return SEQUEL_DRAIN_UPLOAD;
    if (!errand->request.keep_alive)
        return SEQUEL_CLOSE;
    return exchange->worker->draining ? SEQUEL_LINGER : SEQUEL_NEXT_REQUEST;
}

static void close_afterwards(struct exchange *exchange)
{
    if (exchange->sequel == SEQUEL_NEXT_REQUEST)
        exchange->sequel = SEQUEL_LINGER;
}

static struct text end_head(struct exchange *exchange, struct response *response, bool chunked)
{
    struct response_ending ending = {.attempts = (int)exchange->record.attempt_count,
                                     .stop_reason = stop_reason_word(exchange->record.stop),
                                     .chunked = chunked};
    if (response->status == 101)
        ending.connection = CONNECTION_UPGRADE;
    else if (exchange->sequel != SEQUEL_NEXT_REQUEST)
        ending.connection = CONNECTION_CLOSE;
    else if (exchange->errand.request.is_1_0)
        ending.connection = CONNECTION_KEEP_ALIVE;
    exchange->record.status = response->status;
    response_end_head(response, ending);
    return buffer_text(&response->head);
}

static bool has_unknown_length(const struct pump *pump)
{
    return pump->body.framing == FRAMING_CHUNKED || pump->body.framing == FRAMING_CLOSE;
}

/* The body of a response that was kept: whole, or else none. */
static struct text kept_body(struct attempt *attempt)
{
    attempt_hang_up(attempt);
    if (body_is_done(&attempt->pump.body) && attempt->pump.fault == FAULT_NONE)
        return buffer_text(&attempt->kept);
    response_drop_body(&attempt->response);
    body_free(&attempt->pump.body);
    body_begin_empty(&attempt->pump.body);
    attempt->pump.fault = FAULT_NONE;
    return TEXT("");
}

void relay_begin(struct exchange *exchange)
{
    struct attempt *attempt = exchange->responder;
    struct pump *pump = &attempt->pump;
    struct text start = attempt->is_kept ? kept_body(attempt) : attempt->start;
    exchange->phase = PHASE_RELAYING;
    exchange->sequel = usual_sequel(exchange);
    if (has_unknown_length(pump) && exchange->errand.request.is_1_0)
        close_afterwards(exchange);
    else
        pump->chunks_output = has_unknown_length(pump);
    struct text head = end_head(exchange, &attempt->response, pump->chunks_output);
    bool is_whole = body_is_done(&pump->body);
    if (is_whole ? exchange->sequel == SEQUEL_CLOSE
                 : stream_may_have_input(&attempt->upstream->stream))
        stream_cork(exchange->errand.client);
    pump_write(pump, exchange->errand.client, head, start, is_whole);
    if (attempt->held_is_sent)
        upload_drop_held(&exchange->errand.upload);
}

void relay_cut(struct exchange *exchange)
{
    struct attempt *attempt = exchange->responder;
    if (has_unknown_length(&attempt->pump) && !attempt->pump.chunks_output)
        exchange->sequel = SEQUEL_RESET;
    close_afterwards(exchange);
    if (exchange->phase == PHASE_TUNNELLING)
        stream_reset(&attempt->upstream->stream);
    exchange->record.cut = !body_is_done(&attempt->pump.body);
    exchange->phase = PHASE_DONE;
}

/* A service may answer first and read on. After a refusal, the rest is not wanted. */
static bool is_still_uploading(const struct exchange *exchange, const struct attempt *attempt)
{
    return attempt->response.status < 300 && !attempt_has_sent_all(attempt) &&
           attempt->upstream->stream.error == 0 && exchange->errand.upload.pump.fault == FAULT_NONE;
}

/* The service will close on seeing it, so its close no longer says that a response is whole. */
static void pass_on_broken_upload(struct attempt *attempt)
{
    stream_shut_down(&attempt->upstream->stream);
    if (attempt->pump.body.framing == FRAMING_CLOSE && pump_is_running(&attempt->pump))
        attempt->pump.fault = FAULT_INCOMPLETE;
}

static void open_tunnel(struct exchange *exchange)
{
    struct pump *upwards = &exchange->errand.upload.pump;
    body_free(&upwards->body);
    *upwards = (struct pump){};
    body_begin_until_close(&upwards->body);
    body_begin_until_close(&exchange->responder->pump.body);
    exchange->sequel = SEQUEL_CLOSE;
    exchange->phase = PHASE_TUNNELLING;
}

void relay_advance(struct exchange *exchange)
{
    struct attempt *attempt = exchange->responder;
    if (attempt->upstream == nullptr) {
        exchange->phase = PHASE_DONE;
        return;
    }
    attempt_send(attempt);
    pump_run(&attempt->pump, &attempt->upstream->stream, exchange->errand.client);
    if (exchange->errand.upload.pump.fault != FAULT_NONE)
        pass_on_broken_upload(attempt);
    if (!body_is_done(&attempt->pump.body) || is_still_uploading(exchange, attempt)) {
        if (attempt->pump.fault != FAULT_NONE || !exchange_is_moving(exchange, attempt))
            relay_cut(exchange);
    } else if (attempt->response.status == 101) {
        open_tunnel(exchange);
    } else {
        exchange->phase = PHASE_DONE;
    }
}

/* Returns whether this direction has ended without an error, which it passes on. */
static bool run_direction(struct pump *pump, struct stream *from, struct stream *to)
{
    pump_run(pump, from, to);
    if (pump_is_running(pump) || (pump->fault != FAULT_NONE && from->error != 0))
        return false;
    stream_shut_down(to);
    return true;
}

void tunnel_advance(struct exchange *exchange)
{
    struct attempt *attempt = exchange->responder;
    struct stream *client = exchange->errand.client;
    struct stream *service = &attempt->upstream->stream;
    bool upwards_ended = run_direction(&exchange->errand.upload.pump, client, service);
    bool downwards_ended = run_direction(&attempt->pump, service, client);
    bool service_is_gone = service->error != 0 && !pump_is_running(&attempt->pump);
    if (downwards_ended && (service_is_gone || (upwards_ended && stream_is_flushed(service)))) {
        exchange->sequel = upwards_ended ? SEQUEL_CLOSE : SEQUEL_LINGER;
        exchange->phase = PHASE_DONE;
    } else if (service_is_gone || !exchange_is_moving(exchange, attempt)) {
        relay_cut(exchange);
    }
}

static duration limit_behind(const struct exchange *exchange, enum fault fault)
{
    const struct retry_rules *retry = &exchange->route->plan.policy->retry;
    switch (fault) {
    case FAULT_DEADLINE:
        return retry->deadline;
    case FAULT_ATTEMPT_TIMEOUT:
        return retry->attempt_timeout;
    case FAULT_CLIENT_DEADLINE:
        return exchange->errand.request.deadline;
    case FAULT_CONNECT_TIMEOUT:
        return exchange->lease->settings->upstream.connect_timeout;
    case FAULT_HEAD_TIMEOUT:
        return exchange->lease->settings->limits.head_timeout;
    case FAULT_UPLOAD_STALLED:
    case FAULT_SERVICE_STALLED:
        return exchange->lease->settings->limits.idle_timeout;
    default:
        return NEVER;
    }
}

static void write_cause(const struct exchange *exchange, enum fault fault, struct buffer *line)
{
    buffer_printf(line, "retryd: %s", fault_facts(fault)->line);
    duration limit = limit_behind(exchange, fault);
    if (limit != NEVER) {
        buffer_add(line, TEXT(" ("));
        units_print(QUANTITY_DURATION, limit, line);
        buffer_add(line, TEXT(")"));
    }
    buffer_add(line, TEXT("\n"));
}

void relay_own_response(struct exchange *exchange, enum fault fault)
{
    struct buffer line = {};
    write_cause(exchange, fault, &line);
    struct response response;
    response_make(&response, fault, line.length);
    exchange->record.fault = fault;
    exchange->sequel = fault >= FAULT_FIRST_REFUSAL ? SEQUEL_LINGER : usual_sequel(exchange);
    /* The client's next try can then reach another pod. */
    if (response.status == 503)
        close_afterwards(exchange);
    struct text parts[] = {end_head(exchange, &response, false), buffer_text(&line)};
    stream_write(exchange->errand.client, parts, exchange->errand.request.is_head ? 1 : 2);
    exchange->phase = PHASE_DONE;
    response_free(&response);
    buffer_free(&line);
}
