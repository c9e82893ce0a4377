#include "wire/http1/service_stream.h"

#include "wire/http1/request_head.h"
#include "wire/http1/response_head.h"

static constexpr size_t HEAD_STEP = 32 * 1024;
static constexpr size_t HEAD_STEP_BEFORE_BULK = 2 * 1024; /* leaves a large body to splice */
static constexpr size_t BULK = 64 * 1024;

void http1_service_begin(struct http1_service_stream *stream, const struct service_ops *ops,
                         struct connection *connection, size_t max_head)
{
    *stream = (struct http1_service_stream){
        .stream = {.ops = ops,
                   .request_body = &stream->sink.sink,
                   .response_body = &stream->source.source},
        .source.decoder = {.max_trailers = max_head, .mends_trailers = true},
        .max_head = max_head,
        .may_reuse = true,
        .is_reused = stream->is_reused,
        .expects_bulk = stream->expects_bulk};
    http1_sink_open(&stream->sink, connection);
}

bool http1_service_end(struct http1_service_stream *stream)
{
    bool has_ended = stream->source.source.has_ended && stream->stream.fault == FAULT_NONE;
    if (stream->sink.is_tunnel && !(has_ended && stream->sink.sink.has_ended))
        connection_reset(stream->sink.connection);
    decoder_free(&stream->source.decoder);
    return has_ended && stream->may_reuse && !stream->source.decoder.has_mended;
}

static bool expects_no_body(const struct request *request)
{
    return request_is(request, TEXT("GET")) || request->is_head ||
           request_is(request, TEXT("DELETE")) || request_is(request, TEXT("OPTIONS")) ||
           request_is(request, TEXT("TRACE"));
}

void http1_service_send(struct service_stream *base, const struct request *request,
                        const struct forwarding *forwarding, struct piece first)
{
    struct http1_service_stream *stream = (struct http1_service_stream *)base;
    struct connection *connection = stream->sink.connection;
    stream->is_head = request->is_head;
    stream->offers_upgrade = request->upgrade;
    stream->logs_in = request->logs_in_connection;
    stream->has_body = forwarding->body_length > 0;
    stream->expects_no_body = stream->has_body && expects_no_body(request);
    struct buffer *head = &connection->loop->head;
    head->length = 0;
    stream->sink.is_chunked = request_head_write(request, forwarding, head);
    uint64_t written_before = connection->written;
    http1_sink_begin(&stream->sink, buffer_text(head), first);
    /* What is queued may go at any moment, so it counts as sent. */
    if (connection->written > written_before || connection->error == 0)
        base->delivery = DELIVERY_MAYBE_PROCESSED;
}

static enum progress fail(struct http1_service_stream *stream, enum fault fault)
{
    stream->stream.fault = fault;
    stream->stream.is_stale = stream->is_reused && !stream->has_heard;
    return PROGRESS_NONE;
}

/* Some servers announce with a 408 that they close an idle connection. That crossed the request. */
static bool is_farewell(struct http1_service_stream *stream, int status, bool keep_alive)
{
    if (status != 408 || !stream->is_reused || stream->skipped > 0)
        return false;
    struct connection *connection = stream->sink.connection;
    connection_suspect_input(connection);
    connection_fill(connection, HEAD_STEP);
    return !keep_alive || connection->ended;
}

/* A service that refused or redirected a request, or expected no body, may well have left the body
 * unread. But the steps of a login are refusals, and need the connection. */
static bool body_may_be_unread(const struct http1_service_stream *stream, int status)
{
    bool is_logging_in = stream->logs_in && status == 401;
    return stream->has_body && ((status >= 300 && !is_logging_in) || stream->expects_no_body);
}

static enum progress take_head(struct http1_service_stream *stream, struct text head,
                               struct response *response)
{
    struct connection *connection = stream->sink.connection;
    connection_take(connection, head.length);
    enum head_quality quality = response_head_read(
        response, head, stream->is_head, &connection->loop->fields, &stream->source.decoder);
    int status = response->status;
    bool is_stale =
        quality != HEAD_MALFORMED && is_farewell(stream, status, quality == HEAD_KEEP_ALIVE);
    stream->has_heard = !is_stale;
    if (is_stale)
        return fail(stream, FAULT_CLOSED);
    if (quality == HEAD_MALFORMED || (status == 101 && !stream->offers_upgrade))
        return fail(stream, FAULT_MALFORMED);
    stream->may_reuse &= quality == HEAD_KEEP_ALIVE;
    if (status < 200 && status != 101) {
        stream->skipped += head.length;
        return PROGRESS_INTERIM;
    }
    /* A service may read no more HTTP after an offer to upgrade, even one that it declined. */
    stream->may_reuse &= !stream->offers_upgrade && sink_is_done(&stream->sink.sink) &&
                         !body_may_be_unread(stream, status);
    http1_source_open(&stream->source, connection);
    uint64_t length = stream->source.source.left;
    stream->expects_bulk =
        length > BULK && length != LENGTH_UNKNOWN && connection_is_plain(connection);
    return PROGRESS_FINAL;
}

/* Interim responses and empty lines share max_head with the final head, so they cannot go on for
 * ever. */
static struct text input_past_empty_lines(struct http1_service_stream *stream)
{
    struct connection *connection = stream->sink.connection;
    struct text input =
        text_first(connection_input(connection), stream->max_head - stream->skipped);
    for (; input.length > 0 && (input.at[0] == '\r' || input.at[0] == '\n');
         input = text_after(input, 1)) {
        connection_take(connection, 1);
        stream->skipped++;
        stream->may_reuse = false;
    }
    return input;
}

enum progress http1_service_receive(struct service_stream *base, struct response *response)
{
    struct http1_service_stream *stream = (struct http1_service_stream *)base;
    struct connection *connection = stream->sink.connection;
    for (;;) {
        struct text input = input_past_empty_lines(stream);
        size_t length = section_length(input, &stream->searched);
        stream->has_heard |= input.length > 0;
        /* The SETTINGS with which an HTTP/2 server begins start with a NUL. */
        if (!response_head_may_begin(input))
            return fail(stream, input.at[0] == '\0' && !stream->is_reused ? FAULT_WRONG_PROTOCOL
                                                                          : FAULT_MALFORMED);
        if (length > 0)
            return take_head(stream, text_first(input, length), response);
        if (stream->skipped + input.length == stream->max_head)
            return fail(stream, FAULT_RESPONSE_HEAD_SIZE);
        if (connection->ended && connection->tls_fault != FAULT_NONE)
            return fail(stream, connection->tls_fault);
        if (connection->ended)
            return fail(stream, stream->has_heard ? FAULT_INCOMPLETE : FAULT_CLOSED);
        if (stream->has_heard)
            connection_ask_for_rest(connection, LENGTH_UNKNOWN);
        if (!connection_may_have_input(connection))
            return PROGRESS_NONE;
        size_t step = stream->expects_bulk ? HEAD_STEP_BEFORE_BULK : HEAD_STEP;
        if (!connection_fill(connection, (size_t)least((int64_t)step, (int64_t)loop_step_size(
                                                                          connection->loop))) &&
            !connection->ended)
            return PROGRESS_NONE;
    }
}

/* The service will close on seeing it, so its close no longer says that a response is whole. */
void http1_service_cut_request(struct service_stream *base)
{
    struct http1_service_stream *stream = (struct http1_service_stream *)base;
    connection_shut_down(stream->sink.connection);
    if (stream->source.decoder.framing == FRAMING_CLOSE && source_is_open(&stream->source.source))
        stream->source.source.fault = FAULT_INCOMPLETE;
}

void http1_service_upgrade(struct service_stream *base)
{
    struct http1_service_stream *stream = (struct http1_service_stream *)base;
    http1_open_tunnel(&stream->source, &stream->sink);
}
