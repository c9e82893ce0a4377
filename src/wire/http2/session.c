#include "wire/http2/session.h"

#include "base/memory.h"

/* Of tiny frames, a client's step takes a moment already. The service's holds many clients'
 * answers, and the more of them come in one turn, the fewer writes they take. */
static constexpr size_t CLIENT_STEP = 32 * 1024;
static constexpr size_t SERVICE_STEP = 128 * 1024;
static constexpr size_t FRAMES_LEAST = 4 * 1024;
static constexpr int32_t CONNECTION_WINDOW = 64 * 1024 * 1024;
static constexpr size_t FRAME_SIZE = 16 * 1024;
/* Past any max_head: the peer is to judge. */
static constexpr size_t HEAD_SENT_MOST = 64 * 1024 * 1024;

static void on_flush_due(void *owner)
{
    struct http2_session *session = owner;
    session->is_flush_due = true;
    session->connection->waker.wake(session->connection->waker.owner);
}

static void *on_malloc(size_t size, void *bins)
{
    return bins_take(bins, size);
}

static void on_free(void *memory, void *bins)
{
    bins_put(bins, memory);
}

static void *on_calloc(size_t count, size_t size, void *)
{
    return calloc(count, size);
}

static void *on_realloc(void *memory, size_t size, void *)
{
    return realloc(memory, size);
}

void http2_session_open(struct http2_session *session, struct connection *connection,
                        bool is_server,
                        void (*configure)(nghttp2_session_callbacks *, nghttp2_option *))
{
    nghttp2_session_callbacks *callbacks = nullptr;
    nghttp2_option *option = nullptr;
    must(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0
             ? option
             : nullptr);
    configure(callbacks, option);
    session->connection = connection;
    session->flush.waker = (struct waker){on_flush_due, session};
    nghttp2_option_set_no_auto_window_update(option, 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    nghttp2_option_set_max_send_header_block_length(option, HEAD_SENT_MOST);
    nghttp2_option_set_max_continuations(option, 8 + 4 * session->max_head / FRAME_SIZE);
    nghttp2_mem memory = {&connection->loop->bins, on_malloc, on_free, on_calloc, on_realloc};
    int error = (is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
        &session->nghttp2, callbacks, session, option, &memory);
    must(error == 0 ? session : nullptr);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(option);
}

void http2_session_open_window(struct http2_session *session)
{
    nghttp2_session_set_local_window_size(session->nghttp2, NGHTTP2_FLAG_NONE, 0,
                                          CONNECTION_WINDOW);
}

static bool is_taking_frames(const struct http2_session *session)
{
    return connection_is_flushed(session->connection) && session->connection->error == 0;
}

/* At most, after a try to make them. One may have left the queue and be half made. */
static size_t count_unmade_frames(const struct http2_session *session)
{
    return nghttp2_session_get_outbound_queue_size(session->nghttp2) +
           (session->is_receiving || !is_taking_frames(session));
}

/* nghttp2 frames heads in order, so those that it still has are the last ones. */
static void free_lent(struct http2_session *session, size_t queued)
{
    if (session->lent.count <= queued)
        return;
    size_t framed = session->lent.count - queued;
    for (size_t i = 0; i < framed; i++)
        buffer_free(&session->lent.items[i]);
    memmove(session->lent.items, session->lent.items + framed, queued * sizeof(struct buffer));
    session->lent.count = queued;
}

void http2_session_keep_head(struct http2_session *session)
{
    struct loop *loop = session->connection->loop;
    size_t queued = count_unmade_frames(session);
    if (queued > 0) {
        *VECTOR_ADD(&session->lent) = loop->head;
        loop->head = (struct buffer){};
    }
    free_lent(session, queued);
}

void http2_session_close(struct http2_session *session)
{
    task_cancel(session->connection->loop, &session->flush);
    nghttp2_session_del(session->nghttp2);
    quota_charge(&session->connection->loop->quota, &session->charged, 0);
    buffer_free(&session->frames);
    block_free(&session->block);
    VECTOR_FREE(&session->outgoing);
    free_lent(session, 0);
    VECTOR_FREE(&session->lent);
}

static void note_error(struct http2_session *session, ssize_t error)
{
    must(error != NGHTTP2_ERR_NOMEM ? session : nullptr);
    session->has_failed = true;
}

size_t http2_session_receive(struct http2_session *session)
{
    struct connection *connection = session->connection;
    /* Reading on from the task would let one busy peer keep the turn going for ever. */
    bool is_flush_due = session->is_flush_due;
    session->is_flush_due = false;
    if (session->has_failed || is_flush_due)
        return 0;
    size_t step =
        nghttp2_session_check_server_session(session->nghttp2) ? CLIENT_STEP : SERVICE_STEP;
    connection_fill(connection, session->expects_bulk ? BLOCK_SIZE : step);
    struct text input = connection_input(connection);
    if (input.length == 0)
        return 0;
    connection_take(connection, input.length);
    session->expects_bulk = false;
    session->is_receiving = true;
    ssize_t result =
        nghttp2_session_mem_recv(session->nghttp2, (const uint8_t *)input.at, input.length);
    session->is_receiving = false;
    if (result < 0)
        note_error(session, result);
    quota_charge(&connection->loop->quota, &session->charged,
                 session->block.bytes.capacity > QUOTA_EXEMPT ? session->block.bytes.capacity : 0);
    return input.length;
}

static void write_frames(struct http2_session *session)
{
    struct connection *connection = session->connection;
    uint64_t written_before = connection->written;
    bool was_sound = connection->error == 0;
    connection_write(connection, (struct text[]){buffer_text(&session->frames)}, 1);
    session->frames.length = 0;
    if (was_sound && (connection->error == 0 || connection->written > written_before))
        session->handed = session->made;
}

bool http2_session_add_frame(struct http2_session *session, struct text head, struct text payload)
{
    if (session->frames.data == nullptr)
        buffer_reserve(&session->frames, payload.length < BULK_FRAME
                                             ? FRAMES_LEAST + session->last_flushed
                                             : BLOCK_SIZE + 2 * FRAME_SIZE);
    buffer_add(&session->frames, head);
    buffer_add(&session->frames, payload);
    session->made += head.length + payload.length;
    return session->frames.length < FRAMES_LEAST ||
           session->frames.length < loop_step_size(session->connection->loop);
}

static void make_frames(struct http2_session *session)
{
    while (is_taking_frames(session)) {
        const uint8_t *bytes = nullptr;
        uint64_t made_before = session->made;
        ssize_t length = nghttp2_session_mem_send(session->nghttp2, &bytes);
        if (length < 0)
            note_error(session, length);
        if (length < 0 || (length == 0 && session->made == made_before))
            return;
        if (!http2_session_add_frame(session, (struct text){(const char *)bytes, (size_t)length},
                                     TEXT("")))
            write_frames(session);
        else if (length == 0)
            return;
    }
}

void http2_session_send(struct http2_session *session)
{
    if (!session->is_receiving)
        make_frames(session);
    task_schedule(session->connection->loop, &session->flush);
}

void http2_session_flush(struct http2_session *session)
{
    make_frames(session);
    if (session->frames.length > 0) {
        session->last_flushed = session->frames.length;
        write_frames(session);
    }
    buffer_free(&session->frames);
    if (session->lent.count > 0)
        free_lent(session, count_unmade_frames(session));
}
