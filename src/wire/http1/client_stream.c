#include "wire/http1/client_stream.h"

#include "net/tcp.h"
#include "wire/http1/response_head.h"

/* A FIN that follows the client's last byte as closely as this is part of sending the request. */
static constexpr duration HALF_CLOSE_WITHIN = 100 * MILLISECOND;

static_assert(sizeof(struct http1_stream) <= PIECE_SIZE, "a stream fits a piece of the freelist");

static enum presence presence_of(struct client_stream *base)
{
    struct http1_stream *stream = (struct http1_stream *)base;
    struct connection *connection = &base->client->connection;
    /* Reading a little ahead shows the end of TLS, and leaves the socket's watch as it is. */
    if (!source_is_open(base->request_body) && connection_input(connection).length < QUOTA_EXEMPT)
        connection_fill(connection, QUOTA_EXEMPT);
    if (connection->error != 0)
        stream->presence = CLIENT_GONE;
    else if (stream->presence == CLIENT_PRESENT && connection_peer_has_closed(connection) &&
             !stream->sink.is_tunnel)
        stream->presence = connection_silence_before_end(connection) > HALF_CLOSE_WITHIN
                               ? CLIENT_GONE
                               : CLIENT_HALF_CLOSED;
    return stream->presence;
}

static void invite(struct client_stream *base)
{
    if (base->request.expects_continue && source_is_open(base->request_body))
        connection_write(&base->client->connection, &TEXT("HTTP/1.1 100 Continue\r\n\r\n"), 1);
    base->request.expects_continue = false;
}

static struct text head_of(struct connection *connection, const struct response *response,
                           const struct response_ending *ending)
{
    struct buffer *head = &connection->loop->head;
    head->length = 0;
    response_head_write(response, ending, head);
    return buffer_text(head);
}

static void interim(struct client_stream *base, const struct response *response)
{
    struct connection *connection = &base->client->connection;
    if (!((struct http1_stream *)base)->is_1_0 && connection_is_flushed(connection))
        connection_write(connection, (struct text[]){head_of(connection, response, nullptr)}, 1);
}

static enum parting parting_after(const struct http1_stream *stream, struct closing closing)
{
    if (closing.is_refusal)
        return PARTING_LINGER;
    if (!stream->source.source.has_ended)
        return PARTING_DRAIN_UPLOAD;
    if (!stream->keep_alive)
        return PARTING_CLOSE;
    bool closes = closing.is_busy || closing.moves_client || stream->ends_with_close ||
                  stream->stream.client->context->is_draining;
    return closes ? PARTING_LINGER : PARTING_NOT_YET;
}

static void respond(struct client_stream *base, const struct response *response,
                    struct verdict verdict, struct closing closing, struct piece first)
{
    struct http1_stream *stream = (struct http1_stream *)base;
    struct connection *connection = &base->client->connection;
    bool has_body = status_has_body(response->status, base->request.is_head);
    bool needs_framing = has_body && !response->has_length;
    stream->ends_with_close = needs_framing && stream->is_1_0;
    stream->sink.is_chunked = needs_framing && !stream->is_1_0;
    stream->parting = parting_after(stream, closing);
    struct response_ending ending = {verdict, stream->sink.is_chunked, CONNECTION_STAYS};
    if (stream->parting != PARTING_NOT_YET && response->status != 101)
        ending.connection = CONNECTION_CLOSE;
    else if (stream->is_1_0)
        ending.connection = CONNECTION_KEEP_ALIVE;
    if (stream->ends_with_close)
        tcp_reset_on_close(connection->fd, true);
    if (first.is_last ? stream->parting == PARTING_CLOSE : first.has_more)
        connection_cork(connection);
    if (!has_body)
        first.data = TEXT("");
    http1_sink_begin(&stream->sink, head_of(connection, response, &ending), first);
}

static void upgrade(struct client_stream *base)
{
    struct http1_stream *stream = (struct http1_stream *)base;
    http1_open_tunnel(&stream->source, &stream->sink);
}

struct http1_stream *http1_stream_new(struct client *client, enum presence presence)
{
    static const struct client_ops ops = {presence_of, invite, interim, respond, upgrade};
    struct freelist *freelist = &client->connection.loop->freelist;
    struct http1_stream *stream = freelist_take(freelist);
    *stream =
        (struct http1_stream){.stream = {.ops = &ops,
                                         .client = client,
                                         .request.head = freelist_take_buffer(freelist),
                                         .request_body = &stream->source.source,
                                         .response_body = &stream->sink.sink,
                                         .waker = client->timer.waker},
                              .source.decoder.max_trailers = client->context->limits->max_head,
                              .presence = presence};
    http1_sink_open(&stream->sink, &client->connection);
    return stream;
}

void http1_stream_free(struct http1_stream *stream)
{
    struct freelist *freelist = &stream->stream.client->connection.loop->freelist;
    decoder_free(&stream->source.decoder);
    freelist_put_buffer(freelist, &stream->stream.request.head);
    freelist_put(freelist, stream);
}

/* A cut shows as a close short of the length or the last chunk, or else as a reset. */
enum parting http1_stream_finish(struct http1_stream *stream)
{
    bool is_whole = stream->sink.sink.has_ended;
    if (!is_whole && (stream->ends_with_close || stream->sink.is_tunnel))
        return PARTING_ABORT;
    if (stream->ends_with_close)
        tcp_reset_on_close(stream->sink.connection->fd, false);
    if (stream->sink.is_tunnel)
        return stream->source.source.has_ended ? PARTING_CLOSE : PARTING_LINGER;
    return !is_whole && stream->parting == PARTING_NOT_YET ? PARTING_LINGER : stream->parting;
}
