#include "wire/http2/stream.h"

#include "base/memory.h"

static constexpr int32_t FIRST_WINDOW = NGHTTP2_INITIAL_WINDOW_SIZE;
static constexpr int32_t WINDOW_MOST = 2 * 1024 * 1024;
static constexpr size_t FRAME_HEAD_SIZE = 9;

static void wake(struct http2_stream *stream)
{
    if (stream->session == nullptr || stream->session->writing != stream)
        task_schedule(stream->loop, &stream->task);
}

static struct text unread(const struct http2_stream *stream)
{
    return text_after(buffer_text(&stream->input), stream->taken);
}

/* A window that has grown is a promise of memory, and counts as if it were full. */
static void charge(struct http2_stream *stream)
{
    bool is_promised = stream->window > FIRST_WINDOW && !stream->has_received_end;
    size_t input =
        (size_t)greatest((int64_t)stream->input.capacity, is_promised ? stream->window : 0);
    quota_charge(&stream->loop->quota, &stream->charged, input + stream->output.capacity);
}

static void grow_window(struct http2_stream *stream, size_t just_read)
{
    uint64_t left = stream->source.left;
    int64_t wanted = left != LENGTH_UNKNOWN ? least((int64_t)left, WINDOW_MOST)
                     : just_read >= (size_t)stream->window / 2
                         ? least(4 * (int64_t)stream->window, WINDOW_MOST)
                         : 0;
    if (wanted <= stream->window ||
        !quota_has_room(&stream->loop->quota, QUOTA_AHEAD, (uint64_t)(wanted - stream->window)))
        return;
    stream->window = (int32_t)wanted;
    nghttp2_session_set_local_window_size(stream->session->nghttp2, NGHTTP2_FLAG_NONE, stream->id,
                                          stream->window);
    charge(stream);
}

/* A WINDOW_UPDATE would then cost a packet for nothing. */
static bool has_window_for_rest(const struct http2_stream *stream)
{
    uint64_t left = stream->source.left;
    return left < WINDOW_MOST &&
           (int64_t)left - (int64_t)unread(stream).length <
               nghttp2_session_get_stream_local_window_size(stream->session->nghttp2, stream->id);
}

static void open_window(struct http2_stream *stream, size_t just_read)
{
    struct http2_session *session = stream->session;
    if (session == nullptr || stream->has_received_end || just_read == 0)
        return;
    stream->unconsumed += just_read;
    if (has_window_for_rest(stream))
        return;
    nghttp2_session_consume_stream(session->nghttp2, stream->id, stream->unconsumed);
    stream->unconsumed = 0;
    grow_window(stream, just_read);
    if (nghttp2_session_want_write(session->nghttp2))
        task_schedule(stream->loop, &session->flush);
}

static struct text read_body(struct source *source, size_t most)
{
    struct http2_stream *stream = (struct http2_stream *)source;
    /* What has come may be a whole window, which the reader would have to keep past any limit. */
    struct text data = text_first(unread(stream), most > 0 ? most : loop_step_size(stream->loop));
    /* More may follow the declared length, and a body with all its bytes would look whole. */
    if (data.length > 0 && data.length == source->left && !stream->has_received_end)
        data.length--;
    stream->taken += data.length;
    if (source->left != LENGTH_UNKNOWN)
        source->left -= data.length;
    source->has_more = unread(stream).length > 0;
    source->has_ended = stream->has_received_end && !source->has_more;
    source->trailers = source->has_ended ? buffer_text(&stream->trailers) : TEXT("");
    if (source->has_ended)
        source->left = 0;
    else if (data.length == 0)
        source->fault = stream->fault;
    open_window(stream, data.length);
    /* A stream of unknown length may be a conversation, whose answers acknowledge for free. */
    if (source->left != LENGTH_UNKNOWN && !stream->has_received_end && stream->session != nullptr)
        connection_ask_for_rest(stream->session->connection, source->left);
    return data;
}

static void drop_output(struct http2_stream *stream)
{
    stream->loop->queued -= stream->output.length;
    stream->unsent = TEXT("");
    buffer_free(&stream->output);
}

static void submit_trailers(struct http2_stream *stream)
{
    struct name_values *list = &stream->session->outgoing;
    name_values_from_lines(list, 0, &stream->output_trailers, 0, LINES_COPIED);
    name_values_blank_controls(list, 0);
    nghttp2_submit_trailer(stream->session->nghttp2, stream->id, list->items, list->count);
    freelist_put_buffer(&stream->loop->freelist, &stream->output_trailers);
}

/* nghttp2 then asks for no data, and so would never come to the trailers, which need no window. */
static bool is_window_shut(const struct http2_stream *stream)
{
    nghttp2_session *nghttp2 = stream->session->nghttp2;
    int32_t window = nghttp2_session_get_stream_remote_window_size(nghttp2, stream->id);
    return window == 0 || (window > 0 && nghttp2_session_get_remote_window_size(nghttp2) <= 0);
}

/* Empty trailers serve to end a response. A request never gets them, for gRPC's sake. */
static bool may_end_with_headers(const struct http2_stream *stream)
{
    return stream->output_trailers.length > 0 ||
           (stream->has_sent_data &&
            nghttp2_session_check_server_session(stream->session->nghttp2));
}

static void write_piece(struct http2_stream *stream, struct piece piece)
{
    struct http2_session *session = stream->session;
    stream->sink.has_ended = piece.is_last;
    if (session == nullptr)
        return;
    stream->moved_at = stream->loop->now;
    stream->unsent = piece.data;
    if (piece.is_last && piece.trailers.length > 0) {
        stream->output_trailers = freelist_take_buffer(&stream->loop->freelist);
        buffer_add(&stream->output_trailers, piece.trailers);
    }
    if (piece.is_last && piece.data.length == 0 && may_end_with_headers(stream) &&
        is_window_shut(stream))
        submit_trailers(stream);
    else if (stream->is_deferred)
        nghttp2_session_resume_data(session->nghttp2, stream->id);
    stream->is_deferred = false;
    session->writing = stream;
    http2_session_send(session);
    session->writing = nullptr;
    buffer_add(&stream->output, stream->unsent);
    stream->unsent = buffer_text(&stream->output);
    stream->loop->queued += stream->output.length;
}

static void write_body(struct sink *sink, struct piece piece)
{
    write_piece(CONTAINER_OF(sink, struct http2_stream, sink), piece);
}

static struct sink_state state_of(const struct sink *sink)
{
    const struct http2_stream *stream = CONTAINER_OF(sink, const struct http2_stream, sink);
    bool is_open = stream->session != nullptr;
    return (struct sink_state){.is_flushed = stream->has_sent_end || (is_open && !sink->has_ended &&
                                                                      stream->unsent.length == 0),
                               .is_broken = !is_open && !stream->has_sent_end,
                               .moved_at = stream->moved_at};
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is nghttp2's
static ssize_t on_data_wanted(nghttp2_session *nghttp2, int32_t id, uint8_t *, size_t room,
                              uint32_t *flags, nghttp2_data_source *, void *)
{
    struct http2_stream *stream = http2_stream_of(nghttp2, id);
    if (stream == nullptr)
        return NGHTTP2_ERR_DEFERRED;
    size_t length = text_first(stream->unsent, room).length;
    stream->is_deferred = length == 0 && !stream->sink.has_ended;
    if (stream->is_deferred)
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (length == stream->unsent.length && stream->sink.has_ended) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (stream->output_trailers.length > 0) {
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
            submit_trailers(stream);
        }
    }
    return (ssize_t)length;
}

static int on_data_due(nghttp2_session *nghttp2, nghttp2_frame *frame, const uint8_t *head,
                       size_t length, nghttp2_data_source *, void *session)
{
    struct http2_stream *stream = http2_stream_of(nghttp2, frame->hd.stream_id);
    bool takes_more =
        http2_session_add_frame(session, (struct text){(const char *)head, FRAME_HEAD_SIZE},
                                text_first(stream->unsent, length));
    stream->unsent = text_after(stream->unsent, length);
    stream->has_sent_data = true;
    stream->moved_at = stream->loop->now;
    if (stream->unsent.length == 0 && stream->output.length > 0) {
        drop_output(stream);
        wake(stream);
    }
    return takes_more ? 0 : NGHTTP2_ERR_PAUSE;
}

static int on_data(nghttp2_session *nghttp2, uint8_t, int32_t id, const uint8_t *bytes,
                   size_t length, void *owner)
{
    struct http2_session *session = owner;
    struct http2_stream *stream = http2_stream_of(nghttp2, id);
    nghttp2_session_consume_connection(nghttp2, length);
    session->expects_bulk |= length >= BULK_FRAME;
    if (stream == nullptr || stream->fault != FAULT_NONE)
        return 0;
    struct buffer *input = &stream->input;
    if (stream->taken > 0 && stream->taken >= input->length / 2) {
        input->length -= stream->taken;
        memmove(input->data, input->data + stream->taken, input->length);
        stream->taken = 0;
    }
    /* A grown window is charged already, and doubling up to it would copy each byte again. */
    if (input->data == nullptr && stream->window > FIRST_WINDOW && length >= BULK_FRAME)
        buffer_reserve(input, (size_t)least(stream->window, BLOCK_SIZE));
    bins_add_to_buffer(&stream->loop->bins, input, (struct text){(const char *)bytes, length});
    stream->moved_at = stream->loop->now;
    wake(stream);
    return 0;
}

void http2_stream_set_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_data_due);
}

void http2_stream_init(struct http2_stream *stream, struct loop *loop, struct waker waker)
{
    static const struct source_ops source_ops = {.read = read_body};
    static const struct sink_ops sink_ops = {.state = state_of, .write = write_body};
    *stream = (struct http2_stream){.source = {.ops = &source_ops, .left = LENGTH_UNKNOWN},
                                    .sink.ops = &sink_ops,
                                    .loop = loop,
                                    .task.waker = waker,
                                    .moved_at = loop->now,
                                    .window = FIRST_WINDOW};
}

bool http2_stream_close(struct http2_stream *stream, uint32_t code)
{
    struct http2_session *session = stream->session;
    if (session != nullptr) {
        nghttp2_session_set_stream_user_data(session->nghttp2, stream->id, nullptr);
        nghttp2_submit_rst_stream(session->nghttp2, NGHTTP2_FLAG_NONE, stream->id, code);
        task_schedule(stream->loop, &session->flush);
    }
    task_cancel(stream->loop, &stream->task);
    drop_output(stream);
    bins_put_buffer(&stream->loop->bins, &stream->input);
    bins_put_buffer(&stream->loop->bins, &stream->trailers);
    freelist_put_buffer(&stream->loop->freelist, &stream->output_trailers);
    quota_charge(&stream->loop->quota, &stream->charged, 0);
    return session != nullptr;
}

const nghttp2_data_provider *http2_stream_provider(struct piece first)
{
    static const nghttp2_data_provider provider = {.read_callback = on_data_wanted};
    return first.is_last && first.data.length == 0 && first.trailers.length == 0 ? nullptr
                                                                                 : &provider;
}

void http2_stream_begin(struct http2_stream *stream, struct piece first)
{
    struct http2_session *session = stream->session;
    write_piece(stream, first);
    if (session != nullptr)
        http2_session_keep_head(session);
}

void http2_stream_note_trailers(struct http2_stream *stream, const struct block *block,
                                size_t limit)
{
    if (block->size > limit) {
        stream->fault = FAULT_HEAD_SIZE;
        return;
    }
    bins_reserve_buffer(&stream->loop->bins, &stream->trailers, block->size);
    block_write_trailers(block, &stream->trailers);
}

static bool ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

void http2_stream_note_received(struct http2_stream *stream, const nghttp2_frame *frame)
{
    stream->has_received_end |= ends_stream(frame) && stream->fault == FAULT_NONE;
    if (frame->hd.type == NGHTTP2_HEADERS || ends_stream(frame)) {
        stream->moved_at = stream->loop->now;
        wake(stream);
    }
}

void http2_stream_note_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame)
{
    struct http2_stream *stream =
        ends_stream(frame) ? http2_stream_of(nghttp2, frame->hd.stream_id) : nullptr;
    if (stream != nullptr) {
        stream->has_sent_end = true;
        wake(stream);
    }
}

void http2_stream_note_closed(struct http2_stream *stream)
{
    wake(stream);
    stream->session = nullptr;
    drop_output(stream);
    if (!stream->has_received_end && stream->fault == FAULT_NONE)
        stream->fault = FAULT_INCOMPLETE;
}

/* First windows are not charged until they fill. If many fill, these streams must make room. A
 * whole window can come in one read, so it is judged once the owner has taken what it can. */
static bool is_too_much(const struct http2_stream *stream)
{
    return unread(stream).length > BULK_FRAME && stream->window == FIRST_WINDOW &&
           !stream->task.is_scheduled &&
           !quota_has_room(&stream->loop->quota, QUOTA_TRANSIT, unread(stream).length);
}

static void drop_input(struct http2_stream *stream)
{
    struct http2_session *session = stream->session;
    if (session != nullptr) {
        nghttp2_submit_rst_stream(session->nghttp2, NGHTTP2_FLAG_NONE, stream->id,
                                  NGHTTP2_ENHANCE_YOUR_CALM);
        task_schedule(stream->loop, &session->flush);
    }
    stream->fault = FAULT_INCOMPLETE;
    stream->has_received_end = false;
    stream->taken = stream->input.length;
    wake(stream);
}

void http2_stream_rest(struct http2_stream *stream)
{
    if (is_too_much(stream))
        drop_input(stream);
    if (stream->taken == stream->input.length) {
        bins_put_buffer(&stream->loop->bins, &stream->input);
        stream->taken = 0;
    }
    charge(stream);
}
