#include "wire/http2/client.h"

#include "base/memory.h"
#include "wire/http2/client_stream.h"

/* Beyond what it has earned, a client may send only so many bytes that are no head or data. */
static constexpr int64_t CREDIT_MOST = 512 * 1024;
static constexpr int64_t CREDIT_EACH_SECOND = 4 * 1024;
/* For the WINDOW_UPDATE or PING that may go with a frame. */
static constexpr int64_t CREDIT_FOR_FRAME = 64;
/* In an outage honest clients cancel in bulk, and a request that is reset at once costs little. */
static constexpr int64_t RESETS_AT_ONCE = 10000;
static constexpr int64_t RESETS_EACH_SECOND = 5000;
static constexpr size_t HEAD_DECODED_MOST = 4; /* times max_head */
static constexpr duration PING_WAIT = SECOND;

struct http2_client {
    struct http2_session session;
    struct http2_client_streams streams;
    int64_t credit, resets_left;
    instant credited_at;
    instant head_began; /* of the preface, or of an unfinished block; else NEVER */
    instant idle_since;
    /* A drain says so, waits a round trip for requests on their way, and then names the last. */
    enum : uint8_t { GOAWAY_NONE, GOAWAY_ANNOUNCED, GOAWAY_DUE, GOAWAY_SENT } goaway;
    instant announced_at;
    int32_t last_reset; /* the highest stream that retryd has reset or refused */
    bool is_flooded;
};

static instant now(const struct http2_client *http2)
{
    return http2->session.connection->loop->now;
}

/* nghttp2 notices HEADERS for a closed stream only if it keeps such streams, at a cost in memory.
 * After retryd's own reset the frame is no error: it may have been on its way. */
static int on_frame_begin(nghttp2_session *nghttp2, const nghttp2_frame_hd *frame, void *owner)
{
    const struct http2_client *http2 = owner;
    int32_t id = frame->stream_id;
    if (frame->type == NGHTTP2_HEADERS && id > http2->last_reset &&
        id <= nghttp2_session_get_last_proc_stream_id(nghttp2) &&
        nghttp2_session_find_stream(nghttp2, id) == nullptr)
        nghttp2_session_terminate_session(nghttp2, NGHTTP2_STREAM_CLOSED);
    return 0;
}

static void note_reset(struct http2_client *http2, const nghttp2_frame *frame)
{
    http2->last_reset = (int32_t)greatest(http2->last_reset, frame->hd.stream_id);
}

static int on_head_begin(nghttp2_session *, const nghttp2_frame *, void *owner)
{
    struct http2_client *http2 = owner;
    block_clear(&http2->session.block);
    http2->head_began = now(http2);
    return 0;
}

/* A small frame can repeat a large field of the table thousands of times. */
static int on_field(nghttp2_session *, const nghttp2_frame *, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t,
                    void *owner)
{
    struct http2_client *http2 = owner;
    struct http2_session *session = &http2->session;
    block_add(&session->block, (struct text){(const char *)name, name_length},
              (struct text){(const char *)value, value_length}, session->max_head);
    if (session->block.size > session->max_head)
        http2->credit -= (int64_t)(name_length + value_length);
    http2->is_flooded |=
        session->block.size > HEAD_DECODED_MOST * session->max_head || http2->credit < -CREDIT_MOST;
    return http2->is_flooded ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static void earn(struct http2_client *http2, const nghttp2_frame *frame, bool counts_payload)
{
    if (frame->hd.type == NGHTTP2_HEADERS ||
        (frame->hd.type == NGHTTP2_DATA && frame->hd.length > frame->data.padlen))
        http2->credit += CREDIT_FOR_FRAME + (counts_payload ? (int64_t)frame->hd.length : 0);
}

static struct http2_stream *take_block(struct http2_client *http2, const nghttp2_frame *frame,
                                       struct http2_stream *stream)
{
    struct http2_session *session = &http2->session;
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        stream = http2_client_stream_new(&http2->streams, frame);
    else if (stream != nullptr)
        http2_stream_note_trailers(stream, &session->block, session->max_head);
    block_clear(&session->block);
    return stream;
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *owner)
{
    struct http2_client *http2 = owner;
    struct http2_stream *stream = http2_stream_of(nghttp2, frame->hd.stream_id);
    earn(http2, frame, true);
    http2->head_began = NEVER;
    http2->resets_left -= frame->hd.type == NGHTTP2_RST_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS)
        stream = take_block(http2, frame, stream);
    else if (frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0 &&
             http2->goaway == GOAWAY_ANNOUNCED)
        http2->goaway = GOAWAY_DUE;
    if (stream != nullptr)
        http2_stream_note_received(stream, frame);
    return 0;
}

static int on_frame_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *owner)
{
    struct http2_client *http2 = owner;
    earn(http2, frame, false);
    if (frame->hd.type == NGHTTP2_RST_STREAM)
        note_reset(http2, frame);
    /* A reset that the client has provoked gets round the limit on its own. */
    if (frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code != NGHTTP2_NO_ERROR &&
        frame->rst_stream.error_code != NGHTTP2_INTERNAL_ERROR)
        http2->credit -= 2 * CREDIT_FOR_FRAME;
    http2_stream_note_sent(nghttp2, frame);
    return 0;
}

/* A block that nghttp2 refuses never reaches on_frame. */
static int on_frame_refused(nghttp2_session *, const nghttp2_frame *frame, int, void *owner)
{
    struct http2_client *http2 = owner;
    note_reset(http2, frame);
    if (frame->hd.type == NGHTTP2_HEADERS)
        http2->head_began = NEVER;
    return 0;
}

static int on_close(nghttp2_session *nghttp2, int32_t id, uint32_t, void *)
{
    struct http2_stream *stream = http2_stream_of(nghttp2, id);
    if (stream != nullptr)
        http2_stream_note_closed(stream);
    return 0;
}

static void configure(nghttp2_session_callbacks *callbacks, nghttp2_option *option)
{
    http2_stream_set_callbacks(callbacks);
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_frame_begin);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_frame_refused);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    /* Its own limit on resets would blame retryd, with INTERNAL_ERROR. */
    nghttp2_option_set_stream_reset_rate_limit(option, UINT32_MAX, UINT32_MAX);
}

struct http2_client *http2_client_new(struct client *client, bool is_admitted)
{
    const struct limits *limits = client->context->limits;
    instant began = client->connection.loop->now;
    struct http2_client *http2 = must(malloc(sizeof *http2));
    *http2 = (struct http2_client){.session.max_head = limits->max_head,
                                   .streams = {.client = client,
                                               .session = &http2->session,
                                               .is_admitted = is_admitted,
                                               .wants_goaway = !is_admitted},
                                   .credit = CREDIT_MOST,
                                   .resets_left = RESETS_AT_ONCE,
                                   .credited_at = began,
                                   .head_began = began,
                                   .idle_since = began};
    http2_session_open(&http2->session, &client->connection, true, configure);
    /* Without the old priorities, nghttp2 keeps no tree that a client could make it rebuild. */
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, (uint32_t)limits->max_streams},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}};
    nghttp2_submit_settings(http2->session.nghttp2, NGHTTP2_FLAG_NONE, settings,
                            COUNT_OF(settings));
    http2_session_open_window(&http2->session);
    return http2;
}

/* Returns whether it read anything. */
static bool receive(struct http2_client *http2)
{
    int64_t length = (int64_t)http2_session_receive(&http2->session);
    if (length == 0)
        return false;
    int64_t seconds = (now(http2) - http2->credited_at) / SECOND;
    http2->credited_at += seconds * SECOND;
    /* A frame earns its bytes only once it is whole. */
    http2->credit = least(http2->credit + seconds * CREDIT_EACH_SECOND - length, CREDIT_MOST);
    http2->resets_left = least(http2->resets_left + seconds * RESETS_EACH_SECOND, RESETS_AT_ONCE);
    http2->is_flooded |= http2->credit < -(int64_t)(HEAD_DECODED_MOST * http2->session.max_head) ||
                         http2->resets_left < 0;
    return true;
}

static void go_away(struct http2_client *http2)
{
    nghttp2_session *nghttp2 = http2->session.nghttp2;
    struct client *client = http2->streams.client;
    if (http2->goaway == GOAWAY_NONE) {
        nghttp2_submit_shutdown_notice(nghttp2);
        nghttp2_submit_ping(nghttp2, NGHTTP2_FLAG_NONE, nullptr);
        http2->goaway = GOAWAY_ANNOUNCED;
        http2->announced_at = now(http2);
        http2_client_streams_wake(&http2->streams);
    }
    if (http2->goaway == GOAWAY_DUE ||
        (http2->goaway == GOAWAY_ANNOUNCED &&
         !timer_wait_until(&client->timer, http2->announced_at + PING_WAIT))) {
        nghttp2_submit_goaway(nghttp2, NGHTTP2_FLAG_NONE,
                              nghttp2_session_get_last_proc_stream_id(nghttp2), NGHTTP2_NO_ERROR,
                              nullptr, 0);
        http2->goaway = GOAWAY_SENT;
    }
}

static void watch_time(struct http2_client *http2)
{
    struct client *client = http2->streams.client;
    const struct limits *limits = client->context->limits;
    if (http2->streams.count > 0)
        http2->idle_since = NEVER;
    else if (http2->idle_since == NEVER)
        http2->idle_since = now(http2);
    bool is_idle =
        !timer_wait_until(&client->timer, instant_after(http2->idle_since, limits->idle_timeout));
    if (is_idle || http2->streams.wants_goaway || client->context->is_draining ||
        http2->goaway != GOAWAY_NONE)
        go_away(http2);
    http2->is_flooded |=
        !timer_wait_until(&client->timer, instant_after(http2->head_began, limits->head_timeout));
}

static enum parting end_at_once(struct http2_client *http2)
{
    struct http2_session *session = &http2->session;
    http2_client_streams_end(&http2->streams, STREAM_CLIENT_GONE);
    if (session->connection->ended || session->connection->error != 0)
        return session->connection->error != 0 ? PARTING_ABORT : PARTING_CLOSE;
    nghttp2_session_terminate_session(session->nghttp2, NGHTTP2_ENHANCE_YOUR_CALM);
    http2_session_flush(session);
    return PARTING_LINGER;
}

enum parting http2_client_advance(struct http2_client *http2)
{
    struct http2_session *session = &http2->session;
    struct client *client = http2->streams.client;
    struct connection *connection = &client->connection;
    bool has_read = receive(http2);
    watch_time(http2);
    if (session->has_failed || http2->is_flooded || connection->ended || connection->error != 0)
        return end_at_once(http2);
    /* What its streams make of this input can then go in the same write. */
    if (has_read) {
        task_schedule(connection->loop, &session->flush);
        return PARTING_NOT_YET;
    }
    http2_session_flush(session);
    if (connection->error != 0)
        return end_at_once(http2);
    if (!connection_is_flushed(connection)) {
        bool waits =
            timer_wait_until(&client->timer, instant_after(connection->written_at,
                                                           client->context->limits->idle_timeout));
        return waits ? PARTING_NOT_YET : PARTING_ABORT;
    }
    if (nghttp2_session_want_read(session->nghttp2) || nghttp2_session_want_write(session->nghttp2))
        return PARTING_NOT_YET;
    /* After a protocol error, nghttp2 leaves its streams open. After a drain, one may still be
     * uploading. */
    if (http2->goaway != GOAWAY_SENT)
        http2_client_streams_end(&http2->streams, STREAM_CLIENT_GONE);
    return http2->streams.count == 0 ? PARTING_LINGER : PARTING_NOT_YET;
}

size_t http2_client_free(struct http2_client *http2)
{
    size_t cut = http2_client_streams_end(&http2->streams, STREAM_ABANDONED);
    http2_session_close(&http2->session);
    free(http2);
    return cut;
}
