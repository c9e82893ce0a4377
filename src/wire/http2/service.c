#include "wire/http2/service.h"

#include "base/memory.h"

/* Servers end a connection after about a thousand resets, under whatever else it carries. */
static constexpr size_t RESETS_MOST = 800;
static constexpr size_t STREAMS_MOST = 1000; /* where the service sets no limit */
static constexpr duration IDLE_MOST = 30 * SECOND;

static struct http2_service_stream *stream_of(nghttp2_session *nghttp2, int32_t id)
{
    return (struct http2_service_stream *)http2_stream_of(nghttp2, id);
}

static int on_head_begin(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *owner)
{
    struct http2_connection *connection = owner;
    const struct http2_service_stream *stream = stream_of(nghttp2, frame->hd.stream_id);
    if (stream != nullptr)
        memory_prefetch(stream, sizeof *stream);
    connection->block_room = stream != nullptr ? http2_service_block_room(stream) : SIZE_MAX;
    block_clear(&connection->session.block);
    return 0;
}

/* A small frame can repeat a large field of the table thousands of times. Once its stream is
 * reset, nghttp2 skips the rest without looking into them. */
static int on_field(nghttp2_session *nghttp2, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t,
                    void *owner)
{
    struct http2_connection *connection = owner;
    struct http2_session *session = &connection->session;
    block_add(&session->block, (struct text){(const char *)name, name_length},
              (struct text){(const char *)value, value_length}, session->max_head);
    struct http2_service_stream *stream = session->block.size > connection->block_room
                                              ? stream_of(nghttp2, frame->hd.stream_id)
                                              : nullptr;
    if (stream == nullptr)
        return 0;
    http2_service_note_frame(stream, frame, &session->block);
    block_clear(&session->block);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *owner)
{
    struct http2_connection *connection = owner;
    struct http2_service_stream *stream = stream_of(nghttp2, frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_SETTINGS && connection->state == HTTP2_GREETING)
        connection->state = HTTP2_READY;
    if (frame->hd.type == NGHTTP2_GOAWAY)
        connection->last_taken =
            (int32_t)least(connection->last_taken, frame->goaway.last_stream_id);
    connection->has_goaway |= frame->hd.type == NGHTTP2_GOAWAY;
    if (stream != nullptr)
        http2_service_note_frame(stream, frame, &connection->session.block);
    if (frame->hd.type == NGHTTP2_HEADERS)
        block_clear(&connection->session.block);
    return 0;
}

/* This comes before the frame's first byte is handed over. */
static int on_frame_due(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *session)
{
    struct http2_service_stream *stream =
        frame->hd.type == NGHTTP2_HEADERS ? stream_of(nghttp2, frame->hd.stream_id) : nullptr;
    if (stream != nullptr && stream->head_offset == UINT64_MAX)
        stream->head_offset = ((struct http2_session *)session)->made;
    return 0;
}

static int on_frame_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *)
{
    http2_stream_note_sent(nghttp2, frame);
    return 0;
}

static int on_close(nghttp2_session *nghttp2, int32_t id, uint32_t, void *owner)
{
    const struct http2_connection *connection = owner;
    struct http2_service_stream *stream = stream_of(nghttp2, id);
    if (stream != nullptr)
        http2_service_note_closed(
            stream, id > connection->last_taken || stream->head_offset == UINT64_MAX, FAULT_NONE);
    return 0;
}

static void configure(nghttp2_session_callbacks *callbacks, nghttp2_option *)
{
    http2_stream_set_callbacks(callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, on_frame_due);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
}

static void greet(struct http2_connection *connection)
{
    http2_session_open(&connection->session, &connection->dial.connection, false, configure);
    const nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                               {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}};
    nghttp2_submit_settings(connection->session.nghttp2, NGHTTP2_FLAG_NONE, settings,
                            COUNT_OF(settings));
    http2_session_open_window(&connection->session);
    connection->state = HTTP2_GREETING;
    connection->limit =
        instant_after(connection->timer.loop->now, connection->dial.options.timeout);
}

static void remove_stream(struct http2_connection *connection, struct http2_service_stream *stream)
{
    TAILQ_REMOVE(&connection->streams, stream, link);
    connection->stream_count--;
    stream->connection = nullptr;
}

static void lose(struct http2_connection *connection, enum fault fault)
{
    connection->state = HTTP2_LOST;
    connection->fault = fault;
    bool is_reported = false;
    for (struct http2_service_stream *stream;
         (stream = TAILQ_FIRST(&connection->streams)) != nullptr;) {
        remove_stream(connection, stream);
        if (stream->body.session == nullptr)
            continue;
        bool is_unprocessed = stream->head_offset >= connection->session.handed ||
                              stream->body.id > connection->last_taken;
        http2_service_note_closed(stream, is_unprocessed, fault);
        stream->stream.is_known_fault = is_reported;
        is_reported |= !is_unprocessed;
    }
}

/* A server that does not speak HTTP/2 answers the preface with something else, or hangs up. */
static enum fault fault_at_end(const struct http2_connection *connection)
{
    const struct connection *socket = &connection->dial.connection;
    if (socket->tls_fault != FAULT_NONE)
        return socket->tls_fault;
    if (connection->state == HTTP2_READY)
        return socket->ended || connection->has_goaway ? FAULT_CLOSED : FAULT_MALFORMED;
    return socket->error != 0 && !connection->has_heard ? FAULT_REFUSED : FAULT_WRONG_PROTOCOL;
}

static void converse(struct http2_connection *connection)
{
    struct http2_session *session = &connection->session;
    struct connection *socket = session->connection;
    bool has_read = http2_session_receive(session) > 0;
    connection->has_heard |= has_read;
    connection->was_ready |= connection->state == HTTP2_READY;
    if (!has_read)
        http2_session_flush(session);
    /* After a failed write, reading goes on to the end: a GOAWAY may be waiting. */
    bool is_over = session->has_failed || socket->ended ||
                   (socket->error != 0 && !connection_may_have_input(socket)) ||
                   (!nghttp2_session_want_read(session->nghttp2) &&
                    !nghttp2_session_want_write(session->nghttp2));
    if (is_over)
        lose(connection, fault_at_end(connection));
    else if (socket->error != 0)
        timer_wake_by(&connection->timer, socket->loop->now);
    else if (has_read)
        task_schedule(socket->loop, &session->flush);
}

static void finish_dialling(struct http2_connection *connection)
{
    struct dial *dial = &connection->dial;
    dial_advance(dial);
    if (dial->state == DIAL_PENDING)
        timer_wake_by(&connection->timer, dial->limit);
    else if (dial->state == DIAL_FAILED)
        lose(connection, dial->fault);
    else if (!connection_is_plain(&dial->connection) &&
             connection_protocol(&dial->connection) != PROTOCOL_HTTP2)
        lose(connection, FAULT_WRONG_PROTOCOL);
    else
        greet(connection);
}

void http2_connection_advance(struct http2_connection *connection)
{
    struct timer *timer = &connection->timer;
    if (connection->state == HTTP2_DIALLING)
        finish_dialling(connection);
    if (connection->state == HTTP2_GREETING || connection->state == HTTP2_READY) {
        bool was_greeting = connection->state == HTTP2_GREETING;
        converse(connection);
        if (was_greeting && connection->state == HTTP2_READY)
            connection->limit = timer->loop->now + IDLE_MOST;
    }
    if (connection->state == HTTP2_GREETING && !timer_wait_until(timer, connection->limit))
        lose(connection, FAULT_CONNECT_TIMEOUT);
    if (connection->state == HTTP2_READY && connection->stream_count == 0 &&
        (http2_connection_is_spent(connection) || !timer_wait_until(timer, connection->limit)))
        lose(connection, FAULT_CLOSED);
    if (connection->state != HTTP2_LOST)
        dial_rest(&connection->dial);
}

void http2_connection_open(struct http2_connection *connection, struct loop *loop,
                           struct dial_target *target, const struct dial_options *options,
                           size_t max_head, struct waker waker)
{
    *connection = (struct http2_connection){.session.max_head = max_head, .last_taken = INT32_MAX};
    TAILQ_INIT(&connection->streams);
    timer_open(&connection->timer, loop, waker);
    dial_start(&connection->dial, loop, target, options, waker);
    timer_wake_by(&connection->timer, loop->now);
}

void http2_connection_close(struct http2_connection *connection)
{
    struct http2_session *session = &connection->session;
    if (session->nghttp2 != nullptr) {
        nghttp2_session_terminate_session(session->nghttp2, NGHTTP2_NO_ERROR);
        http2_session_flush(session);
        connection_shut_down(session->connection);
        http2_session_close(session);
    }
    dial_close(&connection->dial);
    timer_close(&connection->timer);
}

bool http2_connection_is_spent(const struct http2_connection *connection)
{
    return connection->resets >= RESETS_MOST || connection->dial.connection.error != 0 ||
           !nghttp2_session_check_request_allowed(connection->session.nghttp2);
}

size_t http2_connection_stream_limit(const struct http2_connection *connection)
{
    uint32_t limit = nghttp2_session_get_remote_settings(connection->session.nghttp2,
                                                         NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return limit < STREAMS_MOST ? limit : STREAMS_MOST;
}

void http2_connection_attach(struct http2_connection *connection,
                             struct http2_service_stream *stream)
{
    stream->connection = connection;
    connection->session.max_head = stream->max_head;
    connection->stream_count++;
    TAILQ_INSERT_TAIL(&connection->streams, stream, link);
}

void http2_connection_detach(struct http2_connection *connection,
                             struct http2_service_stream *stream)
{
    struct loop *loop = connection->timer.loop;
    remove_stream(connection, stream);
    connection->resets += http2_service_close(stream);
    if (connection->stream_count > 0)
        return;
    connection->limit = loop->now + IDLE_MOST;
    timer_wake_by(&connection->timer,
                  http2_connection_is_spent(connection) ? loop->now : connection->limit);
}
