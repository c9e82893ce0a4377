#include "proxy/attempt.h"

static constexpr size_t WHOLE_RESPONSE_MOST =
    64 * 1024; /* read before relaying, or kept for later */
static constexpr size_t HEAD_STEP = 32 * 1024;
static constexpr size_t HEAD_STEP_BEFORE_BULK = 2 * 1024; /* leaves a large body to splice */

static_assert(sizeof(struct attempt) <= PIECE_SIZE, "an attempt fits a piece of the freelist");

struct attempt *attempt_new(struct errand *errand, const struct destination *destination,
                            const struct step *step)
{
    struct freelist *freelist = &errand->client->loop->freelist;
    struct attempt *attempt = freelist_take(freelist);
    instant now = errand->client->loop->now;
    *attempt = (struct attempt){.errand = errand,
                                .destination = destination,
                                .number = step->attempt,
                                .began = now,
                                .response = {.head = freelist_take_buffer(freelist)},
                                .deadline = instant_after(now, step->time_left),
                                .charge = {.total = errand->upload.charge.total}};
    attempt->upstream =
        pool_take(&destination->leased->pool, &destination->dialing, step->reuse, errand->waker);
    return attempt;
}

static void fail(struct attempt *attempt, enum fault fault)
{
    attempt->state = ATTEMPT_ENDED;
    attempt->fault = fault;
}

static void send_held(struct attempt *attempt, struct text head)
{
    struct upload *upload = &attempt->errand->upload;
    struct stream *stream = &attempt->upstream->stream;
    do {
        struct text data = text_first(text_after(buffer_text(&upload->held), attempt->held_sent),
                                      stream_step_size(stream));
        attempt->held_sent += data.length;
        attempt->held_is_sent = attempt->held_sent == upload->held.length;
        pump_write(&upload->pump, stream, head, data,
                   attempt->held_is_sent && body_is_done(&upload->pump.body));
        head = TEXT("");
    } while (!attempt->held_is_sent && stream_is_flushed(stream) && stream->error == 0);
}

static struct text write_head(const struct attempt *attempt, struct loop *loop)
{
    const struct errand *errand = attempt->errand;
    const struct pump *pump = &errand->upload.pump;
    struct forwarding forwarding = {.host = attempt->destination->host,
                                    .replace_host = attempt->destination->replace_host,
                                    .x_forwarded = attempt->destination->x_forwarded,
                                    .client_tls = !stream_is_plain(errand->client),
                                    .client_address = errand->client_address,
                                    .attempt = attempt->number,
                                    .time_left = attempt->deadline - loop->now,
                                    .added_length = errand->upload.held.length};
    if (pump->body.framing == FRAMING_CHUNKED)
        forwarding.added_framing = pump->chunks_output ? FRAMING_CHUNKED : FRAMING_LENGTH;
    loop->head.length = 0;
    request_write(&errand->request, &forwarding, &loop->head);
    return buffer_text(&loop->head);
}

static void begin_asking(struct attempt *attempt)
{
    struct stream *stream = &attempt->upstream->stream;
    uint64_t written_before = stream->written;
    attempt->state = ATTEMPT_ASKING;
    send_held(attempt, write_head(attempt, stream->loop));
    /* What is queued may go at any moment, so it counts as sent. */
    attempt->sent = stream->written > written_before || stream->error == 0;
}

void attempt_send(struct attempt *attempt)
{
    struct upload *upload = &attempt->errand->upload;
    struct stream *stream = &attempt->upstream->stream;
    if (!attempt->held_is_sent && stream_is_flushed(stream) && stream->error == 0)
        send_held(attempt, TEXT(""));
    if (upload->streamed && attempt->sent && attempt->held_is_sent) {
        upload_drop_held(upload);
        pump_run(&upload->pump, attempt->errand->client, stream);
    }
}

bool attempt_has_sent_all(const struct attempt *attempt)
{
    const struct stream *stream = &attempt->upstream->stream;
    return attempt->held_is_sent && body_is_done(&attempt->errand->upload.pump.body) &&
           stream_is_flushed(stream) && stream->error == 0;
}

static bool expects_no_body(struct text method)
{
    return text_equals(method, TEXT("GET")) || text_equals(method, TEXT("HEAD")) ||
           text_equals(method, TEXT("DELETE")) || text_equals(method, TEXT("OPTIONS")) ||
           text_equals(method, TEXT("TRACE"));
}

/* A service that refused or redirected a request, or expected no body, may have left the body
 * unread, and would read it as the next request. */
static bool body_may_be_unread(const struct attempt *attempt)
{
    const struct request *request = &attempt->errand->request;
    bool had_body = attempt->held_sent > 0 || attempt->errand->upload.streamed;
    return had_body && (attempt->response.status >= 300 ||
                        expects_no_body(request_part(request, request->method)));
}

/* A service may read no more HTTP after an offer to upgrade, even one that it declined. After a
 * login to the connection, it would take the next client for this one. */
static bool belongs_to_its_client(const struct attempt *attempt)
{
    const struct request *request = &attempt->errand->request;
    return request->upgrade || (request->logs_in_connection && attempt->response.status != 401);
}

/* retryd has answered Expect itself. Other interim responses are hints, and can be left out. */
static void relay_interim(struct attempt *attempt)
{
    struct stream *client = attempt->errand->client;
    if (attempt->response.status != 100 && !attempt->errand->request.is_1_0 &&
        stream_is_flushed(client))
        stream_write(client, (struct text[]){buffer_text(&attempt->response.head), TEXT("\r\n")},
                     2);
}

static void take_head(struct attempt *attempt, struct text head)
{
    const struct errand *errand = attempt->errand;
    struct stream *stream = &attempt->upstream->stream;
    struct response *response = &attempt->response;
    stream_take(stream, head.length);
    if (!response_read(response, head, errand->request.is_head, &stream->loop->fields,
                       &attempt->pump.body, errand->upload.limits->max_head) ||
        (response->status == 101 && !errand->request.upgrade)) {
        fail(attempt, FAULT_MALFORMED);
    } else if (response->status < 200 && response->status != 101) {
        attempt->interim_bytes += head.length;
        relay_interim(attempt);
    } else {
        attempt->state = ATTEMPT_GATHERING;
        attempt->may_reuse = response->keep_alive && !belongs_to_its_client(attempt) &&
                             attempt_has_sent_all(attempt) && !body_may_be_unread(attempt);
    }
}

static void fail_at_end(struct attempt *attempt)
{
    enum fault tls_fault = attempt->upstream->stream.tls_fault;
    if (tls_fault != FAULT_NONE)
        fail(attempt, tls_fault);
    else
        fail(attempt, attempt->heard ? FAULT_INCOMPLETE : FAULT_CLOSED);
}

/* Interim responses share max_head with the final one, so they cannot go on for ever. */
static void read_head(struct attempt *attempt)
{
    struct stream *stream = &attempt->upstream->stream;
    size_t step = attempt->upstream->expects_bulk ? HEAD_STEP_BEFORE_BULK : HEAD_STEP;
    while (attempt->state == ATTEMPT_ASKING) {
        size_t room = attempt->errand->upload.limits->max_head - attempt->interim_bytes;
        struct text input = text_first(stream_input(stream), room);
        size_t length = section_length(input, &attempt->searched);
        attempt->heard |= input.length > 0;
        if (!response_may_begin(input))
            fail(attempt, FAULT_MALFORMED);
        else if (length > 0)
            take_head(attempt, text_first(input, length));
        else if (input.length == room)
            fail(attempt, FAULT_RESPONSE_HEAD_SIZE);
        else if (stream->ended)
            fail_at_end(attempt);
        else if (!stream_fill(stream, step) && !stream->ended)
            return;
    }
}

static void gather(struct attempt *attempt)
{
    struct stream *stream = &attempt->upstream->stream;
    const struct body *body = &attempt->pump.body;
    bool is_small = body->framing == FRAMING_LENGTH && body->left <= WHOLE_RESPONSE_MOST;
    attempt->upstream->expects_bulk =
        body->framing == FRAMING_LENGTH && !is_small && stream_is_plain(stream);
    while (is_small && stream_input(stream).length < body->left && !stream->ended)
        if (!stream_fill(stream, BLOCK_SIZE) && !stream->ended)
            return;
    attempt->start = pump_take(&attempt->pump, stream);
    attempt->state = ATTEMPT_ENDED;
    if (attempt->pump.fault != FAULT_NONE)
        fail(attempt, attempt->pump.fault == FAULT_INCOMPLETE ? FAULT_INCOMPLETE : FAULT_MALFORMED);
}

bool attempt_advance(struct attempt *attempt)
{
    if (attempt->state == ATTEMPT_CONNECTING) {
        if (attempt->upstream->state == UPSTREAM_CONNECTING)
            return false;
        if (attempt->upstream->state == UPSTREAM_FAILED) {
            fail(attempt, attempt->upstream->fault);
            return true;
        }
        begin_asking(attempt);
    }
    attempt_send(attempt);
    read_head(attempt);
    if (attempt->state == ATTEMPT_GATHERING)
        gather(attempt);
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
    default:
        return attempt->upstream->reused && !attempt->heard ? OUTCOME_STALE : OUTCOME_BROKEN;
    }
}

struct outcome attempt_result(const struct attempt *attempt)
{
    if (attempt->fault != FAULT_NONE)
        return (struct outcome){.kind = kind_of_failure(attempt)};
    const struct response *response = &attempt->response;
    enum advice advice = response->says_unavailable ? ADVICE_UNAVAILABLE : ADVICE_NONE;
    return (struct outcome){.kind = OUTCOME_RESPONSE,
                            .status = response->status,
                            .advice = response->says_stop ? ADVICE_STOP : advice,
                            .retry_after = response->retry_after};
}

static void keep(struct attempt *attempt, struct text data)
{
    if (data.length == 0)
        return;
    size_t ceiling = ceiling_for_bulk(attempt->errand->upload.limits->max_buffered);
    if (attempt->kept.length + data.length <= WHOLE_RESPONSE_MOST &&
        charge_try_add(&attempt->charge, data.length, ceiling))
        buffer_add(&attempt->kept, data);
    else
        attempt->pump.fault = FAULT_INCOMPLETE;
}

void attempt_keep(struct attempt *attempt)
{
    if (attempt->upstream == nullptr)
        return;
    if (!attempt->is_kept) {
        attempt->is_kept = true;
        charge_add(&attempt->charge, attempt->response.head.capacity);
        keep(attempt, attempt->start);
    }
    struct stream *stream = &attempt->upstream->stream;
    for (int steps = 0; pump_is_running(&attempt->pump); steps++) {
        if (steps == STEPS_PER_TURN || (!stream_fill(stream, BLOCK_SIZE) && !stream->ended))
            return;
        keep(attempt, pump_take(&attempt->pump, stream));
    }
    attempt_hang_up(attempt);
}

void attempt_hang_up(struct attempt *attempt)
{
    if (attempt->upstream == nullptr)
        return;
    if (attempt->may_reuse && body_is_done(&attempt->pump.body))
        pool_put(attempt->upstream);
    else
        upstream_close(attempt->upstream);
    attempt->upstream = nullptr;
}

void attempt_rest(struct attempt *attempt)
{
    if (attempt != nullptr && attempt->upstream != nullptr &&
        attempt->upstream->state == UPSTREAM_READY)
        stream_rest(&attempt->upstream->stream);
}

void attempt_free(struct attempt *attempt)
{
    if (attempt == nullptr)
        return;
    attempt_hang_up(attempt);
    struct freelist *freelist = &attempt->errand->client->loop->freelist;
    freelist_put_buffer(freelist, &attempt->response.head);
    body_free(&attempt->pump.body);
    buffer_free(&attempt->kept);
    charge_remove(&attempt->charge, attempt->charge.bytes);
    freelist_put(freelist, attempt);
}
