#include "wire/http1/client.h"

#include "wire/http1/client_stream.h"
#include "wire/http1/request_head.h"

static constexpr size_t HEAD_STEP = 32 * 1024;
/* A client that is turned away must be told in its own protocol. */
static constexpr duration PREFACE_WAIT = 100 * MILLISECOND;
static constexpr int STRAY_LINES_MOST = 4;

/* Pipelined requests that retryd answers by itself could keep a connection going for ever. */
static constexpr int STATES_PER_TURN = 64;

void http1_client_open(struct http1_client *http1, struct client *client, struct accepted *accepted,
                       bool is_admitted)
{
    instant now = client->connection.loop->now;
    bool may_be_http2 = client->context->allows_http2 && connection_is_plain(&client->connection);
    *http1 = (struct http1_client){
        .client = client,
        .accepted = accepted,
        .head_began = NEVER,
        .refuse_at = is_admitted ? NEVER : now + (may_be_http2 ? PREFACE_WAIT : 0)};
}

static void begin_request(struct http1_client *http1, struct http1_stream *stream,
                          enum fault refusal)
{
    const struct client_context *context = http1->client->context;
    if (refusal != FAULT_NONE)
        decoder_begin_empty(&stream->source.decoder);
    http1_source_open(&stream->source, &http1->client->connection);
    stream->stream.has_body = stream->source.decoder.framing != FRAMING_NONE;
    http1->state = HTTP1_SERVING;
    http1->head_began = NEVER;
    http1->stray_lines = 0;
    http1->has_begun = true;
    http1->stream = stream;
    http1->request = context->handler->begin(context->owner, &stream->stream, refusal);
}

static void end_request(struct http1_client *http1, enum stream_end how)
{
    http1->client->context->handler->end(http1->request, how);
    http1->presence = http1->stream->presence;
    http1_stream_free(http1->stream);
    connection_narrow(&http1->client->connection);
    http1->stream = nullptr;
    http1->state = HTTP1_WAITING;
}

static void refuse(struct http1_client *http1, enum fault fault)
{
    begin_request(http1, http1_stream_new(http1->client, http1->presence), fault);
}

static enum fault read_head(struct http1_client *http1, struct http1_stream *stream,
                            struct text head)
{
    struct checked_head checked;
    enum fault fault = guard_check(head, &checked);
    if (fault != FAULT_NONE)
        return fault;
    if (!accepted_parse_fields(http1->accepted, &checked))
        return FAULT_BAD_FIELD;
    stream->is_1_0 = checked.is_1_0;
    if (!checked.is_1_0)
        connection_keep_resettable(&http1->client->connection, false);
    buffer_reserve(&stream->stream.request.head, head.length);
    return request_head_read(&stream->stream.request, &checked,
                             &http1->client->connection.loop->fields, &stream->source.decoder,
                             &stream->keep_alive);
}

static void take_head(struct http1_client *http1, struct text head)
{
    struct http1_stream *stream = http1_stream_new(http1->client, http1->presence);
    connection_take(&http1->client->connection, head.length);
    begin_request(http1, stream, read_head(http1, stream, head));
}

/* Some clients end a body with one CRLF too many (RFC 9112, 2.2). */
static struct text input_past_stray_lines(struct http1_client *http1)
{
    struct connection *connection = &http1->client->connection;
    while (text_equals(text_first(connection_input(connection), 2), TEXT("\r\n")) &&
           http1->stray_lines < STRAY_LINES_MOST) {
        connection_take(connection, 2);
        http1->stray_lines++;
    }
    return connection_input(connection);
}

/* Begins a request if the input decides one. */
static void judge_input(struct http1_client *http1)
{
    struct connection *connection = &http1->client->connection;
    size_t most = http1->client->context->limits->max_head;
    struct text input = text_first(input_past_stray_lines(http1), most);
    if (input.length == 0 || text_equals(input, TEXT("\r")))
        return;
    size_t length = section_length(input, &http1->searched);
    size_t size = length > 0 ? length : input.length;
    if (!guard_may_begin(input))
        refuse(http1, FAULT_BAD_REQUEST_LINE);
    else if (length == 0 && input.length == most)
        refuse(http1, FAULT_HEAD_SIZE);
    else if (size > QUOTA_EXEMPT && !connection_input_fits(connection, size))
        refuse(http1, FAULT_NO_MEMORY);
    else if (length > 0)
        take_head(http1, text_first(input, length));
    else if (connection->ended)
        refuse(http1, FAULT_REQUEST_CUT);
    else
        http1->head_began = least(http1->head_began, connection->loop->now);
}

/* The preface begins as a whole head of HTTP/1 would. */
static bool is_http2(const struct http1_client *http1)
{
    const struct connection *connection = &http1->client->connection;
    struct text start = TEXT("PRI * HTTP/2.0\r\n\r\n");
    return !http1->has_begun && http1->client->context->allows_http2 &&
           connection_is_plain(connection) &&
           text_equals(text_first(connection_input(connection), start.length), start);
}

static enum parting wait_for_more(struct http1_client *http1)
{
    struct client *client = http1->client;
    const struct limits *limits = client->context->limits;
    if (http1->head_began != NEVER) {
        connection_ask_for_rest(&client->connection, LENGTH_UNKNOWN);
        if (!timer_wait_until(&client->timer,
                              instant_after(http1->head_began, limits->head_timeout)))
            refuse(http1, FAULT_HEAD_TIMEOUT);
        return PARTING_NOT_YET;
    }
    duration idle = client->context->is_draining ? DRAIN_GRACE : limits->idle_timeout;
    bool waits =
        !client->connection.ended &&
        timer_wait_until(&client->timer, instant_after(greatest(client->connection.moved_at,
                                                                client->context->drain_began),
                                                       idle));
    return waits ? PARTING_NOT_YET : PARTING_CLOSE;
}

static enum parting await_request(struct http1_client *http1)
{
    struct connection *connection = &http1->client->connection;
    for (bool again = true; again;) {
        if (connection->error != 0)
            return PARTING_ABORT;
        bool had_ended = connection->ended;
        if (is_http2(http1))
            return PARTING_TO_HTTP2;
        if (http1->refuse_at == NEVER)
            judge_input(http1);
        else if (connection_input(connection).length > 0 || connection->ended ||
                 !timer_wait_until(&http1->client->timer, http1->refuse_at))
            refuse(http1, FAULT_TOO_MANY_CLIENTS);
        if (http1->state != HTTP1_WAITING)
            return PARTING_NOT_YET;
        if (!connection_may_have_input(connection))
            break;
        /* What comes in behind the head may have to wait in memory. */
        bool has_room = quota_has_room(&connection->loop->quota, QUOTA_AHEAD, HEAD_STEP);
        again = connection_fill(connection, has_room ? HEAD_STEP : QUOTA_EXEMPT) ||
                connection->ended != had_ended;
    }
    return wait_for_more(http1);
}

static enum parting serve(struct http1_client *http1)
{
    struct http1_stream *stream = http1->stream;
    instant wake_at = http1->client->context->handler->advance(http1->request);
    if (wake_at == REQUEST_DONE) {
        http1->state = HTTP1_FLUSHING;
        return PARTING_NOT_YET;
    }
    timer_wake_by(&http1->client->timer, wake_at);
    /* The service is still being sent the body. The client must not wait behind that. */
    if (stream->source.source.has_ended && stream->parting != PARTING_NOT_YET &&
        sink_is_done(&stream->sink.sink) && !stream->sink.is_tunnel &&
        !http1->client->connection.shutting) {
        (void)http1_stream_finish(stream);
        connection_shut_down(&http1->client->connection);
    }
    return PARTING_NOT_YET;
}

/* The next request waits for this, so a client that never reads holds one response at most. */
static enum parting flush(struct http1_client *http1)
{
    struct client *client = http1->client;
    struct http1_stream *stream = http1->stream;
    if (sink_state(&stream->sink.sink).is_flushed && stream->presence != CLIENT_GONE) {
        enum parting parting = http1_stream_finish(stream);
        end_request(http1, STREAM_FLUSHED);
        return parting;
    }
    bool is_gone = stream->stream.ops->presence(&stream->stream) == CLIENT_GONE;
    instant limit =
        instant_after(client->connection.moved_at, client->context->limits->idle_timeout);
    if (!is_gone && timer_wait_until(&client->timer, limit))
        return PARTING_NOT_YET;
    end_request(http1, is_gone ? STREAM_CLIENT_GONE : STREAM_ABANDONED);
    return PARTING_ABORT;
}

enum parting http1_client_advance(struct http1_client *http1)
{
    for (int states = 0; states < STATES_PER_TURN; states++) {
        auto before = http1->state;
        enum parting parting = before == HTTP1_WAITING   ? await_request(http1)
                               : before == HTTP1_SERVING ? serve(http1)
                                                         : flush(http1);
        if (parting != PARTING_NOT_YET || http1->state == before)
            return parting;
    }
    timer_wake_by(&http1->client->timer, http1->client->connection.loop->now);
    return PARTING_NOT_YET;
}

bool http1_client_close(struct http1_client *http1)
{
    bool cuts = http1->stream != nullptr;
    if (cuts)
        end_request(http1, STREAM_ABANDONED);
    return cuts;
}
