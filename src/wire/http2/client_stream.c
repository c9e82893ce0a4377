#include "wire/http2/client_stream.h"

#include "wire/http2/request_head.h"

struct http2_client_stream {
    struct client_stream stream;
    struct http2_stream body;
    struct http2_client_streams *streams;
    struct timer timer;
    void *request; /* the handler's, once it has begun */
    enum fault refusal;
    bool is_done;
    LIST_ENTRY(http2_client_stream) link;
};

static_assert(sizeof(struct http2_client_stream) <= PIECE_SIZE,
              "a stream fits a piece of the freelist");

static enum presence presence_of(struct client_stream *base)
{
    return sink_state(base->response_body).is_broken ? CLIENT_GONE : CLIENT_PRESENT;
}

/* In the loop's `head`. The list is valid until the next one is made. */
static const struct name_values *
make_head(struct http2_stream *body, const struct response *response, const struct verdict *verdict)
{
    struct buffer *lines = &body->loop->head;
    lines->length = 0;
    buffer_add_number(lines, (uint64_t)response->status);
    size_t start = lines->length;
    buffer_add(lines, response_field_lines(response));
    if (verdict != nullptr)
        response_write_own_fields(*verdict, lines);
    struct name_values *list = &body->session->outgoing;
    name_values_from_lines(list, 1, lines, start, LINES_LENT);
    list->items[0] = name_value_of(TEXT(":status"), text_first(buffer_text(lines), start));
    return list;
}

static void interim(struct client_stream *base, const struct response *response)
{
    struct http2_stream *body = &((struct http2_client_stream *)base)->body;
    if (body->session == nullptr ||
        (response->status != 100 && !connection_is_flushed(body->session->connection)))
        return;
    const struct name_values *list = make_head(body, response, nullptr);
    struct http2_session *session = body->session;
    nghttp2_submit_headers(session->nghttp2, NGHTTP2_FLAG_NONE, body->id, nullptr, list->items,
                           list->count, nullptr);
    http2_session_send(session);
    http2_session_keep_head(session);
}

static void invite(struct client_stream *base)
{
    if (base->request.expects_continue && source_is_open(base->request_body))
        interim(base, &(struct response){.status = 100});
    base->request.expects_continue = false;
}

static void respond(struct client_stream *base, const struct response *response,
                    struct verdict verdict, struct closing closing, struct piece first)
{
    struct http2_client_stream *stream = (struct http2_client_stream *)base;
    struct http2_stream *body = &stream->body;
    stream->streams->wants_goaway |= closing.moves_client;
    if (!status_has_body(response->status, base->request.is_head))
        first.data = TEXT("");
    if (body->session != nullptr) {
        const struct name_values *list = make_head(body, response, &verdict);
        nghttp2_submit_response(body->session->nghttp2, body->id, list->items, list->count,
                                http2_stream_provider(first));
    }
    http2_stream_begin(body, first);
}

static void end_stream(struct http2_client_stream *stream, enum stream_end how)
{
    struct http2_client_streams *streams = stream->streams;
    const struct client_context *context = streams->client->context;
    struct loop *loop = stream->body.loop;
    if (stream->request != nullptr)
        context->handler->end(stream->request, how);
    /* After a whole response, the rest of the request is merely not wanted. */
    http2_stream_close(&stream->body,
                       stream->body.has_sent_end ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
    timer_close(&stream->timer);
    LIST_REMOVE(stream, link);
    if (--streams->count > 0)
        context->counts->more_streams--;
    else
        task_schedule(loop, &streams->session->flush);
    freelist_put_buffer(&loop->freelist, &stream->stream.request.head);
    freelist_put(&loop->freelist, stream);
}

/* Returns whether the stream goes on. */
static bool flush(struct http2_client_stream *stream)
{
    struct sink_state state = sink_state(&stream->body.sink);
    duration patience = stream->stream.client->context->limits->idle_timeout;
    if (!state.is_flushed && !state.is_broken &&
        timer_wait_until(&stream->timer, instant_after(state.moved_at, patience)))
        return true;
    end_stream(stream, state.is_flushed  ? STREAM_FLUSHED
                       : state.is_broken ? STREAM_CLIENT_GONE
                                         : STREAM_ABANDONED);
    return false;
}

static void advance(void *owner)
{
    struct http2_client_stream *stream = owner;
    const struct client_context *context = stream->stream.client->context;
    /* One that was reset before its first turn costs no more than its head. */
    if (stream->request == nullptr && stream->body.session == nullptr) {
        end_stream(stream, STREAM_CLIENT_GONE);
        return;
    }
    if (stream->request == nullptr)
        stream->request = context->handler->begin(context->owner, &stream->stream, stream->refusal);
    instant wake_at = stream->is_done ? REQUEST_DONE : context->handler->advance(stream->request);
    stream->is_done = wake_at == REQUEST_DONE;
    if (stream->is_done && !flush(stream))
        return;
    if (!stream->is_done)
        timer_wake_by(&stream->timer, wake_at);
    http2_stream_rest(&stream->body);
}

static bool admit(struct http2_client_streams *streams)
{
    const struct client_context *context = streams->client->context;
    if (streams->count++ == 0)
        return streams->is_admitted;
    return ++context->counts->more_streams + context->counts->connections <=
               (size_t)context->limits->max_connections &&
           streams->is_admitted;
}

static enum fault read_head(struct http2_client_stream *stream, const nghttp2_frame *head)
{
    struct http2_session *session = stream->streams->session;
    struct loop *loop = stream->body.loop;
    struct request *request = &stream->stream.request;
    bool is_admitted = admit(stream->streams);
    enum fault fault =
        http2_request_read(request, &session->block, &loop->fields, &stream->body.source.left);
    bool has_ended = (head->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (has_ended)
        stream->body.source.left = 0;
    /* HTTP/1 servers want a length with these methods, even of nothing. */
    stream->stream.has_body = !has_ended || request_is(request, TEXT("POST")) ||
                              request_is(request, TEXT("PUT")) ||
                              request_is(request, TEXT("PATCH"));
    if (session->block.size > session->max_head)
        return FAULT_HEAD_SIZE;
    if (!is_admitted)
        return FAULT_TOO_MANY_CLIENTS;
    bool fits = session->block.size <= QUOTA_EXEMPT ||
                quota_has_room(&loop->quota, QUOTA_HEAD, session->block.size);
    return fault == FAULT_NONE && !fits ? FAULT_NO_MEMORY : fault;
}

struct http2_stream *http2_client_stream_new(struct http2_client_streams *streams,
                                             const nghttp2_frame *head)
{
    static const struct client_ops ops = {
        .presence = presence_of, .invite = invite, .interim = interim, .respond = respond};
    struct loop *loop = streams->client->connection.loop;
    struct http2_client_stream *stream = freelist_take(&loop->freelist);
    struct waker waker = {advance, stream};
    stream->stream = (struct client_stream){.ops = &ops,
                                            .client = streams->client,
                                            .protocol = PROTOCOL_HTTP2,
                                            .request.head = freelist_take_buffer(&loop->freelist),
                                            .request_body = &stream->body.source,
                                            .response_body = &stream->body.sink,
                                            .waker = waker};
    stream->streams = streams;
    stream->request = nullptr;
    stream->is_done = false;
    LIST_INSERT_HEAD(&streams->all, stream, link);
    timer_open(&stream->timer, loop, waker);
    http2_stream_init(&stream->body, loop, waker);
    stream->body.session = streams->session;
    stream->body.id = head->hd.stream_id;
    nghttp2_session_set_stream_user_data(streams->session->nghttp2, stream->body.id, &stream->body);
    stream->refusal = read_head(stream, head);
    return &stream->body;
}

size_t http2_client_streams_end(struct http2_client_streams *streams, enum stream_end how)
{
    size_t begun = 0;
    struct http2_client_stream *next = nullptr;
    for (struct http2_client_stream *stream = LIST_FIRST(&streams->all); stream != nullptr;
         stream = next) {
        next = LIST_NEXT(stream, link);
        begun += stream->request != nullptr;
        end_stream(stream, how);
    }
    return begun;
}

void http2_client_streams_wake(struct http2_client_streams *streams)
{
    for (struct http2_client_stream *stream = LIST_FIRST(&streams->all); stream != nullptr;
         stream = LIST_NEXT(stream, link))
        task_schedule(stream->body.loop, &stream->body.task);
}
