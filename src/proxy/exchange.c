#include "proxy/exchange.h"

#include "proxy/calling.h"
#include "proxy/relay.h"

/* Input past the request is read only to notice a FIN or a reset behind it. */
static constexpr size_t READ_AHEAD = 64 * 1024;

static_assert(sizeof(struct exchange) <= PIECE_SIZE, "an exchange fits a piece of the freelist");

struct exchange *exchange_new(struct worker *worker, struct stream *client,
                              struct text client_address, struct waker waker)
{
    struct freelist *freelist = &worker->loop.freelist;
    struct exchange *exchange = freelist_take(freelist);
    *exchange = (struct exchange){.worker = worker,
                                  .lease = lease_hold(worker->lease),
                                  .route = &worker->lease->generation->routes[0],
                                  .history = freelist_take_buffer(freelist),
                                  .errand = {.request = {.head = freelist_take_buffer(freelist)},
                                             .client = client,
                                             .client_address = client_address,
                                             .waker = waker},
                                  .began = worker->loop.now};
    return exchange;
}

void exchange_begin(struct exchange *exchange)
{
    struct errand *errand = &exchange->errand;
    const struct request *request = &errand->request;
    const struct settings *settings = exchange->lease->settings;
    size_t route = settings_route(settings, request_part(request, request->path));
    exchange->route = &exchange->lease->generation->routes[route];
    upload_begin(&errand->upload, &settings->limits, &exchange->worker->commons->bytes_held,
                 request->head.capacity);
    if (request->expects_continue && pump_is_running(&errand->upload.pump))
        stream_write(errand->client, &TEXT("HTTP/1.1 100 Continue\r\n\r\n"), 1);
}

void exchange_refuse(struct exchange *exchange, enum fault fault)
{
    if (exchange->phase == PHASE_CALLING)
        calling_end(exchange);
    relay_own_response(exchange, fault);
}

bool exchange_is_moving(struct exchange *exchange, const struct attempt *attempt)
{
    instant moved_at = exchange->errand.client->moved_at;
    if (attempt != nullptr && attempt->upstream != nullptr)
        moved_at = greatest(moved_at, attempt->upstream->stream.moved_at);
    instant limit = instant_after(greatest(moved_at, exchange->began),
                                  exchange->lease->settings->limits.idle_timeout);
    exchange->wake_at = least(exchange->wake_at, limit);
    return exchange->worker->loop.now < limit;
}

/* Returns whether the upload is still sound. */
static bool check_upload(struct exchange *exchange)
{
    enum fault fault = exchange->errand.upload.pump.fault;
    if (fault != FAULT_NONE && exchange->errand.client->error == 0)
        exchange_refuse(exchange, fault == FAULT_INCOMPLETE ? FAULT_REQUEST_CUT : fault);
    return fault == FAULT_NONE;
}

static void receive(struct exchange *exchange)
{
    if (upload_receive(&exchange->errand.upload, exchange->errand.client)) {
        if (check_upload(exchange))
            calling_begin(exchange);
    } else if (!exchange_is_moving(exchange, nullptr)) {
        exchange_refuse(exchange, FAULT_UPLOAD_STALLED);
    }
}

/* While a body streams, the deadline does not run, and idle_timeout stands in for it. */
static void watch_streaming(struct exchange *exchange)
{
    if (!check_upload(exchange) || body_is_done(&exchange->errand.upload.pump.body))
        return;
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        const struct attempt *attempt = exchange->flying[slot];
        if (attempt == nullptr || !attempt->sent || exchange_is_moving(exchange, attempt))
            continue;
        bool is_clients_fault = stream_is_flushed(&attempt->upstream->stream);
        exchange->record.stop = is_clients_fault ? STOP_NONE : STOP_TOO_LARGE;
        exchange_refuse(exchange, is_clients_fault ? FAULT_UPLOAD_STALLED : FAULT_SERVICE_STALLED);
        return;
    }
}

/* The pump then reads the client, and can splice only past an empty input. */
static bool is_pumping_upload(const struct exchange *exchange)
{
    const struct upload *upload = &exchange->errand.upload;
    if (!upload->streamed || !pump_is_running(&upload->pump))
        return false;
    const struct attempt *attempt = exchange->flying[0];
    return exchange->phase == PHASE_RELAYING || (attempt != nullptr && attempt->sent);
}

static void read_ahead(struct exchange *exchange)
{
    struct stream *client = exchange->errand.client;
    if (stream_input(client).length < READ_AHEAD && !is_pumping_upload(exchange))
        stream_fill(client, READ_AHEAD);
}

static void move_on(struct exchange *exchange)
{
    const struct stream *client = exchange->errand.client;
    if (exchange->phase == PHASE_RECEIVING)
        receive(exchange);
    if (exchange->phase == PHASE_CALLING || exchange->phase == PHASE_RELAYING)
        read_ahead(exchange);
    if (exchange->phase == PHASE_CALLING && client->error == 0)
        calling_advance(exchange);
    if (exchange->phase == PHASE_CALLING && exchange->errand.upload.streamed)
        watch_streaming(exchange);
    if (exchange->phase == PHASE_RELAYING)
        relay_advance(exchange);
    if (exchange->phase == PHASE_TUNNELLING)
        tunnel_advance(exchange);
}

bool exchange_advance(struct exchange *exchange)
{
    exchange->wake_at = NEVER;
    if (exchange->errand.client->error == 0)
        move_on(exchange);
    if (exchange->phase == PHASE_DONE || exchange->errand.client->error != 0)
        return true;
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        attempt_rest(exchange->flying[slot]);
    attempt_rest(exchange->responder);
    return false;
}

static void report(struct exchange *exchange)
{
    const struct request *request = &exchange->errand.request;
    struct request_record *record = &exchange->record;
    record->route = exchange->route->name;
    record->took = exchange->worker->loop.now - exchange->began;
    record->attempts = (const struct attempt_record *)exchange->history.data;
    metrics_count(exchange->route->metrics, exchange->worker->index, record);
    enum access_log_mode mode = exchange->lease->settings->log.access;
    if (mode == ACCESS_OFF || (mode == ACCESS_ERRORS && !access_log_is_notable(record)))
        return;
    record->method = request_part(request, request->method);
    record->path = request_part(request, request->path);
    record->request_id = request_part(request, request->request_id);
    record->traceparent = request_part(request, request->traceparent);
    access_log_write(exchange->worker->commons->log, record);
}

void exchange_let_go(struct exchange *exchange)
{
    attempt_free(exchange->responder);
    exchange->responder = nullptr;
    upload_drop_held(&exchange->errand.upload);
}

void exchange_cut(struct exchange *exchange)
{
    exchange->record.cut |= exchange->phase == PHASE_DONE;
    exchange_free(exchange);
}

void exchange_free(struct exchange *exchange)
{
    if (exchange->phase == PHASE_CALLING)
        calling_end(exchange);
    if (exchange->phase == PHASE_RELAYING || exchange->phase == PHASE_TUNNELLING)
        relay_cut(exchange);
    if (exchange->record.status == 0 && exchange->errand.client->error != 0)
        exchange->record.stop = STOP_CLIENT_CLOSED;
    report(exchange);
    attempt_free(exchange->responder);
    upload_free(&exchange->errand.upload);
    lease_release(exchange->lease);
    struct freelist *freelist = &exchange->worker->loop.freelist;
    freelist_put_buffer(freelist, &exchange->errand.request.head);
    freelist_put_buffer(freelist, &exchange->history);
    freelist_put(freelist, exchange);
}
